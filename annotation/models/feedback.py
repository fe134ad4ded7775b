"""What workers send beside their answers."""

from django.db import models

from annotation.models.corpus import Document, Mention
from annotation.models.projects import Project
from annotation.models.work import Worker

MESSAGE_CHARACTERS = 2000


class Message(models.Model):
    """From a worker to the requester. The worker's page shows the reply."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="messages", db_index=False)
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="messages")
    text = models.TextField()
    appeal = models.BooleanField(default=False)  # written while stopped, to be let back in
    created = models.DateTimeField(auto_now_add=True)
    reply = models.TextField(blank=True, max_length=MESSAGE_CHARACTERS)
    handled = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["project", "handled", "id"])]


class Proposal(models.Model):
    """A change to a document's mentions or to the KB. Nothing changes until a reviewer accepts it."""

    class Kind(models.TextChoices):
        SPAN = "span", "Fixed span"
        MISSED = "missed", "Missed mention"
        ENTITY = "entity", "New entity"

    class State(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        DECLINED = "declined"

    project = models.ForeignKey(Project, models.CASCADE, related_name="proposals", db_index=False)
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="proposals")
    document = models.ForeignKey(Document, models.CASCADE, related_name="proposals")
    # That of the worker's task. A missed mention was only seen near it.
    mention = models.ForeignKey(Mention, models.SET_NULL, null=True, related_name="proposals")
    kind = models.CharField(max_length=6, choices=Kind)
    start = models.IntegerField()  # code points in the document; for a new entity, the mention's own span
    end = models.IntegerField()
    name = models.TextField()  # the new entity's, or the text of the span
    description = models.TextField(blank=True)
    state = models.CharField(max_length=8, choices=State, default=State.OPEN)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["project", "state", "id"])]
