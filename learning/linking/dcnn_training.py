"""Training the DCNN: regression onto crowd features, then a softmax over each mention's candidates."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from annotation.records import NIL, Mention
from learning.crowd.decl import Anchors, CrowdFeatures, decl_distributions, fit_crowd_features
from learning.linking.dcnn import Dcnn, encode
from learning.linking.dcnn_texts import Texts

BATCH = 128  # mentions
MAX_OPTIONS = 32  # of a mention, NIL included
DRAWN_OPTIONS = 6  # in one step: those that the labels favour, and others at random
SHARPNESS = 10.0  # turns cosines into logits
LEARNING_RATE = 3e-3
CORRECTION_RATE = 2e-2  # for name corrections, each of which is seen rarely
IMPOSSIBLE = -1e4  # a log likelihood


@dataclass
class Examples:
    """Labelled mentions and their options, ready on the device."""

    mentions: Texts
    entities: Texts
    options: torch.Tensor  # (mentions, MAX_OPTIONS): rows of `entities`, -1 for padding
    evidence: torch.Tensor  # (mentions, MAX_OPTIONS): the labels' log likelihood under each option
    targets: torch.Tensor  # (mentions + entities, d): crowd features


def make_examples(
    network: Dcnn, mentions: Sequence[Mention], texts: Texts, entity_texts: Callable[[list[str]], Texts]
) -> Examples:
    """Fit the crowd model to labelled mentions, anchored to the network's text vectors."""

    def anchors(texts: Texts) -> np.ndarray:
        return encode(network.text_vectors, texts)

    dimensions, device = network.output.out_features, network.table.device
    crowd = fit_crowd_features(
        mentions, dimensions, Anchors(anchors(texts), lambda ids: anchors(entity_texts(ids)))
    )
    likelihoods = option_likelihoods(mentions, crowd)
    ids = list(dict.fromkeys([*crowd.entity_ids, *(entity for row in likelihoods for entity in row)]))
    rows = {entity: row for row, entity in enumerate(ids)}
    filled = np.arange(MAX_OPTIONS) < np.array([len(row) for row in likelihoods])[:, None]
    options, evidence = np.full(filled.shape, -1), np.zeros(filled.shape, np.float32)
    options[filled] = [rows[entity] for row in likelihoods for entity in row]
    evidence[filled] = [value for row in likelihoods for value in row.values()]
    return Examples(
        texts,
        entity_texts(ids),
        torch.from_numpy(options).to(device),
        torch.from_numpy(evidence).to(device).log().clamp(min=IMPOSSIBLE),
        torch.from_numpy(np.concatenate([crowd.mentions, crowd.entities])).to(device),
    )


def option_likelihoods(mentions: Sequence[Mention], crowd: CrowdFeatures) -> list[dict[str, float]]:
    """How well each option explains a mention's labels, best first and scaled to 1 for the best.

    The consensus's evidence is used and not its probabilities, which hold the linker's own earlier view.
    """
    likelihoods = []
    for mention, votes in zip(mentions, decl_distributions(mentions, crowd), strict=True):
        if mention.gold is not None:
            listed, unlisted = {mention.gold: 1.0}, 0.0
        elif mention.consensus:
            listed, unlisted = mention.consensus.evidence, 1.0
        else:
            listed, unlisted = votes, min(votes.values())
        row = (
            dict.fromkeys([NIL, *(candidate.id for candidate in mention.candidates or ())], unlisted) | listed
        )
        ranked = sorted(row.items(), key=lambda pair: -pair[1])[:MAX_OPTIONS]
        likelihoods.append({entity: value / ranked[0][1] for entity, value in ranked})
    return likelihoods


def regression_loss(network: Dcnn, examples: Examples, rows: torch.Tensor) -> torch.Tensor:
    """Equation 17, over some mentions and as many entities."""
    count = len(examples.options)
    entities = torch.randint(len(examples.targets) - count, rows.shape).to(rows.device)
    outputs = network(joined(examples.mentions.take(rows), examples.entities.take(entities)))
    return (outputs - examples.targets[torch.cat([rows, count + entities])]).square().sum(dim=1).mean()


def softmax_loss(network: Dcnn, examples: Examples, rows: torch.Tensor) -> torch.Tensor:
    """Minus the log likelihood of the labels, when the truth follows a softmax of the options' cosines."""
    options, evidence = examples.options[rows], examples.evidence[rows]
    priority = evidence.exp() + torch.rand(options.shape).to(rows.device) / 2 - 2 * (options < 0)
    drawn = priority.topk(DRAWN_OPTIONS).indices
    options, evidence = options.gather(1, drawn), evidence.gather(1, drawn)
    entities, places = options.clamp(min=0).unique(return_inverse=True)
    vectors = functional.normalize(
        network(joined(examples.mentions.take(rows), examples.entities.take(entities)))
    )
    cosines = (vectors[: len(rows)] @ vectors[len(rows) :].T).gather(1, places)
    logits = (SHARPNESS * cosines).masked_fill(options < 0, IMPOSSIBLE)
    return -(logits.log_softmax(dim=1) + evidence).logsumexp(dim=1).mean()


def joined(first: Texts, second: Texts) -> Texts:
    return Texts(torch.cat([first.words, second.words]), torch.cat([first.is_name, second.is_name]))


@dataclass(frozen=True)
class Stage:
    loss: Callable[[Dcnn, Examples, torch.Tensor], torch.Tensor]
    epochs: int
    max_steps: int


def train(network: Dcnn, examples: Examples, stage: Stage) -> Iterator[float]:
    """Take steps of Adam at a rate that falls to zero, and yield the share done after each."""
    count = len(examples.options)
    # Random draws come from the CPU, so that every device sees the same batches.
    epochs = (torch.randperm(count).to(examples.options.device) for _ in range(stage.epochs))
    batches = [rows for order in epochs for rows in order.tensor_split(math.ceil(count / BATCH))]
    del batches[stage.max_steps :]
    shared = [weights for weights in network.parameters() if weights is not network.name_corrections]
    groups = [{"params": shared}, {"params": [network.name_corrections], "lr": CORRECTION_RATE}]
    optimiser = torch.optim.Adam(groups, LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    for step, rows in enumerate(batches, 1):
        stage.loss(network, examples, rows).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        yield step / len(batches)
