from collections.abc import Mapping, Sequence

from annotation.consensus import Crowd, Item, Standing, _believe
from annotation.consensus.belief import to_consensus, unanswered
from annotation.consensus.table import Table
from annotation.records import Consensus


def weigh_all(
    crowd: Crowd, groups: Sequence[Sequence[Item]], standings: Mapping[int, Standing]
) -> list[Consensus]:
    table = Table(groups)
    if not any(item.answers for item in table.items):
        return unanswered(crowd, table)
    belief = _believe(crowd, table, standings)
    return to_consensus(table, belief.posterior, belief.evidence)
