from functools import cached_property
from typing import Any

from django.db.models.functions import Substr
from rest_framework import serializers

from annotation import models
from annotation.api.members import Calls, MemberView, one
from annotation.api.paging import CURSOR, Paging, paged, row_id
from annotation.api.replies import Card, EntityId, Number, Ranked
from annotation.formats.limits import ID_CHARACTERS, NAME_CHARACTERS
from annotation.models import Concern, Source
from annotation.queries.browsing import (
    UNLISTED,
    Filter,
    Page,
    Place,
    find_mentions,
    mentions_by_id,
    page_by_id,
)
from annotation.queries.evidence import Evidence
from annotation.queries.passages import mention_texts
from annotation.queries.tasks import previews
from annotation.records import NIL, name_key
from annotation.views.access import ANY_MEMBER

OPENING_CHARACTERS = 200

api = Calls("Documents")


class DocumentQuery(Paging):
    key = serializers.CharField(required=False, max_length=ID_CHARACTERS, help_text="Its id in your files.")


class ListedDocument(serializers.ModelSerializer):
    key = serializers.CharField(help_text="Its id in your files.")
    tags = serializers.ListField(child=serializers.CharField())
    opening = serializers.CharField(help_text=f"Its first {OPENING_CHARACTERS} characters.")

    class Meta:
        model = models.Document
        fields = ["id", "key", "author", "tags", "opening"]


class Document(ListedDocument):
    class Meta:
        model = models.Document
        fields = ["id", "key", "author", "tags", "extra", "text"]


class Mention(serializers.ModelSerializer):
    """`source` says who settled it, and `concern` why it needs review."""

    document = serializers.IntegerField(source="document_id")
    text = serializers.SerializerMethodField()
    entity = EntityId(help_text="The best answer so far. Null: no entity of the knowledge base fits.")
    ranking = Ranked(many=True)
    answers = serializers.IntegerField(source="counted", help_text="Of workers who were not stopped.")

    class Meta:
        model = models.Mention
        fields = ["id", "document", "start", "end", "text", "entity", "confidence", "ranking", "source"]
        fields += ["concern", "answers"]

    def get_text(self, mention: models.Mention) -> str:
        return self._texts[mention.pk]

    @cached_property
    def _texts(self) -> dict[int, str]:
        """Of a whole page at once."""
        shown: Any = self.root.instance
        return mention_texts(shown.rows if isinstance(shown, Page) else [shown.mention])


class Cursor(serializers.RegexField):
    def __init__(self) -> None:
        pattern = r"^(-?[0-9]+(\.[0-9]+)?(e-[0-9]+)?_)?[0-9]{1,18}$"
        super().__init__(pattern, max_length=60, default="0", help_text=CURSOR)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        confidence, _, id = str(super().run_validation(data)).rpartition("_")
        return Place(float(confidence or -1), int(id))


class MentionPaging(Paging):
    cursor = Cursor()


class MentionQuery(MentionPaging):
    document = row_id("Only this document's. It goes with no other filter.", required=False)
    source = serializers.ChoiceField(Source.values, required=False)  # type: ignore[assignment]
    concern = serializers.ChoiceField(Concern.values, required=False)
    at_least = Number(required=False, min_value=0, max_value=1, help_text="The lowest confidence.")
    under = Number(required=False, min_value=0, max_value=1, help_text="A confidence that is not reached.")
    entity = serializers.CharField(required=False, max_length=ID_CHARACTERS, help_text="An entity's id.")
    nil = serializers.BooleanField(required=False, help_text="True for those that no entity fits.")
    name = serializers.CharField(required=False, max_length=NAME_CHARACTERS, help_text="In any letter case.")
    worker = row_id("Those that this worker answered.", required=False)

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if "document" in data and {*data} - {"document", "cursor", "limit"}:
            raise serializers.ValidationError("`document` goes with no other filter.")
        if data.get("nil") is False or ("nil" in data and "entity" in data):
            raise serializers.ValidationError("Send `nil=true` or an `entity`, or neither.")
        return data


class Vote(serializers.Serializer):
    worker = serializers.IntegerField(source="answer.worker_id")
    outcome = serializers.CharField(source="answer.outcome")
    entity = EntityId(source="answer.entity")
    comment = serializers.CharField(source="answer.comment")
    reliability = serializers.FloatField(source="reliability.accuracy")
    counts = serializers.BooleanField(help_text="False once its worker is stopped or blocked.")


class Option(serializers.Serializer):
    entity = Card(source="card")
    probability = serializers.FloatField()
    votes = serializers.IntegerField()


class Reason(serializers.Serializer):
    supports = serializers.BooleanField()
    text = serializers.CharField()


class Case(serializers.Serializer):
    entity = EntityId()
    probability = serializers.FloatField()
    reasons = Reason(many=True)


class MentionEvidence(serializers.Serializer):
    mention = Mention()
    votes = Vote(many=True, help_text="The latest 50.")
    options = Option(many=True)
    suggestion = Case(allow_null=True, help_text="The linker's first choice.")
    rival = Case(allow_null=True, help_text="What the answers favour instead.")


class Previews(serializers.Serializer):
    tasks = serializers.ListField(child=serializers.DictField(), help_text="As in the workers' calls.")


def mention_page(view: MemberView, wanted: Filter, cursor: Place, limit: int) -> Page[models.Mention]:
    page = find_mentions(view.project, wanted, cursor, limit)
    return Page(mentions_by_id(page.rows), page.next)


@api.add("GET", "documents", ANY_MEMBER, query=DocumentQuery, reply=paged(ListedDocument))
def list_documents(view: MemberView, cursor: int, limit: int, **wanted: str) -> Page[models.Document]:
    """List the documents, in the order that they were loaded."""
    rows = view.project.documents.filter(**wanted).defer("text", "extra")
    return page_by_id(rows.annotate(opening=Substr("text", 1, OPENING_CHARACTERS)), cursor, limit)


@api.add("GET", "documents/<int:document_id>", ANY_MEMBER, reply=Document)
def show_document(view: MemberView, document_id: int) -> models.Document:
    """Show a document with its text. `mentions?document=ID` has its mentions."""
    return one(view.project.documents.all(), "document", pk=document_id)


@api.add("GET", "mentions", ANY_MEMBER, query=MentionQuery, reply=paged(Mention))
def list_mentions(view: MemberView, cursor: Place, limit: int, **given: Any) -> Page[models.Mention]:
    """List mentions with their links.

    All of them, or a document's, come by id, so none is missed or repeated while answers arrive.
    With `name` or `worker` a page may be short, or empty, and still have a `next`.
    With only other filters, the least sure come first.
    """
    project = view.project
    if not given:
        return page_by_id(project.mentions.defer(*UNLISTED), cursor.id, limit)
    if "document" in given:
        document = one(project.documents.only("id", "project"), "document", pk=given["document"])
        return page_by_id(document.mentions.exclude(project=None).defer(*UNLISTED), cursor.id, limit)
    if "worker" in given:
        answering = project.workers.exclude(status=models.Worker.Status.WITHDRAWN)
        one(answering, "consenting worker", pk=given["worker"])
    anything = Filter()
    wanted = Filter(
        sources=(given["source"],) if "source" in given else anything.sources,
        concerns=(given["concern"],) if "concern" in given else anything.concerns,
        at_least=given.get("at_least", anything.at_least),
        under=given.get("under", anything.under),
        entity=NIL if "nil" in given else given.get("entity"),
        name=name_key(given["name"]) if "name" in given else None,
        worker=given.get("worker"),
    )
    return mention_page(view, wanted, cursor, limit)


@api.add("GET", "mentions/<int:mention_id>", ANY_MEMBER, reply=MentionEvidence)
def show_mention(view: MemberView, mention_id: int) -> Evidence:
    """Show a mention with its votes, its options, and the reasons for and against."""
    return Evidence(view.project, one(view.project.mentions.all(), "mention", pk=mention_id))


@api.add("GET", "preview", ANY_MEMBER, reply=Previews)
def preview_tasks(view: MemberView) -> dict[str, Any]:
    """Show a few tasks as workers would get them. Nothing is leased."""
    return {"tasks": previews(view.project)}


urlpatterns = api.urlpatterns()
