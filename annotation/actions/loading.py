"""Loads a KB and documents. They are staged out of sight and appear together, or not at all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, Literal, TypeVar

from django.db.models import F

from annotation.actions import uploads
from annotation.actions.changes import note_new_evidence
from annotation.actions.documents import Detector, DocumentStage, discard_staged_documents
from annotation.actions.knowledge import discard_unused_kbs, refresh_candidates, stage_kb
from annotation.actions.projects import delete_project
from annotation.actions.settling import plan_project
from annotation.actions.uploads import Upload
from annotation.database import writing
from annotation.errors import InputError
from annotation.formats import read_documents, read_entities
from annotation.models import Project
from annotation.records import Progress

T = TypeVar("T")
Reader = Callable[[BinaryIO, str, str | None, str | None], Iterator[T]]


@dataclass
class Load:
    """The arguments of a `load` job."""

    kb: Upload | None = None
    documents: list[Upload] = field(default_factory=list)
    format: str | None = None  # of the documents, or of the KB if it comes alone
    labels: Literal["gold", "answers", "spans"] = "gold"  # what the documents' labels count as
    encoding: str | None = None  # of all its files
    language: str | None = None  # whose names to take, where a file has them in several
    answers: Upload | None = None  # a table of earlier crowd work
    answer_columns: dict[str, str] = field(default_factory=dict)  # its heading for `worker`, `choice`, ...

    @property
    def uploads(self) -> list[Upload]:
        return [upload for upload in (self.kb, *self.documents, self.answers) if upload]


def load(project: Project, request: Load, detect: Detector, progress: Progress) -> str:
    if project.simulates_id:
        raise InputError(f"{project.slug} is a simulation. Load into its original, then simulate again.")
    _discard_staged(project)  # what an attempt that was killed left behind
    try:
        summary = _stage_and_publish(project, request, detect, _Reading(request, progress))
    finally:
        project.refresh_from_db()
        _discard_staged(project)
    if project.stale_candidates:
        for simulation in project.simulations.all():  # they shared the old KB
            delete_project(simulation)
        refresh_candidates(project)
    plan_project(project)
    return summary


def _stage_and_publish(project: Project, request: Load, detect: Detector, reading: "_Reading") -> str:
    said = []
    kb = project.kb
    if upload := request.kb:
        format = None if request.documents else request.format
        kb = stage_kb(project, upload, request.encoding, reading.records(upload, read_entities, format))
        size = _count(kb.size, "entity", "entities")
        said.append(f"The knowledge base is unchanged ({size})." if kb == project.kb else f"Loaded {size}.")
    if kb is None:
        raise InputError("Documents need a knowledge base to be linked to. Load one with them, or first.")

    stage = DocumentStage(project, kb, detect, keep_gold=request.labels == "gold")
    for upload in request.documents:
        stage.add(reading.records(upload, read_documents, request.format))
    if stage.documents:
        gold = f", {stage.gold:,} of them with gold" if stage.gold else ""
        said.append(
            f"Loaded {_count(stage.documents, 'document')} with {_count(stage.mentions, 'mention')}{gold}."
        )
    if stage.documents and not stage.mentions:
        said.append("No name from the knowledge base was found in them.")
    if stage.repeated:
        said.append(f"Skipped {_count(stage.repeated, 'document')} that the project already has.")

    reading.progress("Opening the tasks", 1)
    if stage.documents or kb != project.kb:
        with writing():
            stage.publish()
            row = Project.objects.filter(pk=project.pk)
            row.update(kb=kb, content_version=F("content_version") + 1)
            if project.answers.exists():
                note_new_evidence(project)  # the accuracy must be estimated anew
            if project.kb not in (None, kb):
                row.update(stale_candidates=True, has_retired=kb.entities.filter(retired=True).exists())
    return " ".join(said)


def _discard_staged(project: Project) -> None:
    discard_staged_documents(project)
    discard_unused_kbs(project)


def _count(number: int, one: str, many: str = "") -> str:
    return f"1 {one}" if number == 1 else f"{number:,} {many or one + 's'}"


class _Reading:
    """Reads an upload's files, and reports the share of their bytes that is done."""

    def __init__(self, request: Load, progress: Progress) -> None:
        self.progress = progress
        self._total = max(1, sum(upload["size"] for upload in request.uploads))
        self._done = 0
        self._encoding = request.encoding

    def records(self, upload: Upload, read: Reader[T], format: str | None) -> Iterator[T]:
        with uploads.opened(upload) as stream:
            for number, record in enumerate(read(stream, upload["name"], format, self._encoding)):
                if number % 20 == 0 and not stream.closed:
                    self.progress(f"Reading {upload['name']}", (self._done + stream.tell()) / self._total)
                yield record
        self._done += upload["size"]
