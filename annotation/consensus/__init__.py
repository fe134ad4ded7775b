"""The vote arithmetic: what answers say about mentions and about workers. See docs/worker-model.md."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from annotation.consensus.batch import answerers, believe, weigh_all
from annotation.consensus.belief import to_consensus
from annotation.consensus.kinds import KNOWS, NEWCOMER, Crowd, Reliability, Standing, reliability
from annotation.consensus.table import Item, Table
from annotation.records import Answer, Consensus, Outcome

__all__ = [
    "NEWCOMER",
    "Crowd",
    "Item",
    "Reliability",
    "Standing",
    "bad_span_probability",
    "judge",
    "judge_and_weigh",
    "reliability",
    "weigh_all",
]

BAD_SPAN_SHARES = (0.01, 0.5)  # the least and the most that are expected of a project's spans
NOTICES_BAD_SPAN = 0.7  # the chance that a worker who knows says so, and does not just reject the candidates
FALSE_ALARM = 0.02  # the chance that a worker who does not know blames the span


def judge(
    crowd: Crowd, group: Sequence[Item], position: int, answer: Answer, standings: Mapping[int, Standing]
) -> Standing:
    """What an answer to `group[position]` adds to its worker's standing. The group does not hold it yet."""
    return judge_and_weigh(crowd, group, position, answer, standings)[0]


def judge_and_weigh(
    crowd: Crowd, group: Sequence[Item], position: int, answer: Answer, standings: Mapping[int, Standing]
) -> tuple[Standing, list[Consensus]]:
    """That, and the consensus of each item with the answer."""
    items = list(group)
    items[position] = replace(items[position], answers=[answer, *items[position].answers])
    earlier = sum(len(item.answers) for item in items[:position])
    belief = believe(crowd, Table([items]), standings)
    return belief.judgements()[earlier], to_consensus(belief.table, belief.posterior, belief.evidence)


def bad_span_probability(crowd: Crowd, item: Item, standings: Mapping[int, Standing]) -> float:
    """The probability that the item's span is no proper mention."""
    prior = float(np.clip(crowd.flags / NOTICES_BAD_SPAN, *BAD_SPAN_SHARES))
    if not item.answers:
        return prior
    knows = answerers(crowd, item.answers, standings) @ (np.array(crowd.difficulties) @ KNOWS)
    if_sound = (1 - knows) * FALSE_ALARM
    if_bad = if_sound + knows * NOTICES_BAD_SPAN
    flagged = np.array([answer.outcome == Outcome.BAD_SPAN for answer in item.answers])
    log_ratio = np.log(np.where(flagged, if_bad / if_sound, (1 - if_bad) / (1 - if_sound))).sum()
    log_odds = np.log(prior / (1 - prior)) + log_ratio
    return float(np.exp(-np.logaddexp(0, -log_odds)))
