"""Fits `best`'s general scorer, and shows how it does on a pack that it was not fitted on.

python -m benchmarks.general_weights DATA [--write]
"""

import argparse
import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path
from safetensors.torch import save_file
from scipy import sparse

from annotation.candidates import prepare
from annotation.consensus.table import Runs
from annotation.records import Candidate, Document, Entity, Mention
from annotation.search import NameIndex
from benchmarks.packs import read_pack
from learning.linking import general
from learning.linking.corpus import Corpus
from learning.linking.dsrm import Dsrm
from learning.linking.encoder import Encoder
from learning.linking.general import BY_PRIOR, Observations
from learning.linking.knowledge import KnowledgeBase
from learning.linking.lexicon import Lexicon
from learning.linking.options import Columns, Options, fit_weights
from learning.linking.ranker import FOLDS, Inputs, Ranker
from learning.linking.settings import Settings
from learning.linking.survey import Sources, observe

# By pack: every how manieth training document is taken as it is, without its candidates, and in the poor
# form. No pack should drown the others, and projects come with less than these packs have.
SAMPLES = {"aida-conll": (3, 9, 3), "ncbi-disease": (1, 0, 0), "wikipedia-anchors": (3, 9, 3)}
SHORT_LIST, MISSING_PERCENT = 10, 12  # of the poor form's candidates
RANKING_PRECISION, DOUBT_PRECISION = 200.0, 3.0  # the ranking is held firmly to the prior
PASSES = 1  # after the first, as the coherence features depend on the weights
CAUTION = 4.0
CPU = torch.device("cpu")


@dataclass
class Sample:
    plain: Observations
    searched: Observations | None
    poor: Observations | None


def _with_candidates(
    documents: list[Document],
    candidates: Callable[[Document, Mention], list[Candidate] | None],
    index: NameIndex,
) -> list[Document]:
    copies = [
        replace(d, mentions=[replace(m, candidates=candidates(d, m)) for m in d.mentions or ()])
        for d in documents
    ]
    for document in copies:
        prepare(document, index)
    return copies


def _poor_candidates(document: Document, mention: Mention) -> list[Candidate] | None:
    """A short list that has an order and no priors, and lacks the answer for some names."""
    if mention.generated:
        return None
    lacking = zlib.crc32(document.text[mention.start : mention.end].lower().encode()) % 100 < MISSING_PERCENT
    ids = [c.id for c in mention.candidates or () if not (lacking and c.id == mention.gold)][:SHORT_LIST]
    return [Candidate(entity, 1 / rank) for rank, entity in enumerate(ids, 1)]


def samples(folder: Path, settings: Settings) -> Iterator[Sample]:
    """With the encoder, then without."""
    plain, searched, poor = SAMPLES[folder.name]
    pack = read_pack(folder, "train")
    documents = pack.splits["train"]
    dsrm, lexicon = Dsrm.fit(pack.kb, [], settings).vectors(pack.kb), Lexicon(pack.kb)
    forms = {"plain": (lexicon, pack.index, documents[::plain])}
    if searched:
        unlisted = _with_candidates(documents[1::searched], lambda *_: None, pack.index)
        forms["searched"] = lexicon, pack.index, unlisted
    if poor:
        bare = KnowledgeBase(Entity(e.id, e.name, e.description) for e in pack.kb.entities)
        index = NameIndex.build(Path(pack.scratch.name, "bare"), bare.entities)
        forms["poor"] = Lexicon(bare), index, _with_candidates(documents[2::poor], _poor_candidates, index)
    for encoder in (Encoder(settings), Encoder(replace(settings, encoder=""))):
        seen = {
            form: observe(Sources(names, index, encoder, dsrm), Corpus(names, some))
            for form, (names, index, some) in forms.items()
        }
        yield Sample(seen["plain"], seen.get("searched"), seen.get("poor"))


def _label(case: Observations) -> np.ndarray:
    return case.options.likelihood(case.coherence.corpus.evidence).round()


def _fit(
    cases: list[Observations],
    columns: list[Columns],
    bases: list[np.ndarray],
    labels: list[np.ndarray],
    precision: float,
) -> general.Weights:
    runs = Runs(np.concatenate([case.options.runs.lengths for case in cases]))
    features = np.vstack([np.array([*found.values()], float).T for found in columns])
    start = np.array([BY_PRIOR.get(name, 0) for name in columns[0]])
    base = np.concatenate(bases) + features @ start
    weights = start + fit_weights(runs, base, features, np.concatenate(labels), precision)
    return dict(zip(columns[0], weights.round(2).tolist(), strict=True))


def fit_linear(cases: list[Observations]) -> general.Weights:
    """First the ranking among candidates, then NIL and the unlisted."""
    labels = list(map(_label, cases))
    among = [  # a mention whose entity is no candidate says nothing about the ranking
        np.maximum(label, case.options.runs.spread(case.options.runs.max(label * ~case.options.listed)))
        for case, label in zip(cases, labels, strict=True)
    ]
    only_candidates = [general.NO_CANDIDATE * ~case.options.listed for case in cases]
    weights = _fit(cases, [case.columns for case in cases], only_candidates, among, RANKING_PRECISION)
    for _ in range(PASSES):
        columns = [case.columns | general.rank(case, weights)[1] for case in cases]
        weights = _fit(cases, columns, only_candidates, among, RANKING_PRECISION)
    doubts, bases = [], []
    for case in cases:
        ranked, coherence = general.rank(case, weights)
        doubts.append(general.doubts(case.options, case.columns | coherence, ranked))
        bases.append(ranked * case.options.listed)
    return weights | _fit(cases, doubts, bases, labels, DOUBT_PRECISION)


def fit(found: list[Sample]) -> tuple[general.Weights, Ranker, list[np.ndarray]]:
    """The linear model, the network, and the held-out scores of each plain form."""
    cases = [sample.plain for sample in found] + [sample.poor for sample in found if sample.poor]
    weights = fit_linear(cases)
    cases += [sample.searched for sample in found if sample.searched]
    parts = [general.weighed(case, weights)[0] for case in cases]
    lengths = np.concatenate([part.options.runs.lengths for part in parts])
    corpora = [case.coherence.corpus for case in cases]
    inputs = Inputs(
        Options(sparse.csr_array(np.arange(lengths.max()) < lengths[:, None] - 2, dtype="f")),
        np.concatenate([part.base for part in parts]),
        np.concatenate([part.own for part in parts]),
        np.concatenate([part.shared for part in parts]),
        None,
        np.array([int(c.fingerprints[at], 16) % FOLDS for c in corpora for at in c.document]),
    )
    network, labels = Ranker.untrained(inputs, 0), np.concatenate(list(map(_label, cases)))
    scores = network.fit(inputs, labels, np.arange(len(lengths)), 0, CPU, CAUTION)
    return weights, network, np.split(scores, np.cumsum([len(case.options) for case in cases]))[: len(found)]


def accuracy(case: Observations, scores: np.ndarray) -> float:
    """In-KB accuracy."""
    found = case.options.distributions(case.coherence.corpus.lexicon.kb, np.exp(scores))
    pairs = zip(case.coherence.corpus.mentions, found, strict=True)
    return float(np.mean([next(filter(None, found), None) == m.gold for m, found in pairs if m.gold]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of packs")
    parser.add_argument("--cache", type=Path, default=user_cache_path("crowdlink"))
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    arguments = parser.parse_args()
    found = [samples(arguments.data / name, Settings(arguments.cache)) for name in SAMPLES]
    encoded, unencoded = map(list, zip(*found, strict=True))
    weights, network, scores = fit(encoded)
    plain_weights, plain_network, plain_scores = fit(unencoded)
    if arguments.write:
        both = {"with encoder": weights, "without encoder": plain_weights}
        general.WEIGHTS_FILE.write_text(json.dumps(both, indent=1) + "\n")
        save_file(network.tensors(), general.network_file(True))
        save_file(plain_network.tensors(), general.network_file(False))
    print("| pack | prior | all three | the other two | all three, no encoder |\n|---|---|---|---|---|")
    for place, (name, sample) in enumerate(zip(SAMPLES, encoded, strict=True)):
        weights, network, _ = fit([other for other in encoded if other is not sample])
        left_out = network.scores(general.weighed(sample.plain, weights)[0], CPU)
        prior = general.weighed(sample.plain, BY_PRIOR)[0].base
        cases = sample.plain, sample.plain, unencoded[place].plain
        fitted = map(general.hedged, cases, (scores[place], left_out, plain_scores[place]))
        figures = [accuracy(sample.plain, prior), *map(accuracy, cases, fitted)]
        print(f"| {name} |", *(f"{figure:.3f} |" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
