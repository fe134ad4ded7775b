"""A process that serves one queue of jobs."""

import logging
import threading
import time
from functools import partial
from itertools import count

from django.conf import settings
from django.db import close_old_connections
from django.utils import timezone
from django.utils.module_loading import import_string

from annotation.database import writing
from annotation.jobs import LONG_JOBS_AT_ONCE, recover_jobs, wake
from annotation.models import Job, JobWorker

THREADS = {"default": LONG_JOBS_AT_ONCE + 1, "training": 1}
ROUND_SECONDS = 1
ROUNDS_A_HEARTBEAT = 5

logger = logging.getLogger(__name__)


def work(queue: str) -> None:
    """Returns when the process is told to end. A job that is cut short is run again later."""
    threading.Thread(target=_make_rounds, args=[queue], daemon=True).start()
    wake(queue).huey.create_consumer(
        workers=THREADS[queue], periodic=False, max_delay=0.3, shutdown_timeout=1
    ).run()


def _make_rounds(queue: str) -> None:
    chores = [recover_jobs, *map(import_string, settings.CHORES)] if queue == "default" else []
    for number in count():
        beats = [] if number % ROUNDS_A_HEARTBEAT else [partial(_beat, queue)]
        for step in (close_old_connections, *beats, *chores, partial(_wake_for_waiting, queue)):
            try:
                step()
            except Exception:  # the others are done all the same
                logger.exception("A chore failed")
        time.sleep(ROUND_SECONDS)


def _beat(queue: str) -> None:
    with writing():
        JobWorker.objects.update_or_create(queue=queue, defaults={"heartbeat": timezone.now()})


def _wake_for_waiting(queue: str) -> None:
    """A wake-up is lost when a process dies, or comes while another job of the kind is running."""
    if not wake(queue).huey.pending_count():
        for job in Job.objects.filter(state=Job.State.QUEUED, inline=False).order_by("id"):
            if job.queue == queue:
                wake(queue)(job.pk)
