"""Training the DCNN: regression onto crowd features, then a softmax over each mention's candidates."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from annotation.records import NIL, Distribution, Mention
from learning.crowd.decl import Anchors, crowd_votes, fit_crowd_features
from learning.linking.dcnn import Dcnn, encode
from learning.linking.dcnn_texts import Texts
from learning.linking.device import mixed_precision
from learning.linking.steps import RowAdam, descend, distinct, replayed

BATCH = 128
MIN_BATCHES = 8  # in an epoch, so that a small project takes enough steps
MAX_OPTIONS = 32  # of a mention, NIL included
DRAWN_OPTIONS = 4  # in one step: those that the labels favour, and others at random
SHARPNESS = 10.0  # turns cosines into logits
LEARNING_RATE = 3e-3
CORRECTION_RATE = 2e-2  # for corrections to word vectors, each of which is seen rarely
IMPOSSIBLE = -1e4  # a log likelihood


class Examples(NamedTuple):
    mentions: Sequence[Mention]  # each has a label
    texts: Texts  # theirs
    entity_texts: Callable[[list[str]], Texts]  # by id


class Regression:
    """The texts of labelled mentions and of their entities, with their crowd features as targets."""

    def __init__(self, network: Dcnn, examples: Examples) -> None:
        mentions, texts, entity_texts = examples
        anchors = Anchors(
            encode(network.text_vectors, texts), lambda ids: encode(network.text_vectors, entity_texts(ids))
        )
        crowd = fit_crowd_features(mentions, network.output.out_features, anchors)
        self.texts = texts.join(entity_texts(crowd.entity_ids))
        self.targets = torch.from_numpy(np.concatenate([crowd.mentions, crowd.entities])).to(
            texts.words.device
        )

    def __len__(self) -> int:
        return len(self.targets)

    def batch(self, rows: torch.Tensor) -> tuple[torch.Tensor]:
        return (rows,)

    def loss(self, network: Dcnn, rows: torch.Tensor) -> torch.Tensor:
        """Equation 17."""
        return (network(self.texts.take(rows)) - self.targets[rows]).square().sum(dim=1).mean()


class FineTuning:
    """Labelled mentions, each with its options: candidates, entities found by search, and NIL."""

    def __init__(self, examples: Examples) -> None:
        mentions, texts, entity_texts = examples
        likelihoods = option_likelihoods(mentions)
        filled = np.arange(MAX_OPTIONS) < np.array([len(row) for row in likelihoods])[:, None]
        options, evidence = np.full(filled.shape, -1), np.zeros(filled.shape, np.float32)
        rows: dict[str, int] = {}
        options[filled] = [rows.setdefault(entity, len(rows)) for row in likelihoods for entity in row]
        evidence[filled] = [value for row in likelihoods for value in row.values()]
        self.mentions, self.entities = texts, entity_texts(list(rows))
        # Both (mentions, MAX_OPTIONS). Options are rows of `entities`, with -1 for padding.
        self.options = torch.from_numpy(options).to(texts.words.device)
        self.evidence = torch.from_numpy(evidence).to(texts.words.device)

    def __len__(self) -> int:
        return len(self.options)

    def batch(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return rows, torch.rand(len(rows), MAX_OPTIONS)

    def loss(self, network: Dcnn, rows: torch.Tensor, luck: torch.Tensor) -> torch.Tensor:
        """Minus the log likelihood of the labels, if the truth follows a softmax of the options' cosines."""
        options, evidence = self.options[rows], self.evidence[rows]
        drawn = (evidence + luck / 2).masked_fill(options < 0, -1).topk(DRAWN_OPTIONS).indices
        entities = distinct(options.gather(1, drawn).clamp(min=0))
        vectors = functional.normalize(network(self.mentions.take(rows).join(self.entities.take(entities))))
        # An option that was drawn for another mention of the batch comes free.
        places = torch.searchsorted(entities, options).clamp(max=len(entities) - 1)
        cosines = (vectors[: len(rows)] @ vectors[len(rows) :].T).float().gather(1, places)
        logits = (SHARPNESS * cosines).masked_fill(entities[places] != options, IMPOSSIBLE)
        return -(logits.log_softmax(dim=1) + evidence.log().clamp(min=IMPOSSIBLE)).logsumexp(dim=1).mean()


def option_likelihoods(mentions: Sequence[Mention]) -> list[dict[str, float]]:
    """How well each option explains a mention's labels, best first and scaled to 1 for the best.

    A consensus gives its evidence and not its probabilities, which hold the linker's own earlier view.
    """
    likelihoods = []
    for mention, votes in zip(mentions, votes_where_needed(mentions), strict=True):
        if mention.gold is not None:
            listed, unlisted = {mention.gold: 1.0}, 0.0
        elif mention.consensus:
            listed, unlisted = mention.consensus.evidence, 1.0
        else:
            listed, unlisted = votes, min(votes.values())
        row = dict.fromkeys([NIL, *(c.id for c in mention.candidates or ())], unlisted) | listed
        ranked = sorted(row.items(), key=lambda pair: -pair[1])[:MAX_OPTIONS]
        likelihoods.append({entity: value / ranked[0][1] for entity, value in ranked})
    return likelihoods


def votes_where_needed(mentions: Sequence[Mention]) -> list[Distribution]:
    """The crowd model's view, not worked out if gold or a consensus stands for every label."""
    if any(mention.gold is None and mention.answers and not mention.consensus for mention in mentions):
        return crowd_votes(mentions)
    return [{} for _ in mentions]


def train(
    network: Dcnn, task: Regression | FineTuning, epochs: int, max_steps: int, pace: float = 1
) -> Iterator[float]:
    """Take steps of Adam at a rate that falls to zero, and yield the share done after each."""
    per_epoch = max(math.ceil(len(task) / BATCH), min(MIN_BATCHES, len(task)))
    # Random draws come from the CPU, so that every device sees the same batches.
    orders = (torch.randperm(len(task)) for _ in range(epochs))
    batches = [rows for order in orders for rows in order.tensor_split(per_epoch)][:max_steps]
    device, row_adam = network.table.device, RowAdam(network.corrections)
    adam = torch.optim.Adam([w for w in network.parameters() if w is not network.corrections], fused=True)

    def step(pace: torch.Tensor, *batch: torch.Tensor) -> None:
        with mixed_precision(device):
            loss = task.loss(network, *batch)
        loss.backward()
        descend(adam, pace * LEARNING_RATE)
        row_adam.descend(pace * CORRECTION_RATE)

    take_step = replayed(step, device)
    for done, rows in enumerate(batches):
        take_step(torch.tensor(pace * (1 - done / len(batches))), *task.batch(rows))
        yield (done + 1) / len(batches)
