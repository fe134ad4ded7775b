"""Background work. These rows are the truth about it; the queue only wakes a job worker."""

from datetime import timedelta

from django.db import models
from django.db.models import Q

from annotation.models.projects import Project

# A job or job worker that has been silent this long has died.
SILENCE = timedelta(seconds=20)


class Job(models.Model):
    class Kind(models.TextChoices):
        LOAD = "load", "Upload"
        SETTLE = "settle", "Consensus"
        TRAIN = "train", "Training"
        SIMULATE = "simulate", "Simulation"
        EXPORT = "export", "Export"
        RELEASE = "release", "Release"
        IMPORT = "import", "Import"
        DELETE = "delete", "Deletion"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    UNFINISHED = (State.QUEUED, State.RUNNING)

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=8, choices=Kind)
    arguments = models.JSONField(default=dict)
    state = models.CharField(max_length=9, choices=State, default=State.QUEUED, db_index=True)
    inline = models.BooleanField(default=False)  # its caller runs it, and no job worker may
    attempt = models.IntegerField(default=0)
    cancelling = models.BooleanField(default=False)
    step = models.CharField(max_length=200, blank=True)
    progress = models.FloatField(default=0)
    message = models.TextField(blank=True)  # what came of it, or why it failed
    created = models.DateTimeField(auto_now_add=True)
    heartbeat = models.DateTimeField(auto_now_add=True)
    finished = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "kind"], condition=Q(state="running"), name="one_running_job_a_kind"
            )
        ]

    @property
    def queue(self) -> str:
        return "training" if self.kind in (self.Kind.TRAIN, self.Kind.SIMULATE) else "default"


class JobWorker(models.Model):
    """When a process last served a queue, so that pages can say when none does."""

    queue = models.CharField(max_length=20, primary_key=True)
    heartbeat = models.DateTimeField()
