"""Learns whom to trust from all of a project's answers, and reports what the dataset is worth."""

from collections.abc import Iterator
from itertools import accumulate

from django.db.models import Exists, OuterRef

from annotation import quality, records
from annotation.actions.settling import settle_project
from annotation.consensus import NEWCOMER, Item
from annotation.database import batched, locked, snapshot, update_rows, writing
from annotation.models import Answer, Mention, Project, Purpose
from annotation.queries.progress import answered_documents, progress
from annotation.queries.tallies import DOCUMENTS_AT_ONCE, Tallies, Tally, read_tallies, with_mentions
from learning.crowd.accuracy import Audit, Picked, audit, estimate_accuracy
from learning.crowd.agreement import agreement
from learning.crowd.decl import fit_crowd_features
from learning.crowd.fit import Fit, fit, standings_from
from learning.models import Report

ALPHA_DIMENSIONS = 16  # α hardly depends on the length of the crowd features
MOST_FITTED = 100_000  # answers. The others are only judged, which takes no memory
REPORT_GROWTH = 1.03  # the answers grow by this factor from one kept report to the next


def update_reliability(project: Project) -> None:
    learnt: list[tuple[Tallies, Fit]] = []
    settle_project(project, lambda project: learnt.append(_refit(project)))
    for tallies, result in learnt:
        _report(project, tallies, result)


def _refit(project: Project) -> tuple[Tallies, Fit]:
    with snapshot():
        before = {worker.pk: worker.standing for worker in project.workers.all()}
        answered = answered_documents(project)
        sample = _sample(project, answered)
        tallies = Tallies([group for groups in _answered(project, sample) for group in groups], {})
        others = _answered(project, answered.keys() - sample)
        elsewhere = standings_from(project.crowd, map(_items, others), before)
    result = fit(_items(tallies.groups), project.crowd)
    for worker_id, standing in elsewhere.items():
        result.standings[worker_id] = result.standings.get(worker_id, NEWCOMER) + standing
    tallies.standings = result.standings
    mentions = [records.Mention(0, 0, gold=t.mention.label, answers=t.answers) for t in tallies if t.answers]
    alpha = fit_crowd_features(mentions, ALPHA_DIMENSIONS, seed=project.seed).alpha if mentions else {}

    project.crowd, project.crowd_parameters = result.crowd, result.crowd.to_json()
    with writing():
        workers = [w for w in locked(project.workers.order_by("id")) if w.pk in before]
        for worker in workers:
            since = worker.standing - before[worker.pk]  # answers that came during the fit
            unfitted = before[worker.pk] if worker.stopped else NEWCOMER
            worker.standing = result.standings.get(worker.pk, unfitted) + since
            worker.alpha, worker.project = alpha.get(worker.pk, worker.alpha if elsewhere else None), project
            worker.status = quality.status_in_hindsight(worker)
        update_rows(workers, ["stored_standing", "alpha", "status"])
        project.save(update_fields=["crowd_parameters"])
    return tallies, result


def _sample(project: Project, answered: dict[int, int]) -> set[int]:
    """The documents that the fit holds in memory: all, or in a large study the audited and a random few."""
    if sum(answered.values()) <= MOST_FITTED:
        return set(answered)
    drawn = sorted(answered, key=lambda document: hash((document, project.seed)))
    totals = accumulate(map(answered.__getitem__, drawn), initial=0)
    audited = project.tasks.filter(purpose=Purpose.AUDIT).values_list("mention__document", flat=True)
    return {*audited, *(d for d, before in zip(drawn, totals, strict=False) if before < MOST_FITTED)}


def _items(groups: list[list[Tally]]) -> list[list[Item]]:
    return [[tally.item for tally in group] for group in groups]


def _answered(project: Project, documents: set[int]) -> Iterator[list[list[Tally]]]:
    """Their groups that have an answer, a few documents at a time."""
    answers = Answer.objects.filter(mention__document=OuterRef("document"), mention__group=OuterRef("group"))
    answered = Mention.objects.filter(Exists(answers)).defer("name", "extra", "ranking")
    for batch in batched(sorted(documents), DOCUMENTS_AT_ONCE):
        for _, mentions in with_mentions(project.documents.filter(pk__in=batch).only("project"), answered):
            tallies = read_tallies(mentions, with_checks=True)
            yield [group for group in tallies.groups if any(tally.answers for tally in group)]


def _report(project: Project, tallies: Tallies, result: Fit) -> None:
    confidences = list(project.mentions.filter(gold=None).values_list("confidence", flat=True))
    accuracy = estimate_accuracy(confidences, _audits(project, tallies), _reviews(project))
    if accuracy is None:
        return
    agreed = agreement(_labels(tally.answers) for tally in tallies)
    now = progress(project)
    latest, previous, *_ = [*project.reports.order_by("-id")[:2], None, None]
    replaces = latest and (
        latest.answers == now.answers or (previous and latest.answers < REPORT_GROWTH * previous.answers)
    )
    with writing():
        Report(
            pk=latest.pk if latest and replaces else None,
            project=project,
            answers=now.answers,
            settled=now.settled,
            accuracy=accuracy.estimate,
            low=accuracy.low,
            high=accuracy.high,
            basis=accuracy.basis,
            raw_agreement=agreed.raw,
            krippendorff_alpha=agreed.alpha,
            agreement_note=agreed.reason,
            sway=result.sway,
            blind_sway=result.blind_sway,
        ).save()


def _labels(answers: list[records.Answer]) -> list[str]:
    return [answer.meaning for answer in answers if answer.meaning is not None]


def _audits(project: Project, tallies: Tallies) -> list[Audit]:
    sample = [
        Picked([member.item for member in group], position, tally.before_audit)
        for group in tallies.groups
        for position, tally in enumerate(group)
        if tally.before_audit is not None and tally.mention.label is None
    ]
    return audit(project.crowd, sample, tallies.standings)


def _reviews(project: Project) -> list[Audit]:
    return [Audit(*row) for row in project.spot_checks.values_list("claimed", "upheld")]
