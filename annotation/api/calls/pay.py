from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers

from annotation import models, prolific
from annotation.actions import paying
from annotation.api.calls.team import public_address
from annotation.api.members import Calls, MemberView
from annotation.api.paging import Paging, paged
from annotation.api.replies import Money
from annotation.errors import InputError, NotFound
from annotation.models import paying as pay_models
from annotation.models.tokens import Access
from annotation.queries.browsing import Page, page_by_id
from annotation.queries.paying import Payroll, earned, participants, payroll, prolific_study
from annotation.views.access import OWNERS

api = Calls("Pay")


class Rate(serializers.Serializer):
    """Hourly pay for one kind of answer."""

    name = serializers.CharField(source="label")
    per_answer = Money()
    typical = Money(help_text="Of the median worker.")
    slowest = Money()
    below_floor = serializers.IntegerField(help_text="Workers.")
    fair_per_answer = Money(allow_null=True, help_text="What would lift the median worker to the floor.")


class Pay(serializers.Serializer):
    answers = serializers.IntegerField(help_text="That are credited.")
    total = Money()
    pace = serializers.FloatField(allow_null=True, help_text="The median worker's seconds for an answer.")
    rates = Rate(many=True)
    due_people = serializers.IntegerField(help_text="Participants who are owed a bonus.")
    due_total = Money()


class Earnings(serializers.ModelSerializer):
    worker = serializers.IntegerField(source="pk")
    answers = serializers.IntegerField(source="credited")
    amount = serializers.SerializerMethodField()

    class Meta:
        model = models.Worker
        fields = ["worker", "status", "answers", "amount"]

    def get_amount(self, worker: models.Worker) -> str:
        return str(earned(worker.pay, worker.credited))


class ProlificStudy(serializers.ModelSerializer):
    verifies = serializers.BooleanField(read_only=True, help_text="Arrivals are checked with Prolific.")
    url = serializers.SerializerMethodField(help_text="To give Prolific as the study's address.")

    class Meta:
        model = pay_models.ProlificStudy
        fields = ["answers_required", "reward", *pay_models.CODES, "study_id", "audience", "api_token"]
        fields += ["verifies", "url"]
        extra_kwargs = {"api_token": {"write_only": True}}

    def get_url(self, study: pay_models.ProlificStudy) -> str | None:
        if (link := study.project.invitations.current()) is None:
            return None
        return public_address(self.context["view"], f"{link.get_absolute_url()}?{prolific.QUERY}")


class Participant(serializers.ModelSerializer):
    worker = serializers.IntegerField(source="worker_id")
    answers = serializers.IntegerField(source="worker.credited")

    class Meta:
        model = pay_models.Participant
        fields = ["worker", "prolific_id", "submission_id", "verified", "answers", "bonus_paid"]


class Bonus(serializers.Serializer):
    prolific_id = serializers.CharField()
    amount = serializers.CharField()


class Bonuses(serializers.Serializer):
    results = Bonus(many=True)


class Marked(serializers.Serializer):
    people = serializers.IntegerField()


def _study(view: MemberView) -> pay_models.ProlificStudy:
    if study := prolific_study(view.project):
        return study
    raise NotFound("The project does not use Prolific.")


@api.add("GET", "pay", OWNERS, reply=Pay)
def show_pay(view: MemberView) -> Payroll:
    """Show what the work has cost, and what workers earn in an hour. The rates are settings."""
    return payroll(view.project)


@api.add("GET", "pay/earnings", OWNERS, query=Paging, reply=paged(Earnings))
def list_earnings(view: MemberView, cursor: int, limit: int) -> Page[models.Worker]:
    """List what each worker has earned."""
    return page_by_id(view.project.workers.filter(credited__gt=0).defer("consented_to"), cursor, limit)


@api.add("GET", "pay/prolific", OWNERS, Access.WRITE, reply=ProlificStudy)
def show_prolific(view: MemberView) -> pay_models.ProlificStudy:
    """Show the Prolific study. Its codes are worth money, so this takes the scope `write`."""
    return _study(view)


@api.add("PATCH", "pay/prolific", OWNERS, body=ProlificStudy, reply=ProlificStudy)
def use_prolific(view: MemberView, **changes: Any) -> pay_models.ProlificStudy:
    """Admit only people from Prolific, or change the study."""
    study = prolific_study(view.project) or pay_models.ProlificStudy(project=view.project)
    vars(study).update(changes)
    try:
        study.clean()
    except ValidationError as error:
        raise InputError(" ".join(error.messages)) from None
    paying.save_study(study)
    return study


@api.add("DELETE", "pay/prolific", OWNERS)
def stop_using_prolific(view: MemberView) -> None:
    """Admit anyone again."""
    paying.remove_study(view.project)


@api.add("GET", "pay/participants", OWNERS, query=Paging, reply=paged(Participant))
def list_participants(view: MemberView, cursor: int, limit: int) -> Page[pay_models.Participant]:
    """List who each worker is on Prolific."""
    return page_by_id(participants(view.project), cursor, limit)


@api.add("POST", "pay/bonuses", OWNERS, reply=Bonuses)
def list_bonuses(view: MemberView) -> dict[str, Any]:
    """List the bonuses that are due, and remember the list for `bonuses/paid`."""
    due = paying.list_bonuses(view.project, _study(view))
    return {"results": [{"prolific_id": person, "amount": amount} for person, amount in due]}


@api.add("POST", "pay/bonuses/paid", OWNERS, reply=Marked)
def mark_bonuses_paid(view: MemberView) -> dict[str, int]:
    """Mark the bonuses of the last list as paid."""
    return {"people": paying.mark_bonuses_paid(view.project)}


urlpatterns = api.urlpatterns()
