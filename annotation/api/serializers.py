"""The bodies of workers' calls."""

from typing import Any

from rest_framework import serializers

from annotation.actions.turns import MOST_AHEAD
from annotation.formats.limits import ID_CHARACTERS
from annotation.records import Outcome

LARGEST_ID = 2**63 - 1


def task_id() -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=LARGEST_ID)


class JoinBody(serializers.Serializer):
    consent = serializers.BooleanField(default=False)


class TurnBody(serializers.Serializer):
    ahead = serializers.IntegerField(default=0, min_value=0, max_value=MOST_AHEAD)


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
