from typing import Any

from rest_framework import serializers

from annotation.api.calls.review import Step, own_step
from annotation.api.members import Calls, MemberView, one
from annotation.api.replies import Card, EntityId, Number
from annotation.models.corpus import Review
from annotation.queries.evidence import Evidence
from annotation.queries.passages import mention_text
from annotation.views.access import REVIEWERS
from learning.actions.sampling import draw, spot_check, undo_spot_check

api = Calls("Review")


class Skip(serializers.Serializer):
    below = Number(default=1, min_value=0, max_value=1, help_text="The `lot` of a mention to skip.")


class Drawn(serializers.Serializer):
    id = serializers.IntegerField(source="mention.pk")
    document = serializers.IntegerField(source="mention.document_id")
    start = serializers.IntegerField(source="mention.start")
    end = serializers.IntegerField(source="mention.end")
    lot = serializers.FloatField(source="mention.lot")
    text = serializers.SerializerMethodField()
    candidates = Card(source="blind_cards", many=True)

    def get_text(self, evidence: Evidence) -> str:
        return mention_text(evidence.mention)


class Sample(serializers.Serializer):
    checked = serializers.IntegerField(help_text="Mentions so far.")
    mention = Drawn(allow_null=True, help_text="Null if none is left.")


class Check(serializers.Serializer):
    entity = EntityId(help_text="Null: no entity of the knowledge base fits.")


@api.add("GET", "review/sample", REVIEWERS, query=Skip, reply=Sample)
def draw_sample(view: MemberView, below: float) -> dict[str, Any]:
    """Draw a settled mention at random, without its link."""
    project, mention = view.project, draw(view.project, below)
    return {"checked": project.spot_checks.count(), "mention": mention and Evidence(project, mention)}


@api.add("POST", "review/sample/<int:mention_id>", REVIEWERS, body=Check, reply=Step)
def check_sample(view: MemberView, mention_id: int, entity: str) -> Review:
    """Say what a drawn mention names.

    The estimate of accuracy rests on these, so send only mentions that were drawn, and judge them blind.
    """
    mention = one(view.project.mentions.all(), "mention", pk=mention_id)
    return spot_check(view.project, mention.pk, entity, view.user)


@api.add("DELETE", "review/sample/steps/<int:review_id>", REVIEWERS)
def undo_check(view: MemberView, review_id: int) -> None:
    """Undo a blind step of yours."""
    undo_spot_check(view.project, own_step(view, review_id, blind=True))


urlpatterns = api.urlpatterns()
