"""The scorer that needs no labels: a linear model and a small network, the same for every project.

`python -m benchmarks.general_weights` fits them.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from learning.linking.coherence import Coherence
from learning.linking.features import mention_features
from learning.linking.options import LEAST_PROBABILITY, Columns, Options
from learning.linking.ranker import UNSEEN, Inputs, Ranker, stacked

WEIGHTS_FILE = Path(__file__).with_name("general_weights.json")
ROUNDS = 2  # of passing beliefs between the names of a document
# What the likely candidates are like decides between them, NIL and the unlisted.
TELLING = (
    "alias",
    "word_overlap",
    "name_cosine_sharp",
    "entity_cosine",
    "nearby_cosine",
    "links_any",
    "given",
    "given_prior",
)
NO_CANDIDATE = -50.0
# The prior is what carries over best to a field that the weights have not seen, so it keeps a share.
BY_PRIOR = {"given": 3.0, "given_log_prior": 3.0, "searched": 2.0, "searched_log_prior": 3.0}
PRIOR_SHARE = 0.15

Weights = dict[str, float]


@dataclass
class Observations:
    options: Options
    columns: Columns
    coherence: Coherence


def general_weights(with_encoder: bool) -> Weights:
    return json.loads(WEIGHTS_FILE.read_text())["with encoder" if with_encoder else "without encoder"]


def network_file(with_encoder: bool) -> Path:
    return WEIGHTS_FILE.with_name(f"general_{'with' if with_encoder else 'without'}_encoder.safetensors")


def weigh(columns: Columns, weights: Weights) -> np.ndarray:
    return sum((weights.get(name, 0) * values for name, values in columns.items()), np.zeros(1))


def among_candidates(options: Options, scores: np.ndarray) -> np.ndarray:
    """(options,) Log-probabilities, given that one of the candidates is right."""
    behind = np.where(options.listed, options.behind_best(scores), NO_CANDIDATE)
    return np.where(options.listed, options.log_softmax(behind), NO_CANDIDATE)


def doubts(options: Options, columns: Columns, ranked: np.ndarray) -> Columns:
    """The features of NIL and of the unlisted. `ranked` comes from `among_candidates`."""
    runs, belief = options.runs, np.exp(ranked)
    summary = {name: runs.spread(runs.sum(belief * columns[name])) for name in TELLING}
    summary |= {"sureness": runs.spread(runs.max(belief)), "bias": np.ones(len(options))}
    return {
        f"{kind}_{name}": values * rows
        for kind, rows in (("nil", options.nil), ("unlisted", options.unlisted))
        for name, values in summary.items()
    }


def rank(seen: Observations, weights: Weights) -> tuple[np.ndarray, Columns]:
    """`among_candidates` after the last round, and the coherence features that went into it."""
    local = weigh(seen.columns, weights)
    ranked = among_candidates(seen.options, local)
    for _ in range(ROUNDS):
        coherence = seen.coherence.features(np.exp(ranked))
        ranked = among_candidates(seen.options, local + weigh(coherence, weights))
    return ranked, coherence


def weighed(seen: Observations, weights: Weights) -> tuple[Inputs, Columns]:
    """The linear model's log-probabilities as the network's inputs, and all features."""
    options, corpus = seen.options, seen.coherence.corpus
    ranked, coherence = rank(seen, weights)
    columns = seen.columns | coherence
    doubt = weigh(doubts(options, columns, ranked), weights)
    base = options.log_softmax(np.where(options.listed, ranked, doubt))
    shared, folds = stacked(mention_features(corpus, options)), np.full(len(corpus), UNSEEN)
    return Inputs(options, base, stacked(columns), shared, None, folds), columns


def hedged(seen: Observations, scores: np.ndarray) -> np.ndarray:
    """(options,) Log-probabilities, with the candidates moved towards their priors."""
    options = seen.options
    mixed = (1 - PRIOR_SHARE) * scores + PRIOR_SHARE * weigh(seen.columns, BY_PRIOR)
    any_listed = options.runs.spread(options.runs.sum(np.exp(scores) * options.listed))
    moved = among_candidates(options, mixed) + np.log(any_listed + LEAST_PROBABILITY)
    return np.where(options.listed, moved, scores)


def score(seen: Observations, with_encoder: bool, device: torch.device) -> tuple[np.ndarray, Columns]:
    """(options,) Log-probabilities, and all features."""
    inputs, columns = weighed(seen, general_weights(with_encoder))
    return hedged(seen, Ranker(load_file(network_file(with_encoder))).scores(inputs, device)), columns
