"""The part of the Review tab where workers' proposals are accepted or declined."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST

from annotation.actions import amending
from annotation.actions.lookup import search
from annotation.formats.limits import NAME_CHARACTERS
from annotation.models import Project
from annotation.models.feedback import Proposal
from annotation.queries.passages import around, mention_text, passages
from annotation.queries.reviewing import Scope, alike, open_proposals, reaches
from annotation.queries.roster import Profile
from annotation.views.access import REVIEWERS, project_view
from annotation.views.parameters import number, posted, showing_errors
from annotation.views.review import CONTEXT_CHARACTERS, ChoiceForm, review_page, reviewer

PROPOSERS_SHOWN = 10
SIMILAR_SHOWN = 5


class EntityForm(forms.Form):
    name = forms.CharField(max_length=NAME_CHARACTERS)
    description = forms.CharField(required=False, max_length=NAME_CHARACTERS)
    scope = forms.ChoiceField(required=False, choices=Scope.choices)

    def clean_scope(self) -> str:
        return self.cleaned_data["scope"] or Scope.MENTION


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
            context["reaches"] = reaches(project, mention)
            with showing_errors(request):  # a remote KB may be away
                context["similar"] = search(project, proposal.name, SIMILAR_SHOWN)
    return review_page(request, project, "review/proposal.html", "proposals", **context)


@project_view(REVIEWERS)
@require_POST
def resolve(request: HttpRequest, project: Project, proposal_id: int, accept: bool) -> HttpResponse:
    proposal = get_object_or_404(project.proposals, pk=proposal_id)
    with showing_errors(request):
        if not accept:
            known = posted(request, ChoiceForm)["entity"] if "entity" in request.POST else None
            amending.decline(project, proposal, reviewer(request), known)
        else:
            wording = posted(request, EntityForm) if proposal.kind == Proposal.Kind.ENTITY else {}
            amending.accept(project, proposal, reviewer(request), **wording)
    return redirect(f"{project.get_absolute_url()}/review/proposals?after={proposal.pk - 1}")


urlpatterns = [
    path("projects/<slug:slug>/review/proposals", proposals),
    path("projects/<slug:slug>/review/proposals/<int:proposal_id>/accept", resolve, {"accept": True}),
    path("projects/<slug:slug>/review/proposals/<int:proposal_id>/decline", resolve, {"accept": False}),
]
