from typing import Any

from rest_framework import serializers

from annotation import models
from annotation.actions.lookup import search
from annotation.api.members import Calls, MemberView, one
from annotation.api.paging import Paging, paged
from annotation.api.replies import Card, Pairs
from annotation.formats.limits import ID_CHARACTERS, NAME_CHARACTERS
from annotation.models.tokens import Access
from annotation.queries.browsing import Page, page_by_id
from annotation.queries.relations import link_counts, related
from annotation.views.access import ANY_MEMBER

api = Calls("Knowledge base")


class Alias(Pairs):
    text = serializers.CharField()
    count = serializers.FloatField()


class EntityFact(Pairs):
    relation = serializers.CharField()
    target = serializers.CharField(help_text="An entity's id.")


class Entity(serializers.ModelSerializer):
    """`retired`: only an earlier version had it. `added`: by a reviewer."""

    id = serializers.CharField(source="key")
    types = serializers.ListField(child=serializers.CharField())
    aliases = Alias(many=True)
    facts = EntityFact(many=True)
    links = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = models.Entity
        fields = [
            "id",
            "name",
            "description",
            "url",
            "types",
            "aliases",
            "facts",
            "links",
            "retired",
            "added",
        ]


class Relative(serializers.Serializer):
    id = serializers.CharField(source="entity.key")
    name = serializers.CharField(source="entity.name")
    ties = serializers.ListField(child=serializers.CharField(), help_text="In words.")


class EntityInUse(serializers.Serializer):
    entity = Entity()
    mentions = serializers.IntegerField(help_text="That are settled on it.")
    related = Relative(many=True)


class KnowledgeBase(serializers.ModelSerializer):
    class Meta:
        model = models.KnowledgeBase
        fields = ["file_name", "digest", "size", "created"]


class EntityQuery(Paging):
    added = serializers.BooleanField(required=False, help_text="True for those that reviewers added.")


class ById(serializers.Serializer):
    id = serializers.CharField(max_length=ID_CHARACTERS, trim_whitespace=False)


class Typed(serializers.Serializer):
    q = serializers.CharField(max_length=NAME_CHARACTERS, help_text="An id, or a name or its beginning.")


class Found(serializers.Serializer):
    results = Card(many=True)


@api.add("GET", "kb", ANY_MEMBER, reply=KnowledgeBase)
def show_knowledge_base(view: MemberView) -> models.KnowledgeBase:
    """Show which version of the knowledge base is in use."""
    return one(models.KnowledgeBase.objects.all(), "knowledge base", pk=view.project.kb_id)


@api.add("GET", "entities", ANY_MEMBER, query=EntityQuery, reply=paged(Entity))
def list_entities(view: MemberView, cursor: int, limit: int, **wanted: bool) -> Page[models.Entity]:
    """List the entities, in the order of their file."""
    return page_by_id(models.Entity.objects.filter(kb=view.project.kb_id, **wanted), cursor, limit)


@api.add("GET", "entities/search", ANY_MEMBER, Access.LINK, query=Typed, reply=Found)
def search_entities(view: MemberView, q: str) -> dict[str, Any]:
    """Search by name, as workers do."""
    return {"results": search(view.project, q)}


@api.add("GET", "entities/show", ANY_MEMBER, query=ById, reply=EntityInUse)
def show_entity(view: MemberView, id: str) -> dict[str, Any]:
    """Show an entity with its use and its relatives.

    The id is a parameter, because it may hold slashes.
    """
    project = view.project
    row = one(models.Entity.objects.filter(kb=project.kb_id), "entity", key=id)
    return {
        "entity": row,
        "mentions": link_counts(project, [id]).get(id, 0),
        "related": related(project, row),
    }


urlpatterns = api.urlpatterns()
