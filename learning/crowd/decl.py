"""DeCL's crowd model (Zhou et al. 2017, sections 3.2 and 4.1): α for workers, vectors for what they linked.

As printed, equation 1 is homogeneous and its vectors vanish or blow up. Here they have unit length, so
both steps have closed forms. docs/decl.md lists each departure.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from annotation.records import NIL, Distribution, Mention, Outcome

GOLD_WORKER = -1
ETA = 0.5  # the paper's η; here it pulls towards the anchor, not towards zero
ROUNDS = 10
IMAGINED_ANSWERS = 3  # shrinks the α of a worker who has answered little
VOTE_SHARPNESS = 1.5  # the logit that a lone answer of a typical worker gives its choice
VOTE_DIMENSIONS = 16
TINY = 1e-9


@dataclass
class CrowdFeatures:
    alpha: dict[int, float]  # by worker, of unit length together
    mentions: np.ndarray  # (mentions, d); zero for a mention with no answer and no anchor
    entities: np.ndarray  # (entity_ids, d)
    entity_ids: list[str]  # sorted; NIL is the virtual empty candidate


@dataclass
class Anchors:
    """Text vectors that crowd features start from and are pulled to."""

    mentions: np.ndarray  # (mentions, d)
    entities: Callable[[list[str]], np.ndarray]  # ids, perhaps NIL among them -> (ids, d)


@dataclass
class Tuples:
    """The paper's 4-tuples as arrays, one row for each answer."""

    workers: list[int]
    entity_ids: list[str]
    worker: np.ndarray  # (answers,) positions in `workers`
    mention: np.ndarray  # (answers,)
    delta: sparse.csr_array  # (answers, entity_ids)
    by_mention: sparse.csr_array  # (mentions, answers): 1 where the answer is the mention's


def fit_crowd_features(
    mentions: Sequence[Mention], dimensions: int, anchors: Anchors | None = None, seed: int = 0
) -> CrowdFeatures:
    """Alternate the paper's two steps. Without anchors, entities are anchored to random directions."""
    tuples = gather_tuples(mentions)
    if anchors:
        mention_anchors = unit_rows(anchors.mentions)
        entity_anchors = unit_rows(anchors.entities(tuples.entity_ids))
    else:
        mention_anchors = np.zeros((len(mentions), dimensions), np.float32)
        shape = (len(tuples.entity_ids), dimensions)
        entity_anchors = unit_rows(np.random.default_rng(seed).standard_normal(shape, np.float32))

    alpha = unit_rows(np.ones(len(tuples.workers), np.float32))
    mention_vectors, entity_vectors = mention_anchors, entity_anchors
    for _ in range(ROUNDS):
        votes = weighted_votes(tuples, alpha)
        mention_vectors = best_vectors(votes, entity_vectors, mention_anchors)
        entity_vectors = best_vectors(votes.T, mention_vectors, entity_anchors)
        alpha = best_alpha(worker_costs(tuples, mention_vectors, entity_vectors))
    by_worker = dict(zip(tuples.workers, alpha.tolist(), strict=True))
    return CrowdFeatures(by_worker, mention_vectors, entity_vectors, tuples.entity_ids)


def decl_distributions(mentions: Sequence[Mention], features: CrowdFeatures) -> list[Distribution]:
    """A softmax of the weight that each option has in its mention's crowd feature; empty with no answers."""
    tuples = gather_tuples(mentions)
    alpha = np.array([features.alpha[worker] for worker in tuples.workers])
    typical = np.abs(alpha[tuples.worker]).sum() / max(len(tuples.worker), 1)
    votes = weighted_votes(tuples, alpha * VOTE_SHARPNESS / (typical + TINY))
    options = (tuples.by_mention @ abs(tuples.delta)).sorted_indices().tocoo()
    distributions: list[Distribution] = [{} for _ in mentions]
    if not options.nnz:
        return distributions
    # Workers tend to err together, so n answers are worth only √n independent ones.
    logits = votes[options.coords] / np.sqrt(np.bincount(tuples.mention)[options.row])
    peaks = np.zeros(len(mentions))
    np.maximum.at(peaks, options.row, logits)
    odds = np.exp(logits - peaks[options.row])
    shares = odds / np.bincount(options.row, odds)[options.row]
    best_first = np.argsort(-shares, kind="stable")
    for row, column, share in zip(*(a[best_first].tolist() for a in (*options.coords, shares)), strict=True):
        distributions[row][tuples.entity_ids[column]] = share
    return distributions


def crowd_votes(mentions: Sequence[Mention]) -> list[Distribution]:
    """The model's view of each mention, for a caller who has no use for the features."""
    return decl_distributions(mentions, fit_crowd_features(mentions, VOTE_DIMENSIONS))


def choices(mention: Mention) -> Iterator[tuple[int, list[str], str]]:
    """(worker, candidates shown, choice) for each answer that makes one. Gold is one more worker (5.1)."""
    for answer in mention.answers:
        if answer.outcome not in (Outcome.UNSURE, Outcome.BAD_SPAN):
            yield answer.worker, answer.shown, answer.entity or NIL
    if mention.gold is not None:
        yield GOLD_WORKER, [candidate.id for candidate in mention.candidates or ()], mention.gold


def gather_tuples(mentions: Sequence[Mention]) -> Tuples:
    answers = [(row, *choice) for row, mention in enumerate(mentions) for choice in choices(mention)]
    # Where nobody ever rejects all candidates, passing over NIL says nothing about a worker.
    empty = {NIL} & {choice for *_, choice in answers}
    options = [(choice, *sorted({*shown, *empty} - {choice})) for *_, shown, choice in answers]
    entity_ids = sorted({entity for row in options for entity in row})
    columns = {entity: column for column, entity in enumerate(entity_ids)}
    starts = np.cumsum([0, *map(len, options)])
    indices = np.fromiter((columns[entity] for row in options for entity in row), np.int64, starts[-1])
    workers, worker = np.unique(np.array([answer[1] for answer in answers], np.int64), return_inverse=True)
    mention = np.array([answer[0] for answer in answers], np.int64)
    count = len(answers)
    return Tuples(
        workers.tolist(),
        entity_ids,
        worker,
        mention,
        sparse.csr_array((modified_delta(starts), indices, starts), (count, len(entity_ids))),
        sparse.csr_array((np.ones(count, np.float32), (mention, np.arange(count))), (len(mentions), count)),
    )


def modified_delta(starts: np.ndarray) -> np.ndarray:
    """Equation 2 for rows that begin with their choice. The rest share the -1, so a guess sums to nothing."""
    sizes = np.diff(starts)
    delta = np.repeat(-1 / np.maximum(sizes - 1, 1), sizes).astype(np.float32)
    delta[starts[:-1]] = 1
    return delta


def weighted_votes(tuples: Tuples, alpha: np.ndarray) -> sparse.csr_array:
    """(mentions, entities): the factor of each inner product in equation 1, summed over answers."""
    return tuples.by_mention @ sparse.diags_array(alpha[tuples.worker]) @ tuples.delta


def best_vectors(votes: sparse.sparray, others: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Where equation 10 (or 11) is zero on the unit sphere. The pull grows with the labels, as in 1."""
    pull = ETA * abs(votes).sum(axis=1) + TINY**0.5
    return unit_rows(votes @ others + pull[:, None] * anchors)


def worker_costs(tuples: Tuples, mention_vectors: np.ndarray, entity_vectors: np.ndarray) -> np.ndarray:
    """Equation 14's C, per answer given: as a sum it measures how much a worker answered, not how well."""
    agreement = np.einsum("ad,ad->a", tuples.delta @ entity_vectors, mention_vectors[tuples.mention])
    costs = -np.bincount(tuples.worker, agreement) / (np.bincount(tuples.worker) + IMAGINED_ANSWERS)
    return costs.astype(np.float32)


def best_alpha(costs: np.ndarray) -> np.ndarray:
    """Equation 16, which always gives a lower loss than equation 15."""
    return unit_rows(-costs)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Rows of zeros stay as they are."""
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))
    return vectors / np.maximum(lengths, TINY)[..., None]
