"""Puts a run's suggestions into the tasks."""

from typing import TYPE_CHECKING

import msgspec

from annotation import folders
from annotation.actions.changes import note_new_evidence
from annotation.database import batched, update_rows, writing
from annotation.jobs import run_now
from annotation.models import Job, Mention, Project
from annotation.queries.knowledge import name_index
from annotation.queries.retired import retired_entities
from annotation.records import Distribution, Progress
from learning.models import Run
from learning.queries import knowledge_base, labelled_corpus, linker_settings

if TYPE_CHECKING:
    from learning.linking.linker import Linker

SUGGESTIONS_FILE = "suggestions.msgpack"

Suggestions = dict[int, list[tuple[str, float]]]  # by mention id


def open_linker(run: Run) -> "Linker":
    from learning.linking.linker import Linker  # torch

    project = run.project
    kb = knowledge_base(project)
    # The weights fit the run's own encoder and word vectors, but run on any device.
    settings = linker_settings({**run.settings, "device": project.device})
    folder = folders.fetch(run.folder)
    return Linker(kb, name_index(project), settings, folder, lambda: labelled_corpus(project, kb)[0])


def store_suggestions(run: Run, ids: list[list[int]], suggestions: list[list[Distribution]]) -> None:
    """They are kept with the run, because only training can make them without each mention's own answers."""
    (run.folder / SUGGESTIONS_FILE).write_bytes(msgspec.msgpack.encode(_by_mention(ids, suggestions)))


def go_live(run: Run, progress: Progress) -> None:
    project = Project.objects.get(pk=run.project_id)
    stored = folders.fetch(run.folder) / SUGGESTIONS_FILE
    suggestions = msgspec.msgpack.decode(stored.read_bytes(), type=Suggestions)
    if project.content_version != run.content_version:
        suggestions |= _for_newer_documents(run, suggestions, progress)
    retired = retired_entities(project)
    progress("Pushing suggestions into the tasks", 0)  # the last chance to cancel, so that runs never mix
    for batch in batched(suggestions.items()):
        rows = [
            Mention(pk=mention, suggestion=[pair for pair in pairs if pair[0] not in retired], run=run.number)
            for mention, pairs in batch
        ]
        with writing():
            update_rows(rows, ["suggestion", "run"])
    with writing():
        Project.objects.filter(pk=project.pk).update(run=run.number)
        note_new_evidence(project)
    progress("Ranking the open tasks", 1)
    run_now(project, Job.Kind.SETTLE)


def _for_newer_documents(run: Run, known: Suggestions, progress: Progress) -> Suggestions:
    linker = open_linker(run)
    corpus = zip(*labelled_corpus(run.project, linker.kb), strict=True)
    newer = [(document, ids) for document, ids in corpus if any(mention not in known for mention in ids)]
    suggestions = linker.suggest([document for document, _ in newer], progress=progress)
    return _by_mention([ids for _, ids in newer], suggestions)


def _by_mention(ids: list[list[int]], suggestions: list[list[Distribution]]) -> Suggestions:
    return {
        mention: [(entity, round(float(p), 6)) for entity, p in distribution.items()]
        for mentions, distributions in zip(ids, suggestions, strict=True)
        for mention, distribution in zip(mentions, distributions, strict=True)
    }
