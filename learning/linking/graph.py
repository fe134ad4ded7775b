"""Collective linking by graph regularisation (Huang, Heck and Ji 2015, section 4)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from annotation.records import NIL, Distribution, Document, Mention, name_key
from learning.linking.dsrm_inputs import trigram_rows
from learning.linking.dsrm_pairs import LEAST_PRIOR, settled_entity
from learning.linking.knowledge import KnowledgeBase
from learning.linking.relatedness import Measure

SHORT_DOCUMENT = 400  # characters; a longer document has context enough of its own
GROUP_SIZE = 20  # documents
PASSAGE = 100  # mentions in one graph, so that a long document costs in proportion to its length
CANDIDATES = 30
CONTEXT = 300  # characters on each side of a mention, and of a description
CONTEXT_WEIGHT = 5.0  # of context similarity, against the logarithm of the prior
SURE_PRIOR = 0.95
NEIGHBOURS = 20
FAINT_EDGE = 0.05  # a graph whose edges are all weaker than this is not scaled up to full strength
ITERATIONS = 10
NIL_SHARE = 0.05  # the graph only ranks candidates: it cannot tell that all of them are wrong


@dataclass
class Name:
    """The mentions of a passage that read alike and have the same choices. They are linked as one."""

    priors: dict[str, float]
    context: str
    mentions: list[tuple[int, int]] = field(default_factory=list)  # (document, mention) positions


def link_collectively(
    kb: KnowledgeBase, documents: Sequence[Document], measure: Measure
) -> list[list[Distribution]]:
    """A distribution for each mention of each document. A settled mention is certain of its entity."""
    links = [[{settled_entity(m) or NIL: 1.0} for m in document.mentions or []] for document in documents]
    for group in document_groups(documents):
        for passage in passages(documents, group):
            names = gather_names(kb, documents, passage)
            for name, distribution in zip(names, link_names(kb, names, measure), strict=True):
                for document, mention in name.mentions:
                    links[document][mention] = dict(distribution)
    return links


def document_groups(documents: Sequence[Document]) -> list[list[int]]:
    """Split the documents' positions into the groups that are linked together.

    Short documents that share an author or a tag form groups of at most `GROUP_SIZE`, the rarest
    ties first, as they say most about the topic. Every other document is a group of its own.
    """
    ties: dict[tuple[str, str], list[int]] = {}
    for position, document in enumerate(documents):
        if len(document.text) <= SHORT_DOCUMENT:
            for tie in [("author", document.author), *(("tag", tag) for tag in document.tags)]:
                if tie[1]:
                    ties.setdefault(tie, []).append(position)
    group_of = [[position] for position in range(len(documents))]
    for tied in sorted(ties.values(), key=len):
        group = group_of[tied[0]]
        for position in tied[1:]:
            other = group_of[position]
            if len(group) + len(other) > GROUP_SIZE:
                group = min(group, other, key=len)
            elif other is not group:
                group.extend(other)
                for member in other:
                    group_of[member] = group
    return [sorted(group) for position, group in enumerate(group_of) if position == min(group)]


Place = tuple[int, int, Mention]  # a mention, after its document's position and its own


def passages(documents: Sequence[Document], group: list[int]) -> Iterator[list[Place]]:
    """The group's mentions in reading order, cut into even runs of at most `PASSAGE`."""
    places = [(d, m, mention) for d in group for m, mention in enumerate(documents[d].mentions or [])]
    places.sort(key=lambda place: (place[0], place[2].start))
    runs = math.ceil(len(places) / PASSAGE)
    for run in range(runs):
        yield places[run * len(places) // runs : (run + 1) * len(places) // runs]


def choices(kb: KnowledgeBase, mention: Mention) -> dict[str, float]:
    """The priors of the entities that a mention brings to the graph. A settled one brings only its own."""
    settled = settled_entity(mention)
    if settled is not None:
        return {settled: 1.0} if settled in kb else {}
    known = [candidate for candidate in mention.candidates or [] if candidate.id in kb]
    return {candidate.id: max(candidate.prior, LEAST_PRIOR) for candidate in known[:CANDIDATES]}


def gather_names(kb: KnowledgeBase, documents: Sequence[Document], passage: list[Place]) -> list[Name]:
    names: dict[tuple[object, ...], Name] = {}
    for document, position, mention in passage:
        if priors := choices(kb, mention):
            text, start, end = documents[document].text, mention.start, mention.end
            context = f"{text[max(start - CONTEXT, 0) : start]} {text[end : end + CONTEXT]}"
            name = names.setdefault((name_key(text[start:end]), *priors.items()), Name(priors, context))
            if settled_entity(mention) is None:
                name.mentions.append((document, position))
    return list(names.values())


class Nodes:
    """The graph's (name, candidate) pairs, name after name."""

    def __init__(self, kb: KnowledgeBase, names: Sequence[Name]) -> None:
        sizes = [len(name.priors) for name in names]
        self.starts = np.cumsum([0, *sizes[:-1]])
        self.names = np.repeat(np.arange(len(names)), sizes)
        rows = [kb.rows[entity] for name in names for entity in name.priors]
        self.rows, self.entities = np.unique(rows, return_inverse=True)  # rows[entities] is each node's row
        self.priors = self.softmax(np.log([prior for name in names for prior in name.priors.values()]))

    def highest(self, values: np.ndarray) -> np.ndarray:
        """For each node, the highest value among the nodes of its name."""
        return np.maximum.reduceat(values, self.starts)[self.names]

    def softmax(self, logits: np.ndarray) -> np.ndarray:
        """Probabilities that sum to 1 for each name."""
        weights = np.exp(logits - self.highest(logits))
        return weights / np.add.reduceat(weights, self.starts)[self.names]


def link_names(kb: KnowledgeBase, names: Sequence[Name], measure: Measure) -> list[Distribution]:
    if not names:
        return []
    nodes = Nodes(kb, names)
    initial = initial_logits(nodes, context_similarity(kb, names, nodes))
    scores = regularise(nodes, initial, edges(nodes, measure), measure.mu) * (1 - NIL_SHARE)
    return [
        dict(sorted([*zip(name.priors, shares.tolist(), strict=True), (NIL, NIL_SHARE)], key=lambda s: -s[1]))
        for name, shares in zip(names, np.split(scores, nodes.starts[1:]), strict=True)
    ]


def context_similarity(kb: KnowledgeBase, names: Sequence[Name], nodes: Nodes) -> np.ndarray:
    """For each node, the tf-idf cosine of the text around the name and the entity's own."""
    entities = (kb.entities[row] for row in nodes.rows)
    about = [f"{entity.name} {entity.description[:CONTEXT]}" for entity in entities]
    texts = trigram_rows([*(name.context for name in names), *about])
    return (texts[nodes.names] * texts[len(names) + nodes.entities]).sum(axis=1)


def initial_logits(nodes: Nodes, similarity: np.ndarray) -> np.ndarray:
    """Section 4.2. A seed's rivals get minus infinity, which no support can lift."""
    seed = (nodes.priors >= SURE_PRIOR) & (similarity == nodes.highest(similarity))
    return np.where(nodes.highest(seed) & ~seed, -np.inf, np.log(nodes.priors) + CONTEXT_WEIGHT * similarity)


def nearest_neighbours(nodes: Nodes, related: np.ndarray) -> sparse.csr_array:
    """Section 4.1, (nodes, nodes): `related`, by entity, where either node is among the other's nearest."""
    weights = related[nodes.entities][:, nodes.entities]
    weights[nodes.names[:, None] == nodes.names] = 0
    if len(weights) > NEIGHBOURS:
        weights[weights < np.partition(weights, -NEIGHBOURS)[:, -NEIGHBOURS, None]] = 0
    nearest = sparse.csr_array(weights)
    return nearest.maximum(nearest.T)


def edges(nodes: Nodes, measure: Measure) -> sparse.csr_array:
    nearest = nearest_neighbours(nodes, measure.ties(nodes.rows))
    # Scaled by the mean edge and the number of names, so that μ means the same for every measure and length.
    return nearest / ((nearest.sum() / max(nearest.nnz, 1) + FAINT_EDGE) * math.sqrt(len(nodes.starts)))


def regularise(nodes: Nodes, initial: np.ndarray, weights: sparse.csr_array, mu: float) -> np.ndarray:
    """Section 4.3, with each name's scores r kept a distribution: minimise μ KL(r, initial) - ½ rᵀWr."""
    scores = nodes.softmax(initial)
    for _ in range(ITERATIONS):
        # Half steps, or two names that each follow the other would swap their choices for ever.
        scores = (scores + nodes.softmax(initial + weights @ scores / mu)) / 2
    return scores
