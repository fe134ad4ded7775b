"""Uses a project's linker on documents that are not stored."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from annotation.actions.documents import check_entities
from annotation.actions.exporting import link_fields
from annotation.candidates import prepare
from annotation.database import batched
from annotation.jobs import run_now
from annotation.models import Job, Project
from annotation.queries.knowledge import name_index
from annotation.records import Distribution, Document, Progress
from learning.actions.detecting import detector
from learning.actions.suggesting import open_linker
from learning.actions.training import live_run

if TYPE_CHECKING:
    from learning.linking.linker import Linker

DOCUMENTS_AT_ONCE = 2000


def live_linker(project: Project, progress: Progress) -> "Linker":
    """A project that has never been trained is trained first."""
    while (run := live_run(project)) is None:
        run_now(project, Job.Kind.TRAIN, progress)
        project.refresh_from_db()
    return open_linker(run)


def link_documents(
    project: Project, documents: Iterable[Document], method: str, progress: Progress
) -> Iterator[tuple[Document, list[dict[str, Any]]]]:
    index, detect, linker = name_index(project), detector(project), None
    for batch in batched(documents, DOCUMENTS_AT_ONCE):
        linker = linker or live_linker(project, progress)  # a bad file is refused before any training
        if unmarked := [document for document in batch if document.mentions is None]:
            detect(unmarked, index)
        for document in batch:
            prepare(document, index)
        blind = [replace(d, mentions=[replace(m, gold=None) for m in d.mentions or []]) for d in batch]
        for document in blind:
            check_entities(document, linker.kb)
        for document, suggestions in zip(batch, linker.suggest(blind, method, progress), strict=True):
            yield document, list(map(_result, suggestions))


def _result(suggestion: Distribution) -> dict[str, Any]:
    entity, confidence = next(iter(suggestion.items()))
    return link_fields(entity, float(confidence), [(key, float(p)) for key, p in suggestion.items()])
