"""Training pairs for DSRM, mined from the KB and from linked mentions (section 3.2)."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from annotation.records import Document, Mention
from learning.linking.dsrm_inputs import counts, one_hot, words
from learning.linking.knowledge import KnowledgeBase

WINDOW = 150  # characters between two mentions, the paper's δ
MOST_PARTNERS = 20  # later mentions that one is paired with, however densely they overlap
NEGATIVES = 5
LEAST_PRIOR = 1e-6
SETTLED = 0.9  # the confidence from which a consensus counts as a label
HELD_OUT = 20  # one pair or document in so many
WORD_BUCKETS = 2**20
NAME_WORDS = 4  # the first words of a name, which namesakes are found by
# The weight of the rest of the batch as negatives, beside a pair's own rivals. The batch teaches topics.
# Rivals teach which namesake is meant, of which labels are good evidence and the KB's links are not.
GRAPH_BATCH_WEIGHT = 3.0
MENTION_BATCH_WEIGHT = 0.05


def settled_entity(mention: Mention) -> str | None:
    """The mention's gold or confident consensus, which may be NIL; None while it is open."""
    if mention.gold is None and mention.consensus and mention.consensus.confidence >= SETTLED:
        return mention.consensus.entity
    return mention.gold


class Lottery:
    """Draws a filled column from rows of a matrix, in proportion to their values."""

    def __init__(self, weights: sparse.csr_array) -> None:
        self.weights = weights
        self.totals = np.append(0, weights.data.cumsum(dtype=np.float64))

    def draw(self, rows: Tensor, random: np.random.Generator) -> Tensor:
        """None of `rows` is empty. The luck comes from the CPU, so that every device draws the same."""
        arrays = self.weights.indptr, self.weights.indices, self.totals, random.random(rows.shape)
        bounds, columns, totals, luck = (torch.as_tensor(array, device=rows.device) for array in arrays)
        starts, ends = bounds[rows], bounds[rows + 1]
        places = torch.searchsorted(totals, totals[starts].lerp(totals[ends], luck)) - 1
        return columns[places.clamp(starts, ends - 1)].long()


@dataclass(frozen=True)
class Pairs:
    """Related entities, by KB row, and where to find the entities that could be mistaken for the second."""

    first: np.ndarray  # (pairs,)
    second: np.ndarray  # (pairs,)
    held_out: np.ndarray  # (pairs,) bool
    pools: Lottery  # (pairs, pools): the pools that a pair draws its negatives from
    members: Lottery  # (pools, entities)
    batch_weight: float

    def __len__(self) -> int:
        return len(self.first)

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Pairs to train on, or none if all are held out. Hubs are damped, or they would fill every batch."""
        training = np.flatnonzero(~self.held_out)
        if not len(training):
            return training
        pairs_of = np.bincount(self.first)  # each pair is here in both orders
        weights = 1 / np.sqrt(pairs_of[self.first[training]] * pairs_of[self.second[training]])
        return random.choice(training, count, p=weights / weights.sum())

    def examples(self, chosen: np.ndarray, random: np.random.Generator, device: torch.device) -> Tensor:
        """(chosen, 2 + NEGATIVES): an entity, a related one, and rivals of the related one."""
        arrays = chosen, self.first[chosen], self.second[chosen]
        pairs, first, second = (torch.as_tensor(array, dtype=torch.int64, device=device) for array in arrays)
        pools = self.pools.draw(pairs[:, None].expand(-1, NEGATIVES), random)
        return torch.column_stack([first, second, self.members.draw(pools, random)])


def graph_pairs(kb: KnowledgeBase) -> Pairs:
    """Entities joined by a link or a fact. Rivals share a word of their name."""
    first, second = kb.neighbours.nonzero()
    name_words = one_hot((words(e.name)[:NAME_WORDS] or [""] for e in kb.entities), "word", WORD_BUCKETS)
    held_out = (first + second) % HELD_OUT == HELD_OUT - 1  # alike in both directions
    pools, members = Lottery(name_words[second]), Lottery(name_words.T.tocsr())
    return Pairs(first, second, held_out, pools, members, GRAPH_BATCH_WEIGHT)


def linked_mentions(kb: KnowledgeBase, document: Document) -> list[tuple[Mention, int]]:
    """The mentions that are settled on an entity, in reading order, each with its entity's row."""
    mentions = sorted(document.mentions or [], key=lambda mention: mention.start)
    return [(m, kb.rows[entity]) for m in mentions if (entity := settled_entity(m)) and entity in kb]


def near_each_other(linked: Sequence[tuple[Mention, int]]) -> Iterator[tuple[int, int]]:
    """Positions of two mentions of different entities within the window, in both orders."""
    for here, (mention, row) in enumerate(linked):
        for there, (other, other_row) in enumerate(linked[here + 1 : here + 1 + MOST_PARTNERS], here + 1):
            if other.start - mention.end > WINDOW:
                break
            if row != other_row:
                yield here, there
                yield there, here


def mention_pairs(kb: KnowledgeBase, documents: Sequence[Document]) -> Pairs:
    """Entities that are mentioned close together. Rivals are the other candidates of the second mention."""
    rows: list[int] = []
    held_out: list[bool] = []
    rivals: list[tuple[int, int, float]] = []
    pairs: list[tuple[int, int]] = []
    for document in documents:
        linked, offset = linked_mentions(kb, document), len(rows)
        pairs += ((offset + here, offset + there) for here, there in near_each_other(linked))
        held_out += [zlib.crc32(document.text.encode(errors="replace")) % HELD_OUT == 0] * len(linked)
        for mention, row in linked:
            priors = {kb.rows[c.id]: c.prior for c in mention.candidates or [] if c.id in kb}
            priors.pop(row, None)
            rivals += ((len(rows), other, prior) for other, prior in (priors or {row: 1}).items())
            rows.append(row)
    first, second = np.array(pairs, int).reshape(-1, 2).T
    pools = counts(np.arange(len(pairs)), second, (len(pairs), len(rows)))
    pool, rival, prior = np.reshape(rivals, (-1, 3)).T
    # A likely rival is drawn more often: most candidates are too far off to teach anything.
    members = sparse.csr_array(
        (np.sqrt(prior.clip(LEAST_PRIOR)), (pool.astype(int), rival.astype(int))), (len(rows), len(kb))
    )
    entities, apart = np.array(rows, int), np.array(held_out, bool)[second]
    return Pairs(
        entities[first], entities[second], apart, Lottery(pools), Lottery(members), MENTION_BATCH_WEIGHT
    )
