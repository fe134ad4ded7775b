"""Aggregates a study's exported answers. They record what was shown, so the live worker model reads them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import attrgetter

from annotation.consensus import Item, reliability
from annotation.errors import InputError
from annotation.formats.answer_table import StudyAnswer
from annotation.records import Answer, Mention, Outcome
from learning.crowd.aggregate import METHODS, Aggregation, WorkerRating, alphas
from learning.crowd.fit import fit
from learning.crowd.labels import Labels


def aggregate_study(rows: Iterable[StudyAnswer], method: str, gold: Mapping[str, str]) -> Aggregation:
    """NIL is the empty label. A repeated row counts once."""
    answers = sorted(set(rows))
    if method == "best":
        return _by_worker_model(answers, gold)
    votes = [
        (a.item, a.worker, a.entity) for a in answers if a.outcome not in (Outcome.UNSURE, Outcome.BAD_SPAN)
    ]
    if not votes:
        raise InputError("Every answer is `unsure` or `bad_span`, so there are no votes to count.")
    return METHODS[method](Labels.of(votes, gold))


def _by_worker_model(answers: list[StudyAnswer], gold: Mapping[str, str]) -> Aggregation:
    given = Counter(answer.worker for answer in answers)
    numbers = {name: number for number, name in enumerate(sorted(given))}
    names: list[str] = []
    groups: list[list[Item]] = []
    for _, in_group in groupby(answers, attrgetter("group")):
        groups.append([])
        for name, rows in groupby(in_group, attrgetter("item")):
            names.append(name)
            groups[-1].append(_item(list(rows), numbers, gold.get(name)))
    result = fit(groups)
    found = dict(zip(names, (consensus for group in result.consensus for consensus in group), strict=True))

    def workers() -> list[WorkerRating]:
        alpha = alphas([Mention(0, 0, gold=i.gold, answers=i.answers) for group in groups for i in group])
        trust = {name: reliability(result.crowd, result.standings[n]) for name, n in numbers.items()}
        return [
            WorkerRating(name, given[name], r.accuracy, r.low, r.high, alpha.get(numbers[name]))
            for name, r in trust.items()
        ]

    items = sorted(found)
    return Aggregation(items, [found[i].entity for i in items], [found[i].confidence for i in items], workers)


def _item(rows: list[StudyAnswer], workers: Mapping[str, int], gold: str | None) -> Item:
    """The export holds no priors, so the candidates that were shown start level."""
    shown = sorted({entity for row in rows for entity in row.shown})
    answers = [
        Answer(workers[row.worker], list(row.shown), row.outcome, row.entity or None, row.suggestion or None)
        for row in rows
    ]
    return Item({entity: 1 / len(shown) for entity in shown}, answers, gold)
