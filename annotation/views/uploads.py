"""The Upload tab, which is also the first step of the guided start."""

from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from annotation import code_pages, sheets
from annotation.actions import dropping
from annotation.errors import InputError
from annotation.models import Job, Project
from annotation.models.projects import DroppedFile
from annotation.previews import RECORDS_READ, ROWS_SHOWN
from annotation.queries.jobs import listed_jobs
from annotation.queries.uploads import blamed_first, dropped_documents, foreign_files, waiting_files
from annotation.views.access import OWNERS, project_action, project_page, project_view
from annotation.views.jobs import job_list

FILES_LISTED = 8


@project_view(OWNERS)
def upload(request: HttpRequest, project: Project) -> HttpResponse:
    waiting = waiting_files(project).order_by("name")
    kbs = list(waiting.filter(is_kb=True)[:FILES_LISTED])
    sound = waiting.filter(is_kb=False, problem="")
    unreadable = waiting.filter(is_kb=False).exclude(problem="")
    refused = unreadable.filter(preview__foreign="")
    files = list(blamed_first(sound)[:FILES_LISTED])
    return project_page(
        request,
        project,
        "projects/upload.html",
        kbs=[(kb, _mapping(kb)) for kb in kbs],
        documents=dropped_documents(sound),
        files=files,
        openings=list(islice((row for file in files for row in file.preview["rows"]), ROWS_SHOWN)),
        left_out=unreadable.exists(),
        refused=refused[:FILES_LISTED],
        refused_count=refused.count(),
        foreign=_foreign(project),
        records_read=RECORDS_READ,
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


def _mapping(kb: DroppedFile) -> list[dict[str, Any]]:
    """Empty unless the file is a table."""
    return [
        {
            "field": field,
            "label": label,
            "required": field in sheets.REQUIRED,
            "heading": kb.preview["columns"].get(field),
        }
        for field, (label, _) in sheets.FIELDS.items()
        if kb.preview["table"]
    ]


@project_action(OWNERS)
def drop(request: HttpRequest, project: Project) -> None:
    """Django keeps only the last part of a file's name, so each comes with its path."""
    paths, files = request.POST.getlist("path"), request.FILES.getlist("file")
    if not files or len(paths) != len(files):
        raise InputError("Send each `file` with its `path`.")
    dropping.drop_files(project, zip(paths, files, strict=True))


@project_action(OWNERS)
def map_columns(request: HttpRequest, project: Project, file_id: int) -> None:
    columns = {field: request.POST.get(field, "") for field in sheets.FIELDS}
    row = get_object_or_404(waiting_files(project), pk=file_id)
    dropping.map_columns(row, columns, commas="commas" in request.POST)


@project_action(OWNERS)
def choose_sheet(request: HttpRequest, project: Project, file_id: int) -> None:
    dropping.choose_sheet(
        get_object_or_404(waiting_files(project), pk=file_id), request.POST.get("sheet", "")
    )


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
    dropping.load_files(project, "spans" if request.POST.get("labels") == "spans" else "gold")


urlpatterns = [
    path("projects/<slug:slug>/upload", upload, name="upload"),
    path("projects/<slug:slug>/upload/files", drop, name="drop-files"),
    path("projects/<slug:slug>/upload/files/<int:file_id>/columns", map_columns, name="map-columns"),
    path("projects/<slug:slug>/upload/files/<int:file_id>/remove", remove, name="remove-file"),
    path("projects/<slug:slug>/upload/files/<int:file_id>/sheet", choose_sheet, name="choose-sheet"),
    path("projects/<slug:slug>/upload/encoding", choose_encoding, name="choose-encoding"),
    path("projects/<slug:slug>/upload/clear", clear, name="clear-files"),
    path("projects/<slug:slug>/upload/load", load, name="load-files"),
]
