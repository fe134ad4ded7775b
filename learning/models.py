"""Runs of training, and reports on the dataset's quality."""

from operator import attrgetter
from pathlib import Path

from django.db import models

from annotation.models import Mention, Project


class Run(models.Model):
    """One versioned turn of training. The live one is that whose number is `Project.run`."""

    class State(models.TextChoices):
        TRAINING = "training"
        ACCEPTED = "accepted"
        REJECTED = "rejected"  # worse than the live run on held-out documents
        FAILED = "failed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="runs")
    number = models.IntegerField()
    state = models.CharField(max_length=8, choices=State, default=State.TRAINING)
    reason = models.TextField(blank=True)  # why it went live, or did not
    started = models.DateTimeField(auto_now_add=True)
    finished = models.DateTimeField(null=True)
    has_weights = models.BooleanField(default=False)  # only the latest few keep theirs

    # What it was trained on.
    settings = models.JSONField()
    content_version = models.IntegerField()
    answers = models.IntegerField()
    corrections = models.IntegerField(default=0)
    withdrawals = models.IntegerField(default=0)  # workers whose answers it must not have learnt from
    metrics = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_run_a_number")]

    @property
    def folder(self) -> Path:
        return self.project.folder / f"run-{self.number}"

    @property
    def is_live(self) -> bool:
        return self.project.run == self.number

    @property
    def labels(self) -> int:
        return self.answers + self.corrections

    def same_inputs(self, other: "Run") -> bool:
        """Labels aside."""
        inputs = attrgetter("settings", "content_version", "withdrawals")
        return inputs(self) == inputs(other)


class Report(models.Model):
    """The dataset's quality after so many answers. The latest is kept current; the rest are its history."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="reports")
    updated = models.DateTimeField(auto_now=True)
    answers = models.IntegerField()
    settled = models.IntegerField()

    # Of all mentions without gold, with the 90% interval, and what the figure rests on.
    accuracy = models.FloatField()
    low = models.FloatField()
    high = models.FloatField()
    basis = models.CharField(max_length=6)

    raw_agreement = models.FloatField(null=True)
    krippendorff_alpha = models.FloatField(null=True)
    agreement_note = models.TextField(blank=True)  # why either is missing

    # Of wrong answers, the share that follow a wrong suggestion: where it was marked, and where it was not.
    sway = models.FloatField(null=True)
    blind_sway = models.FloatField(null=True)


class SpotCheck(models.Model):
    """A reviewer's look at a mention that was drawn at random, which tests the confidences."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="spot_checks")
    mention = models.OneToOneField(Mention, models.CASCADE, related_name="+")
    claimed = models.FloatField()  # the confidence until then
    upheld = models.BooleanField()  # the reviewer chose the same entity


class Forecast(models.Model):
    """What simulated workers needed on a sample of a project, under the settings that it had then."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="forecasts")
    simulation = models.OneToOneField(Project, models.CASCADE, related_name="+")  # the copy they worked on
    created = models.DateTimeField(auto_now_add=True)
    sample = models.IntegerField()  # mentions
    answers_per_mention = models.FloatField()
    accuracy = models.FloatField()
    # [answers per mention, accuracy] as the study went on, and for majority votes of 1, 3, 5 and 7.
    curve = models.JSONField()
    majority = models.JSONField()
