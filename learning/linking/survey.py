"""What the texts and the KB say about each candidate. No label has a part in it, so a run can pass it on."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy import sparse

from learning.linking import features, general, widening, wording
from learning.linking.atlas import Atlas
from learning.linking.coherence import Coherence
from learning.linking.corpus import Corpus
from learning.linking.encoder import Encoder, unit
from learning.linking.lexicon import Lexicon
from learning.linking.neighbourhood import neighbourhood_features
from learning.linking.options import Columns, Options

if TYPE_CHECKING:
    from annotation.search import NameIndex


@dataclass
class Sources:
    """What `best` looks things up in."""

    lexicon: Lexicon
    index: "NameIndex"
    encoder: Encoder
    dsrm: np.ndarray  # (KB rows, dimensions), from a network that has seen no labels

    @cached_property
    def atlas(self) -> Atlas:
        return Atlas(self.lexicon, self.encoder)

    def study(self, corpus: Corpus) -> object:
        """Work out, ahead of its first use, what needs no vectors of the documents."""
        lexicon = self.lexicon
        of_kb = self.atlas.rarity, self.atlas.topics, lexicon.kb.neighbours, lexicon.traits([])
        return of_kb, self.atlas.encode(), lexicon.rarity, lexicon.stem_rarity, corpus.unmarked_senses

    def related(self, rows: np.ndarray) -> np.ndarray:
        """DSRM's vectors, shortened for a KB with few links: there they compare little but spellings."""
        linked_share = np.mean(np.diff(self.lexicon.kb.neighbours.indptr) > 0, dtype=np.float32)
        return linked_share * self.dsrm[rows].astype(np.float32)

    def spaces(self, options: Options) -> dict[str, np.ndarray]:
        """Vectors of the candidates, each (entities + 2, dimensions)."""
        entities = [self.lexicon.kb.entities[row] for row in options.entities]
        spaces = {
            "encoder": self.atlas.entity_vectors(options.entities),
            "traits": unit(self.lexicon.traits(entities)),
            "dsrm": self.related(options.entities),
        }
        return {name: np.pad(vectors, ((0, 2), (0, 0))) for name, vectors in spaces.items()}


def observe(sources: Sources, corpus: Corpus) -> general.Observations:
    atlas, queries = sources.atlas, sources.encoder.texts(corpus.queries)
    with ThreadPoolExecutor(1) as beside:  # the encoder leaves Python free for other work
        studied = beside.submit(sources.study, corpus)
        named = beside.submit(widening.by_name, corpus, sources.index, atlas, queries)
        names, contexts = queries[corpus.query], sources.encoder.contexts(corpus.documents)
    studied.result()
    in_context = names + contexts.nearby + contexts.span / 2
    options = Options(named.result() + widening.by_context(corpus, atlas, in_context))
    spaces = sources.spaces(options)
    coherence = Coherence(corpus, options, spaces)
    columns = (
        features.prior_features(corpus, options)
        | features.name_features(corpus, options, atlas, queries)
        | wording.spelling_features(corpus, options)
        | wording.word_features(corpus, options)
        | wording.year_features(corpus, options)
        | features.context_features(options, contexts, names, spaces["encoder"])
        | features.fit_features(atlas, options, in_context)
        | coherence.named_features(sources.related)
        | neighbourhood_features(atlas, corpus, options, contexts, names)
    )
    columns = {name: (values * options.listed).astype(np.float32) for name, values in columns.items()}
    return general.Observations(options, columns, coherence)


@dataclass
class Survey:
    options: Options
    columns: Columns  # float16
    scores: np.ndarray  # (options,) the general scorer's log-probabilities
    key: str  # of all that it was made from

    @classmethod
    def of(cls, sources: Sources, corpus: Corpus, earlier: Path | None = None) -> Self:
        """`earlier` is a saved survey, which serves if nothing but the labels has changed."""
        with_encoder = bool(sources.encoder.name)
        weights = general.general_weights(with_encoder), general.network_file(with_encoder).read_bytes()
        texts = [
            (
                d.text,
                d.author,
                d.tags,
                [(m.start, m.end, m.candidates, m.generated) for m in d.mentions or ()],
            )
            for d in corpus.documents
        ]
        made_from = [corpus.lexicon.kb.digest, sources.encoder.identity, weights, texts]
        digest = hashlib.sha256(msgspec.msgpack.encode(made_from))
        digest.update(sources.dsrm[:1].tobytes())
        if earlier and earlier.exists() and (survey := cls._load(earlier, digest.hexdigest(), corpus.width)):
            return survey
        observed = observe(sources, corpus)
        scores, columns = general.score(observed, with_encoder, sources.encoder.device)
        columns = {name: values.astype(np.float16) for name, values in columns.items()}
        return cls(observed.options, columns, scores, digest.hexdigest())

    def save(self, path: Path) -> None:
        arrays = {
            "lengths": self.options.runs.lengths,
            "candidates": self.options.column,
            "scores": self.scores,
        }
        save_file(arrays | self.columns, path, {"key": self.key, "columns": " ".join(self.columns)})

    @classmethod
    def _load(cls, path: Path, key: str, width: int) -> Self | None:
        with safe_open(path, "numpy") as stored:
            if stored.metadata()["key"] != key:
                return None
            lengths, candidates, scores = map(stored.get_tensor, ("lengths", "candidates", "scores"))
            columns = {name: stored.get_tensor(name) for name in stored.metadata()["columns"].split()}
        marks = np.ones(len(candidates)), candidates, np.append(0, lengths.cumsum())
        return cls(Options(sparse.csr_array(marks, (len(lengths), width))), columns, scores, key)
