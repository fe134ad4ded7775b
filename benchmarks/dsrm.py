"""Measures DSRM on a pack: `python -m benchmarks.dsrm COMMAND PACK`.

table  the paper's tables 3, 6, 8 and 9: each measure's nDCG, and its in-KB accuracy in the graph
graph  Milne-Witten's in-KB accuracy with no graph, with the paper's objective, and with ours at several μ
speed  the training step against a plain float32 version, and the device's agreement with the CPU

Relatedness is read from the pack's `relatedness` for `--test test`, and else from `relatedness_dev`: lines of
{"query": id, "candidates": [{"id": id, "relevance": number}]}.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from annotation.formats import read_json_lines
from benchmarks.measuring import (
    TIMED_STEPS,
    Trial,
    accuracies,
    compare_speed,
    compare_with_cpu,
    row,
    run,
    timed,
)
from benchmarks.packs import without_labels
from learning.linking.device import choose_device
from learning.linking.dsrm import Dsrm
from learning.linking.dsrm_inputs import INPUTS, entity_features
from learning.linking.dsrm_network import Network
from learning.linking.dsrm_pairs import mention_pairs
from learning.linking.dsrm_training import BATCH, DROPOUT, FIRST_GAMMA, Trainer, pair_loss
from learning.linking.graph import Nodes, link_collectively, nearest_neighbours
from learning.linking.relatedness import Measure, measure

DEPTHS = (1, 5, 10)
PRINTED_MU = 0.8


class Query(NamedTuple):
    entity: int
    candidates: np.ndarray
    relevance: np.ndarray


def read_queries(trial: Trial) -> Iterator[Query]:
    """Candidates are sorted by id, so that the file's order cannot break ties."""
    name = "relatedness" if trial.test_name == "test" else "relatedness_dev"
    [path] = trial.folder.glob(f"{name}.jsonl*")
    with path.open("rb") as stream:
        for _, line in read_json_lines(stream, path.name, dict):
            ids, relevance = zip(*sorted((c["id"], c["relevance"]) for c in line["candidates"]), strict=True)
            if any(relevance):
                rows = np.array([trial.kb.rows[entity] for entity in ids])
                yield Query(trial.kb.rows[line["query"]], rows, np.array(relevance))


def ranking_scores(query: Query, related: Measure) -> list[float]:
    """nDCG at each depth, then average precision."""
    scores = related.pairs(np.full(len(query.candidates), query.entity), query.candidates)
    gains, best = query.relevance[np.argsort(-scores, kind="stable")], np.sort(query.relevance)[::-1]
    ranks, found = np.arange(1, len(gains) + 1), gains > 0
    discounts = 1 / np.log2(ranks + 1)
    ndcg = [(gains * discounts)[:depth].sum() / (best * discounts)[:depth].sum() for depth in DEPTHS]
    return [*ndcg, (found.cumsum() / ranks)[found].mean()]


def table(trial: Trial) -> None:
    kb, queries, blind = trial.kb, list(read_queries(trial)), without_labels(trial.test)

    def report(name: str, related: Measure) -> None:
        means = np.mean([ranking_scores(query, related) for query in queries], axis=0)
        in_kb, _ = accuracies(link_collectively(kb, blind, related), trial.test)
        row(name, *(f"{mean:.3f}" for mean in means), in_kb)

    row("measure", *(f"nDCG@{depth}" for depth in DEPTHS), "MAP", "linking")
    for method in ("milne-witten", "ngd", "vsp"):
        report(method, measure(method, kb, None))
    for count in range(1, len(INPUTS) + 1):
        fit = partial(Dsrm.fit, kb, settings=trial.settings, inputs=INPUTS[:count])
        unlabelled = timed("first stage", partial(fit, []))
        dsrm = timed("second stage", partial(fit, trial.labelled, previous=unlabelled))
        report(f"dsrm, + {INPUTS[count - 1]} (γ = {dsrm.gamma:g})", measure("dsrm", kb, dsrm))
    report("dsrm without linked mentions", measure("dsrm", kb, unlabelled))
    report("best", measure("best", kb, dsrm))


def printed_edges(nodes: Nodes, related: Measure) -> np.ndarray:
    return nearest_neighbours(nodes, related.matrix(nodes.rows, nodes.rows)).toarray()


def printed_objective(nodes: Nodes, initial: np.ndarray, weights: np.ndarray, mu: float) -> np.ndarray:
    """The minimum of the paper's objective in closed form, with the seeds fixed."""
    scores = nodes.softmax(initial)
    free = nodes.highest(scores) < 1
    system = np.diag(mu + weights.sum(axis=1)) - weights
    known = mu * scores[free] + weights[free][:, ~free] @ scores[~free]
    scores[free] = np.linalg.solve(system[free][:, free], known)
    return scores


def graph(trial: Trial) -> None:
    blind, related = without_labels(trial.test), measure("milne-witten", trial.kb, None)

    def in_kb(mu: float) -> str:
        return accuracies(link_collectively(trial.kb, blind, related, mu), trial.test)[0]

    row("initial scores", in_kb(np.inf))
    with mock.patch.multiple("learning.linking.graph", edges=printed_edges, regularise=printed_objective):
        row("as printed", in_kb(PRINTED_MU))
    for mu in (0.2, 0.4, 0.8):
        row(f"ours, μ = {mu}", in_kb(mu))


def plain_steps(trainer: Trainer) -> Iterator[None]:
    """float32, autograd for the first layer too, and an entity computed as often as a batch has it."""
    network, pairs = trainer.network, trainer.pairs
    first_layer = nn.Parameter(network.table.clone())
    optimiser = torch.optim.Adam([first_layer, *network.parameters()])
    for examples in trainer.examples(pairs.draw((TIMED_STEPS + 1) * BATCH, trainer.random)).split(BATCH):
        bags = trainer.features.of(examples.flatten())
        sums = bags._replace(weights=functional.dropout(bags.weights, DROPOUT)).sum(first_layer)
        optimiser.zero_grad()
        pair_loss(
            network(sums).unflatten(0, examples.shape), examples, FIRST_GAMMA, pairs.batch_weight
        ).backward()
        optimiser.step()
        yield


def speed(trial: Trial) -> None:
    kb, device, seed = trial.kb, choose_device(trial.settings.device), trial.settings.seed
    features, pairs = entity_features(kb), mention_pairs(kb, trial.labelled)
    plain, ours = (
        Trainer(Network.untrained(len(kb), seed).to(device), features, pairs, FIRST_GAMMA, seed)
        for _ in range(2)
    )
    compare_speed(device, plain_steps(plain), ours.fit(TIMED_STEPS + 1))
    compare_with_cpu(ours.network, lambda network: network.embed(features))


if __name__ == "__main__":
    run(__doc__, table, graph, speed)
