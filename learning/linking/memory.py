"""What a project's labels say about each name. A document never recalls its own labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from annotation.consensus.table import Runs
from annotation.records import NIL
from learning.linking.arrays import dots, nearest, numbered, summing
from learning.linking.corpus import Corpus
from learning.linking.encoder import Contexts, Encoder, unit
from learning.linking.options import Columns, Options

# What one usage's labels say: the document's fingerprint, the name, an entity or NIL, and how surely.
Vote = tuple[str, str, str, float]

LEAST_VOTE = 0.05
NIL_APPEAL, STRANGER_APPEAL = 0.3, 0.05  # beside a candidate's, which is the root of its prior
SIMILAR_NAMES = 6
LEAST_SIMILARITY = 0.6
SIMILARITY_SCALE = 0.1  # a name's say falls by a factor of e for each such step of cosine
MOST_PRECEDENTS = 16  # votes that an option is compared with
LIKENESS_SCALE = 1 / 6  # as SIMILARITY_SCALE, for contexts
CONTEXTS = ("span", "document")


@dataclass
class Memory:
    votes: list[Vote]
    contexts: dict[str, np.ndarray]  # by kind: (votes, dimensions) of where each vote was cast

    @classmethod
    def of(cls, corpus: Corpus, contexts: Contexts) -> Self:
        votes, mentions = _cast_votes(corpus)
        return cls(votes, {kind: getattr(contexts, kind)[mentions].astype(np.float16) for kind in CONTEXTS})


def _cast_votes(corpus: Corpus) -> tuple[list[Vote], list[int]]:
    """How far the labels move each usage from a vague prior. The linker's own view has no part in it."""
    said = np.flatnonzero(np.bincount(corpus.usage, corpus.labelled))
    first, evidence, offered = corpus.first[said], corpus.usage_evidence[said], corpus.offered
    options = Options(offered[first] + abs(evidence))
    appeal = np.sqrt(options.read(offered, first)) + np.where(options.nil, NIL_APPEAL, STRANGER_APPEAL)
    before = options.runs.normalise(appeal)
    weights = (options.runs.normalise(before * options.likelihood(evidence)) - before) / (1 - before)
    votes, mentions = [], []
    for row in np.flatnonzero((weights >= LEAST_VOTE) & ~options.unlisted):
        mention = first[options.mention[row]]
        document = corpus.fingerprints[corpus.document[mention]]
        entity = NIL if options.nil[row] else corpus.lexicon.kb.entities[options.column[row]].id
        for name in dict.fromkeys((corpus.queries[corpus.query[mention]], corpus.spellings[mention])):
            votes.append((document, name, entity, round(float(weights[row]), 3)))
            mentions.append(mention)
    return votes, mentions


@dataclass
class Recalled:
    """Votes from other documents."""

    same: sparse.csr_array  # (mentions, width) on the mention's name
    similar: sparse.csr_array  # (mentions, width) on names like it, as shares weighted by likeness

    def features(self, options: Options) -> Columns:
        votes, total = options.read(self.same), self.same.sum(axis=1)[options.mention]
        similar = options.read(self.similar)
        return {
            "name_votes": np.log1p(votes),
            "name_share": votes / (total + 0.5),
            "name_against": np.log1p(np.maximum(total - votes, 0)),
            "name_known": total / (total + 0.5),
            "similar_votes": np.log1p(30 * similar) / 3,
            "similar_share": similar / (self.similar.sum(axis=1)[options.mention] + 0.05),
        }


def recall(votes: list[Vote], corpus: Corpus, encoder: Encoder) -> Recalled:
    names, name = numbered(vote[1] for vote in votes)
    places = {text: place for place, text in enumerate(names)}
    position, voter = _positions(votes, corpus)
    unknown = len(names)
    each = corpus.by_entity([{entity: weight} for _, _, entity, weight in votes])

    by_name = summing(name, unknown + 1) @ each
    pairs, pair = numbered(zip(voter.tolist(), name.tolist(), strict=True))
    by_pair, pair_places = (
        summing(pair, len(pairs) + 1) @ each,
        {key: place for place, key in enumerate(pairs)},
    )

    def from_others(asked: np.ndarray) -> sparse.csr_array:
        """(usages, width) The votes on the name that each usage asks about."""
        keys = zip(position[corpus.document[corpus.first]].tolist(), asked.tolist(), strict=True)
        found = by_name[asked] - by_pair[np.array([pair_places.get(key, len(pairs)) for key in keys])]
        return found * (found > LEAST_VOTE / 2)

    query = corpus.query[corpus.first]
    own_name = np.array([places.get(text, unknown) for text in corpus.queries])[query]
    similar = sparse.csr_array((len(query), corpus.width), dtype=np.float32)
    neighbours, cosines = nearest(encoder.texts(corpus.queries), encoder.texts(names), SIMILAR_NAMES)
    for other, cosine in zip(neighbours[query].T, cosines[query].T, strict=True):
        found = from_others(np.where((cosine >= LEAST_SIMILARITY) & (other != own_name), other, unknown))
        say = np.exp((cosine - 1) / SIMILARITY_SCALE) / (found.sum(axis=1) + 0.5)
        similar += sparse.diags_array(say) @ found
    return Recalled(from_others(own_name)[corpus.usage], similar[corpus.usage])


def precedent_features(memory: Memory, corpus: Corpus, options: Options, contexts: Contexts) -> Columns:
    """How like this one the contexts are in which the option won votes, under this name and under any.

    Labels from the same story say much and those from another little. Bare counts cannot tell them apart.
    """
    votes, columns = memory.votes, corpus.lexicon.columns
    position, voter = _positions(votes, corpus)
    queries = {text: query for query, text in enumerate(corpus.queries)}
    name = np.array([queries.get(vote[1], -1) for vote in votes], np.int64)
    column = np.array([columns.get(vote[2], corpus.width - 1) for vote in votes], np.int64)
    weight = np.array([vote[3] for vote in votes]) * (column < corpus.width - 1)
    keys = {
        "name": (name * corpus.width + column, corpus.query[options.mention] * corpus.width + options.column),
        "entity": (column, np.where(options.listed, options.column, -1)),
    }
    reader = position[corpus.document[options.mention]]
    # The weightiest come first, in an order that no other vote can change.
    preferred = np.lexsort(([vote[0] for vote in votes], -weight.round(1)))
    spaces = {}
    for kind, voted in sorted(memory.contexts.items()):
        asked = getattr(contexts, kind)
        mean = voted.sum(axis=0, dtype=np.float32) / (len(votes) + 20)
        spaces[kind] = unit(asked - mean), unit(voted - mean)
    found = {}
    for key, (of_votes, of_options) in keys.items():
        row, vote = _matches(of_options, reader, of_votes, voter, preferred)
        for kind, (asked, voted) in spaces.items():
            likeness, closest = dots(asked, options.mention[row], voted, vote), np.zeros(len(options))
            np.maximum.at(closest, row, likeness * weight[vote])
            says = np.exp((likeness - 1) / LIKENESS_SCALE) * weight[vote]
            say = np.bincount(row, says, len(options)).astype(float)
            found[f"{key}_{kind}_closest"] = 2 * closest
            found[f"{key}_{kind}_say"] = np.log1p(20 * say) / 2
            found[f"{key}_{kind}_share"] = say / options.runs.spread(options.runs.sum(say) + 0.03)
    return found


def _matches(
    asked: np.ndarray, reader: np.ndarray, keys: np.ndarray, voter: np.ndarray, preferred: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of an option and a vote with the same key: for each, the first few from other documents."""
    order = preferred[keys[preferred].argsort(kind="stable")]
    first, last = keys[order].searchsorted(asked), keys[order].searchsorted(asked, "right")
    runs = Runs((last - first).clip(max=2 * MOST_PRECEDENTS))  # so that its own votes displace none
    row, vote = runs.spread(np.arange(len(asked))), order[runs.count_from(first)]
    elsewhere = voter[vote] != reader[row]
    row, vote = row[elsewhere], vote[elsewhere]
    kept = np.arange(len(row)) - row.searchsorted(row) < MOST_PRECEDENTS
    return row[kept], vote[kept]


def _positions(votes: list[Vote], corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """A number for each document, and that of each vote's. Twins have one fingerprint, and count as one."""
    positions = {mark: position for position, mark in enumerate(corpus.fingerprints)}
    voters = [positions.get(vote[0], len(corpus.documents)) for vote in votes]
    return np.array([positions[mark] for mark in corpus.fingerprints], np.int64), np.array(voters, np.int64)
