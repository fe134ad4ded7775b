"""NIF in and out, for GERBIL. Nothing in a request names the task, so each has an address."""

from collections import Counter
from io import BytesIO

from django.http import HttpResponse

from annotation.api.members import Calls, MemberView
from annotation.api.parsing import MOST_MEMBER_BYTES, read_at_most
from annotation.errors import InputError
from annotation.formats import nif
from annotation.formats.source import Source
from annotation.models.tokens import Access
from annotation.records import Document, Mention
from annotation.views.access import ANY_MEMBER
from learning.api.linking import REQUEST, LinkerView, best_links, link

TURTLE = "application/x-turtle"
SERVICE = "services/<str:token>/nif"

api = Calls("OpenRefine and GERBIL", LinkerView)


@api.add("POST", f"{SERVICE}/d2kb", ANY_MEMBER, Access.LINK, takes=TURTLE, gives=TURTLE)
def link_given_mentions(view: MemberView) -> HttpResponse:
    """Link the mentions of a NIF document (D2KB)."""
    return _annotate(view, detect=False)


@api.add("POST", f"{SERVICE}/a2kb", ANY_MEMBER, Access.LINK, takes=TURTLE, gives=TURTLE)
def find_and_link_mentions(view: MemberView) -> HttpResponse:
    """Find and link the mentions of a NIF document (A2KB)."""
    return _annotate(view, detect=True)


def _annotate(view: MemberView, detect: bool) -> HttpResponse:
    body = read_at_most(view.request.stream or BytesIO(), MOST_MEMBER_BYTES)
    documents = []
    for given in nif.read(Source(BytesIO(body), REQUEST)):
        spans = None if detect else [Mention(mention.start, mention.end) for mention in given.mentions or ()]
        documents.append(Document(given.id, given.text, mentions=spans, origin=REQUEST))
    if not documents:
        raise InputError(f"{REQUEST} holds no NIF document: nothing in it has a nif:isString.")
    linked = link(view, documents)
    for document, found in zip(documents, linked.documents, strict=True):
        document.mentions = [Mention(suggestion.start, suggestion.end) for suggestion in found]
    out = BytesIO()
    nif.write(out, zip(documents, best_links(view, linked), strict=True), Counter())
    return HttpResponse(out.getvalue(), content_type=f"{TURTLE}; charset=UTF-8")


urlpatterns = api.urlpatterns()
