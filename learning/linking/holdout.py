"""Whether a run is no worse than the live one.

Every suggestion comes from a model that left its document out, so all labels are held-out labels. A run
keeps its suggestions, and the next run is compared with them on the mentions that both have.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from annotation.consensus.table import UNLISTED_ENTITIES
from annotation.records import Distribution, Document, Mention
from learning.linking.corpus import fingerprint, log_evidence

SUGGESTIONS_FILE = "suggestions.json"
FEWEST_LABELS = 30
STANDARD_ERRORS = 2.0
LEAST_LIKELIHOOD = 1e-3  # so that a few wrong labels cannot decide
KEPT_PROBABILITY = 1e-4

Kept = dict[str, Distribution]  # by document and span


@dataclass
class Verdict:
    labels: int
    accuracy: float | None
    previous_accuracy: float | None
    accepted: bool
    reason: str


def _keyed(documents: Sequence[Document]) -> Iterator[tuple[str, Mention]]:
    for document in documents:
        mark = f"{fingerprint(document)} {document.id}"
        yield from ((f"{mark} {m.start} {m.end}", m) for m in document.mentions or ())


def keep(documents: Sequence[Document], suggestions: list[list[Distribution]], folder: Path) -> Kept:
    kept = {
        key: {entity: round(p, 5) for entity, p in suggestion.items() if p >= KEPT_PROBABILITY}
        for (key, _), suggestion in zip(_keyed(documents), chain.from_iterable(suggestions), strict=True)
    }
    (folder / SUGGESTIONS_FILE).write_text(json.dumps(kept))
    return kept


def _marks(suggestion: Distribution, evidence: dict[str, float]) -> tuple[float, float]:
    """Whether the first choice is one that the label favours most, and the label's log-likelihood."""
    top = max(0, *evidence.values())
    unlisted = max(0, 1 - sum(suggestion.values())) / UNLISTED_ENTITIES
    likelihood = math.exp(-top) + sum(
        suggestion.get(entity, unlisted) * (math.exp(value - top) - math.exp(-top))
        for entity, value in evidence.items()
    )
    agrees = evidence.get(next(iter(suggestion), ""), 0) >= top - 1e-6
    return agrees, math.log(max(likelihood, LEAST_LIKELIHOOD))


def judge(documents: Sequence[Document], new: Kept, previous: Path | None) -> Verdict:
    labels = {
        key: said for key, mention in _keyed(documents) if any((said := log_evidence(mention)).values())
    }
    old: Kept = json.loads((previous / SUGGESTIONS_FILE).read_text()) if previous else {}
    shared = [key for key in labels if key in old]
    comparable = len(shared) >= FEWEST_LABELS
    ours = np.array([_marks(new[key], labels[key]) for key in (shared if comparable else labels)])
    accuracy = round(float(ours[:, 0].mean()), 4) if labels else None
    if not comparable:
        why = "there are too few labels to compare it with the run before" if previous else "it is the first"
        return Verdict(len(labels), accuracy, None, True, f"This run goes live: {why}.")
    theirs = np.array([_marks(old[key], labels[key]) for key in shared])
    before = round(float(theirs[:, 0].mean()), 4)
    gains = ours - theirs
    clearly_worse = gains.mean(axis=0) < -STANDARD_ERRORS * gains.std(axis=0) / math.sqrt(len(shared))
    figures = f"it agrees with {accuracy:.1%} of {len(shared):,} held-out labels, against {before:.1%} before"
    if clearly_worse.any() and (gains.mean(axis=0) < 0).all():
        return Verdict(len(labels), accuracy, before, False, f"This run does not go live: {figures}.")
    aside = ", a gap that may be chance" if gains[:, 0].sum() < 0 else ""
    return Verdict(len(labels), accuracy, before, True, f"This run goes live: {figures}{aside}.")
