"""The files on the upload page: added and previewed one by one, then loaded together by a job."""

from collections.abc import Iterable
from dataclasses import asdict

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Q, QuerySet

from annotation import previews, sheets
from annotation.actions import uploads
from annotation.actions.labels import Labels
from annotation.actions.loading import Load
from annotation.actions.uploads import Upload
from annotation.code_pages import CODE_PAGES
from annotation.database import update_rows, writing
from annotation.errors import InputError
from annotation.formats import containers
from annotation.formats.choosing import BESIDE_DATA
from annotation.formats.source import language_code
from annotation.jobs import enqueue
from annotation.models import Job, Project
from annotation.models.projects import DroppedFile
from annotation.queries.uploads import ANSWERS, BLAMED, DOCUMENTS, foreign_files, kind_of, waiting_files

NAME_CHARACTERS = 400


def drop_files(project: Project, files: Iterable[tuple[str, File]]) -> None:
    """Takes each file with its path. It replaces an earlier one of that path."""
    if project.simulates_id:
        raise InputError("This is a simulation. Upload to its original, then simulate again.")
    arrived = uploads.store_together(
        (name.replace("\0", "").strip("/")[-NAME_CHARACTERS:], file) for name, file in files
    )
    earlier = list(waiting_files(project).filter(_related([upload["name"] for upload in arrived])))
    names = {file["name"] for upload in arrived for file in uploads.files_of(upload)}
    partners = {partner for name in names for partner in containers.partners_of(name)} - names
    old = [file for row in earlier for file in uploads.files_of(row.upload)]
    kept = [file for file in old if file["name"] in partners]
    rows = [_dropped(project, upload) for upload in uploads.arranged([*kept, *arrived])]
    with writing():
        project.dropped_files.filter(
            Q(job__state=Job.State.DONE) | Q(pk__in=[row.pk for row in earlier])
        ).delete()
        DroppedFile.objects.bulk_create(rows)
    for file in old:
        if file not in kept:
            default_storage.delete(file["stored"])


def _related(names: list[str]) -> Q:
    """The files that these replace, or are read together with."""
    related = Q(name__in=[other for name in names for other in (name, *containers.partners_of(name))])
    for name in names:  # a mended file may come without its folder
        related |= Q(name__endswith=f"/{name}") & (~Q(problem="") | BLAMED)
    return related


def _dropped(project: Project, upload: Upload) -> DroppedFile:
    row = DroppedFile(project=project, name=upload["name"], upload=upload)
    folder, _, file_name = row.name.rpartition("/")
    if folder and BESIDE_DATA.fullmatch(file_name):
        _describe(row, previews.Preview(problem=f"{row.name}: left out, as not data."))
    else:
        _look(row)
    return row


def _look(row: DroppedFile, kind: str | None = None, header: bool | None = None) -> None:
    with uploads.as_given(row.upload) as source:
        found = previews.preview(source, kind, header)
    row.upload |= {"sheet": found.sheet, "columns": found.mapping()}
    _describe(row, found)


def _describe(row: DroppedFile, found: previews.Preview) -> None:
    row.preview = asdict(found)
    row.is_kb = found.kind == "entities"
    row.problem, row.records, row.gold = (row.preview.pop(name) for name in ("problem", "records", "gold"))


def _choose(row: DroppedFile, kind: str | None, header: bool | None = None, **choices: object) -> None:
    row.upload |= choices
    _look(row, kind, header)
    with writing():
        row.save()


def read_as(row: DroppedFile, kind: str, format: str) -> None:
    """For a file that was taken for something else."""
    if format not in previews.FORMATS.get(kind, ()):
        raise InputError("Choose one of the formats in the list.")
    _choose(row, kind, format=format, columns={})


def map_columns(row: DroppedFile, columns: dict[str, str], commas: bool, header: bool = True) -> None:
    """The columns are guessed anew if it changes whether the table has a header."""
    kind = kind_of(row)
    chosen = {field: columns.get(field, "") for field in sheets.TABLES[kind].fields}
    _choose(
        row, kind, header, columns=chosen if header == row.preview.get("header", True) else {}, commas=commas
    )


def choose_sheet(row: DroppedFile, title: str) -> None:
    if title not in row.preview.get("sheets", ()):
        raise InputError(f"{row.name} has no sheet called {title!r}.")
    _choose(row, _chosen_kind(row), sheet=title, columns={})


def choose_language(row: DroppedFile, code: str) -> None:
    _choose(row, kind_of(row), language=language_code(code))


def choose_encoding(project: Project, encoding: str) -> None:
    """For the waiting files that are not Unicode."""
    if encoding not in CODE_PAGES:
        raise InputError("Choose one of the encodings in the list.")
    rows = list(foreign_files(project))
    for row in rows:
        row.upload |= {"encoding": encoding, "columns": {}}  # headings read differently in it
        _look(row, _chosen_kind(row))
    with writing():
        update_rows(rows, ["upload", "is_kb", "problem", "records", "gold", "preview"])


def _chosen_kind(row: DroppedFile) -> str | None:
    return kind_of(row) if row.upload.get("format") else None


def remove_files(rows: QuerySet[DroppedFile]) -> None:
    with writing():
        removed = list(rows.values_list("upload", flat=True))
        rows.delete()
    uploads.discard(removed)


def load_files(project: Project, labels: Labels) -> Job:
    """Load the files that show no problem. Those that do stay on the page."""
    with writing():
        waiting = waiting_files(project)
        kb = _only(
            waiting.filter(is_kb=True),
            "A project has one knowledge base. Remove the others, or zip them together.",
        )
        answers = _only(waiting.filter(ANSWERS), "Load one table of answers at a time, or zip them together.")
        sound = waiting.filter(problem="")
        documents = sound.filter(DOCUMENTS).order_by("name").values_list("upload", flat=True)
        request = Load(kb=kb, documents=uploads.arranged(documents), labels=labels, answers=answers)
        if not request.uploads:
            raise InputError("There is no file to load.")
        if not kb and not project.kb_id:
            raise InputError("Add the entities that the documents are to be linked to.")
        job = enqueue(project, Job.Kind.LOAD, **asdict(request))
        sound.update(job=job)
    return job


def _only(files: QuerySet[DroppedFile], if_several: str) -> Upload | None:
    rows = list(files[:2])
    if len(rows) > 1:
        raise InputError(if_several)
    if rows and rows[0].problem:
        raise InputError(rows[0].problem)
    return rows[0].upload if rows else None
