"""Versions of a project's KB. Other tables name entities by `key`, so they outlive a version."""

from pathlib import Path

from django.db import models

from annotation import records
from annotation.models.projects import Project


class KnowledgeBase(models.Model):
    """It is in use once `Project.kb` points to it; until then it is still being loaded."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    file_name = models.CharField(max_length=255)  # or the name of a remote service
    digest = models.CharField(max_length=64)  # of the file, to know it again
    size = models.IntegerField(default=0)
    created = models.DateTimeField(auto_now_add=True)
    # Of a remote service. Its entities here are then those that it has returned so far.
    address = models.TextField(blank=True, default="")
    language = models.CharField(max_length=35, blank=True, default="")  # in which it is asked

    @staticmethod
    def index_folder(project: Project, kb_id: int) -> Path:
        """A simulation shares the KB of its original."""
        return Project(pk=project.simulates_id or project.pk).folder / f"index-{kb_id}"


class Entity(models.Model):
    kb = models.ForeignKey(KnowledgeBase, models.CASCADE, related_name="entities")
    key = models.TextField()  # the id in the user's files
    name = models.TextField()
    description = models.TextField()
    url = models.TextField()
    types = models.JSONField()
    aliases = models.JSONField()  # [text, count]
    facts = models.JSONField()  # [relation, target]
    links = models.JSONField()
    retired = models.BooleanField(default=False)  # only an earlier version had it
    added = models.BooleanField(default=False)  # by a reviewer, so a version that lacks it still offers it

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kb", "key"], name="one_entity_a_key")]
        indexes = [
            models.Index(fields=["kb", "id"], condition=models.Q(added=True), name="added"),
            models.Index(fields=["kb", "key"], condition=models.Q(retired=True), name="retired"),
        ]

    @property
    def targets(self) -> set[str]:
        """The entities that its facts and links point to."""
        return {*self.links, *(target for _, target in self.facts)}

    @classmethod
    def from_record(cls, kb_id: int, record: records.Entity) -> "Entity":
        return cls(
            kb_id=kb_id,
            key=record.id,
            name=record.name,
            description=record.description,
            url=record.url,
            types=record.types,
            aliases=[(alias.text, alias.count) for alias in record.aliases],
            facts=[(fact.relation, fact.target) for fact in record.facts],
            links=record.links,
        )

    def to_record(self) -> records.Entity:
        return records.Entity(
            id=self.key,
            name=self.name,
            description=self.description,
            url=self.url,
            types=self.types,
            aliases=[records.Alias(*alias) for alias in self.aliases],
            facts=[records.Fact(*fact) for fact in self.facts],
            links=self.links,
        )


class Merge(models.Model):
    """An id that stands for another entity of this version. Chains are followed before they are stored."""

    kb = models.ForeignKey(KnowledgeBase, models.CASCADE, related_name="merges", db_index=False)
    old = models.TextField()
    new = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kb", "old"], name="one_merge_an_id")]
