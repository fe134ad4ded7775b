"""The bodies of workers' calls."""

from typing import Any

from rest_framework import serializers

from annotation.actions.proposing import PROPOSED_CHARACTERS
from annotation.formats.limits import DOCUMENT_CHARACTERS, ID_CHARACTERS
from annotation.models.feedback import MESSAGE_CHARACTERS, Proposal
from annotation.quality import MOST_AHEAD
from annotation.records import Outcome

LARGEST_ID = 2**63 - 1


def task_id() -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=LARGEST_ID)


def tasks_ahead(default: int | None) -> serializers.IntegerField:
    return serializers.IntegerField(default=default, min_value=0, max_value=MOST_AHEAD)


class JoinBody(serializers.Serializer):
    consent = serializers.BooleanField(default=False)
    ticket = serializers.CharField(default="", allow_blank=True, max_length=1000)
    ahead = tasks_ahead(None)


class TurnBody(serializers.Serializer):
    ahead = tasks_ahead(0)
    have = serializers.ListField(child=task_id(), default=list, max_length=MOST_AHEAD + 1)
    inbox = serializers.BooleanField(default=False)


class NextBody(TurnBody):
    refresh = serializers.ListField(child=task_id(), default=list, max_length=MOST_AHEAD + 1)


class UndoBody(TurnBody):
    task = task_id()


class AnswerBody(UndoBody):
    outcome = serializers.ChoiceField([outcome.value for outcome in Outcome])
    entity = serializers.CharField(
        default=None, allow_null=True, max_length=ID_CHARACTERS, trim_whitespace=False
    )
    comment = serializers.CharField(default="", allow_blank=True, max_length=2000)
    more = serializers.BooleanField(default=True)

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if (data["outcome"] == Outcome.ENTITY) != (data["entity"] is not None):
            raise serializers.ValidationError("`entity` goes with the outcome `entity`, and with no other.")
        return data


class SearchQuery(serializers.Serializer):
    q = serializers.CharField(allow_blank=True, max_length=2000)


class MessageBody(serializers.Serializer):
    text = serializers.CharField(max_length=MESSAGE_CHARACTERS)


class ProposalBody(serializers.Serializer):
    task = task_id()
    kind = serializers.ChoiceField(Proposal.Kind.values)
    start = serializers.IntegerField(default=None, min_value=0, max_value=DOCUMENT_CHARACTERS)
    end = serializers.IntegerField(default=None, min_value=0, max_value=DOCUMENT_CHARACTERS)
    name = serializers.CharField(default="", max_length=PROPOSED_CHARACTERS)
    description = serializers.CharField(default="", allow_blank=True, max_length=1000)

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if data["kind"] == Proposal.Kind.ENTITY and not data["name"]:
            raise serializers.ValidationError("A new entity needs a `name`.")
        if data["kind"] != Proposal.Kind.ENTITY and None in (data["start"], data["end"]):
            raise serializers.ValidationError("A span needs a `start` and an `end`.")
        return data
