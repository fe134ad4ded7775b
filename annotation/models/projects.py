"""A study, its settings, and who may take part."""

import secrets
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.consensus import Crowd


def between(low: float, high: float) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(low), MaxValueValidator(high)]


class ProjectSettings(models.Model):
    """What `configure` and the settings page change. Their help texts are shown as they stand here."""

    title = models.CharField(max_length=200, help_text="What workers and members see.")
    guidelines = models.TextField(
        blank=True, max_length=20_000, help_text="What counts as the right entity in your study."
    )
    consent = models.TextField(
        blank=True, max_length=20_000, help_text="If set, workers must agree to this text before they start."
    )
    language = models.CharField(
        max_length=7,
        default="auto",
        choices=[("auto", "The browser's"), *settings.LANGUAGES],
        help_text="The language of the workers' pages.",
    )
    batch_size = models.IntegerField(
        default=25, validators=between(1, 1000), help_text="Tasks between two offers of a break."
    )
    paused = models.BooleanField(default=False, help_text="No new tasks are handed out.")

    target_accuracy = models.FloatField(
        default=0.95,
        validators=between(0.5, 0.999),
        help_text="The share of the dataset's links that should be right.",
    )
    min_answers = models.IntegerField(
        default=1,
        validators=between(0, 50),
        help_text="For each mention. With 0 the linker settles sure mentions, and workers audit a sample.",
    )
    max_answers = models.IntegerField(
        default=7,
        validators=between(1, 50),
        help_text="Then the mention goes to review. Equal to the fewest, each mention gets just that many.",
    )

    budget_answers = models.PositiveIntegerField(
        null=True, blank=True, help_text="The most answers to pay for, checks and audits included."
    )
    pay_per_answer = models.DecimalField(
        default=Decimal(0),
        max_digits=10,
        decimal_places=4,
        validators=[MinValueValidator(0)],
        help_text="What one answer costs, in your currency. Crowdlink moves no money.",
    )
    currency = models.CharField(
        max_length=3,
        default="USD",
        validators=[RegexValidator(r"\A[A-Za-z]{3}\Z", "Write its three letters, such as EUR.")],
        help_text="Its three letters, such as EUR.",
    )
    hourly_floor = models.DecimalField(
        null=True,
        blank=True,
        max_digits=8,
        decimal_places=2,
        validators=[MinValueValidator(0)],
        help_text="You are warned when workers earn less than this in an hour.",
    )
    budget_money = models.DecimalField(
        null=True,
        blank=True,
        max_digits=12,
        decimal_places=2,
        validators=[MinValueValidator(0)],
        help_text="The most money to spend.",
    )

    quality_control = models.CharField(
        max_length=4,
        default="auto",
        choices=[("auto", "On, except with a fixed overlap"), ("on", "On"), ("off", "Off")],
        help_text="Qualification, hidden checks, and stopping careless workers.",
    )
    qualification_tasks = models.IntegerField(
        default=3,
        validators=between(0, 20),
        help_text="A new worker's first tasks, with the answer explained.",
    )
    check_share = models.FloatField(
        default=0.02,
        validators=between(0, 0.5),
        help_text="The share of a trusted worker's tasks that are hidden checks. Others get more.",
    )
    blind_share = models.FloatField(
        default=0.3,
        validators=between(0, 1),
        help_text="The share of tasks shown shuffled and without a suggestion.",
    )
    pace_checks = models.BooleanField(
        default=True, help_text="Rate limits, join limits and too-fast checks. Off for simulated crowds."
    )
    candidates_shown = models.IntegerField(
        default=7, validators=between(2, 9), help_text="On each task. Workers can search for others."
    )
    lease_minutes = models.FloatField(
        default=10, validators=between(0.01, 24 * 60), help_text="How long an unanswered task stays reserved."
    )

    auto_train = models.BooleanField(default=True, help_text="Retrain the linker as answers arrive.")
    crowd_dimensions = models.IntegerField(
        default=300,
        validators=between(2, 1000),
        help_text="How many numbers the linker keeps for what the crowd says of a mention or an entity.",
    )
    seed = models.IntegerField(
        default=0, validators=between(0, 2**31 - 1), help_text="For the random choices in training."
    )
    encoder = models.CharField(
        max_length=500,
        blank=True,
        default="sentence-transformers/all-MiniLM-L6-v2",
        help_text="A sentence encoder, by Hugging Face name or folder. Empty for none.",
    )
    ner_model = models.CharField(
        "NER model",
        max_length=500,
        blank=True,
        help_text="A Hugging Face model that finds mentions. Empty to look for the entities' names.",
    )
    word_vectors = models.CharField(
        max_length=500,
        blank=True,
        help_text="The path of a word2vec file on the server. Empty to train on the project's text.",
    )
    device = models.CharField(
        max_length=4,
        default="auto",
        choices=[("auto", "The GPU if there is one"), ("cpu", "CPU"), ("cuda", "GPU")],
        help_text="Where models are trained.",
    )

    class Meta:
        abstract = True

    def clean(self) -> None:
        if self.min_answers > self.max_answers:
            raise ValidationError(
                f"The fewest answers (min_answers, {self.min_answers}) cannot be above the most "
                f"(max_answers, {self.max_answers})."
            )
        if self.budget_money is not None and not self.pay_per_answer:
            raise ValidationError("A budget in money needs the pay for an answer (pay_per_answer).")

    @property
    def fixed_overlap(self) -> bool:
        return self.min_answers == self.max_answers

    @property
    def controls_quality(self) -> bool:
        return self.quality_control == "on" or (self.quality_control == "auto" and not self.fixed_overlap)

    @property
    def answer_limit(self) -> int | None:
        """The tighter of the two budgets, in answers at the present pay."""
        by_money = None if self.budget_money is None else int(self.budget_money // self.pay_per_answer)
        return min((limit for limit in (self.budget_answers, by_money) if limit is not None), default=None)


SETTING_NAMES = [field.name for field in ProjectSettings._meta.fields]
ASKING_SETTINGS = ["target_accuracy", "min_answers", "max_answers"]
# These name files on the server or models to download, so only its operators may change them.
OPERATOR_SETTINGS = ["encoder", "ner_model", "word_vectors", "device"]


class Project(ProjectSettings):
    slug = models.SlugField(max_length=60, unique=True)
    created = models.DateTimeField(auto_now_add=True)
    launched = models.BooleanField(default=True)  # false while the guided start is under way
    archived = models.BooleanField(default=False)  # it takes no more work, and stays readable
    # Set on a copy whose workers are simulated. Nobody can join such a copy.
    simulates = models.ForeignKey("self", models.CASCADE, null=True, related_name="simulations")
    kb = models.ForeignKey("KnowledgeBase", models.SET_NULL, null=True, related_name="+")

    # All below can be recomputed from the documents and the answers.
    crowd_parameters = models.JSONField(default=dict)
    threshold = models.FloatField(default=0.95)  # the confidence that settles a mention
    audit_share = models.FloatField(default=0)  # mentions whose `lot` is below it are audited
    run = models.IntegerField(null=True)  # the number of the run whose suggestions are in the tasks

    revision = models.IntegerField(default=0)  # grows with each change that open pages should show
    content_version = models.IntegerField(default=0)  # grows with each KB and each upload of documents
    rules_version = models.IntegerField(default=0)  # grows with each change to ASKING_SETTINGS
    # Grows when something other than a new answer changes the consensus: a run, an undo, a blocked worker.
    evidence_version = models.IntegerField(default=0)
    corrections = models.IntegerField(default=0)  # labels ever changed by a reviewer, a block or the like
    has_retired = models.BooleanField(default=False)  # the KB has lost entities that an earlier version had
    has_merges = models.BooleanField(default=False)  # some of those were merged into others
    stale_candidates = models.BooleanField(default=False)  # some were found in an earlier version
    opening = models.BooleanField(default=False)  # an upload is accepted, and part of it is still staged

    # How far the mentions have been brought up to date with those (actions/settling.py).
    settled_rules = models.IntegerField(default=0)
    settled_evidence = models.IntegerField(default=0)
    settled_answer = models.BigIntegerField(default=0)
    swept_answer = models.BigIntegerField(default=0)  # the same, for the mentions that have no answer
    settle_after = models.DateTimeField(null=True)  # a rest between those jobs, so that they take little CPU

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return f"/projects/{self.slug}"

    @property
    def is_draft(self) -> bool:
        return not self.launched and not self.archived

    @property
    def folder(self) -> Path:
        return settings.DATA / "projects" / str(self.pk)

    @cached_property
    def crowd(self) -> Crowd:
        return Crowd.from_json(self.crowd_parameters)


class Role(models.TextChoices):
    OWNER = "owner"
    REVIEWER = "reviewer"
    RESEARCHER = "researcher"


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_role_in_a_project")]


def new_code() -> str:
    return secrets.token_hex(12)


class InvitationQuerySet(models.QuerySet["Invitation"]):
    def usable(self) -> Self:
        return self.filter(Q(expires=None) | Q(expires__gt=timezone.now()), revoked=False)

    def current(self) -> "Invitation | None":
        """The link that pages and commands hand out."""
        return self.usable().order_by("id").first()


class Invitation(models.Model):
    """A workers' link."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    code = models.CharField(max_length=40, unique=True, default=new_code)
    created = models.DateTimeField(auto_now_add=True)
    expires = models.DateTimeField(null=True)
    revoked = models.BooleanField(default=False)

    objects = InvitationQuerySet.as_manager()

    def get_absolute_url(self) -> str:
        return f"/join/{self.code}"


class DroppedFile(models.Model):
    """A file on the upload page. It stays there until a job has loaded it, or its user takes it away."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="dropped_files")
    job = models.ForeignKey("Job", models.SET_NULL, null=True, related_name="+")  # the last to try it
    name = models.TextField()
    upload = models.JSONField()  # an `uploads.Upload`
    is_kb = models.BooleanField()
    problem = models.TextField(blank=True)

    # Of its first records.
    records = models.IntegerField()
    gold = models.IntegerField()  # mentions
    preview = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["project", "is_kb"])]
