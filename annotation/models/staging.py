"""Earlier answers that a load has read, until actions/opening.py makes them a project's."""

from django.db import models

from annotation.models.corpus import Mention
from annotation.models.projects import Project


class StagedAnswer(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="staged_answers")
    mention = models.ForeignKey(Mention, models.CASCADE, related_name="+")
    worker = models.CharField(max_length=64)  # their `token_digest`, as they may not exist yet
    outcome = models.CharField(max_length=9)
    entity = models.TextField(null=True)  # noqa: DJ001
    seconds = models.FloatField()
    shown = models.JSONField()
    suggestion = models.TextField(null=True)  # noqa: DJ001
