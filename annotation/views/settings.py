"""The Settings tab, and the form that the guided start shares with it."""

from collections.abc import Iterable
from copy import copy
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import path

from annotation.actions.projects import configure_and_plan
from annotation.errors import InputError
from annotation.models import Project
from annotation.models.projects import SETTING_NAMES
from annotation.queries.examples import check_examples
from annotation.queries.powers import settings_for
from annotation.views.access import OWNERS, project_page, project_view

GROUPS = {
    "What workers see": {
        "title": "Name of the study",
        "guidelines": "Guidelines",
        "consent": "Consent text",
        "language": "Language",
        "batch_size": "Tasks in a batch",
        "candidates_shown": "Candidates shown",
    },
    "Accuracy": {
        "target_accuracy": "Target accuracy (%)",
        "min_answers": "Fewest answers",
        "max_answers": "Most answers",
    },
    "Pay and budget": {
        "pay_per_answer": "Pay for an answer",
        "currency": "Currency",
        "hourly_floor": "Lowest hourly pay",
        "budget_money": "Budget in money",
        "budget_answers": "Budget in answers",
    },
    "Checking workers": {
        "quality_control": "Quality control",
        "qualification_tasks": "Qualification tasks",
        "check_share": "Hidden checks (%)",
        "blind_share": "Tasks without a suggestion (%)",
        "pace_checks": "Check workers' pace",
    },
    "Handing out tasks": {"lease_minutes": "Minutes to answer a task", "paused": "Paused"},
    "The linker": {
        "auto_train": "Train by itself",
        "crowd_dimensions": "Size of crowd features",
        "seed": "Random seed",
    },
    "Models on this server": {
        "encoder": "Sentence encoder",
        "ner_model": "Model that finds mentions",
        "word_vectors": "Word vectors",
        "device": "Train on",
    },
}
LABELS = {name: label for group in GROUPS.values() for name, label in group.items()}
SHARES = ("target_accuracy", "check_share", "blind_share")


class PercentField(forms.FloatField):
    """A share from 0 to 1, typed as a percentage."""

    def clean(self, value: Any) -> float:
        return round(super().clean(value) / 100, 8)


class SettingsForm(forms.ModelForm):
    """Saves only what its user changed, so that a page left open undoes nobody's later change."""

    class Meta:
        model = Project
        fields = SETTING_NAMES
        labels = LABELS
        widgets = {
            "title": forms.TextInput({"dir": "auto"}),
            "guidelines": forms.Textarea({"rows": 8, "dir": "auto"}),
            "consent": forms.Textarea({"rows": 3, "dir": "auto"}),
        }

    def __init__(self, project: Project, names: Iterable[str], data: QueryDict | None = None) -> None:
        super().__init__(data, instance=copy(project))  # validating writes to the instance
        for name in SHARES:
            field: Any = Project._meta.get_field(name)
            least, most = (round(100 * bound.limit_value, 6) for bound in field.validators)
            self.fields[name] = PercentField(
                label=LABELS[name], help_text=field.help_text, min_value=least, max_value=most
            )
            self.initial[name] = round(100 * self.initial[name], 6)
        self.fields = {name: self.fields[name] for name in names}
        for name in self.fields:
            self.fields[name].show_hidden_initial = True
            if isinstance(value := self.initial[name], Decimal | float):
                self.initial[name] = f"{Decimal(str(value)).normalize():f}"

    def clean_guidelines(self) -> str:
        text = self.cleaned_data["guidelines"]
        if "guidelines" in self.changed_data:
            try:
                check_examples(self.instance, text)
            except InputError as error:
                raise forms.ValidationError(str(error)) from None
        return text

    def apply(self) -> bool:
        """Whether the settings were sound, and are now in force."""
        if not self.is_valid():
            return False
        changes = {name: _with_plain_line_ends(self.cleaned_data[name]) for name in self.changed_data}
        try:
            configure_and_plan(self.instance, changes)
        except InputError as error:
            self.add_error(None, str(error))
        return not self.errors


def _with_plain_line_ends(value: object) -> object:
    return value.replace("\r\n", "\n") if isinstance(value, str) else value


@project_view(OWNERS)
def settings_page(request: HttpRequest, project: Project) -> HttpResponse:
    allowed = settings_for(request.user)
    names = [name for name in LABELS if name in allowed and (project.launched or name != "paused")]
    form = SettingsForm(project, names, request.POST or None)
    if form.apply():
        messages.success(request, "The settings are saved, and apply at once.")
        return redirect("settings", project.slug)
    groups = {title: [form[name] for name in group if name in names] for title, group in GROUPS.items()}
    return project_page(request, project, "projects/settings.html", form=form, groups=groups)


urlpatterns = [path("projects/<slug:slug>/settings", settings_page, name="settings")]
