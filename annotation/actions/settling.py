"""Keeps each mention's consensus, and what it needs next, in step with the answers.

An answer settles its own group at once. The `settle` job then brings the whole project up to date with
what has been learnt about the workers. It computes outside any transaction and skips rows that changed
meanwhile, so it never holds up an answer.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from operator import attrgetter
from typing import Any

import numpy as np
from django.db.models import F, QuerySet
from django.utils import timezone

from annotation import asking
from annotation.consensus import bad_span_probability
from annotation.database import BATCH, batched, locked, update_rows, writing
from annotation.models import Concern, Document, Mention, Project
from annotation.prepared import prepared
from annotation.queries.progress import answered_documents, has_new_evidence, last_answer_id, wants_answers
from annotation.queries.retired import retired_entities
from annotation.queries.tallies import DOCUMENTS_AT_ONCE, Tallies, Tally, read_tallies, with_mentions
from annotation.records import NIL, Consensus, Outcome

COUNT_FIELDS = ["counted", "votes", "upheld"]
SETTLED_FIELDS = ["entity", "confidence", "ranking", "objection", *COUNT_FIELDS, *asking.PLAN_FIELDS]
ORDER_FIELDS = ["hard", "priority", "stake", "reach"]
VERDICT_FIELDS = [name for name in asking.PLAN_FIELDS if name not in ORDER_FIELDS]
BULKY_FIELDS = ["name", "extra", "candidates", "suggestion", "ranking"]

RANKING_LENGTH = 20
LIKELY_BAD_SPAN = 0.9
SURE_LINKER = 0.95
NOTICEABLE = 0.002  # a smaller change of confidence is not worth a write
REST = 8  # times as long as the job took, before it runs again for new answers alone
ALWAYS_SWEPT, SWEPT_FOR_AN_ANSWER = 50_000, 50  # mentions
LEAST_REST = timedelta(seconds=1)


class RulesChanged(Exception):
    """The settings changed under a job. Whoever changed them plans anew."""


@prepared
def lock_group(document_id: int, group: int) -> QuerySet[Mention]:
    return locked(Mention.objects.filter(document=document_id, group=group)).order_by("id")


def save_group(project: Project, tallies: Tallies, weighed: list[Consensus] | None = None) -> None:
    """Settle mentions that `lock_group` gave."""
    settle(project, tallies, weighed)
    update_rows([tally.mention for tally in tallies], [*SETTLED_FIELDS, "held"], versioned=True)


def settle(project: Project, tallies: Tallies, weighed: list[Consensus] | None = None) -> None:
    """Set the SETTLED_FIELDS of the mentions, without saving them. A caller may have `weighed` them."""
    retired = retired_entities(project, (tally.choice for tally in tallies))
    for tally, consensus in zip(tallies, weighed, strict=True) if weighed else tallies.weigh(project):
        mention = tally.mention
        ranking = [(e, round(p, 5)) for e, p in consensus.probabilities.items() if e != NIL]
        mention.ranking = ranking[:RANKING_LENGTH]
        mention.entity = consensus.entity
        mention.confidence = consensus.confidence if mention.label is None else 1
        mention.counted, mention.votes = tally.counted, tally.votes
        mention.upheld = consensus.entity in tally.audited_as
        gone = bool(retired) and tally.choice in retired
        mention.objection = Concern.RETIRED if gone else _objection(project, tallies, tally, consensus)
        asking.plan(project, mention)


def _objection(project: Project, tallies: Tallies, tally: Tally, consensus: Consensus) -> str:
    blamed = any(answer.outcome == Outcome.BAD_SPAN for answer in tally.answers)
    if blamed and bad_span_probability(project.crowd, tally.item, tallies.standings) >= LIKELY_BAD_SPAN:
        return Concern.BAD_SPAN
    suggested, probability = tally.mention.suggestion[0] if tally.mention.suggestion else (NIL, 0)
    if tally.votes and probability >= SURE_LINKER and suggested != consensus.entity:
        return Concern.DISAGREEMENT
    return ""


def settle_project(project: Project, refit: Callable[[Project], None]) -> None:
    """Bring every mention up to date. `refit` first stores what can be learnt about the workers."""
    if project.settled_rules != project.rules_version:
        plan_project(project)
    if not has_new_evidence(project):
        return
    start, last_answer = time.monotonic(), last_answer_id(project)
    refit(project)
    with suppress(RulesChanged):
        sweeps = _is_worth_a_sweep(project)
        if not sweeps:
            for documents in batched(sorted(answered_documents(project)), DOCUMENTS_AT_ONCE):
                _settle_documents(project, project.documents.filter(pk__in=documents))
        if sweeps or not wants_answers(project):
            _settle_documents(project, project.documents.all())
            plan_project(project)
            project.swept_answer = last_answer
        rest = max(LEAST_REST, timedelta(seconds=REST * (time.monotonic() - start)))
        Project.objects.filter(pk=project.pk).update(
            settled_answer=last_answer,
            swept_answer=project.swept_answer,
            settled_evidence=project.evidence_version,
            settle_after=timezone.now() + rest,
            revision=F("revision") + 1,
        )


def _is_worth_a_sweep(project: Project) -> bool:
    """A few more answers hardly change what is thought of a large project's other documents."""
    if project.evidence_version != project.settled_evidence:
        return True
    new = project.answers.filter(id__gt=project.swept_answer).count()
    return not project.mentions.order_by()[max(ALWAYS_SWEPT, new * SWEPT_FOR_AN_ANSWER) :].exists()


def _settle_documents(project: Project, documents: QuerySet[Document]) -> None:
    for _, mentions in with_mentions(documents.only("project"), Mention.objects.defer("name", "extra")):
        _settle_again(project, mentions)


def _settle_again(project: Project, mentions: Sequence[Mention]) -> None:
    exact = attrgetter("entity", "objection", "source", "concern", "wanted", *COUNT_FIELDS)
    before = [(exact(m), m.confidence, [entity for entity, _ in m.ranking[:3]]) for m in mentions]
    settle(project, read_tallies(mentions))
    changed = (
        mention
        for mention, (fields, confidence, leaders) in zip(mentions, before, strict=True)
        if exact(mention) != fields
        or abs(mention.confidence - confidence) > NOTICEABLE * min(1, 10 * (1 - confidence))
        or [entity for entity, _ in mention.ranking[:3]] != leaders
    )
    _save(project, changed, SETTLED_FIELDS)


def plan_project(project: Project) -> None:
    """Decide from the confidences as they stand which mentions need answers, and in what order."""
    outlooks = np.fromiter(() if project.fixed_overlap else _outlooks(project), asking.OUTLOOK)
    stakes = asking.stakes(project, outlooks)
    project.threshold = asking.threshold(project, outlooks, stakes)
    project.audit_share = asking.audit_share(project, len(outlooks))
    weights = np.column_stack([stakes, asking.reaches(outlooks, stakes)])
    unchanged = Project.objects.filter(pk=project.pk, rules_version=project.rules_version)
    unchanged.update(threshold=project.threshold, audit_share=project.audit_share)

    # Most often only the order changes, which spares the indexes on the verdict.
    verdict, order = attrgetter(*VERDICT_FIELDS), attrgetter(*ORDER_FIELDS)
    ids, last = outlooks["id"].copy(), 0
    with suppress(RulesChanged):
        while mentions := _to_plan(project.pk, last):
            here = slice(*ids.searchsorted([last, last := mentions[-1].pk], "right"))
            weight = dict(zip(ids[here].tolist(), weights[here].tolist(), strict=True))
            judged, moved = [], []
            for mention in mentions:
                before = verdict(mention), order(mention)
                mention.stake, mention.reach = weight.get(mention.pk, (1, 1))
                asking.plan(project, mention)
                if verdict(mention) != before[0]:
                    judged.append(mention)
                elif order(mention) != before[1]:
                    moved.append(mention)
            _save(project, judged, asking.PLAN_FIELDS)
            _save(project, moved, ORDER_FIELDS)
        unchanged.update(settled_rules=project.rules_version, revision=F("revision") + 1)


def _outlooks(project: Project) -> Iterator[tuple[float, ...]]:
    last = 0
    while rows := _outlook_rows(project.pk, last):
        for last, name, document, group, *rest in rows:
            yield last, hash(name), document << 20 | group, *rest


@prepared
def _outlook_rows(project_id: int, after: int) -> QuerySet[Mention, tuple[Any, ...]]:
    rows = Mention.objects.filter(project=project_id, id__gt=after, gold=None).order_by("id")
    return rows.values_list("id", "name", "document", "group", "confidence", "votes", "counted")[: 10 * BATCH]


@prepared
def _to_plan(project_id: int, after: int) -> QuerySet[Mention]:
    return (
        Mention.objects.filter(project=project_id, id__gt=after).defer(*BULKY_FIELDS).order_by("id")[:BATCH]
    )


def _save(project: Project, mentions: Iterable[Mention], fields: list[str]) -> None:
    for batch in batched(mentions):
        with writing():
            if not Project.objects.filter(pk=project.pk, rules_version=project.rules_version).exists():
                raise RulesChanged
            update_rows(batch, fields, versioned=True)
