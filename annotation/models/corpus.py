"""Documents and their mentions.

An upload stores its rows with no project and gives them one once it is accepted (actions/opening.py). So a
query by project never sees an upload that may yet fail.
A mention that a reviewer removes loses its project again, and so keeps its answers.
"""

from django.conf import settings
from django.db import models
from django.db.models import F, Q

from annotation import records
from annotation.models.projects import Project

LARGEST_GROUP = 12  # an answer settles its whole group, so this bounds what one costs

# Only the opening of a name is indexed, as PostgreSQL refuses long keys. The length is written into the
# SQL, because SQLite does not match an index to an expression with a parameter.
OPENING_CHARACTERS = 200
NAME_OPENING = models.Func(F("name"), template=f"substr(%(expressions)s, 1, {OPENING_CHARACTERS})")

# An upload's staged rows stay out of a project's indexes, which they would only have to leave again.
PUBLISHED = Q(project__isnull=False)


class Document(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="documents")
    loading_into = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")
    key = models.TextField()  # the id in the user's files
    digest = models.CharField(max_length=32)  # of the document as it was given, to know it again
    author = models.TextField()
    tags = models.JSONField()
    extra = models.JSONField()
    detected = models.BooleanField()  # the user gave no mentions
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_document_a_key")]

    def to_record(self, mentions: list[records.Mention]) -> records.Document:
        return records.Document(
            id=self.key,
            text=self.text,
            author=self.author,
            tags=self.tags,
            mentions=mentions,
            extra=self.extra,
            detected=self.detected,
        )


class Source(models.TextChoices):
    """Who settled a mention."""

    OPEN = "open"
    MACHINE = "machine"
    CROWD = "crowd"
    REVIEW = "review"
    GOLD = "gold"


class Concern(models.TextChoices):
    """Why a mention waits for a reviewer."""

    TIE = "tie", "The answers are tied"
    EXHAUSTED = "exhausted", "Still unsure after the most answers allowed"
    BAD_SPAN = "bad_span", "Workers say the span is wrong"
    DISAGREEMENT = "disagreement", "A sure linker and the crowd disagree"
    RETIRED = "retired", "Its entity has left the knowledge base"


class Mention(models.Model):
    """Lists of [entity id, probability] stand for distributions, as PostgreSQL reorders JSON objects."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="mentions")
    document = models.ForeignKey(Document, models.CASCADE, related_name="mentions", db_index=False)
    start = models.IntegerField()
    end = models.IntegerField()
    name = models.TextField()  # its text, as `records.name_key` gives it
    group = models.IntegerField()  # shared within a document by nearby mentions of one name
    lot = models.FloatField()  # drawn once from 0 to 1, for random samples
    gold = models.TextField(null=True)  # noqa: DJ001  (empty is NIL)
    decision = models.TextField(null=True)  # noqa: DJ001  (a reviewer's; empty is NIL)
    run = models.IntegerField(null=True)  # the number of the run that made `suggestion`
    revealed = models.BooleanField(default=False)  # its answer was shown in a qualification

    # The consensus, from actions/settling.py.
    entity = models.TextField(default=records.NIL)
    confidence = models.FloatField(default=0)
    counted = models.IntegerField(default=0)  # answers of workers who were not stopped
    votes = models.IntegerField(default=0)  # those of them that are not `unsure`
    upheld = models.BooleanField(default=False)  # an answer in its audit agrees
    objection = models.CharField(max_length=12, choices=Concern, blank=True)  # what the answers alone raise
    version = models.IntegerField(default=0)  # grows with each change, so that a job never undoes a newer one

    # What it needs next, from asking.py.
    source = models.CharField(max_length=7, choices=Source, default=Source.OPEN)
    concern = models.CharField(max_length=12, choices=Concern, blank=True)
    wanted = models.IntegerField(default=0)  # further answers, for now
    held = models.IntegerField(default=0)  # tasks under lease
    hard = models.BooleanField(default=False)  # best given to a trusted worker
    known = models.BooleanField(default=False)  # sure enough to be a check
    stake = models.FloatField(default=1)  # the errors that an answer here could remove, over its own
    reach = models.FloatField(default=1)  # the same, with what it would teach the linker
    priority = models.FloatField(default=0)

    # Last, because SQLite reads a row's columns in order.
    generated = models.BooleanField()
    extra = models.JSONField()
    candidates = models.JSONField()
    suggestion = models.JSONField(default=list)  # the live run's; empty before one has seen the mention
    ranking = models.JSONField(default=list)  # the consensus, NIL left out

    class Meta:
        indexes = [
            models.Index(fields=["document", "group"]),
            models.Index(
                fields=["project", "source", "concern", "confidence"], condition=PUBLISHED, name="states"
            ),
            models.Index(
                fields=["project", "hard", "-priority", "id"],
                condition=PUBLISHED & Q(wanted__gt=F("held")),
                name="queue",
            ),
            models.Index(
                fields=["project", "revealed", "lot"], condition=PUBLISHED & Q(known=True), name="checks"
            ),
            models.Index(
                fields=["project", "entity", "source", "concern", "confidence"],
                condition=PUBLISHED,
                name="links",
            ),
            # No answer changes these two.
            models.Index(F("project"), NAME_OPENING, F("id"), condition=PUBLISHED, name="namesakes"),
            # Every lot meets the condition. It keeps SQLite from scanning a project in the lots' order.
            models.Index(
                fields=["project", "-lot"], condition=PUBLISHED & Q(gold=None, lot__gte=0), name="sample"
            ),
        ]

    @property
    def label(self) -> str | None:
        """The trusted answer, if there is one."""
        return self.gold if self.decision is None else self.decision

    @property
    def prior(self) -> records.Distribution:
        return dict(self.suggestion or self.candidates)

    def set_candidates(self, candidates: list[records.Candidate]) -> None:
        self.candidates = [(candidate.id, candidate.prior) for candidate in candidates]

    def to_record(self) -> records.Mention:
        return records.Mention(
            start=self.start,
            end=self.end,
            candidates=[records.Candidate(*candidate) for candidate in self.candidates],
            generated=self.generated,
            gold=self.gold,
            extra=self.extra,
        )


class Review(models.Model):
    """One step of a reviewer, with what it takes to undo it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="reviews", db_index=False)
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    mention = models.ForeignKey(Mention, models.CASCADE, related_name="reviews")  # the one looked at
    summary = models.TextField()
    changes = models.JSONField()  # [mention id, fields before, fields after]
    proposals = models.JSONField(default=list)  # the ids of those that it accepted or declined
    blind = models.BooleanField(default=False)  # part of the random sample
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["project", "reviewer", "blind", "id"])]
