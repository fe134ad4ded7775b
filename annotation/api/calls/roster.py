from rest_framework import serializers

from annotation import models
from annotation.actions.replying import reply
from annotation.actions.workers import block, unblock
from annotation.api.members import Calls, MemberView, one
from annotation.api.paging import Paging, paged, row_id
from annotation.models import feedback
from annotation.queries.browsing import Page, page_by_id
from annotation.queries.roster import Profile, shown_answers
from annotation.views.access import ANY_MEMBER, OWNERS

api = Calls("Workers and answers")


class Reliability(serializers.Serializer):
    accuracy = serializers.FloatField(help_text="The chance of a right answer on a typical task.")
    low = serializers.FloatField(help_text="With `high`, its 90% interval.")
    high = serializers.FloatField()
    careless = serializers.FloatField(help_text="The chance that the answers carry no information.")


class Worker(serializers.ModelSerializer):
    """`credited` counts the answers to pay for, and `alpha` is DeCL's weight."""

    name = serializers.CharField(source="__str__")
    reliability = Reliability()

    class Meta:
        model = models.Worker
        fields = ["id", "name", "status", "joined", "last_answered", "credited", "checks", "checks_passed"]
        fields += ["hasty", "reliability", "alpha"]


class WorkerProfile(serializers.Serializer):
    worker = Worker()
    pace = serializers.FloatField(allow_null=True, help_text="The median seconds of the latest answers.")
    why = serializers.CharField(help_text="What led to the status.")


class WorkerQuery(Paging):
    status = serializers.ChoiceField(models.Worker.Status.values, required=False)


class Answer(serializers.ModelSerializer):
    """`passed` is null unless it was a check. An undone answer is `superseded`."""

    worker = serializers.IntegerField(source="worker_id")
    mention = serializers.IntegerField(source="mention_id")
    shown = serializers.ListField(
        source="task.shown", child=serializers.CharField(), help_text="The candidates, in display order."
    )
    suggestion = serializers.CharField(source="task.suggestion", allow_null=True)
    run = serializers.IntegerField(source="task.run", allow_null=True)
    purpose = serializers.ChoiceField(models.Purpose.values, source="task.purpose")

    class Meta:
        model = models.Answer
        fields = ["id", "worker", "mention", "shown", "outcome", "entity", "suggestion", "run", "purpose"]
        fields += ["comment", "created", "seconds", "passed", "surplus", "credited", "superseded"]


class AnswerQuery(Paging):
    worker = row_id("Only this worker's.", required=False)
    mention = row_id("Only this mention's.", required=False)


class Message(serializers.ModelSerializer):
    """An `appeal` was written while its worker was stopped."""

    worker = serializers.IntegerField(source="worker_id")

    class Meta:
        model = feedback.Message
        fields = ["id", "worker", "text", "appeal", "created", "reply", "handled"]


class MessageQuery(Paging):
    handled = serializers.BooleanField(required=False)
    worker = row_id("Only this worker's.", required=False)


class Reply(serializers.Serializer):
    text = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=feedback.MESSAGE_CHARACTERS,
        help_text="Without one, the message is only marked as handled.",
    )
    grant = serializers.BooleanField(default=False, help_text="Let a stopped worker back in.")


def _worker(view: MemberView, worker_id: int) -> models.Worker:
    return one(view.project.workers.defer("consented_to"), "worker", pk=worker_id)


@api.add("GET", "workers", ANY_MEMBER, query=WorkerQuery, reply=paged(Worker))
def list_workers(view: MemberView, cursor: int, limit: int, **wanted: str) -> Page[models.Worker]:
    """List the workers with their reliability, in the order that they joined."""
    return page_by_id(view.project.workers.filter(**wanted).defer("consented_to"), cursor, limit)


@api.add("GET", "workers/<int:worker_id>", ANY_MEMBER, reply=WorkerProfile)
def show_worker(view: MemberView, worker_id: int) -> Profile:
    """Show a worker."""
    return Profile(_worker(view, worker_id))


@api.add("POST", "workers/<int:worker_id>/block", OWNERS, reply=Worker)
def block_worker(view: MemberView, worker_id: int) -> models.Worker:
    """Block a worker. Their answers no longer count, and stay credited."""
    block(_worker(view, worker_id))
    return _worker(view, worker_id)


@api.add("POST", "workers/<int:worker_id>/unblock", OWNERS, reply=Worker)
def unblock_worker(view: MemberView, worker_id: int) -> models.Worker:
    """Let a blocked or stopped worker back in."""
    unblock(_worker(view, worker_id))
    return _worker(view, worker_id)


@api.add("GET", "workers/answers", ANY_MEMBER, query=AnswerQuery, reply=paged(Answer))
def list_answers(view: MemberView, cursor: int, limit: int, **given: int) -> Page[models.Answer]:
    """List the answers, oldest first.

    Those of workers who withdrew their consent are left out. To follow a study, send as `cursor` the last id
    that you had a minute ago: answers that are stored at the same moment may appear out of order.
    """
    rows = view.project.answers.all()
    if "mention" in given:  # not by project as well, whose index would tempt the database
        one(view.project.mentions.only("id", "project"), "mention", pk=given["mention"])
        rows = models.Answer.objects.filter(**given)
    elif "worker" in given:
        rows = _worker(view, given["worker"]).answers.all()
    return page_by_id(shown_answers(view.project, rows).select_related("task"), cursor, limit)


@api.add("GET", "workers/messages", OWNERS, query=MessageQuery, reply=paged(Message))
def list_messages(view: MemberView, cursor: int, limit: int, **wanted: object) -> Page[feedback.Message]:
    """List workers' messages and appeals, oldest first."""
    return page_by_id(view.project.messages.filter(**wanted), cursor, limit)


@api.add("POST", "workers/messages/<int:message_id>/reply", OWNERS, body=Reply, reply=Message)
def reply_to_message(view: MemberView, message_id: int, text: str, grant: bool) -> feedback.Message:
    """Reply to a message, and mark it as handled."""
    message = one(view.project.messages.all(), "message", pk=message_id)
    reply(message, text, grant=grant)
    return message


urlpatterns = api.urlpatterns()
