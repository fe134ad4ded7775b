"""The Workers tab: who is how reliable, what each answered, and what they wrote."""

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST

from annotation.actions.replying import reply
from annotation.actions.workers import block, unblock
from annotation.models import Project
from annotation.models.feedback import MESSAGE_CHARACTERS
from annotation.queries.browsing import PAGE, page_by_id
from annotation.queries.evidence import choices_in_words
from annotation.queries.passages import around, entity_names, passages
from annotation.queries.roster import MOST_RANKED, ORDERS, Profile, head_count, roster, shown_answers
from annotation.views.access import ANY_MEMBER, OWNERS, project_page, project_view
from annotation.views.parameters import number, posted, showing_errors, words

CONTEXT_CHARACTERS = 45
ANSWER_FILTERS = {"comments": Q(comment__gt=""), "failed": Q(passed=False)}


class ReplyForm(forms.Form):
    reply = forms.CharField(required=False, max_length=MESSAGE_CHARACTERS)
    grant = forms.BooleanField(required=False)


@project_view(ANY_MEMBER)
def workers(request: HttpRequest, project: Project) -> HttpResponse:
    show, order = words(request, "show"), words(request, "order")
    counts = head_count(project)
    return project_page(
        request,
        project,
        "browse/workers.html",
        page=roster(project, show, order, number(request, "after")),
        counts=counts,
        orders=ORDERS,
        most_ranked=order in ("least", "most") and sum(counts.values()) > MOST_RANKED and MOST_RANKED,
        unread=project.messages.filter(handled__in=[False]).count(),
    )


@project_view(ANY_MEMBER)
def worker(request: HttpRequest, project: Project, worker_id: int) -> HttpResponse:
    row = get_object_or_404(project.workers, pk=worker_id)
    answers = shown_answers(project, row.answers.filter(ANSWER_FILTERS.get(words(request, "show"), Q())))
    page = page_by_id(answers.select_related("mention", "task"), number(request, "after"), newest_first=True)
    mentions = [answer.mention for answer in page.rows]
    windows = [around(m.document_id, m.start, m.end, CONTEXT_CHARACTERS) for m in mentions]
    names = entity_names(project, (mention.entity for mention in mentions))
    rows = zip(
        page.rows,
        passages(project, windows, blind=True),
        choices_in_words(project, page.rows),
        [names.get(mention.entity) for mention in mentions],
        strict=True,
    )
    return project_page(
        request,
        project,
        "browse/worker.html",
        profile=Profile(row),
        rows=list(rows),
        next=page.next,
        letters=row.messages.select_related("worker").order_by("-id")[:PAGE],
    )


@project_view(OWNERS)
@require_POST
def set_blocked(request: HttpRequest, project: Project, worker_id: int, blocked: bool) -> HttpResponse:
    row = get_object_or_404(project.workers, pk=worker_id)
    with showing_errors(request):
        (block if blocked else unblock)(row)
        messages.success(request, f"{row} is blocked." if blocked else f"{row} may work again.")
    return redirect(f"{project.get_absolute_url()}/workers/{row.pk}")


@project_view(OWNERS)
def inbox(request: HttpRequest, project: Project) -> HttpResponse:
    """Those that wait come oldest first, and those that are handled newest first."""
    handled = "handled" in request.GET
    letters = project.messages.filter(handled__in=[handled]).select_related("worker")
    page = page_by_id(letters, number(request, "after"), newest_first=handled)
    return project_page(request, project, "browse/inbox.html", page=page, handled=handled)


@project_view(OWNERS)
@require_POST
def answer_message(request: HttpRequest, project: Project, message_id: int) -> HttpResponse:
    message = get_object_or_404(project.messages, pk=message_id)
    with showing_errors(request):
        given = posted(request, ReplyForm)
        reply(message, given["reply"], grant=given["grant"])
        said = f"{message.worker} will see your reply." if given["reply"] else "Marked as handled."
        messages.success(request, said + " They may work again." * given["grant"])
    back = message.worker_id if "on_worker" in request.POST else "messages"
    return redirect(f"{project.get_absolute_url()}/workers/{back}")


urlpatterns = [
    path("projects/<slug:slug>/workers", workers),
    path("projects/<slug:slug>/workers/messages", inbox),
    path("projects/<slug:slug>/workers/messages/<int:message_id>", answer_message),
    path("projects/<slug:slug>/workers/<int:worker_id>", worker),
    path("projects/<slug:slug>/workers/<int:worker_id>/block", set_blocked, {"blocked": True}),
    path("projects/<slug:slug>/workers/<int:worker_id>/unblock", set_blocked, {"blocked": False}),
]
