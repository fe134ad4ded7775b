"""The files on the upload page: added and previewed one by one, then loaded together by a job."""

import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import BinaryIO, Literal, cast

from django.core.files import File
from django.db.models import Q, QuerySet

from annotation import sheets
from annotation.actions import uploads
from annotation.actions.loading import Load
from annotation.actions.uploads import Upload
from annotation.database import writing
from annotation.errors import InputError
from annotation.jobs import enqueue
from annotation.models import Job, Project
from annotation.models.projects import DroppedFile
from annotation.previews import Preview, preview
from annotation.queries.uploads import BLAMED, waiting_files

NAME_CHARACTERS = 400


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
    row = DroppedFile(project=project, name=name)
    try:
        row.upload = (
            _from_workbook(file, name) if name.lower().endswith(".xlsx") else uploads.store(file, name)
        )
    except InputError as error:
        row.upload = uploads.store(file, name)
        _describe(row, Preview(problem=str(error)))
    else:
        _look(row)
    return row


def _from_workbook(file: File, name: str) -> Upload:
    with tempfile.TemporaryFile() as table:
        title = sheets.write_first_sheet(cast(BinaryIO, file.file), name, cast(BinaryIO, table))
        return uploads.store(File(table), f"{name}/{title}.csv")


def _look(row: DroppedFile, columns: sheets.Columns | None = None) -> None:
    row.upload.pop("columns", None)
    with uploads.opened(row.upload) as stream:
        found = preview(stream, row.upload["name"], columns)
    if found.is_mapped:
        row.upload["columns"] = found.columns
    _describe(row, found)


def _describe(row: DroppedFile, found: Preview) -> None:
    row.is_kb, row.problem, row.records, row.gold = found.is_kb, found.problem, found.records, found.gold
    row.preview = {name: getattr(found, name) for name in ("rows", "notes", "headings", "columns")}


def map_columns(row: DroppedFile, columns: sheets.Columns) -> None:
    _look(row, columns)
    with writing():
        row.save()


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
