"""Runs jobs: in the background through huey, or at once for a command.

A job is claimed with a conditional update and keeps its claim by a heartbeat. One whose process died is
run again, so a handler must be safe to repeat. A project runs one job of a kind at a time.
"""

import logging
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import Error, IntegrityError, close_old_connections, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from annotation.actions.changes import lock_project, note_change
from annotation.database import writing
from annotation.errors import InputError
from annotation.models import Job, Project
from annotation.models.jobs import SILENCE
from annotation.outages import FULL_DISK, outage
from annotation.records import Progress, no_progress

if TYPE_CHECKING:
    from huey.api import TaskWrapper

# Does a job, and says in a sentence what came of it.
Handler = Callable[[Job, Progress], str]

BEAT_SECONDS = 0.5
QUIET_BEATS = 6  # with no progress to report, only every so many beats are written
MOST_ATTEMPTS = 3
LONG_JOBS_AT_ONCE = 3  # in one process. Workers wait for `settle`, so it has a further thread

logger = logging.getLogger(__name__)
_long_jobs = threading.BoundedSemaphore(LONG_JOBS_AT_ONCE)


class Cancelled(Exception):
    """Raised by a job's `Progress` once it is cancelled, or another process has taken it over."""


@cache
def wake(queue: str) -> "TaskWrapper":
    """Call the result with a job's id to have a job worker of this queue try it."""
    from huey import RedisHuey, SqliteHuey  # slow to load, and most commands run their own jobs
    from redis import ConnectionPool

    if settings.REDIS_URL:
        pool = ConnectionPool.from_url(settings.REDIS_URL, socket_timeout=3, socket_connect_timeout=1)
        huey = RedisHuey(f"crowdlink_{queue}", results=False, connection_pool=pool)
    else:
        huey = SqliteHuey(queue, filename=str(settings.DATA / "queue.sqlite3"), results=False, timeout=30)
    return huey.task(name="run_job")(run_job)


def enqueue(project: Project, kind: Job.Kind, **arguments: Any) -> Job:
    with writing():
        job = project.jobs.create(kind=kind, arguments=arguments)
        note_change(job.project)
    transaction.on_commit(lambda: _try_to_wake(job))
    return job


def _try_to_wake(job: Job) -> None:
    """The job is stored, so a job worker's round finds it even if this fails."""
    try:
        wake(job.queue)(job.pk)
    except Exception:
        logger.exception("Job %s waits for the next round", job.pk)


def enqueue_once(project: Project, kind: Job.Kind) -> None:
    """For jobs that take no arguments, and catch up with whatever has happened."""
    unfinished = project.jobs.filter(kind=kind, state__in=Job.UNFINISHED)
    if not unfinished.exists():
        with writing():
            lock_project(project.pk)  # several job workers make the same rounds
            if not unfinished.exists():
                enqueue(project, kind)


def run_job(job_id: int) -> None:
    """One that finds no room stays queued, and a later round wakes it again."""
    close_old_connections()
    if Job.objects.filter(pk=job_id, kind=Job.Kind.SETTLE).exists():
        _run_logged(job_id)
    elif _long_jobs.acquire(blocking=False):
        try:
            _run_logged(job_id)
        finally:
            _long_jobs.release()


def _run_logged(job_id: int) -> None:
    if job := _claim(job_id):
        level = logging.DEBUG if job.kind == Job.Kind.SETTLE else logging.INFO
        facts = {"job": job.pk, "kind": job.kind, "project": job.project.slug, "attempt": job.attempt}
        logger.log(level, "Job %s (%s) started", job.pk, job.kind, extra=facts)
        start, state = time.monotonic(), Job.State.FAILED
        try:
            _execute(job, no_progress)
            state = Job.State.DONE
        except Cancelled:
            state = Job.State.CANCELLED
        except InputError:
            pass  # the job's row says why
        except Exception:
            logger.exception("Job %s (%s) failed", job.pk, job.kind, extra=facts)
        facts |= {"state": state.value, "seconds": round(time.monotonic() - start, 3)}
        logger.log(level, "Job %s (%s) ended", job.pk, job.kind, extra=facts)


def run_now(project: Project, kind: Job.Kind, progress: Progress = no_progress, **arguments: Any) -> str:
    """Do a job in this process, once no other of its kind is running. Pages show it like any other."""
    with writing():
        job_id = project.jobs.create(kind=kind, arguments=arguments, inline=True).pk
    while (job := _claim(job_id)) is None:
        progress("Waiting for an earlier job", 0)
        time.sleep(BEAT_SECONDS)
        if not Job.objects.filter(pk=job_id, state=Job.State.QUEUED).update(heartbeat=timezone.now()):
            raise InputError("The job was cancelled.")
        recover_jobs()
    try:
        return _execute(job, progress)
    except Cancelled:
        raise InputError("The job was cancelled.") from None


def cancel(job: Job) -> None:
    """A running job stops when it next reports progress."""
    with writing():
        rows = Job.objects.filter(pk=job.pk)
        rows.filter(state=Job.State.QUEUED).update(state=Job.State.CANCELLED, finished=timezone.now())
        rows.filter(state=Job.State.RUNNING).update(cancelling=True)
        note_change(job.project)


def recover_jobs() -> None:
    """Queue again, or give up on, the jobs whose process has died."""
    silent = Job.objects.filter(state__in=Job.UNFINISHED, heartbeat__lt=timezone.now() - SILENCE)
    for job in silent.exclude(state=Job.State.QUEUED, inline=False):
        row, asked = silent.filter(pk=job.pk), time.monotonic()
        with writing():
            if time.monotonic() - asked > QUIET_BEATS * BEAT_SECONDS:
                return  # a long transaction has held up the heartbeats too
            if job.inline or job.cancelling or job.attempt >= MOST_ATTEMPTS:
                message = "Its process ended before the job did. It may have run out of memory."
                row.update(state=Job.State.FAILED, message=message, finished=timezone.now())
            else:
                row.update(state=Job.State.QUEUED)
            note_change(job.project)


def _claim(job_id: int) -> Job | None:
    try:
        with writing():
            queued = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
            if queued.update(state=Job.State.RUNNING, attempt=F("attempt") + 1, heartbeat=timezone.now()):
                return Job.objects.select_related("project").get(pk=job_id)
    except IntegrityError:
        pass  # another of its kind is running
    return None


def _execute(job: Job, watcher: Progress) -> str:
    handler: Handler = import_string(settings.JOB_HANDLERS[job.kind])
    pulse = _Pulse(job, watcher)
    pulse.start()
    state, message = Job.State.FAILED, "An unexpected error ended the job. The server's log has the details."
    try:
        message = handler(job, pulse.report)
        state = Job.State.DONE
        return message
    except (Cancelled, KeyboardInterrupt):
        state, message = Job.State.CANCELLED, ""
        raise
    except Exception as error:
        cause = outage(error)
        message = cause or (str(error) if isinstance(error, InputError | OSError) else message)
        # It falls silent and is run again. Not after a full disk, which the job itself may have filled.
        if cause and cause != FULL_DISK and not job.inline and job.attempt < MOST_ATTEMPTS:
            state = Job.State.RUNNING
        raise
    finally:
        pulse.stop()
        if state != Job.State.RUNNING:
            _finish(job, state, message)


def _finish(job: Job, state: str, message: str) -> None:
    with writing():
        if job.kind == Job.Kind.SETTLE and state == Job.State.DONE:
            _claimed(job).delete()  # routine, and far too frequent to list
        else:
            _claimed(job).update(state=state, message=message, finished=timezone.now())
        note_change(job.project)


def _claimed(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, attempt=job.attempt)


class _Pulse(threading.Thread):
    """Writes a job's heartbeat and progress on a connection of its own, outside the job's transactions."""

    def __init__(self, job: Job, watcher: Progress) -> None:
        super().__init__(daemon=True)
        self._job, self._watcher = job, watcher
        self._latest = ("", 0.0)
        self._finished = threading.Event()
        self._cancelled = False

    def report(self, step: str, done: float) -> None:
        if self._cancelled:
            raise Cancelled
        self._latest = step, done
        self._watcher(step, done)

    def stop(self) -> None:
        self._finished.set()
        self.join()

    def run(self) -> None:
        written, quiet = self._latest, 0
        while not self._finished.wait(BEAT_SECONDS):
            latest, quiet = self._latest, quiet + 1
            if latest != written or quiet >= QUIET_BEATS:
                self._beat(*latest, news=latest != written)
                written, quiet = latest, 0
        connection.close()

    def _beat(self, step: str, done: float, news: bool) -> None:
        try:
            with writing():
                # Also once it is cancelled, or the next of its kind would start while it still runs.
                claimed = _claimed(self._job)
                claimed.update(heartbeat=timezone.now(), step=step[:200], progress=done)
                self._cancelled = not claimed.filter(cancelling=False).exists()
                if news:
                    note_change(self._job.project)
        except (Error, OSError):
            logger.exception("Job %s missed a heartbeat", self._job.pk)
            connection.close()
