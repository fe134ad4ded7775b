"""What members did."""

from django.db import models

from annotation.models.projects import Project


class LogEntry(models.Model):
    """Only ever added. It holds names as text, as it outlives its project, account and token."""

    class Through(models.TextChoices):
        PAGE = "page", "Page"
        TOKEN = "token", "API token"
        COMMAND = "command", "Command"

    project = models.ForeignKey(
        Project, models.DO_NOTHING, null=True, related_name="log", db_constraint=False, db_index=False
    )
    slug = models.CharField(max_length=60, blank=True)  # the project's
    created = models.DateTimeField(auto_now_add=True)
    account = models.CharField(max_length=150, blank=True)  # empty for a command
    through = models.CharField(max_length=7, choices=Through)
    token = models.CharField(max_length=100, blank=True)  # its name
    action = models.TextField()
    changes = models.JSONField(default=list)  # each has `name`, `old` and `new`

    class Meta:
        indexes = [models.Index(fields=["project", "id"])]
