"""Measures DSRM on a pack: `python -m benchmarks.dsrm COMMAND PACK`.

table  the paper's tables 3, 6, 8 and 9: each measure's nDCG, and its in-KB accuracy in the graph
graph  Milne-Witten's in-KB accuracy with no graph, with the paper's objective, and with ours at several μ
speed  the second stage against a plain float32 version, and the device's agreement with the CPU

Relatedness is read from the pack's `relatedness` for `--test test`, and else from `relatedness_dev`: lines of
{"query": id, "candidates": [{"id": id, "relevance": number}]}.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from annotation.formats import read_json_lines
from benchmarks.measuring import (
    Trial,
    accuracies,
    compare_training,
    compare_with_cpu,
    row,
    run,
    timed,
)
from benchmarks.packs import without_labels
from learning.linking import steps
from learning.linking.device import choose_device
from learning.linking.dsrm import Dsrm
from learning.linking.dsrm_inputs import INPUTS, entity_features
from learning.linking.dsrm_network import Bags, Network
from learning.linking.dsrm_pairs import mention_pairs
from learning.linking.dsrm_training import DROPOUT, LAYER_RATE, TABLE_RATE, Trainer, full_steps, pair_loss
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
        second_stage = replace(dsrm, first_stage=None)
        report(f"dsrm, + {INPUTS[count - 1]} (γ = {dsrm.gamma:g})", measure("dsrm", kb, second_stage))
    report("dsrm, both stages in the graph", measure("dsrm", kb, dsrm))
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
        related.mu = mu
        return accuracies(link_collectively(trial.kb, blind, related), trial.test)[0]

    row("initial scores", in_kb(np.inf))
    with mock.patch.multiple("learning.linking.graph", edges=printed_edges, regularise=printed_objective):
        row("as printed", in_kb(PRINTED_MU))
    for mu in (0.2, 0.4, 0.8):
        row(f"ours, μ = {mu}", in_kb(mu))


class PlainTrainer(Trainer):
    """Eager float32, autograd for the first layer too, and an entity computed as often as a batch has it."""

    def fit(self, count: int) -> Iterator[float]:
        with mock.patch.object(steps, "FIXED_SHAPES", set()):
            yield from super().fit(count)

    def step(
        self, examples: Tensor, pace: Tensor, gamma: Tensor, shift: Tensor, slots: Tensor | None
    ) -> None:
        features, rows, table = (
            self.features,
            examples.flatten(),
            self.network.table.detach().requires_grad_(),
        )
        sizes = features.starts[rows + 1] - features.starts[rows]
        starts, owners = sizes.cumsum(0) - sizes, torch.repeat_interleave(sizes)
        places = torch.arange(len(owners), device=self.device) + (features.starts[rows] - starts)[owners]
        weights = functional.dropout(features.weights[places], DROPOUT)
        sums = Bags(features.buckets[places], weights, starts, owners, places).sum(table)
        pair_loss(
            self.network(sums).unflatten(0, examples.shape), examples, gamma, self.pairs.batch_weight
        ).backward()
        steps.descend(self.adam, pace * LAYER_RATE)
        assert table.grad is not None
        self.squared_gradients += table.grad.square().mean(1)
        self.network.table -= pace * TABLE_RATE * self.squared_gradients.rsqrt()[:, None] * table.grad


def speed(trial: Trial) -> None:
    kb, device, seed = trial.kb, choose_device(trial.settings.device), trial.settings.seed
    features, pairs = entity_features(kb), mention_pairs(kb, trial.labelled)
    start, queries = Dsrm.fit(kb, [], trial.settings), list(read_queries(trial))

    def train(kind: type[Trainer]) -> Network:
        network = start.network.copy_for(len(kb))
        list(kind(network, features, pairs, start.gamma, seed).fit(full_steps(pairs)))
        return network

    def quality(network: Network) -> str:
        related = measure("dsrm", kb, replace(start, network=network, first_stage=start))
        ndcg = np.mean([ranking_scores(query, related)[len(DEPTHS) - 1] for query in queries])
        in_kb, _ = accuracies(link_collectively(kb, without_labels(trial.test), related), trial.test)
        return f"nDCG@{DEPTHS[-1]} {ndcg:.3f}, linking {in_kb}"

    compare_training(device, quality, plain=partial(train, PlainTrainer), ours=partial(train, Trainer))
    compare_with_cpu(start.network, lambda network: network.embed(features))


if __name__ == "__main__":
    run(__doc__, table, graph, speed)
