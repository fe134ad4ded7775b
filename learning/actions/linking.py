"""Uses a project's linker on documents that are not stored."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from annotation.actions.documents import check_entities
from annotation.actions.lookup import open_kb
from annotation.database import batched
from annotation.exports.documents import link_fields
from annotation.jobs import run_now
from annotation.models import Job, Project
from annotation.queries.knowledge import kb_in_use
from annotation.records import Distribution, Document, Progress, no_progress
from annotation.remote.calls import Say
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


class Linking:
    """Loads the live run once, for any number of documents. With `say`, it waits through a KB's outages."""

    def __init__(self, project: Project, progress: Progress = no_progress, say: Say | None = None) -> None:
        self._project, self._progress, self._say = project, progress, say
        self._detect = detector(project)
        self._linker: Linker | None = None

    def suggest(self, documents: list[Document], method: str = "best") -> list[list[Distribution]]:
        """Gives the documents the mentions and candidates that they lack. Their gold is not looked at."""
        lookup = open_kb(self._project, say=self._say)
        lookup.fill(documents, self._detect)
        blind = [replace(d, mentions=[replace(m, gold=None) for m in d.mentions or []]) for d in documents]
        named = {c.id for document in blind for m in document.mentions or [] for c in m.candidates or []}
        linker = self._linker
        if linker is None or (lookup.kb.address and any(id not in linker.kb for id in named)):
            linker = self._linker = live_linker(self._project, self._progress)  # a remote KB grows
        for document in blind:
            check_entities(document, linker.kb)
        return linker.suggest(blind, method, self._progress)


def link_documents(
    project: Project, documents: Iterable[Document], method: str, progress: Progress
) -> Iterator[tuple[Document, list[dict[str, Any]]]]:
    kb_in_use(project)  # says so if there is none
    linking = Linking(project, progress, lambda news: progress(news, 0))
    for batch in batched(documents, DOCUMENTS_AT_ONCE):  # a bad file is refused before any training
        for document, suggestions in zip(batch, linking.suggest(batch, method), strict=True):
            yield document, list(map(_result, suggestions))


def _result(suggestion: Distribution) -> dict[str, Any]:
    entity, confidence = next(iter(suggestion.items()))
    return link_fields(entity, float(confidence), [(key, float(p)) for key, p in suggestion.items()])
