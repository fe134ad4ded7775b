from typing import Any

from rest_framework import serializers

from annotation.actions import amending, reviewing
from annotation.api.calls import documents
from annotation.api.members import Calls, MemberView, one
from annotation.api.paging import Paging, paged
from annotation.api.replies import EntityId
from annotation.formats.limits import DOCUMENT_CHARACTERS, NAME_CHARACTERS
from annotation.models import Concern, Mention, corpus, feedback
from annotation.queries.browsing import Page, Place, page_by_id
from annotation.queries.reviewing import Scope, open_proposals, queue_filter
from annotation.views.access import REVIEWERS

MENTION = "review/mentions/<int:mention_id>"
PROPOSAL = "review/proposals/<int:proposal_id>"

api = Calls("Review")


def scope_field() -> serializers.ChoiceField:
    return serializers.ChoiceField(
        Scope.values,
        default=Scope.MENTION.value,
        help_text=" ".join(f"`{value}`: {label}." for value, label in Scope.choices),
    )


class QueueQuery(documents.MentionPaging):
    concern = serializers.ChoiceField(Concern.values, required=False)


class Decision(serializers.Serializer):
    entity = EntityId(help_text="Null: no entity of the knowledge base fits.")
    scope = scope_field()
    gold = serializers.BooleanField(default=False, help_text="Make this mention a trusted label and a check.")
    overrule = serializers.BooleanField(default=False, help_text="Replace gold or an earlier decision.")


class Span(serializers.Serializer):
    """In code points, end excluded."""

    start = serializers.IntegerField(min_value=0, max_value=DOCUMENT_CHARACTERS)
    end = serializers.IntegerField(min_value=0, max_value=DOCUMENT_CHARACTERS)


class Step(serializers.ModelSerializer):
    """What a reviewer did. `blind` ones are of the random sample."""

    mention = serializers.IntegerField(source="mention_id")
    changed = serializers.SerializerMethodField(help_text="The ids of all mentions that it changed.")

    class Meta:
        model = corpus.Review
        fields = ["id", "mention", "summary", "changed", "blind", "created"]

    def get_changed(self, review: corpus.Review) -> list[int]:
        return [id for id, *_ in review.changes]


class Proposal(serializers.ModelSerializer):
    """`name` is that of a new entity, or the text of a span."""

    worker = serializers.IntegerField(source="worker_id")
    document = serializers.IntegerField(source="document_id")
    mention = serializers.IntegerField(source="mention_id", allow_null=True)

    class Meta:
        model = feedback.Proposal
        fields = ["id", "kind", "worker", "document", "mention", "start", "end", "name", "description"]
        fields += ["created"]


class Acceptance(serializers.Serializer):
    """Only for a new entity. What is left out stays as proposed."""

    name = serializers.CharField(required=False, max_length=NAME_CHARACTERS)
    description = serializers.CharField(required=False, allow_blank=True, max_length=NAME_CHARACTERS)
    scope = scope_field()


class Refusal(serializers.Serializer):
    entity = EntityId(default=None, help_text="The one that the knowledge base has for a proposed entity.")


def _mention(view: MemberView, mention_id: int) -> Mention:
    return one(view.project.mentions.all(), "mention", pk=mention_id)


def _proposal(view: MemberView, proposal_id: int) -> feedback.Proposal:
    return one(view.project.proposals.all(), "proposal", pk=proposal_id)


def own_step(view: MemberView, review_id: int, *, blind: bool) -> corpus.Review:
    return one(view.project.reviews.filter(reviewer=view.user, blind=blind), "step of yours", pk=review_id)


@api.add("GET", "review", REVIEWERS, query=QueueQuery, reply=paged(documents.Mention))
def review_queue(view: MemberView, cursor: Place, limit: int, concern: str = "") -> Page[Mention]:
    """List the mentions that wait for a reviewer, the least sure first."""
    return documents.mention_page(view, queue_filter(concern), cursor, limit)


@api.add("POST", f"{MENTION}/decide", REVIEWERS, body=Decision, reply=Step)
def decide(view: MemberView, mention_id: int, **choice: Any) -> corpus.Review:
    """Settle a mention, whatever the answers say."""
    return reviewing.decide(view.project, _mention(view, mention_id), reviewer=view.user, **choice)


@api.add("POST", f"{MENTION}/hand-back", REVIEWERS, reply=Step)
def hand_back(view: MemberView, mention_id: int) -> corpus.Review:
    """Take back a decision, so that the answers count again."""
    return reviewing.decide(view.project, _mention(view, mention_id), None, view.user)


@api.add("POST", f"{MENTION}/span", REVIEWERS, body=Span, reply=Step)
def fix_span(view: MemberView, mention_id: int, start: int, end: int) -> corpus.Review:
    """Replace a mention by one with another span. The step names the new mention."""
    return amending.fix_span(view.project, _mention(view, mention_id), start, end, view.user)


@api.add("POST", f"{MENTION}/remove", REVIEWERS, reply=Step)
def remove_mention(view: MemberView, mention_id: int) -> corpus.Review:
    """Remove what is no mention. Its answers stay credited."""
    return amending.remove_mention(view.project, _mention(view, mention_id), view.user)


@api.add("GET", "review/steps", REVIEWERS, query=Paging, reply=paged(Step))
def list_steps(view: MemberView, cursor: int, limit: int) -> Page[corpus.Review]:
    """List your own steps, newest first."""
    return page_by_id(view.project.reviews.filter(reviewer=view.user), cursor, limit, newest_first=True)


@api.add("DELETE", "review/steps/<int:review_id>", REVIEWERS)
def undo_step(view: MemberView, review_id: int) -> None:
    """Undo a step of yours. What somebody has changed since stays."""
    reviewing.undo(view.project, own_step(view, review_id, blind=False))


@api.add("GET", "review/proposals", REVIEWERS, query=Paging, reply=paged(Proposal))
def list_proposals(view: MemberView, cursor: int, limit: int) -> Page[feedback.Proposal]:
    """List workers' open proposals: fixed spans, missed mentions and new entities."""
    return page_by_id(open_proposals(view.project), cursor, limit)


@api.add("POST", f"{PROPOSAL}/accept", REVIEWERS, body=Acceptance, reply=Step)
def accept_proposal(view: MemberView, proposal_id: int, **wording: str) -> corpus.Review:
    """Accept a proposal, and those that say the same."""
    return amending.accept(view.project, _proposal(view, proposal_id), view.user, **wording)


@api.add("POST", f"{PROPOSAL}/decline", REVIEWERS, body=Refusal, reply=Step)
def decline_proposal(view: MemberView, proposal_id: int, entity: str | None) -> corpus.Review:
    """Decline a proposal, and those that say the same."""
    return amending.decline(view.project, _proposal(view, proposal_id), view.user, entity)


urlpatterns = api.urlpatterns()
