"""Workers, the tasks they are handed and the answers they give."""

import numpy as np
from django.db import models
from django.db.models import Q

from annotation import consensus
from annotation.models.corpus import Mention
from annotation.models.projects import Project
from annotation.records import Outcome

ERASED = "erased:"  # how `token_digest` starts once there is no token, and nothing else that is personal


def read_standing(stored: bytes | memoryview) -> consensus.Standing:
    return np.frombuffer(stored) if len(stored) else consensus.NEWCOMER


def worker_name(worker_id: int) -> str:
    """All that pages and exports say of who a worker is."""
    return f"W{worker_id}"


class Worker(models.Model):
    class Status(models.TextChoices):
        ACTIVE = "active", "Active"
        TRUSTED = "trusted", "Let back in"  # by a requester, so never stopped again without one
        CARELESS = "careless", "Stopped: answers look like guesses"
        TOO_FAST = "too_fast", "Stopped: too fast to have read"
        BLOCKED = "blocked", "Blocked"
        WITHDRAWN = "withdrew", "Withdrew consent"

    WORKING = (Status.ACTIVE, Status.TRUSTED)

    project = models.ForeignKey(Project, models.CASCADE, related_name="workers")
    token_digest = models.CharField(max_length=64, unique=True)
    joined = models.DateTimeField(auto_now_add=True)
    consented_to = models.TextField(blank=True)  # the text as it stood then
    status = models.CharField(max_length=8, choices=Status, default=Status.ACTIVE)

    credited = models.IntegerField(default=0)  # answers to pay for
    imported = models.IntegerField(default=0)  # answers that a file brought; such a worker has no token
    # For each credited answer: the project's rate when the worker joined, or a higher one since.
    pay = models.DecimalField(default=0, max_digits=10, decimal_places=4)
    checks = models.IntegerField(default=0)  # qualification included
    checks_passed = models.IntegerField(default=0)
    hasty = models.IntegerField(default=0)  # answers given too fast to have read the task
    last_answered = models.DateTimeField(null=True)

    stored_standing = models.BinaryField(default=b"")
    alpha = models.FloatField(null=True)  # DeCL's α

    def __str__(self) -> str:
        return worker_name(self.pk)

    @property
    def stopped(self) -> bool:
        return self.status not in self.WORKING

    @property
    def erased(self) -> bool:
        return self.token_digest.startswith(ERASED)

    @property
    def answered(self) -> int:
        return self.credited + self.imported

    @property
    def standing(self) -> consensus.Standing:
        return read_standing(self.stored_standing)

    @standing.setter
    def standing(self, standing: consensus.Standing) -> None:
        self.stored_standing = np.asarray(standing, float).tobytes()

    @property
    def reliability(self) -> consensus.Reliability:
        return consensus.reliability(self.project.crowd, self.standing)


class Purpose(models.TextChoices):
    LABEL = "label"
    AUDIT = "audit"
    CHECK = "check"
    QUALIFICATION = "qualification"
    IMPORTED = "imported"  # done elsewhere, and brought by a file


class Task(models.Model):
    """What it shows never changes. To show something else, it is released and another is made."""

    class State(models.TextChoices):
        HELD = "held"
        ANSWERED = "answered"
        EXPIRED = "expired"  # taken away, perhaps while the worker was reading it
        RELEASED = "released"  # given back

    TAKEN = (State.HELD, State.ANSWERED)

    project = models.ForeignKey(Project, models.CASCADE, related_name="tasks", db_index=False)
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="tasks", db_index=False)
    mention = models.ForeignKey(Mention, models.CASCADE, related_name="tasks", db_index=False)
    purpose = models.CharField(max_length=13, choices=Purpose)
    state = models.CharField(max_length=8, choices=State, default=State.HELD)
    leased = models.DateTimeField()
    expires = models.DateTimeField()
    shown = models.JSONField()  # entity ids in display order
    suggestion = models.TextField(null=True)  # noqa: DJ001  (the candidate that was marked)
    run = models.IntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "state"]),
            models.Index(fields=["worker", "state"]),
            models.Index(fields=["mention", "worker", "state"]),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["mention", "worker"],
                condition=Q(state__in=["held", "answered"]),
                name="one_task_a_mention",
            )
        ]


class Answer(models.Model):
    """With its task's `shown`, the 4-tuple. Never deleted: an undone answer is marked as superseded."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="answers", db_index=False)
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="answers")
    mention = models.ForeignKey(Mention, models.CASCADE, related_name="answers")
    task = models.ForeignKey(Task, models.CASCADE, related_name="answers")
    outcome = models.CharField(max_length=9, choices=[(outcome.value, outcome.value) for outcome in Outcome])
    entity = models.TextField(null=True)  # noqa: DJ001  (only with the outcome `entity`)
    comment = models.TextField(blank=True)
    created = models.DateTimeField()
    seconds = models.FloatField()  # since the lease or the worker's last answer, whichever came later
    passed = models.BooleanField(null=True)  # only for checks and qualification
    surplus = models.BooleanField(default=False)  # came after its lease, when no answer was wanted any more
    credited = models.BooleanField(default=True)  # false for a late answer that could not be paid for
    superseded = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["project", "id"])]
