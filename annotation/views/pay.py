"""The Pay tab: hourly pay, Prolific, and files to pay from."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from annotation import prolific
from annotation.actions import paying
from annotation.actions.projects import configure
from annotation.models import Project
from annotation.models.paying import CODES, ProlificStudy
from annotation.models.work import worker_name
from annotation.queries.paying import earned, participants, payroll, prolific_study
from annotation.views.access import OWNERS, project_page, project_view
from annotation.views.links import link_context
from annotation.views.parameters import number, showing_errors
from annotation.views.settings import SettingsForm

PARTICIPANTS_SHOWN = 50
RATES = ["pay_per_answer", "currency", "hourly_floor"]


class StudyForm(forms.ModelForm):
    forget_token = forms.BooleanField(required=False, label="Remove the stored token")

    class Meta:
        model = ProlificStudy
        fields = ["answers_required", "reward", *CODES, "study_id", "audience", "api_token"]
        widgets = {"api_token": forms.PasswordInput({"autocomplete": "new-password"})}

    def __init__(self, data: Any, study: ProlificStudy) -> None:
        super().__init__(data, instance=study)
        if study.api_token:
            self.fields["api_token"].widget.attrs["placeholder"] = "Stored. Leave it empty to keep it."
        else:
            del self.fields["forget_token"]

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if not data.get("api_token") and not data.get("forget_token"):
            data["api_token"] = self.instance.api_token
        return data


@sensitive_post_parameters("api_token")
@project_view(OWNERS)
def pay(request: HttpRequest, project: Project) -> HttpResponse:
    form = StudyForm(request.POST or None, prolific_study(project) or ProlificStudy(project=project))
    if form.is_valid():
        paying.save_study(form.instance)
        messages.success(request, "Saved. The workers' link admits only people who come from Prolific.")
        return _back(project)
    listed = project.participants.filter(bonus_listed__gt=F("bonus_paid"))
    people = list(participants(project).filter(pk__gt=number(request, "after"))[: PARTICIPANTS_SHOWN + 1])
    invitation = project.invitations.current()
    return project_page(
        request,
        project,
        "pay/page.html",
        form=form,
        rates_form=SettingsForm(project, RATES),
        study_path=invitation and f"{invitation.get_absolute_url()}?{prolific.QUERY}",
        **payroll(project)._asdict(),
        listed=listed.exists(),
        people=people[:PARTICIPANTS_SHOWN],
        more_after=people[-2].pk if len(people) > PARTICIPANTS_SHOWN else None,
        **link_context(request),
    )


@project_view(OWNERS)
@require_POST
def set_rates(request: HttpRequest, project: Project) -> HttpResponse:
    with showing_errors(request):
        configure(project, {name: request.POST.get(name, "") for name in RATES})
        messages.success(request, "Saved.")
    return _back(project)


@project_view(OWNERS)
@require_POST
def stop_using_prolific(request: HttpRequest, project: Project) -> HttpResponse:
    paying.remove_study(project)
    messages.success(request, "The workers' link admits anyone again.")
    return _back(project)


@project_view(OWNERS)
@require_POST
def bonus_file(request: HttpRequest, project: Project) -> HttpResponse:
    """As Prolific takes it: no header, and amounts in major units."""
    study = get_object_or_404(ProlificStudy, project=project)
    return _csv(f"{project.slug}-bonuses.csv", paying.list_bonuses(project, study))


@project_view(OWNERS)
@require_POST
def bonuses_paid(request: HttpRequest, project: Project) -> HttpResponse:
    if people := paying.mark_bonuses_paid(project):
        messages.success(request, f"Bonuses marked as paid: {people}. The next file leaves them out.")
    else:
        messages.info(request, "Nothing was marked. Download the bonus file first.")
    return _back(project)


@project_view(OWNERS)
def earnings_file(request: HttpRequest, project: Project) -> HttpResponse:
    workers = project.workers.filter(credited__gt=0).order_by("id")
    rows = (
        (worker_name(pk), status, answers, earned(pay, answers))
        for pk, status, answers, pay in workers.values_list("pk", "status", "credited", "pay")
    )
    return _csv(f"{project.slug}-earnings.csv", [("worker", "status", "answers", "amount"), *rows])


def _csv(name: str, rows: Iterable[Sequence[object]]) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    response = HttpResponse(content_type="text/csv", headers=headers)
    csv.writer(response, lineterminator="\n").writerows(rows)
    return response


def _back(project: Project) -> HttpResponse:
    return redirect(f"{project.get_absolute_url()}/pay")


urlpatterns = [
    path("projects/<slug:slug>/pay", pay),
    path("projects/<slug:slug>/pay/rates", set_rates),
    path("projects/<slug:slug>/pay/without-prolific", stop_using_prolific),
    path("projects/<slug:slug>/pay/bonuses.csv", bonus_file),
    path("projects/<slug:slug>/pay/bonuses-paid", bonuses_paid),
    path("projects/<slug:slug>/pay/earnings.csv", earnings_file),
]
