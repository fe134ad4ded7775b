"""Paying workers through Prolific. Crowdlink itself moves no money."""

import secrets
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models

from annotation.models.projects import Project, between
from annotation.models.work import Worker

PROLIFIC_ID = r"\A[0-9a-f]{24}\Z"
CODES = ["completed_code", "no_tasks_code", "stopped_code"]
_CODE = RegexValidator(r"\A[A-Za-z0-9_-]+\Z", "Use only letters, digits, - and _.")


def new_completion_code() -> str:
    return secrets.token_hex(4).upper()


class ProlificStudy(models.Model):
    """While a project has one, its workers' links admit only people who come from Prolific."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="prolific")
    answers_required = models.IntegerField(
        "Answers for one submission",
        default=50,
        validators=between(1, 10_000),
        help_text="Then a participant can finish with a code, or go on for a bonus.",
    )
    reward = models.DecimalField(
        "Reward for one submission",
        default=Decimal(0),
        max_digits=8,
        decimal_places=2,
        validators=[MinValueValidator(0)],
        help_text="As set on Prolific, which pays it. Further answers earn the pay per answer as a bonus.",
    )
    completed_code = models.CharField(
        "Code for a finished submission", max_length=40, default=new_completion_code, validators=[_CODE]
    )
    stopped_code = models.CharField(
        "Code for someone stopped or withdrawn",
        max_length=40,
        default=new_completion_code,
        validators=[_CODE],
        help_text="Set it to manual review on Prolific. Checks must never decide base pay.",
    )
    no_tasks_code = models.CharField(
        "Code for someone left without tasks", max_length=40, default=new_completion_code, validators=[_CODE]
    )
    study_id = models.CharField(
        "Study id",
        max_length=24,
        blank=True,
        validators=[RegexValidator(PROLIFIC_ID, "A study id has 24 digits and letters from a to f.")],
        help_text="It is in the study's address on Prolific. People from other studies are then turned away.",
    )
    api_token = models.CharField(
        "API token",
        max_length=300,
        blank=True,
        validators=[RegexValidator(r"\A[!-~]+\Z", "A token has no spaces or accents.")],
        help_text="With it, each arrival is looked up on Prolific. It is never shown again.",
    )
    audience = models.CharField(
        "Audience of signed links",
        max_length=500,
        blank=True,
        help_text="With Prolific's secure URL: the study's address or domain. Only signed links then work.",
    )

    def clean(self) -> None:
        if len({getattr(self, name) for name in CODES}) < len(CODES):
            raise ValidationError("Prolific needs the three codes to differ.")

    @property
    def verifies(self) -> bool:
        return bool(self.api_token or self.audience)


class Participant(models.Model):
    """Who a worker is on Prolific. Only owners see it, and no export has it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="participants", db_index=False)
    worker = models.OneToOneField(Worker, models.CASCADE, related_name="participant")
    prolific_id = models.CharField(max_length=24)
    submission_id = models.CharField(max_length=24)
    verified = models.BooleanField()
    # Totals since the start, so that marking a file as paid twice changes nothing.
    bonus_listed = models.DecimalField(default=Decimal(0), max_digits=12, decimal_places=2)
    bonus_paid = models.DecimalField(default=Decimal(0), max_digits=12, decimal_places=2)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "prolific_id"], name="one_worker_a_participant")
        ]
