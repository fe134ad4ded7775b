"""The Knowledge base tab."""

from pathlib import PurePath
from urllib.parse import urlencode

import msgspec
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from annotation.actions.lookup import open_kb
from annotation.models import Entity, Project
from annotation.queries.browsing import SETTLED, Filter, Page, Place, find_mentions, page_by_id
from annotation.queries.knowledge import cards, name_index
from annotation.queries.passages import around_mentions, entity_names
from annotation.queries.relations import link_counts, related
from annotation.queries.retired import merges_among
from annotation.remote.calls import Unavailable
from annotation.views.access import ANY_MEMBER, project_page, project_view
from annotation.views.parameters import number, words

PAGE = 30
MENTIONS_SHOWN = 6
LISTED = 40  # of an entity's facts, links and other names


@project_view(ANY_MEMBER)
def entities(request: HttpRequest, project: Project) -> HttpResponse:
    rows = Entity.objects.filter(kb=project.kb_id).defer("aliases", "facts", "links")
    added, typed = rows.filter(added=True), words(request, "q").strip()
    problem = ""
    if typed and project.kb:
        try:
            keys = open_kb(project, project.kb).complete(typed, PAGE)
        except Unavailable as error:
            problem, keys = str(error), name_index(project).complete(typed, PAGE)
        keys = [*merges_among(project.kb.pk, [typed]).values(), *keys]
        page = Page(sorted(rows.filter(key__in=keys), key=lambda row: keys.index(row.key)), None)
    else:
        page = page_by_id(added if "added" in request.GET else rows, number(request, "after"), PAGE)
    counts = link_counts(project, [row.key for row in page.rows])
    return project_page(
        request,
        project,
        "browse/entities.html",
        typed=typed,
        problem=problem,
        file_name=project.kb
        and (project.kb.file_name if project.kb.address else PurePath(project.kb.file_name).name),
        rows=[(row, counts.get(row.key, 0)) for row in page.rows],
        next=page.next,
        added=added.count(),
    )


@project_view(ANY_MEMBER)
def entity(request: HttpRequest, project: Project) -> HttpResponse:
    """The id is a parameter, because it may hold anything, slashes and dots included."""
    key = words(request, "id")
    row = Entity.objects.filter(kb=project.kb_id, key=key).first()
    successor = merges_among(project.kb_id or 0, [key]).get(key)
    if row is None and successor:
        return redirect(f"{request.path}?{urlencode({'id': successor})}")
    if row is None:
        raise Http404("The knowledge base has no entity with this id.")
    facts, links = sorted(row.facts[:LISTED], key=lambda fact: fact[0]), row.links[:LISTED]
    names = entity_names(project, [*(target for _, target in facts), *links, successor])
    mentions = find_mentions(project, Filter(sources=SETTLED, entity=row.key), Place(), MENTIONS_SHOWN)
    return project_page(
        request,
        project,
        "browse/entity.html",
        entity=row,
        successor=successor and (successor, names.get(successor)),
        url=cards(project, [row.key])[row.key]["url"],
        aliases=sorted(row.aliases, key=lambda alias: -alias[1])[:LISTED],
        facts=[(relation, target, names.get(target)) for relation, target in facts],
        links=[(target, names.get(target)) for target in links],
        linked=link_counts(project, [row.key]).get(row.key, 0),
        passages=around_mentions(project, mentions.rows),
        related=related(project, row),
    )


@project_view(ANY_MEMBER)
def added_entities(request: HttpRequest, project: Project) -> HttpResponse:
    """As a KB file, for whoever keeps the original."""
    rows = Entity.objects.filter(kb=project.kb_id, added=True).order_by("id")
    return HttpResponse(
        msgspec.json.Encoder().encode_lines([row.to_record() for row in rows]),
        content_type="application/jsonl",
        headers={"Content-Disposition": f'attachment; filename="{project.slug}-added-entities.jsonl"'},
    )


urlpatterns = [
    path("projects/<slug:slug>/entities", entities),
    path("projects/<slug:slug>/entities/show", entity),
    path("projects/<slug:slug>/entities/added.jsonl", added_entities),
]
