"""A project in the shape that the linkers take."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings

from annotation import records
from annotation.models import Mention, Project
from annotation.queries.documents import corpus
from annotation.queries.knowledge import entity_records
from annotation.queries.tallies import Tally, read_tallies
from annotation.records import NIL, Consensus
from learning.linking.knowledge import KnowledgeBase
from learning.linking.settings import Settings


def training_settings(project: Project) -> dict[str, Any]:
    names = ("encoder", "word_vectors", "crowd_dimensions", "device", "seed")
    return {name: getattr(project, name) for name in names}


def linker_settings(chosen: dict[str, Any]) -> Settings:
    word_vectors = Path(chosen["word_vectors"]) if chosen["word_vectors"] else None
    return Settings(cache=settings.CACHE, **{**chosen, "word_vectors": word_vectors})


def knowledge_base(project: Project) -> KnowledgeBase:
    return KnowledgeBase(entity_records(project))


def labelled_corpus(project: Project, kb: KnowledgeBase) -> tuple[list[records.Document], list[list[int]]]:
    """The documents with all that is known of their mentions, and the ids of those mentions."""
    documents, ids = [], []
    for batch in corpus(project):
        rows = [row for _, mentions in batch for row in mentions]
        tallies = read_tallies(rows)
        tallies.groups = [group for group in tallies.groups if any(tally.answers for tally in group)]
        answered = {tally.mention.pk: (tally, consensus) for tally, consensus in tallies.weigh(project)}
        for document, mentions in batch:
            for mention, row in zip(document.mentions or [], mentions, strict=True):
                _label(mention, row, answered.get(row.pk), kb)
            documents.append(document)
            ids.append([row.pk for row in mentions])
    return documents, ids


def _label(
    mention: records.Mention, row: Mention, answered: tuple[Tally, Consensus] | None, kb: KnowledgeBase
) -> None:
    """Entities that the KB has retired are left out, with the answers that chose them."""

    def current(entity: str | None) -> bool:
        return entity in (None, NIL) or entity in kb

    mention.candidates = [candidate for candidate in mention.candidates or [] if candidate.id in kb]
    mention.gold = row.label if current(row.label) else None
    if answered is None or not current(answered[1].entity):
        return
    tally, consensus = answered
    mention.answers = [
        replace(a, shown=list(filter(current, a.shown))) for a in tally.answers if current(a.entity)
    ]
    if mention.answers:
        mention.consensus = Consensus(
            {entity: p for entity, p in consensus.probabilities.items() if current(entity)},
            {entity: ratio for entity, ratio in consensus.evidence.items() if current(entity)},
        )
