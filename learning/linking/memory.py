"""What a project's labels say about each name. A document never recalls its own labels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from annotation.records import NIL
from learning.linking.arrays import nearest, numbered, table
from learning.linking.corpus import Corpus
from learning.linking.encoder import Encoder
from learning.linking.options import Options

# What one usage's labels say: the document's fingerprint, the name, an entity or NIL, and how surely.
Vote = tuple[str, str, str, float]

LEAST_VOTE = 0.05
NIL_APPEAL, STRANGER_APPEAL = 0.3, 0.05  # beside a candidate's, which is the root of its prior
SIMILAR_NAMES = 6
LEAST_SIMILARITY = 0.6
SIMILARITY_SCALE = 0.1  # a name's say falls by a factor of e for each such step of cosine


def cast_votes(corpus: Corpus) -> list[Vote]:
    """How far the labels move each usage from a vague prior. The linker's own view has no part in it."""
    said = np.flatnonzero(np.bincount(corpus.usage, corpus.labelled))
    first, evidence, offered = corpus.first[said], corpus.usage_evidence[said], corpus.offered
    options = Options(offered[first] + abs(evidence))
    appeal = np.sqrt(options.read(offered, first)) + np.where(options.nil, NIL_APPEAL, STRANGER_APPEAL)
    before = options.runs.normalise(appeal)
    weights = (options.runs.normalise(before * options.likelihood(evidence)) - before) / (1 - before)
    votes = []
    for row in np.flatnonzero((weights >= LEAST_VOTE) & ~options.unlisted):
        mention = first[options.mention[row]]
        document = corpus.fingerprints[corpus.document[mention]]
        entity = NIL if options.nil[row] else corpus.lexicon.kb.entities[options.column[row]].id
        for name in dict.fromkeys((corpus.queries[corpus.query[mention]], corpus.spellings[mention])):
            votes.append((document, name, entity, round(float(weights[row]), 3)))
    return votes


@dataclass
class Recalled:
    """Votes from other documents."""

    same: sparse.csr_array  # (mentions, width) on the mention's name
    similar: sparse.csr_array  # (mentions, width) on names like it, as shares weighted by likeness
    everywhere: np.ndarray  # (width,) on any name, own documents included
    own: sparse.csr_array  # (documents, width) the part of `everywhere` that each document gave

    def features(self, corpus: Corpus, options: Options) -> dict[str, np.ndarray]:
        votes, total = options.read(self.same), self.same.sum(axis=1)[options.mention]
        similar = options.read(self.similar)
        elsewhere = self.everywhere[options.column] - options.read(self.own, corpus.document)
        return {
            "name_votes": np.log1p(votes),
            "name_share": votes / (total + 0.5),
            "name_against": np.log1p(np.maximum(total - votes, 0)),
            "name_known": total / (total + 0.5),
            "similar_votes": np.log1p(30 * similar) / 3,
            "similar_share": similar / (self.similar.sum(axis=1)[options.mention] + 0.05),
            "entity_votes": np.log1p(elsewhere.clip(0)) * options.listed / 2,
            "entity_seen": elsewhere.clip(0, 1) * options.listed,
        }


def recall(votes: list[Vote], corpus: Corpus, encoder: Encoder) -> Recalled:
    names, name = numbered(vote[1] for vote in votes)
    places = {text: place for place, text in enumerate(names)}
    positions = {mark: position for position, mark in enumerate(corpus.fingerprints)}
    # Twin documents have one fingerprint, and count as one.
    position = np.array([positions[mark] for mark in corpus.fingerprints], np.int64)
    stranger, unknown = len(corpus.documents), len(names)
    voter = np.array([positions.get(vote[0], stranger) for vote in votes], np.int64)
    each = corpus.by_entity([{entity: weight} for _, _, entity, weight in votes])

    def totals(groups: np.ndarray, count: int) -> sparse.csr_array:
        return table(groups, np.arange(len(votes)), np.ones(len(votes)), (count, len(votes))) @ each

    by_name = totals(name, unknown + 1)
    pairs, pair = numbered(zip(voter.tolist(), name.tolist(), strict=True))
    by_pair, pair_places = totals(pair, len(pairs) + 1), {key: place for place, key in enumerate(pairs)}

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
    own = totals(voter, stranger + 1)[position]
    return Recalled(from_others(own_name)[corpus.usage], similar[corpus.usage], each.sum(axis=0), own)
