"""All that `best` knows about some documents before it weighs anything."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from annotation.records import Document
from learning.linking import features
from learning.linking.coherence import Coherence
from learning.linking.corpus import Corpus
from learning.linking.decl import DeepCrowdFeatures
from learning.linking.encoder import Encoder, unit
from learning.linking.lexicon import Lexicon
from learning.linking.memory import Vote, cast_votes, recall
from learning.linking.options import Columns, Options
from learning.linking.settings import Settings
from learning.linking.widening import offered_priors, widen

if TYPE_CHECKING:
    from annotation.search import NameIndex


@dataclass
class Models:
    lexicon: Lexicon
    index: "NameIndex"
    encoder: Encoder
    dsrm: np.ndarray  # (KB rows, dimensions), from a network that has seen no labels
    dcnn: DeepCrowdFeatures | None
    settings: Settings


@dataclass
class Case:
    corpus: Corpus
    options: Options
    columns: Columns  # from the texts and the KB
    learnt: Columns  # from the labels of other documents
    coherence: Coherence
    contexts: np.ndarray  # (mentions, dimensions)
    profiles: np.ndarray  # (entities + 2, dimensions)
    votes: list[Vote]


def examine(models: Models, documents: Sequence[Document], votes: list[Vote] | None = None) -> Case:
    """The documents have at least one mention. Without `votes`, their own labels cast them."""
    lexicon, index, encoder = models.lexicon, models.index, models.encoder
    corpus = Corpus(lexicon, documents)
    offered = offered_priors(corpus)
    queries = encoder.texts(corpus.queries)
    votes = cast_votes(corpus, offered) if votes is None else votes
    recalled = recall(votes, corpus, encoder, queries)
    options = Options(widen(corpus, index, encoder, queries, offered, [recalled.same, recalled.similar]))
    entities = [lexicon.kb.entities[row] for row in options.entities]
    spaces = {
        "encoder": encoder.entities(entities),
        "traits": unit(lexicon.traits(entities)),
        "dsrm": models.dsrm[options.entities].astype(np.float32),
    }
    spaces = {name: np.pad(vectors, ((0, 2), (0, 0))) for name, vectors in spaces.items()}
    contexts = encoder.contexts(corpus.documents)
    coherence = Coherence(corpus, options, spaces)
    columns = (
        features.prior_features(corpus, options, offered)
        | features.name_features(corpus, options, encoder, queries)
        | features.word_features(corpus, options, entities)
        | features.context_features(options, contexts, spaces["encoder"])
        | coherence.unmarked_features()
    )
    is_special = np.eye(len(entities) + 2, 2, -len(entities), np.float32)
    return Case(
        corpus,
        options,
        columns={name: (values * options.listed).astype(np.float32) for name, values in columns.items()},
        learnt=recalled.features(corpus, options) | features.dcnn_features(corpus, options, models.dcnn),
        coherence=coherence,
        contexts=np.hstack([contexts.span, contexts.nearby, contexts.document]),
        profiles=np.hstack([spaces["encoder"], spaces["traits"], is_special]),
        votes=votes,
    )
