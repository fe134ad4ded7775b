"""Loads a KB, documents and earlier answers. They are staged unseen, and all are accepted or none."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from django.db.models import F

from annotation.actions import uploads
from annotation.actions.changes import note_new_evidence
from annotation.actions.documents import DocumentStage, discard_staged_documents
from annotation.actions.earlier_work import Placing
from annotation.actions.imported import AnswerStage, discard_staged_answers
from annotation.actions.knowledge import discard_unused_kbs, refresh_candidates, replace_kb, stage_kb
from annotation.actions.labels import Labelling, Labels
from annotation.actions.lookup import Detector, open_kb
from annotation.actions.matching import Matcher
from annotation.actions.opening import finish_opening, open_step
from annotation.actions.projects import delete_project
from annotation.actions.remote import stage_remote_kb
from annotation.actions.settling import plan_project
from annotation.actions.uploads import Upload
from annotation.database import update_statistics, writing
from annotation.errors import InputError
from annotation.formats import DOCUMENT_FORMATS, documents_in, earlier_answers, entities_in, notes
from annotation.formats.choosing import files_in, passed_over_note
from annotation.formats.source import Source
from annotation.jobs import run_now
from annotation.models import Job, KnowledgeBase, Project
from annotation.queries.retired import dropped_since
from annotation.records import Progress

T = TypeVar("T")


@dataclass
class Load:
    """The arguments of a `load` job. Each upload says how it is to be read."""

    kb: Upload | None = None
    documents: list[Upload] = field(default_factory=list)
    kb_address: str | None = None  # of a remote KB, in place of `kb`
    language: str | None = None  # in which that is asked
    labels: Labels = "gold"  # what the documents' labels count as
    answers: Upload | None = None  # a table of earlier crowd work

    @property
    def uploads(self) -> list[Upload]:
        return [upload for upload in (self.kb, *self.documents, self.answers) if upload]


def load(project: Project, request: Load, detect: Detector, progress: Progress) -> str:
    if project.simulates_id:
        raise InputError(f"{project.slug} is a simulation. Load into its original, then simulate again.")
    # What a load that was killed left behind.
    finish_opening(project)
    _discard_staged(project)
    reading, answers = _Reading(request, progress), AnswerStage(project)
    try:
        summary = _stage_and_accept(project, request, detect, reading, answers)
        finish_opening(project, then_planned=True)
    finally:
        _discard_staged(project)
    update_statistics()
    if project.stale_candidates:
        for simulation in project.simulations.all():  # they shared the old KB
            delete_project(simulation)
        refresh_candidates(project, reading.say)
    if answers.by_worker or answers.repeated:  # at once, or workers would be paid for what these settle
        run_now(project, Job.Kind.SETTLE)
    else:
        plan_project(project)
    return summary or "The last upload is open."


def _stage_and_accept(
    project: Project, request: Load, detect: Detector, reading: "_Reading", answers: AnswerStage
) -> str:
    kb, said = _stage_kb(project, request, reading)
    if project.kb and kb != project.kb:
        said += _of_version(project.kb, kb)
    lookup = open_kb(project, kb, reading.say)
    matcher, left_out = Matcher(lookup), Counter[str]()
    labelling = Labelling(request.labels, matcher, left_out)
    stage = DocumentStage(lookup, detect, labelling, answers)
    stage.add(document for upload in request.documents for document in reading.records(upload, documents_in))
    stage.finish()
    if request.answers:
        rows = reading.records(request.answers, lambda source: _earlier_answers(source, left_out))
        answers.add(Placing(project, matcher, left_out).placed(rows))

    reading.progress("Opening the tasks", 1)
    is_new = bool(stage.documents) or kb != project.kb
    with writing():
        open_step(project)
        if is_new:
            if project.kb not in (None, kb):
                replace_kb(project, kb)
            Project.objects.filter(pk=project.pk).update(kb=kb, content_version=F("content_version") + 1)
        if answers.by_worker or (is_new and project.answers.exists()):
            note_new_evidence(project)  # the accuracy must be estimated anew
    said += _of_documents(stage, kb) + _of_answers(answers) + _of_labels(stage, labelling, matcher)
    left_out["further answers by one worker to a mention, which differ from the first"] += (
        answers.contradicting
    )
    if +left_out:
        said.append(f"Left out: {'; '.join(f'{what} ({n:,})' for what, n in (+left_out).items())}.")
    return " ".join(said + notes.shown(reading.notes) + passed_over_note(reading.passed_over))


def _stage_kb(project: Project, request: Load, reading: "_Reading") -> tuple[KnowledgeBase, list[str]]:
    if upload := request.kb:
        kb = stage_kb(project, upload, reading.records(upload, entities_in))
        size = _count(kb.size, "entity", "entities")
        return kb, [f"The knowledge base is unchanged ({size})." if kb == project.kb else f"Loaded {size}."]
    if request.kb_address:
        kb = stage_remote_kb(project, request.kb_address, request.language, reading.say)
        return kb, [f"The knowledge base is {kb.file_name}."]
    if project.kb is None:
        raise InputError(
            "Documents need a knowledge base to be linked to. Load one with them, or first: a table with the "
            "columns `id` and `name` is enough. Without one, connect to Wikidata (--kb wikidata)."
        )
    return project.kb, []


def _of_version(old: KnowledgeBase, new: KnowledgeBase) -> list[str]:
    """The wrong file retires nearly everything, which must not pass in silence."""
    merged, gone = dropped_since(old, new)
    said = []
    if number := merged.count():
        said.append(f"Merged {_count(number, 'entity', 'entities')} into others.")
    if example := gone.order_by("id").first():
        said.append(
            f"Retired {_count(gone.count(), 'entity', 'entities')} that this version lacks, such as "
            f"{example.key!r}. A later version can bring them back."
        )
    return said


def _earlier_answers(source: Source, left_out: Counter[str]) -> Iterator[earlier_answers.EarlierAnswer]:
    for file in files_in(source, {"csv": DOCUMENT_FORMATS["csv"]}):
        yield from earlier_answers.read(file, left_out)


def _of_documents(stage: DocumentStage, kb: KnowledgeBase) -> list[str]:
    said = []
    if stage.documents:
        gold = f", {stage.gold:,} of them with gold" if stage.gold else ""
        said.append(
            f"Loaded {_count(stage.documents, 'document')} with {_count(stage.mentions, 'mention')}{gold}."
        )
    if stage.documents and not stage.mentions:
        said.append(
            "A remote knowledge base is asked only for capitalised names. Mark mentions, or set ner_model."
            if kb.address
            else "No name from the knowledge base was found in them."
        )
    if stage.repeated:
        said.append(f"Skipped {_count(stage.repeated, 'document')} that the project already has.")
    if stage.repeated_labels:
        said.append("Their labels count as they did when they were first loaded.")
    return said


def _of_answers(answers: AnswerStage) -> list[str]:
    said = []
    if given := answers.by_worker:
        said.append(f"Imported {_count(given.total(), 'answer')} by {_count(len(given), 'worker')}.")
    if answers.repeated:
        said.append(f"Skipped {_count(answers.repeated, 'answer')} that the project already has.")
    return said


def _of_labels(stage: DocumentStage, labelling: Labelling, matcher: Matcher) -> list[str]:
    said = []
    if respelt := matcher.respelt:
        theirs, ours = next(iter(respelt.items()))
        said.append(
            f"Matched {_count(len(respelt), 'id')} under another spelling, such as {theirs!r} to {ours!r}."
        )
    if labelling.unmatched:
        said.append(
            f"The label of {_count(labelling.unmatched, 'mention')} fits no entity of the knowledge base, "
            f"or several, and is kept only in the field `unmatched`: {', '.join(labelling.examples)}."
        )
    if stage.disputed:
        said.append(
            f"No gold for {_count(len(stage.disputed), 'mention')}, where the annotators disagree or found "
            "no fitting option. Count the labels as answers to have them weighed."
        )
    return said


def _discard_staged(project: Project) -> None:
    project.refresh_from_db()
    if not project.opening:
        discard_staged_answers(project)
        discard_staged_documents(project)
    discard_unused_kbs(project)


def _count(number: int, one: str, many: str = "") -> str:
    return f"1 {one}" if number == 1 else f"{number:,} {many or one + 's'}"


class _Reading:
    """Reads an upload's files, and reports the share of their bytes that is done."""

    def __init__(self, request: Load, progress: Progress) -> None:
        self.progress = progress
        self.passed_over: list[str] = []
        self.notes: set[str] = set()
        self._total = max(1, sum(upload["size"] for upload in request.uploads))
        self._done, self._share = 0, 0.0

    def say(self, step: str) -> None:
        self.progress(step, self._share)

    def records(self, upload: Upload, read: Callable[[Source], Iterator[T]]) -> Iterator[T]:
        with uploads.as_given(upload) as source:
            for number, record in enumerate(read(source)):
                if number % 20 == 0 and not source.stream.closed:
                    self._share = (self._done + source.stream.tell()) / self._total
                    self.say(f"Reading {upload['name']}")
                yield record
            self.passed_over += source.passed_over
            self.notes |= source.notes
        self._done += upload["size"]
