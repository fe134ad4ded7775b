"""The Review tab: one mention at a time, decided by a key.

Each address carries the reviewer's place in the queue (`kind`, `after`). `mention` shows that one instead,
and with `stay` a decision comes back to it.
"""

from typing import Any, cast

from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST

from annotation.actions.amending import find_span, fix_span, remove_mention
from annotation.actions.lookup import search
from annotation.actions.reviewing import decide, undo
from annotation.errors import InputError
from annotation.formats.limits import NAME_CHARACTERS
from annotation.models import Concern, Mention, Project
from annotation.queries.browsing import Place
from annotation.queries.evidence import Evidence
from annotation.queries.passages import around_mentions, mention_text
from annotation.queries.reviewing import Scope, last_step, next_in_queue, open_proposals, reaches, waiting
from annotation.views.access import REVIEWERS, project_page, project_view
from annotation.views.parameters import number, place, posted, showing_errors, words

CONTEXT_CHARACTERS = 250
KINDS = {
    Concern.TIE: "Ties",
    Concern.EXHAUSTED: "Still unsure",
    Concern.BAD_SPAN: "Wrong spans",
    Concern.DISAGREEMENT: "Disagreements",
    Concern.RETIRED: "Retired entities",
}


class ChoiceForm(forms.Form):
    entity = forms.CharField(required=False, strip=False)  # empty is NIL
    scope = forms.ChoiceField(required=False, choices=Scope.choices)
    gold = forms.BooleanField(required=False)
    overrule = forms.BooleanField(required=False)  # the page showed that it had a label

    def clean_entity(self) -> str:
        if "entity" not in self.data:
            raise forms.ValidationError("Choose one, or that none fits.")
        return self.cleaned_data["entity"]

    def clean_scope(self) -> str:
        return self.cleaned_data["scope"] or Scope.MENTION


class SpanForm(forms.Form):
    words = forms.CharField(max_length=NAME_CHARACTERS)


def reviewer(request: HttpRequest) -> User:
    return cast(User, request.user)


def review_page(
    request: HttpRequest, project: Project, template: str, section: str, **context: Any
) -> HttpResponse:
    """Renders a page under review/frame.html, which counts what waits and offers to undo the last step."""
    counts = waiting(project)
    return project_page(
        request,
        project,
        template,
        section=section,
        kinds=[(kind, label, counts[kind]) for kind, label in KINDS.items()],
        waiting=counts[section] if section in counts else sum(counts.values()),
        all_waiting=sum(counts.values()),
        proposals=open_proposals(project).count(),
        last=last_step(project, reviewer(request), blind=section == "sample"),
        **context,
    )


def _to_queue(request: HttpRequest, project: Project, mention_id: int | None = None) -> HttpResponse:
    query = request.GET.copy()
    query.pop("mention", None)
    if mention_id:
        query["mention"] = str(mention_id)
    else:
        query.pop("stay", None)
    return redirect(f"{project.get_absolute_url()}/review?{query.urlencode()}".rstrip("?"))


@project_view(REVIEWERS)
def queue(request: HttpRequest, project: Project) -> HttpResponse:
    kind, after = words(request, "kind"), place(request)
    kind = kind if kind in Concern.values else ""
    if pinned := number(request, "mention"):
        mention: Mention | None = get_object_or_404(project.mentions, pk=pinned)
    else:
        mention = next_in_queue(project, kind, after)
    if mention is None:
        return review_page(request, project, "review/queue.html", kind)
    return review_page(
        request,
        project,
        "review/queue.html",
        kind,
        mention=mention,
        passage=around_mentions(project, [mention.pk], CONTEXT_CHARACTERS)[0],
        words=" ".join(mention_text(mention).split()),
        evidence=Evidence(project, mention),
        reaches=reaches(project, mention),
        skip=Place(mention.confidence, mention.pk) if mention.concern else after,
    )


@project_view(REVIEWERS)
def find_entities(request: HttpRequest, project: Project) -> HttpResponse:
    typed = words(request, "q").strip()
    try:
        found = search(project, typed) if typed and project.kb_id else []
    except InputError as error:  # a remote KB is away
        return project_page(request, project, "review/found.html", problem=str(error))
    return project_page(request, project, "review/found.html", typed=typed, found=found)


@project_view(REVIEWERS)
@require_POST
def change(request: HttpRequest, project: Project, mention_id: int, step: str) -> HttpResponse:
    mention = get_object_or_404(Mention, pk=mention_id, document__project=project)
    with showing_errors(request):
        if mention.project_id is None:
            raise InputError("That mention has been removed since you opened it, so nothing changed.")
        if step == "span":
            span = find_span(mention, posted(request, SpanForm)["words"])
            return _to_queue(
                request, project, fix_span(project, mention, *span, reviewer(request)).mention_id
            )
        if step == "remove":
            remove_mention(project, mention, reviewer(request))
            return _to_queue(request, project)
        choice = posted(request, ChoiceForm) if step == "decide" else {"entity": None}
        decide(project, mention, reviewer=reviewer(request), **choice)
        return _to_queue(request, project, mention.pk if "stay" in request.GET else None)
    return _to_queue(request, project, mention.project_id and mention.pk)


@project_view(REVIEWERS)
@require_POST
def undo_step(request: HttpRequest, project: Project, review_id: int) -> HttpResponse:
    """Goes back to what the step was about. Sent twice, it undoes no second step."""
    review = project.reviews.filter(pk=review_id, reviewer=reviewer(request), blind=False).first()
    if review is None:
        return _to_queue(request, project)
    with showing_errors(request):
        undo(project, review)
    if review.proposals:
        return redirect(f"{project.get_absolute_url()}/review/proposals?after={min(review.proposals) - 1}")
    # Of a fixed span, it is the old mention that is left.
    left = Mention.objects.filter(pk=review.mention_id, project__isnull=False).exists()
    return _to_queue(request, project, review.mention_id if left else review.changes[0][0])


urlpatterns = [
    path("projects/<slug:slug>/review", queue),
    path("projects/<slug:slug>/review/search", find_entities),
    path("projects/<slug:slug>/review/undo/<int:review_id>", undo_step),
    *(
        path(f"projects/<slug:slug>/review/mentions/<int:mention_id>/{step}", change, {"step": step})
        for step in ("decide", "hand-back", "span", "remove")
    ),
]
