"""The candidates that `best` ranks: those offered, and others that the name points to."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from learning.linking.arrays import nearest, table
from learning.linking.corpus import Corpus, priors
from learning.linking.encoder import Encoder

if TYPE_CHECKING:
    from annotation.search import NameIndex

FROM_EACH_SOURCE = 8
NEIGHBOURING_NAMES = 12
LEAST_COSINE, LEAST_COSINE_BESIDE_EXACT = 0.5, 0.75
MOST_ENCODED_NAMES = 300_000  # a larger KB is searched by spelling alone


def widen(
    corpus: Corpus, index: "NameIndex", encoder: Encoder, query_vectors: np.ndarray
) -> sparse.csr_array:
    """(mentions, width) Not 0 for each candidate."""
    lexicon, offered = corpus.lexicon, corpus.offered
    senses = strongest(lexicon.senses)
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
        _neighbouring_names(corpus, encoder, query_vectors, doubtful) @ senses,
    ]
    own = sum(map(strongest, found), offered)
    return own + strongest(corpus.full_mentions @ (offered + found[0]), FROM_EACH_SOURCE // 2)


def _search(corpus: Corpus, index: "NameIndex", wanted: np.ndarray, limit: int) -> sparse.csr_array:
    queries = set(corpus.query[wanted].tolist())
    found = [
        priors(index.search(text, limit)) if n in queries else {} for n, text in enumerate(corpus.queries)
    ]
    return sparse.diags_array(wanted.astype(np.float32)) @ corpus.by_entity(found)[corpus.query]


def _neighbouring_names(
    corpus: Corpus, encoder: Encoder, query_vectors: np.ndarray, wanted: np.ndarray
) -> sparse.csr_array:
    """(mentions, names) The KB's names that the encoder puts closest."""
    names = corpus.lexicon.names
    if not encoder.name or len(names) > MOST_ENCODED_NAMES or not wanted.any():
        return sparse.csr_array((len(corpus), len(names)))
    queries = np.unique(corpus.query[wanted])
    places, cosines = nearest(query_vectors[queries], encoder.texts(names), NEIGHBOURING_NAMES)
    exact = np.array([corpus.queries[query] in corpus.lexicon.places for query in queries])
    rows, ranks = np.nonzero(cosines >= np.where(exact, LEAST_COSINE_BESIDE_EXACT, LEAST_COSINE)[:, None])
    close = table(
        queries[rows], places[rows, ranks], cosines[rows, ranks] ** 8, (len(corpus.queries), len(names))
    )
    return sparse.diags_array(wanted.astype(np.float32)) @ close[corpus.query]


def strongest(matrix: sparse.csr_array, count: int = FROM_EACH_SOURCE) -> sparse.csr_array:
    """Keeps each row's highest values."""
    entries = matrix.tocsr().sorted_indices().tocoo()
    order = np.lexsort((-entries.data, entries.row))
    kept = order[np.arange(len(order)) - entries.row.searchsorted(entries.row) < count]
    return table(entries.row[kept], entries.col[kept], entries.data[kept], matrix.shape)
