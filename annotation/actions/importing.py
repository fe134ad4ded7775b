"""Makes a project of an archive.

An empty project holds the name and the job. The rows go into a hidden one, which takes its place at the end.
"""

import re
import secrets
from collections.abc import Sequence
from typing import Any, BinaryIO, cast

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import IntegrityError
from django.db.models import Count, Max

from annotation.actions import uploads
from annotation.actions.knowledge import index_kb
from annotation.actions.projects import SLUG_CHARACTERS, create_project, delete_project
from annotation.actions.storing import discard_result, save_arguments
from annotation.archives.reading import read_heading, read_rows
from annotation.archives.schema import Arrived, Table
from annotation.database import insert_rows, writing
from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.source import Source
from annotation.jobs import cancel, enqueue, recover_jobs, run_now
from annotation.models import Answer, Job, KnowledgeBase, Mention, Project
from annotation.models.corpus import LARGEST_GROUP
from annotation.queries.imports import unfinished_imports
from annotation.records import Progress

MOST_IN_A_GROUP = 10 * LARGEST_GROUP  # an answer settles its whole group, while other answers wait
SLUG = re.compile(r"[\w-]{1,60}", re.ASCII)
STILL = {"paused": True, "auto_train": False}


def request_import(file: File, name: str, owner: User | None, slug: str = "") -> Job:
    """Without `slug`, the project keeps its name if that is free."""
    project, arguments = _prepare(file, name, owner, slug)
    return enqueue(project, Job.Kind.IMPORT, **arguments)


def import_now(file: File, name: str, slug: str, progress: Progress) -> str:
    recover_jobs()
    for job in (
        unfinished_imports(Project.objects.all()).filter(inline=True).exclude(state__in=Job.UNFINISHED)
    ):
        delete_project(job.project)  # of a command that was killed
    project, arguments = _prepare(file, name, None, slug)
    try:
        return run_now(project, Job.Kind.IMPORT, progress, **arguments)
    finally:
        for empty in Project.objects.filter(pk=project.pk):
            delete_project(empty)


def give_up(job: Job) -> None:
    """An import under way is stopped, and clears its rows away itself. One that has ended is removed."""
    if job.state == Job.State.RUNNING:
        cancel(job)
    else:
        delete_project(job.project)


def _prepare(file: File, name: str, owner: User | None, slug: str) -> tuple[Project, dict[str, str]]:
    heading = read_heading(Source(cast(BinaryIO, file.file), name))
    if not slug:
        slug = heading.name if SLUG.fullmatch(heading.name) else "project"
        if Project.objects.filter(slug=slug).exists():
            slug = f"{slug[:SLUG_CHARACTERS]}-{secrets.token_hex(2)}"
    upload = uploads.store(file, name)
    try:
        with writing():
            project = create_project(slug, owner=owner)
            Project.objects.filter(pk=project.pk).update(archived=True)
    except InputError:
        uploads.discard([upload])
        raise
    return project, {"name": name, "stored": upload["stored"]}


def import_archive(tables: Sequence[Table], job: Job, progress: Progress) -> str:
    if not job.arguments.get("imported"):  # else it was killed at the very end
        empty = job.project
        _discard_hidden(empty)
        try:
            hidden = _load(tables, job, progress)
            _take_over(hidden, job)
        finally:
            _discard_hidden(empty)
    discard_result(job)
    project = job.project
    return (
        f"Imported {project.slug}. Documents: {project.documents.count():,}; mentions: "
        f"{project.mentions.count():,}; answers: {project.answers.count():,}. It is paused, and "
        "auto_train is off."
    )


def _discard_hidden(empty: Project) -> None:
    for hidden in Project.objects.filter(simulates=empty.pk):
        delete_project(hidden)


def _load(tables: Sequence[Table], job: Job, progress: Progress) -> Project:
    arrived, name = Arrived(), job.arguments["name"]
    with default_storage.open(job.arguments["stored"], "rb") as file:
        source, size = Source(cast(BinaryIO, file.file), name), file.size
        for table, rows in read_rows(tables, source, arrived):
            progress(f"Reading {name}", 0.9 * source.stream.tell() / size)
            if table.model is Project:
                project = _hidden(rows[0], job.project, name)
            try:
                arrived.ids[table.model].new.extend(_insert(table, rows, project))
            except IntegrityError:
                raise InputError(f"{name}: the archive has the same {table.name} twice.") from None
    project.settled_answer = arrived.ids[Answer].up_to(project.settled_answer)
    project.swept_answer = arrived.ids[Answer].up_to(project.swept_answer)
    _check_sizes(project, name)
    if len(kbs := arrived.ids[KnowledgeBase].new) > 1:
        raise InputError(f"{name}: the archive has several knowledge bases.")
    project.simulates = None
    if kbs:
        progress("Indexing the names", 0.9)
        project.kb = KnowledgeBase.objects.get(pk=kbs[0])
        project.kb.project = project  # as it will be, so that the index goes into its own folder
        index_kb(project.kb)
    return project


def _hidden(project: Project, empty: Project, name: str) -> Project:
    """As a simulation, it is in no list, no chore visits it, and it is deleted with the empty project."""
    try:
        project.clean()
    except ValidationError as error:
        raise InputError(f"{name}: {' '.join(error.messages)}") from None
    vars(project).update(STILL, slug=f"importing-{secrets.token_hex(8)}", simulates_id=empty.pk)
    return project


def _insert(table: Table, rows: list[Any], project: Project) -> list[int]:
    """Gives the rows' ids."""
    stored = table.model._default_manager.order_by("id")
    with writing():
        before = stored.aggregate(last=Max("id", default=0))["last"]
        insert_rows(rows)
        if table.model is Project:
            project.pk = stored.get(slug=project.slug).pk
        # Other projects' rows may be among them. With the owner in the query, SQLite would read all ours.
        added = stored.filter(id__gt=before).values_list("id", table.owner)
        return [pk for pk, owner in added if owner == project.pk]


def _check_sizes(project: Project, name: str) -> None:
    mentions = Mention.objects.filter(document__project=project)
    for columns, most, what in (
        (["document"], limits.MENTIONS_PER_DOCUMENT, "mentions in a document"),
        (["document", "group"], MOST_IN_A_GROUP, "mentions in a group"),
    ):
        sizes = mentions.values(*columns).annotate(size=Count("id"))
        limits.enforce(sizes.aggregate(most=Max("size", default=0))["most"], most, what, name)


def _take_over(project: Project, job: Job) -> None:
    with writing():
        job.arguments["imported"] = True
        save_arguments(job)
        empty = Project.objects.get(pk=job.project_id)
        if empty.kb_id:
            raise InputError(
                f"{empty.slug} has been put to other use. Import the archive under another name."
            )
        fields = ["simulates", "kb", "settled_answer", "swept_answer"]
        rows = Project.objects.filter(pk=project.pk)
        rows.update(**{name: getattr(project, name) for name in fields})
        empty.memberships.update(project=project.pk)
        empty.jobs.update(project=project.pk)
        empty.delete()
        rows.update(slug=empty.slug)
    job.project = rows.get()
