"""How a worker is treated: what they are shown, when they are checked, and when they are stopped."""

import random
from collections.abc import Iterable

from annotation.consensus import Reliability
from annotation.models import Answer, Mention, Project, Purpose, Worker
from annotation.records import NIL

DOUBTFUL = 0.05  # a worker this likely to be careless gets more checks and more blind tasks
DOUBTFUL_CHECK_SHARE, DOUBTFUL_BLIND_SHARE = 0.4, 0.7
MOST_CHECKS_IN_DOUBT = 12  # a weak but honest worker may stay in doubt for ever
TRUSTED_ACCURACY = 0.6  # the least that their interval must promise

CARELESS, CLEARED = 0.98, 0.2  # the chances of carelessness that stop a worker, and that undo the stop
LEAST_ANSWERS_TO_STOP = 6
HASTY_SECONDS = 0.7
MOST_AHEAD = 2  # tasks that a page may fetch beyond the one that it shows
HASTY_SHARE, LEAST_HASTY = 0.6, 12

SURE_ENOUGH_TO_SUGGEST = 0.7
FAR_FETCHED, LEAST_SHOWN = 0.001, 3


def is_trusted(reliability: Reliability) -> bool:
    return reliability.low >= TRUSTED_ACCURACY


def test_due(worker: Worker, reliability: Reliability, held: int) -> Purpose | None:
    """Whether the next task of a worker who holds `held` should be one whose answer is known."""
    project = worker.project
    if not project.controls_quality:
        return None
    if worker.credited + held < project.qualification_tasks:
        return Purpose.QUALIFICATION
    share = project.check_share
    if share and reliability.careless > DOUBTFUL and worker.checks < MOST_CHECKS_IN_DOUBT:
        share = max(share, DOUBTFUL_CHECK_SHARE)
    return Purpose.CHECK if random.random() < share else None


def is_blind(project: Project, reliability: Reliability, mention: Mention, purpose: Purpose) -> bool:
    """Agreeing with a suggestion is weak evidence, so it is hidden where strong evidence is the point."""
    if purpose == Purpose.AUDIT or (mention.votes and not project.fixed_overlap):
        return True
    share = project.blind_share
    if share and project.controls_quality and reliability.careless > DOUBTFUL:
        share = max(share, DOUBTFUL_BLIND_SHARE)
    return random.random() < share


def worth_showing(ranking: Iterable[tuple[str, float]]) -> list[str]:
    """The entities of a ranking, without the far-fetched ones that a worker would only have to read past."""
    entities = [(entity, chance) for entity, chance in ranking if entity != NIL]
    return [e for place, (e, chance) in enumerate(entities) if place < LEAST_SHOWN or chance >= FAR_FETCHED]


def suggested(mention: Mention) -> str | None:
    """The entity to mark, if the linker has one worth a worker's attention."""
    entity, probability = mention.suggestion[0] if mention.suggestion else (NIL, 0)
    return entity if entity != NIL and probability >= SURE_ENOUGH_TO_SUGGEST else None


def is_hasty(answer: Answer) -> bool:
    """Answers given offline arrive in a burst, but long after their tasks were fetched."""
    held_for = (answer.created - answer.task.leased).total_seconds()
    return answer.seconds < HASTY_SECONDS and held_for < (1 + MOST_AHEAD) * HASTY_SECONDS


def status_earned(worker: Worker) -> str:
    """The worker's status after the answers so far."""
    project = worker.project
    if worker.status != Worker.Status.ACTIVE or not project.controls_quality:
        return worker.status
    if project.pace_checks and worker.hasty >= max(LEAST_HASTY, HASTY_SHARE * worker.credited):
        return Worker.Status.TOO_FAST
    if worker.credited >= LEAST_ANSWERS_TO_STOP and worker.reliability.careless >= CARELESS:
        return Worker.Status.CARELESS
    return worker.status


def status_in_hindsight(worker: Worker) -> str:
    """Later answers can show that a stopped worker was right, and the linker or the consensus wrong."""
    cleared = worker.status == Worker.Status.CARELESS and worker.reliability.careless < CLEARED
    return Worker.Status.ACTIVE if cleared else worker.status
