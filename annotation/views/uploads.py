"""The Upload tab, which is also the first step of the guided start."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from annotation import code_pages, previews, sheets
from annotation.actions import dropping, remote
from annotation.errors import InputError
from annotation.formats import annotated, limits
from annotation.models import Job, Project
from annotation.models.projects import DroppedFile
from annotation.queries.jobs import listed_jobs
from annotation.queries.uploads import (
    ANSWERS,
    DOCUMENTS,
    blamed_first,
    dropped_documents,
    foreign_files,
    kind_of,
    waiting_files,
)
from annotation.views.access import OWNERS, project_action, project_page, project_view
from annotation.views.jobs import job_list

FILES_LISTED = 8
MULTILINGUAL = ("skos", "wikidata")
GENERAL = ("csv", "jsonl")
# What a file can be read as: by kind, each format's name and title.
READINGS = [
    (
        kind,
        kind.capitalize(),
        [
            (name, f"{format.title} of {kind}" if name in GENERAL else format.title)
            for name, format in reversed(formats.items())
        ],
    )
    for kind, formats in previews.FORMATS.items()
]


@project_view(OWNERS)
def upload(request: HttpRequest, project: Project) -> HttpResponse:
    waiting = waiting_files(project).order_by("name")
    kbs = list(waiting.filter(is_kb=True)[:FILES_LISTED])
    sound = waiting.filter(DOCUMENTS, problem="")
    unreadable = waiting.filter(DOCUMENTS).exclude(problem="")
    refused = unreadable.filter(preview__foreign="")
    files = list(blamed_first(sound)[:FILES_LISTED])
    return project_page(
        request,
        project,
        "projects/upload.html",
        kbs=_mapped(kbs),
        answers=_mapped(waiting.filter(ANSWERS)[:FILES_LISTED]),
        documents=dropped_documents(sound),
        files=_mapped(files),
        openings=list(islice((row for file in files for row in file.preview["rows"]), previews.ROWS_SHOWN)),
        left_out=unreadable.exists(),
        refused=_mapped(refused[:FILES_LISTED]),
        refused_count=refused.count(),
        foreign=_foreign(project),
        readings=READINGS,
        multilingual=MULTILINGUAL,
        annotated_formats=[format.title for format in annotated.READERS.values()],
        most_bytes=limits.FILE_BYTES,
        kb_hosts=settings.KB_HOSTS,
        has_tasks=project.mentions.filter(gold=None).exists(),
        has_documents=project.documents.exists(),
        **job_list(listed_jobs(project).filter(kind=Job.Kind.LOAD).defer("arguments"), 1),
    )


def _foreign(project: Project) -> dict[str, Any] | None:
    """The files that are not Unicode, as they read now, and how one of them would read in each encoding."""
    files = foreign_files(project)
    listed = list(files.order_by("-problem", "name")[:FILES_LISTED])  # those with a problem come first
    if not listed:
        return None
    encodings = [file.upload.get("encoding", "") for file in listed]
    samples = [file.preview["foreign"] for file in listed]
    return {
        "count": files.count(),
        "chosen": encodings[0] if len(set(encodings)) == 1 else "",
        "options": [
            (encoding, label, code_pages.reading(code_pages.most_telling(samples), encoding))
            for encoding, label in code_pages.CODE_PAGES.items()
        ],
        "files": [
            (file, code_pages.reading(sample, encoding or "utf-8"))
            for file, sample, encoding in zip(listed, samples, encodings, strict=True)
        ],
    }


def _mapped(files: Iterable[DroppedFile]) -> list[tuple[DroppedFile, list[dict[str, Any]]]]:
    """Each with the fields that its columns may hold, which are none unless it is a table."""
    return [(file, _mapping(file) if file.preview["table"] else []) for file in files]


def _mapping(file: DroppedFile) -> list[dict[str, Any]]:
    table, columns = sheets.TABLES[kind_of(file)], file.preview["columns"]
    return [
        {"field": field, "label": label, "required": field in table.required, "heading": columns.get(field)}
        for field, (label, _) in table.fields.items()
    ]


@project_action(OWNERS)
def drop(request: HttpRequest, project: Project) -> None:
    """Django keeps only the last part of a file's name, so each comes with its path."""
    paths, files = request.POST.getlist("path"), request.FILES.getlist("file")
    if not files or len(paths) != len(files):
        raise InputError("Send each `file` with its `path`.")
    dropping.drop_files(project, zip(paths, files, strict=True))


@project_action(OWNERS)
def read_as(request: HttpRequest, project: Project, file_id: int) -> None:
    kind, _, format = request.POST.get("format", "").partition(":")
    dropping.read_as(_waiting(project, file_id), kind, format)


@project_action(OWNERS)
def map_columns(request: HttpRequest, project: Project, file_id: int) -> None:
    sent = {name: request.POST.get(name, "") for name in request.POST}
    dropping.map_columns(_waiting(project, file_id), sent, "commas" in sent, header="headless" not in sent)


@project_action(OWNERS)
def choose_sheet(request: HttpRequest, project: Project, file_id: int) -> None:
    dropping.choose_sheet(_waiting(project, file_id), request.POST.get("sheet", ""))


@project_action(OWNERS)
def choose_language(request: HttpRequest, project: Project, file_id: int) -> None:
    dropping.choose_language(_waiting(project, file_id), request.POST.get("language", ""))


def _waiting(project: Project, file_id: int) -> DroppedFile:
    return get_object_or_404(waiting_files(project), pk=file_id)


@project_action(OWNERS)
def choose_encoding(request: HttpRequest, project: Project) -> None:
    dropping.choose_encoding(project, request.POST.get("encoding", ""))


@project_action(OWNERS)
def remove(request: HttpRequest, project: Project, file_id: int) -> None:
    dropping.remove_files(waiting_files(project).filter(pk=file_id))


@project_action(OWNERS)
def clear(request: HttpRequest, project: Project) -> None:
    dropping.remove_files(waiting_files(project))


@project_action(OWNERS)
def load(request: HttpRequest, project: Project) -> None:
    labels = request.POST.get("labels")
    dropping.load_files(
        project, "spans" if labels == "spans" else "answers" if labels == "answers" else "gold"
    )


@project_action(OWNERS)
def connect(request: HttpRequest, project: Project) -> None:
    remote.connect_kb(project, request.POST.get("address", ""), request.POST.get("language"))


urlpatterns = [
    path("projects/<slug:slug>/upload", upload, name="upload"),
    path("projects/<slug:slug>/upload/files", drop, name="drop-files"),
    path("projects/<slug:slug>/upload/files/<int:file_id>/columns", map_columns, name="map-columns"),
    path("projects/<slug:slug>/upload/files/<int:file_id>/remove", remove, name="remove-file"),
    path("projects/<slug:slug>/upload/files/<int:file_id>/sheet", choose_sheet, name="choose-sheet"),
    path("projects/<slug:slug>/upload/files/<int:file_id>/format", read_as, name="read-as"),
    path("projects/<slug:slug>/upload/files/<int:file_id>/language", choose_language, name="choose-language"),
    path("projects/<slug:slug>/upload/connect", connect, name="connect-kb"),
    path("projects/<slug:slug>/upload/encoding", choose_encoding, name="choose-encoding"),
    path("projects/<slug:slug>/upload/clear", clear, name="clear-files"),
    path("projects/<slug:slug>/upload/load", load, name="load-files"),
]
