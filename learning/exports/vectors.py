"""DeCL's crowd features in word2vec's text format.

They are fitted a block of mentions at a time, with each worker's α as the `settle` job left it, so only the
entities' vectors are ever held whole.
"""

import re
from collections.abc import Iterable, Iterator
from statistics import median
from typing import BinaryIO, NamedTuple
from urllib.parse import quote

import numpy as np
from msgspec import json
from scipy import sparse

from annotation import records
from annotation.database import batched
from annotation.exports.reading import Batch, Export
from annotation.exports.tables import given_answers
from annotation.models import Mention, Source
from annotation.queries.tallies import LEFT_OUT
from learning.crowd import decl

BLOCK = 10_000  # rows
SPACE = re.compile(r"\s")


class Block(NamedTuple):
    keys: bytes  # of its mentions, as JSON, which takes far less room than a list
    entities: np.ndarray  # the rows, among all entities, of its columns
    votes: sparse.csr_array  # (mentions, entities)

    def mention_vectors(self, entity_vectors: np.ndarray) -> np.ndarray:
        return decl.unit_rows(self.votes @ entity_vectors[self.entities])


def write_mention_vectors(export: Export, out: BinaryIO) -> None:
    blocks, _, vectors = _fit(export)
    count = sum(block.votes.shape[0] for block in blocks)
    export.omissions["mentions with neither a choice nor a label"] += export.mentions.count() - count
    parts = ((json.decode(block.keys), block.mention_vectors(vectors)) for block in blocks)
    _write(export.part(2, 3), out, count, parts)


def write_entity_vectors(export: Export, out: BinaryIO) -> None:
    _, rows, vectors = _fit(export)
    keys = sorted(rows.keys() - {records.NIL})
    parts = ((some, vectors[[rows[key] for key in some]]) for some in batched(keys))
    _write(export.part(2, 3), out, len(keys), parts)


def _write(export: Export, out: BinaryIO, count: int, parts: Iterable[tuple[list[str], np.ndarray]]) -> None:
    dimensions, done = export.project.crowd_dimensions, 0
    line = "%s" + " %.4f" * dimensions + "\n"
    out.write(f"{count} {dimensions}\n".encode())
    for keys, vectors in parts:
        export.progress("Writing vectors", done / count)
        for key, row in zip(keys, vectors, strict=True):
            out.write((line % (_key(key, export), *row.tolist())).encode())
        done += len(keys)


def _key(name: str, export: Export) -> str:
    key, spaces = SPACE.subn(lambda space: quote(space[0]), name)
    export.omissions["ids with spaces, which are written as %20"] += bool(spaces)
    return key


def _fit(export: Export) -> tuple[list[Block], dict[str, int], np.ndarray]:
    """The rounds of `decl.fit_crowd_features` without anchors. Also gives each entity's row, and the rows."""
    rows: dict[str, int] = {}
    blocks = list(_blocks(export.part(0, 3), rows))
    weights = np.zeros(len(rows), np.float32)
    for block in blocks:
        weights[block.entities] += abs(block.votes).sum(axis=0)
    vectors = np.zeros((len(rows), export.project.crowd_dimensions), np.float32)
    _anchor(vectors, np.ones_like(weights), export.project.seed)
    for done in range(decl.ROUNDS):
        sums = np.zeros_like(vectors)
        for block in blocks:
            export.part(1, 3).progress("Fitting the crowd features", done / decl.ROUNDS)
            sums[block.entities] += block.votes.T @ block.mention_vectors(vectors)
        vectors = sums
        _anchor(vectors, decl.ETA * weights + decl.TINY**0.5, export.project.seed)
    return blocks, rows, vectors


def _anchor(vectors: np.ndarray, pull: np.ndarray, seed: int) -> None:
    """Pull each row towards its own random direction, which is drawn anew to save the room."""
    rng = np.random.default_rng(seed)
    for start in range(0, len(vectors), BLOCK):
        part = vectors[start : start + BLOCK]
        anchors = decl.unit_rows(rng.standard_normal(part.shape, np.float32))
        part[:] = decl.unit_rows(part + pull[start : start + BLOCK, None] * anchors)


def _blocks(export: Export, rows: dict[str, int]) -> Iterator[Block]:
    alpha = dict(export.project.workers.exclude(alpha=None).values_list("id", "alpha"))
    sizes = [abs(value) for value in alpha.values() if value] or [1]
    alpha[decl.GOLD_WORKER], typical = max(sizes), median(sizes)
    chosen = (pair for batch in export.batches("Reading the answers") for pair in _chosen(batch))
    for some in batched(chosen, BLOCK):
        tuples = decl.gather_tuples([mention for _, mention in some])
        weights = np.array([alpha.get(worker, typical) for worker in tuples.workers], np.float32)
        entities = np.array([rows.setdefault(entity, len(rows)) for entity in tuples.entity_ids])
        yield Block(json.encode([key for key, _ in some]), entities, decl.weighted_votes(tuples, weights))


def _chosen(batch: Batch) -> Iterator[tuple[str, records.Mention]]:
    """The mentions on which a worker or a label has taken a side, each with its key."""
    results = [(document, result) for document, own in batch.results for result in own]
    mentions = {result.id: records.Mention(result.start, result.end) for _, result in results}
    for a in given_answers(batch):
        if a.status not in LEFT_OUT and a.mention_id in mentions:
            answer = records.Answer(a.worker, a.shown, records.Outcome(a.outcome), a.choice)
            mentions[a.mention_id].answers.append(answer)
    labelled = {result.id: result for _, result in results if result.source in (Source.GOLD, Source.REVIEW)}
    for some in batched(labelled):
        for pk, candidates in Mention.objects.filter(pk__in=some).values_list("id", "candidates"):
            mentions[pk].gold = labelled[pk].entity
            mentions[pk].candidates = [records.Candidate(*candidate) for candidate in candidates]
    for document, result in results:
        if any(decl.choices(mentions[result.id])):
            yield f"{document.id}:{result.start}-{result.end}", mentions[result.id]
