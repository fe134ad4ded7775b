"""The Reconciliation API 0.2. OpenRefine sends no credentials, so the token is part of the address."""

from collections.abc import Mapping
from io import BytesIO
from typing import IO, Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.clickjacking import xframe_options_exempt
from rest_framework import serializers
from rest_framework.parsers import FormParser

from annotation import models
from annotation.actions.lookup import search
from annotation.api.calls.team import public_address
from annotation.api.members import Calls, MemberView, one
from annotation.api.parsing import MOST_MEMBER_BYTES, TooLarge, read_at_most
from annotation.formats.identifiers import OWN_ENTITIES
from annotation.formats.limits import ID_CHARACTERS, NAME_CHARACTERS
from annotation.models.tokens import Access
from annotation.queries.knowledge import cards
from annotation.views.access import ANY_MEMBER
from learning import reconciling
from learning.api.linking import LinkerView, entities_by_id, link

TOPIC = "OpenRefine and GERBIL"
SERVICE = "services/<str:token>/reconcile"
FORM = "application/x-www-form-urlencoded"
BATCH = 30  # queries, which at their longest fit one call of the linker
SUGGESTED, MOST_SKIPPED = 10, 100
PREVIEW_POLICY = "default-src 'none'; style-src 'self'; base-uri 'none'; form-action 'none'"


class AnyOrigin(MemberView):
    """OpenRefine's page calls from its own origin. That is safe, as cookies count for nothing."""

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response: HttpResponseBase
        if request.method == "OPTIONS":
            response = HttpResponse(status=204, headers={"Access-Control-Allow-Headers": "*"})
        else:
            response = super().dispatch(request, *args, **kwargs)
        response["Access-Control-Allow-Origin"] = "*"
        return response

    def checked(self, shape: Any, data: Any, *, partial: bool = False) -> dict[str, Any]:
        """Clients add parameters of their own."""
        known = {name: data[name] for name in shape().fields if name in data}
        return super().checked(shape, known, partial=partial)


class Reconciler(AnyOrigin, LinkerView):
    pass


class SmallFormParser(FormParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        return super().parse(BytesIO(read_at_most(stream, MOST_MEMBER_BYTES)), media_type, parser_context)


linking, looking_up = Calls(TOPIC, Reconciler), Calls(TOPIC, AnyOrigin)


class Queries(serializers.Serializer):
    queries = serializers.CharField(required=False, help_text='JSON, such as {"q0": {"query": "Vela"}}.')


class Reconciled(serializers.Serializer):
    """The manifest, or a `result` for each query. See the Reconciliation API 0.2."""

    def to_representation(self, instance: dict[str, Any]) -> dict[str, Any]:
        return instance


class Prefix(serializers.Serializer):
    prefix = serializers.CharField(default="", allow_blank=True, max_length=NAME_CHARACTERS)
    cursor = serializers.IntegerField(default=0, min_value=0, help_text="How many to skip.")


class Suggested(serializers.Serializer):
    id = serializers.CharField()
    name = serializers.CharField()
    description = serializers.CharField()


class Suggestions(serializers.Serializer):
    result = Suggested(many=True)


class Previewed(serializers.Serializer):
    id = serializers.CharField(max_length=ID_CHARACTERS, trim_whitespace=False)


@linking.add("GET", SERVICE, ANY_MEMBER, Access.LINK, query=Queries, reply=Reconciled)
def describe_service(view: MemberView, queries: str = "") -> dict[str, Any]:
    """Show the manifest. This is the address to give OpenRefine."""
    return reconcile(view, queries)


@linking.add(
    "POST",
    SERVICE,
    ANY_MEMBER,
    Access.LINK,
    body=Queries,
    reply=Reconciled,
    takes=FORM,
    parser=SmallFormParser,
)
def reconcile(view: MemberView, queries: str = "") -> dict[str, Any]:
    """Find the entities for a batch of names.

    The values of `properties` serve as context. A score is the linker's probability in per cent, and a
    candidate is a `match` when that reaches the project's target accuracy.
    """
    if not queries:
        return _manifest(view)
    batch = reconciling.read_queries(queries)
    if len(batch) > BATCH:
        raise TooLarge(f"A batch can have {BATCH} queries.")
    linked = link(view, [query.as_document() for query in batch.values()])
    chances = [found[0].chances if found else {} for found in linked.documents]
    entities = entities_by_id(view, {query.name for query in batch.values()}.union(*chances))
    return {
        key: {"result": reconciling.candidates(query, its, entities, view.project.target_accuracy)}
        for (key, query), its in zip(batch.items(), chances, strict=True)
    }


def _manifest(view: MemberView) -> dict[str, Any]:
    here, project = public_address(view, view.request.path), view.project
    return {
        "versions": ["0.2"],
        "name": project.title,
        "identifierSpace": OWN_ENTITIES,
        "schemaSpace": "https://schema.org/Thing",
        "defaultTypes": [{"id": reconciling.ANY_TYPE, "name": "Any entity"}],
        "batchSize": BATCH,
        "view": {"url": public_address(view, project.get_absolute_url() + "/entities/show?id={{id}}")},
        "preview": {"url": here + "/preview?id={{id}}", "width": 400, "height": 150},
        "suggest": {"entity": {"service_url": here, "service_path": "/suggest"}},
    }


@looking_up.add("GET", f"{SERVICE}/suggest", ANY_MEMBER, Access.LINK, query=Prefix, reply=Suggestions)
def suggest_entities(view: MemberView, prefix: str, cursor: int) -> dict[str, Any]:
    """Complete a name as it is typed."""
    return {"result": search(view.project, prefix, min(cursor, MOST_SKIPPED) + SUGGESTED)[cursor:]}


@looking_up.add("GET", f"{SERVICE}/preview", ANY_MEMBER, Access.LINK, query=Previewed, gives="text/html")
def preview_entity(view: MemberView, id: str) -> HttpResponse:
    """Show an entity, for a frame in any site."""
    one(models.Entity.objects.filter(kb=view.project.kb_id).only("id"), "entity", key=id)
    response = xframe_options_exempt(render)(view.request, "api/preview.html", cards(view.project, [id])[id])
    response["Content-Security-Policy"] = PREVIEW_POLICY
    return response


urlpatterns = [*linking.urlpatterns(), *looking_up.urlpatterns()]
