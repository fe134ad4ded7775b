"""Fits the weights of `best`'s general scorer, and shows how it does on a pack that it was not fitted on.

python -m benchmarks.general_weights DATA [--write]
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from annotation.consensus.table import Runs
from benchmarks.packs import read_pack
from learning.linking import general
from learning.linking.corpus import Corpus
from learning.linking.dsrm import Dsrm
from learning.linking.encoder import Encoder
from learning.linking.general import Observations
from learning.linking.lexicon import Lexicon
from learning.linking.options import Columns, fit_weights
from learning.linking.settings import Settings
from learning.linking.survey import Sources, observe

# By pack: its splits, and every how manieth document is taken, so that no pack drowns the others.
SAMPLES = {
    "aida-conll": (("train",), 5),
    "ncbi-disease": (("train",), 3),
    "news-ood": (("test_ace2004", "test_aquaint"), 1),
    "wikipedia-anchors": (("train",), 3),
}
# The ranking is held firmly to the prior, which is what carries over to a pack of another kind.
BY_PRIOR = {"given": 3.0, "given_log_prior": 3.0, "searched": 2.0, "searched_log_prior": 3.0}
RANKING_PRECISION, DOUBT_PRECISION = 25.0, 3.0
PASSES = 2  # the coherence features depend on the weights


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


def fit(cases: list[Observations]) -> general.Weights:
    """First the ranking among candidates, then NIL and the unlisted."""
    labels = [case.options.likelihood(case.coherence.corpus.evidence).round() for case in cases]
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


def accuracy(case: Observations, weights: general.Weights) -> float:
    """In-KB accuracy."""
    found = case.options.distributions(
        case.coherence.corpus.lexicon.kb, np.exp(general.score(case, weights)[0])
    )
    pairs = zip(case.coherence.corpus.mentions, found, strict=True)
    return float(np.mean([next(filter(None, found), None) == m.gold for m, found in pairs if m.gold]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of packs")
    parser.add_argument("--cache", type=Path, default=user_cache_path("crowdlink"))
    parser.add_argument("--write", action="store_true", help=f"replace {general.WEIGHTS_FILE.name}")
    arguments = parser.parse_args()
    settings = Settings(arguments.cache)
    variants = {"with encoder": settings, "without encoder": replace(settings, encoder="")}
    cases: dict[str, list[Observations]] = {variant: [] for variant in variants}
    for name, (splits, step) in SAMPLES.items():
        pack = read_pack(arguments.data / name, *splits)
        documents = [document for split in splits for document in pack.splits[split][::step]]
        dsrm, lexicon = Dsrm.fit(pack.kb, [], settings).vectors(pack.kb), Lexicon(pack.kb)
        for variant, chosen in variants.items():
            sources = Sources(lexicon, pack.index, Encoder(chosen), dsrm)
            cases[variant].append(observe(sources, Corpus(lexicon, documents)))
    report(cases, arguments.write)


def report(cases: dict[str, list[Observations]], write: bool) -> None:
    weights = {variant: fit(found) for variant, found in cases.items()}
    if write:
        general.WEIGHTS_FILE.write_text(json.dumps(weights, indent=1) + "\n")
    print("| pack | prior | all four | the other three | all four, no encoder |\n|---|---|---|---|---|")
    for name, case, plain in zip(SAMPLES, *cases.values(), strict=True):
        others = fit([other for other in cases["with encoder"] if other is not case])
        figures = [(case, found) for found in (BY_PRIOR, weights["with encoder"], others)]
        figures.append((plain, weights["without encoder"]))
        print(f"| {name} |", *(f"{accuracy(*figure):.3f} |" for figure in figures))


if __name__ == "__main__":
    main()
