"""Named versions of a dataset."""

from django.db import models

from annotation.models.projects import Project

NAME_CHARACTERS, NOTES_CHARACTERS = 40, 2000


class Release(models.Model):
    """It exists only once its file is whole, and neither ever changes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="releases", db_index=False)
    name = models.CharField(max_length=NAME_CHARACTERS)
    notes = models.TextField(blank=True)
    options = models.JSONField()
    created = models.DateTimeField(auto_now_add=True)
    mentions = models.IntegerField()
    omissions = models.JSONField()

    stored = models.CharField(max_length=100)  # the zip file's name in storage
    size = models.BigIntegerField()
    sha256 = models.CharField(max_length=64)
    checksums = models.JSONField()  # by path in the zip file

    # A `queries.consent.Consent`.
    last_answer = models.BigIntegerField()
    withdrawals = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_release_a_name")]

    @property
    def file_name(self) -> str:
        return f"{self.project.slug}-{self.name}.zip"
