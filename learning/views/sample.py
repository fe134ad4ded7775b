"""The part of the Review tab where a reviewer checks a random sample, without seeing what was settled."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from annotation.models import Project
from annotation.queries.evidence import Evidence
from annotation.queries.passages import around, passages
from annotation.views.access import REVIEWERS, project_view
from annotation.views.parameters import place, posted, showing_errors
from annotation.views.review import ChoiceForm, review_page, reviewer
from learning.actions.sampling import draw, spot_check, undo_spot_check

# The document's own page would show the links, so the sample shows much more of it than the queue does.
CONTEXT_CHARACTERS = 900


@project_view(REVIEWERS)
def sample(request: HttpRequest, project: Project) -> HttpResponse:
    """After a skip, `after` holds the lot of the skipped mention."""
    after = place(request)
    mention = draw(project, below=after.confidence if after.id else 1)
    context: dict[str, Any] = {
        "mention": mention,
        "checked": project.spot_checks.count(),
        "report": project.reports.order_by("-id").first(),
    }
    if mention:
        window = around(mention.document_id, mention.start, mention.end, CONTEXT_CHARACTERS)
        context |= {
            "passage": passages(project, [window], blind=True)[0],
            "cards": Evidence(project, mention).blind_cards,
            "skip": f"{mention.lot!r}_{mention.pk}",
        }
    return review_page(request, project, "review/sample.html", "sample", **context)


@project_view(REVIEWERS)
@require_POST
def check(request: HttpRequest, project: Project, mention_id: int) -> HttpResponse:
    with showing_errors(request):
        spot_check(project, mention_id, posted(request, ChoiceForm)["entity"], reviewer(request))
    return _back(request, project)


@project_view(REVIEWERS)
@require_POST
def undo_check(request: HttpRequest, project: Project, review_id: int) -> HttpResponse:
    with showing_errors(request):
        if review := project.reviews.filter(pk=review_id, reviewer=reviewer(request), blind=True).first():
            undo_spot_check(project, review)
    return _back(request, project)


def _back(request: HttpRequest, project: Project) -> HttpResponse:
    return redirect(f"{project.get_absolute_url()}/review/sample?{request.GET.urlencode()}".rstrip("?"))


urlpatterns = [
    path("projects/<slug:slug>/review/sample", sample),
    path("projects/<slug:slug>/review/sample/<int:mention_id>", check),
    path("projects/<slug:slug>/review/sample/undo/<int:review_id>", undo_check),
]
