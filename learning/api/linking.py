from typing import Any

from django.http import HttpResponseBase
from rest_framework import exceptions, serializers
from rest_framework.request import Request

from annotation import records
from annotation.api.errors import Unavailable
from annotation.api.members import Calls, MemberView
from annotation.api.parsing import TooLarge
from annotation.api.replies import EntityId
from annotation.errors import InputError
from annotation.formats.checks import ranked_candidates, span_fault
from annotation.formats.limits import ID_CHARACTERS
from annotation.models import Entity
from annotation.models.tokens import Access
from annotation.records import NIL
from annotation.views.access import ANY_MEMBER
from learning.service import client
from learning.service.messages import Linked

# In one call.
MOST_CHARACTERS = 100_000
MOST_MENTIONS = 2_000
MOST_CANDIDATES = 100  # for a mention
RANKED = 10
REQUEST = "The request"


class LinkerView(MemberView):
    def respond(self, request: Request, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            with client.place():
                return super().respond(request, *args, **kwargs)
        except client.Busy as error:
            raise exceptions.Throttled(1, str(error)) from None
        except client.NoReply as error:
            raise Unavailable(str(error)) from None


api = Calls("Linking", LinkerView)


def link(view: MemberView, documents: list[records.Document]) -> Linked:
    if sum(len(document.text) for document in documents) > MOST_CHARACTERS:
        raise TooLarge(f"A call takes {MOST_CHARACTERS:,} characters. The `link` command takes whole files.")
    if sum(len(document.mentions or ()) for document in documents) > MOST_MENTIONS:
        raise TooLarge(f"A call takes {MOST_MENTIONS:,} mentions. The `link` command takes whole files.")
    for document in documents:
        for mention in document.mentions or ():
            if fault := span_fault(document.text, mention):
                raise InputError(f"The mention at {mention.start}-{mention.end} {fault}.")
    return client.link(view.project, documents)


def entities_by_id(view: MemberView, ids: set[str]) -> dict[str, Entity]:
    rows = Entity.objects.filter(kb=view.project.kb_id, key__in=ids).defer("aliases", "facts", "links")
    return {row.key: row for row in rows}


def best_links(view: MemberView, linked: Linked) -> list[list[records.Link]]:
    best = [[next(iter(found.chances.items())) for found in document] for document in linked.documents]
    entities = entities_by_id(view, {id for document in best for id, _ in document})

    def as_link(id: str, confidence: float) -> records.Link:
        row = entities.get(id)
        return records.Link(id, confidence, *((row.name, row.url, *row.types[:1]) if row else ()))

    return [[as_link(*pair) for pair in document] for document in best]


class GivenMention(serializers.Serializer):
    start = serializers.IntegerField(min_value=0, max_value=MOST_CHARACTERS)
    end = serializers.IntegerField(min_value=0, max_value=MOST_CHARACTERS)
    candidates = serializers.ListField(
        child=serializers.CharField(max_length=ID_CHARACTERS),
        required=False,
        max_length=MOST_CANDIDATES,
        help_text="Ids to start from. The linker may go beyond them.",
    )


class Text(serializers.Serializer):
    text = serializers.CharField(allow_blank=True, trim_whitespace=False)
    mentions = GivenMention(many=True, required=False, help_text="Without them, mentions are detected.")


class Chance(serializers.Serializer):
    id = serializers.CharField()
    score = serializers.FloatField()


class LinkedMention(serializers.Serializer):
    start = serializers.IntegerField()
    end = serializers.IntegerField()
    text = serializers.CharField()
    entity = EntityId(help_text="Null: no entity of the knowledge base fits.")
    name = serializers.CharField(help_text="The entity's.")
    url = serializers.CharField()
    confidence = serializers.FloatField(help_text="The probability that `entity` is right.")
    ranking = Chance(many=True, help_text=f"The best {RANKED}.")


class LinkedText(serializers.Serializer):
    run = serializers.IntegerField(help_text="The number of the run that made the links.")
    mentions = LinkedMention(many=True)


def _mention(start: int, end: int, candidates: list[str] | None = None) -> records.Mention:
    given = None if candidates is None else ranked_candidates([(id, None) for id in candidates], REQUEST)
    return records.Mention(start, end, given)


@api.add("POST", "link", ANY_MEMBER, Access.LINK, body=Text, reply=LinkedText)
def link_text(view: MemberView, text: str, mentions: list[dict[str, Any]] | None = None) -> dict[str, Any]:
    """Link a text with the live run. The text is not stored.

    The first call loads the run, which takes some seconds.
    """
    spans = None if mentions is None else [_mention(**mention) for mention in mentions]
    linked = link(view, [records.Document("text", text, mentions=spans, origin=REQUEST)])
    results = [
        {
            "start": found.start,
            "end": found.end,
            "text": text[found.start : found.end],
            "entity": best.entity,
            "name": best.name,
            "url": best.url,
            "confidence": best.confidence,
            "ranking": [{"id": id, "score": p} for id, p in found.chances.items() if id != NIL][:RANKED],
        }
        for found, best in zip(linked.documents[0], best_links(view, linked)[0], strict=True)
    ]
    return {"run": linked.run, "mentions": results}


urlpatterns = api.urlpatterns()
