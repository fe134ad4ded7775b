"""The part of the Review tab where workers' proposals are accepted or declined."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST

from annotation.actions.amending import accept_entity, accept_span, decline
from annotation.formats.limits import NAME_CHARACTERS
from annotation.models import Project
from annotation.models.feedback import Proposal
from annotation.queries.knowledge import search
from annotation.queries.passages import around, mention_text, passages
from annotation.queries.reviewing import Scope, alike, open_proposals, reaches
from annotation.queries.roster import Profile
from annotation.views.access import REVIEWERS, project_view
from annotation.views.parameters import number, posted, showing_errors
from annotation.views.review import CONTEXT_CHARACTERS, ChoiceForm, review_page, reviewer

PROPOSERS_SHOWN = 10
SIMILAR_SHOWN = 5


class EntityForm(forms.Form):
    name = forms.RegexField(
        r"[^\W_]",
        max_length=NAME_CHARACTERS,
        strip=True,
        error_messages={"invalid": "It needs a letter or digit."},
    )
    description = forms.CharField(required=False, max_length=NAME_CHARACTERS)
    scope = forms.ChoiceField(required=False, choices=Scope.choices)


@project_view(REVIEWERS)
def proposals(request: HttpRequest, project: Project) -> HttpResponse:
    proposal = open_proposals(project).filter(pk__gt=number(request, "after")).first()
    context: dict[str, Any] = {"proposal": proposal}
    if proposal:
        window = around(proposal.document_id, proposal.start, proposal.end, CONTEXT_CHARACTERS)
        workers = project.workers.filter(pk__in=alike(proposal).values("worker"))[:PROPOSERS_SHOWN]
        context |= {"passage": passages(project, [window])[0], "proposers": list(map(Profile, workers))}
        if (mention := proposal.mention) and proposal.kind == Proposal.Kind.SPAN:
            context["words"] = mention_text(mention)
        elif mention and proposal.kind == Proposal.Kind.ENTITY:
            similar = search(project, proposal.name)[:SIMILAR_SHOWN]
            context |= {"similar": similar, "reaches": reaches(project, mention)}
    return review_page(request, project, "review/proposal.html", "proposals", **context)


@project_view(REVIEWERS)
@require_POST
def resolve(request: HttpRequest, project: Project, proposal_id: int, accept: bool) -> HttpResponse:
    proposal = get_object_or_404(project.proposals, pk=proposal_id)
    with showing_errors(request):
        if not accept:
            known = posted(request, ChoiceForm)["entity"] if "entity" in request.POST else None
            decline(project, proposal, reviewer(request), known)
        elif proposal.kind == Proposal.Kind.ENTITY:
            given = posted(request, EntityForm)
            scope = given["scope"] or Scope.MENTION
            accept_entity(project, proposal, given["name"], given["description"], reviewer(request), scope)
        else:
            accept_span(project, proposal, reviewer(request))
    return redirect(f"{project.get_absolute_url()}/review/proposals?after={proposal.pk - 1}")


urlpatterns = [
    path("projects/<slug:slug>/review/proposals", proposals),
    path("projects/<slug:slug>/review/proposals/<int:proposal_id>/accept", resolve, {"accept": True}),
    path("projects/<slug:slug>/review/proposals/<int:proposal_id>/decline", resolve, {"accept": False}),
]
