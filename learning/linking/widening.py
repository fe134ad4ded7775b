"""The candidates that `best` ranks: those offered, and others that the name or its context points to."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from learning.linking.arrays import nearest, strongest, table
from learning.linking.atlas import Atlas
from learning.linking.corpus import Corpus, priors

if TYPE_CHECKING:
    from annotation.search import NameIndex

FROM_EACH_SOURCE = 8
NEIGHBOURING_NAMES = 12
LEAST_COSINE, LEAST_COSINE_BESIDE_EXACT = 0.5, 0.75
BY_CONTEXT = 4
LEAST_FIT = 1.3  # which 99% of the entities reach that only their context finds


def by_name(corpus: Corpus, index: "NameIndex", atlas: Atlas, query_vectors: np.ndarray) -> sparse.csr_array:
    """(mentions, width) Not 0 for each candidate."""
    lexicon, offered = corpus.lexicon, corpus.offered
    senses = strongest(lexicon.senses, FROM_EACH_SOURCE)
    senses.resize(len(lexicon.names), corpus.width)
    place = np.array([lexicon.places.get(query, -1) for query in corpus.queries])[corpus.query]
    known = np.flatnonzero(place >= 0)
    names = table(known, place[known], np.ones(len(known)), (len(corpus), len(lexicon.names)))
    generated = np.array([mention.generated for mention in corpus.mentions])
    doubtful = generated | (place < 0)
    found = [
        names @ senses,
        corpus.full_names @ senses,
        _search(corpus, index, doubtful & ~generated, FROM_EACH_SOURCE // 2),
        _neighbouring_names(corpus, atlas, query_vectors, doubtful) @ senses,
    ]
    own = sum((strongest(source, FROM_EACH_SOURCE) for source in found), offered)
    return own + strongest(corpus.full_mentions @ (offered + found[0]), FROM_EACH_SOURCE // 2)


def _search(corpus: Corpus, index: "NameIndex", wanted: np.ndarray, limit: int) -> sparse.csr_array:
    queries = set(corpus.query[wanted].tolist())
    found = [
        priors(index.search(text, limit)) if n in queries else {} for n, text in enumerate(corpus.queries)
    ]
    return sparse.diags_array(wanted.astype(np.float32)) @ corpus.by_entity(found)[corpus.query]


def _neighbouring_names(
    corpus: Corpus, atlas: Atlas, query_vectors: np.ndarray, wanted: np.ndarray
) -> sparse.csr_array:
    """(mentions, names) The KB's names that the encoder puts closest."""
    names = corpus.lexicon.names
    if not atlas.is_encoded or not wanted.any():
        return sparse.csr_array((len(corpus), len(names)))
    queries = np.unique(corpus.query[wanted])
    places, cosines = nearest(query_vectors[queries], atlas.names, NEIGHBOURING_NAMES)
    exact = np.array([corpus.queries[query] in corpus.lexicon.places for query in queries])
    rows, ranks = np.nonzero(cosines >= np.where(exact, LEAST_COSINE_BESIDE_EXACT, LEAST_COSINE)[:, None])
    close = table(
        queries[rows], places[rows, ranks], cosines[rows, ranks] ** 8, (len(corpus.queries), len(names))
    )
    return sparse.diags_array(wanted.astype(np.float32)) @ close[corpus.query]


def by_context(corpus: Corpus, atlas: Atlas, in_context: np.ndarray) -> sparse.csr_array:
    """(mentions, width) Such as a country's own parliament for "Parliament", which no alias offers.

    `in_context` is (mentions, dimensions).
    """
    if not atlas.is_encoded:
        return sparse.csr_array((len(corpus), corpus.width))
    rows, sums = nearest(corpus.by_usage @ in_context, atlas.all_keys, BY_CONTEXT)
    usages, ranks = np.nonzero(sums >= LEAST_FIT * np.bincount(corpus.usage)[:, None])
    return table(usages, rows[usages, ranks], np.ones(len(usages)), (len(rows), corpus.width))[corpus.usage]
