"""The Documents tab: text with its links drawn in, and the votes behind each."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path

from annotation.actions.lookup import search
from annotation.errors import InputError
from annotation.models import Concern, Mention, Project, Source
from annotation.queries.browsing import Filter, find_mentions, page_by_id
from annotation.queries.evidence import Evidence
from annotation.queries.passages import SOURCE_WORDS, Window, around_mentions, entity_names, passages
from annotation.records import NIL, name_key
from annotation.views.access import ANY_MEMBER, project_page, project_view
from annotation.views.parameters import number, place

OPENING_CHARACTERS = 600  # of a document in the list
PART_CHARACTERS = 8000  # of a long document on one page
LEAD = 1000  # of them before the place that was asked for
IN_REVIEW, NO_ENTITY = "waiting", "NIL"
CONFIDENCES = {
    "under-60": ("Under 60%", 0, 0.6),
    "under-80": ("Under 80%", 0, 0.8),
    "under-95": ("Under 95%", 0, 0.95),
    "from-95": ("95% or more", 0.95, 2),
    "from-99": ("99% or more", 0.99, 2),
}


class FilterForm(forms.Form):
    q = forms.CharField(label="Mention or document id", required=False, max_length=2000)
    state = forms.ChoiceField(
        required=False, choices=[("", "Any"), *SOURCE_WORDS.items(), (IN_REVIEW, "Waits for review")]
    )
    confidence = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((key, label) for key, (label, *_) in CONFIDENCES.items())]
    )
    entity = forms.CharField(
        required=False, max_length=2000, widget=forms.TextInput({"placeholder": f"Name, id or {NO_ENTITY}"})
    )
    worker = forms.RegexField(
        r"^[Ww]?[0-9]{1,15}$",
        required=False,
        strip=True,
        widget=forms.TextInput({"placeholder": "Such as W12"}),
        error_messages={"invalid": "A worker’s name is like W12."},
    )

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data)
        self.project = project

    def clean_entity(self) -> str | None:
        text = self.cleaned_data["entity"]
        if not text or entity_names(self.project, [text]):
            return text or None
        if text == NO_ENTITY:
            return NIL
        try:
            if self.project.kb_id and (found := search(self.project, text)):
                return found[0]["id"]
        except InputError as error:  # a remote KB is away
            raise forms.ValidationError(str(error)) from None
        raise forms.ValidationError("No entity has this name or id.")

    def clean_worker(self) -> int | None:
        if not (text := self.cleaned_data["worker"]):
            return None
        worker = self.project.workers.filter(pk=int(text.lstrip("Ww"))).first()
        if worker is None:
            raise forms.ValidationError("The project has no such worker.")
        if worker.status == worker.Status.WITHDRAWN:
            raise forms.ValidationError("This worker withdrew their consent.")
        return worker.pk

    def wanted(self) -> Filter:
        given, anything = self.cleaned_data, Filter()
        _, at_least, under = CONFIDENCES.get(given["confidence"], ("", anything.at_least, anything.under))
        return Filter(
            sources=(given["state"],) if given["state"] in Source.values else anything.sources,
            concerns=tuple(Concern) if given["state"] == IN_REVIEW else anything.concerns,
            at_least=at_least,
            under=under,
            entity=given["entity"],
            name=name_key(given["q"]) or None,
            worker=given["worker"],
        )


@project_view(ANY_MEMBER)
def documents(request: HttpRequest, project: Project) -> HttpResponse:
    form = FilterForm(project, request.GET)
    context: dict[str, Any] = {"form": form, "filtered": form.has_changed()}
    if form.is_valid() and form.has_changed():
        wanted = form.wanted()
        page = find_mentions(project, wanted, place(request))
        context |= {
            "passages": around_mentions(project, page.rows),
            "next": page.next,
            "wanted": wanted,
            "entity_name": entity_names(project, [wanted.entity]).get(wanted.entity or ""),
            "by_id": project.documents.filter(key=form.cleaned_data["q"]).only("key", "project").first(),
        }
    elif form.is_valid():
        rows = page_by_id(project.documents.only("id", "project"), number(request, "after"))
        windows = [Window(document.pk, 0, OPENING_CHARACTERS) for document in rows.rows]
        context |= {"passages": passages(project, windows), "next": rows.next}
    return project_page(request, project, "browse/documents.html", **context)


@project_view(ANY_MEMBER)
def document(request: HttpRequest, project: Project, document_id: int) -> HttpResponse:
    """It opens `from` a character, around the one `at`, or around a `mention`, with its votes."""
    row = get_object_or_404(project.documents, pk=document_id)
    mention = row.mentions.filter(pk=number(request, "mention")).first()
    at = mention.start if mention else number(request, "at")
    start = min(number(request, "from") or (at - LEAD if at > PART_CHARACTERS - LEAD else 0), len(row.text))
    window = Window(row.pk, start, start + PART_CHARACTERS, (mention.start, mention.end) if mention else None)
    others = project.documents.values_list("id", flat=True)
    return project_page(
        request,
        project,
        "browse/document.html",
        document=row,
        passage=passages(project, [window])[0],
        earlier=max(0, window.start - PART_CHARACTERS),
        evidence=mention and Evidence(project, mention),
        previous=others.filter(pk__lt=row.pk).order_by("-id").first(),
        following=others.filter(pk__gt=row.pk).order_by("id").first(),
    )


@project_view(ANY_MEMBER)
def votes(request: HttpRequest, project: Project, mention_id: int) -> HttpResponse:
    """The panel beside the text. Opened on its own, it is the mention's place in its document."""
    mention = get_object_or_404(Mention, pk=mention_id, document__project=project)
    if "HX-Request" not in request.headers:
        return redirect(f"{project.get_absolute_url()}/documents/{mention.document_id}?mention={mention.pk}")
    return project_page(request, project, "browse/mention.html", evidence=Evidence(project, mention))


urlpatterns = [
    path("projects/<slug:slug>/documents", documents),
    path("projects/<slug:slug>/documents/<int:document_id>", document),
    path("projects/<slug:slug>/documents/mentions/<int:mention_id>", votes),
]
