"""The files on the upload page: added and previewed one by one, then loaded together by a job."""

import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import BinaryIO, Literal, cast

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Q, QuerySet

from annotation import sheets
from annotation.actions import uploads
from annotation.actions.loading import Load
from annotation.actions.uploads import Upload, Workbook
from annotation.code_pages import CODE_PAGES
from annotation.database import update_rows, writing
from annotation.errors import InputError
from annotation.jobs import enqueue
from annotation.models import Job, Project
from annotation.models.projects import DroppedFile
from annotation.previews import Preview, preview
from annotation.queries.uploads import BLAMED, foreign_files, waiting_files

NAME_CHARACTERS = 400
PREVIEWED = ("rows", "notes", "foreign", "table", "columns", "commas", "has_commas")


def drop_files(project: Project, files: Iterable[tuple[str, File]]) -> None:
    """Takes each file with its path. It replaces an earlier one of that path."""
    if project.simulates_id:
        raise InputError("This is a simulation. Upload to its original, then simulate again.")
    rows = [_dropped(project, name, file) for name, file in dict(files).items()]
    replaced = Q(name__in=[row.name for row in rows])
    for row in rows:  # a mended file may come without its folder
        replaced |= Q(name__endswith=f"/{row.name}") & (~Q(problem="") | BLAMED)
    remove_files(waiting_files(project).filter(replaced))
    with writing():
        project.dropped_files.filter(job__state=Job.State.DONE).delete()
        DroppedFile.objects.bulk_create(rows)


def _dropped(project: Project, name: str, file: File) -> DroppedFile:
    name = name.replace("\0", "").strip("/")[-NAME_CHARACTERS:]
    row = DroppedFile(project=project, name=name, upload=uploads.store(file, name))
    try:
        if name.lower().endswith(".xlsx"):
            row.upload = _sheet_of(row.upload["stored"], name)
    except InputError as error:
        _describe(row, Preview(problem=str(error)))
    else:
        _look(row)
    return row


def _sheet_of(workbook: str, name: str, wanted: str | None = None) -> Upload:
    with default_storage.open(workbook, "rb") as file, tempfile.TemporaryFile() as table:
        title, titles = sheets.write_sheet(cast(BinaryIO, file.file), name, wanted, cast(BinaryIO, table))
        upload = uploads.store(File(table), f"{name}/{title}.csv")
    upload["workbook"] = Workbook(stored=workbook, sheet=title, sheets=titles)
    return upload


def _look(row: DroppedFile, columns: sheets.Columns | None = None, commas: bool = False) -> None:
    with uploads.as_given(row.upload) as source:
        found = preview(source, columns, commas)
    row.upload.pop("columns", None)
    if found.is_mapped:
        row.upload.update(columns=found.columns, commas=found.commas)
    _describe(row, found)


def _describe(row: DroppedFile, found: Preview) -> None:
    row.is_kb, row.problem, row.records, row.gold = found.is_kb, found.problem, found.records, found.gold
    row.preview = {name: getattr(found, name) for name in PREVIEWED}


def map_columns(row: DroppedFile, columns: sheets.Columns, commas: bool) -> None:
    _look(row, columns, commas)
    with writing():
        row.save()


def choose_sheet(row: DroppedFile, title: str) -> None:
    earlier = row.upload
    if title not in earlier.get("workbook", {}).get("sheets", ()):
        raise InputError(f"{row.name} has no sheet called {title!r}.")
    row.upload = _sheet_of(earlier["workbook"]["stored"], row.name, title)
    _look(row)
    with writing():
        row.save()
    default_storage.delete(earlier["stored"])


def choose_encoding(project: Project, encoding: str) -> None:
    """For the waiting files that are not Unicode."""
    if encoding not in CODE_PAGES:
        raise InputError("Choose one of the encodings in the list.")
    rows = list(foreign_files(project))
    for row in rows:
        row.upload["encoding"] = encoding
        _look(row, row.preview["columns"] or None, row.preview["commas"])
    with writing():
        update_rows(rows, ["upload", "is_kb", "problem", "records", "gold", "preview"])


def remove_files(rows: QuerySet[DroppedFile]) -> None:
    with writing():
        removed = list(rows.values_list("upload", flat=True))
        rows.delete()
    uploads.discard(removed)


def load_files(project: Project, labels: Literal["gold", "spans"]) -> Job:
    """Load the files that show no problem. Those that do stay on the page."""
    with writing():
        waiting = waiting_files(project)
        kbs = list(waiting.filter(is_kb=True))
        if len(kbs) > 1:
            raise InputError("A project has one knowledge base. Remove the others, or join them in one file.")
        if kbs and kbs[0].problem:
            raise InputError(kbs[0].problem)
        sound = waiting.filter(problem="")
        documents = list(sound.filter(is_kb=False).order_by("name").values_list("upload", flat=True))
        if not kbs and not documents:
            raise InputError("There is no file to load.")
        if not kbs and not project.kb_id:
            raise InputError("Add the entities that the documents are to be linked to.")
        request = Load(kbs[0].upload if kbs else None, _told_apart(documents), labels=labels)
        job = enqueue(project, Job.Kind.LOAD, **asdict(request))
        sound.update(job=job)
    return job


def _told_apart(documents: list[Upload]) -> list[Upload]:
    """A text's id is its file's name, so files of one name in several folders get their folders in it."""
    names = Counter(PurePosixPath(upload["name"]).name for upload in documents)
    for upload in documents:
        if names[PurePosixPath(upload["name"]).name] > 1:
            upload["name"] = upload["name"].replace("/", "_")
    return documents
