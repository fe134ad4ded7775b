"""Weighs many groups at once, with the workers' standings taken as they are."""

from collections.abc import Mapping, Sequence

import numpy as np

from annotation.consensus.belief import Belief, to_consensus, unanswered
from annotation.consensus.kinds import NEWCOMER, Crowd, Floats, Standing
from annotation.consensus.table import Item, Table, Votes
from annotation.records import Answer, Consensus


def answerers(crowd: Crowd, answers: Sequence[Answer], standings: Mapping[int, Standing]) -> Floats:
    """(answers, kinds) The chances of each answerer's kind. A worker without a standing is a newcomer."""
    return crowd.kind_chances(np.array([standings.get(answer.worker, NEWCOMER) for answer in answers]))


def believe(crowd: Crowd, table: Table, standings: Mapping[int, Standing]) -> Belief:
    votes = Votes(table)
    return Belief(crowd, table, votes, answerers(crowd, votes.answers, standings))


def weigh_all(
    crowd: Crowd, groups: Sequence[Sequence[Item]], standings: Mapping[int, Standing]
) -> list[Consensus]:
    """The consensus of every item, group after group."""
    if not groups:
        return []
    table = Table(groups)
    if not any(item.answers for item in table.items):
        return unanswered(crowd, table)
    belief = believe(crowd, table, standings)
    return to_consensus(table, belief.posterior, belief.evidence)
