"""Mentions with their answers, in the shape that the worker model takes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import mode
from typing import Any

from django.db.models import Q, QuerySet

from annotation import records
from annotation.consensus import Item, Standing, weigh_all
from annotation.database import in_batches
from annotation.models import Answer, Document, Mention, Project, Purpose, Worker
from annotation.models.corpus import LARGEST_GROUP
from annotation.models.work import read_standing
from annotation.prepared import prepared
from annotation.queries.retired import as_merged

DOCUMENTS_AT_ONCE = 200
# A careless worker's answers stay in: the model gives them no weight, and learns from them how many
# newcomers to expect of that kind.
LEFT_OUT = (Worker.Status.TOO_FAST, Worker.Status.BLOCKED, Worker.Status.WITHDRAWN)


@dataclass(slots=True)
class Tally:
    """One mention's current answers, oldest first."""

    mention: Mention
    answers: list[records.Answer] = field(default_factory=list)
    counted: int = 0
    votes: int = 0
    before_audit: int | None = None  # how many answers it had when its audit began
    audited_as: set[str | None] = field(default_factory=set)  # what the counted answers have meant since

    def add(self, answer: records.Answer, purpose: str, status: str) -> None:
        if status in LEFT_OUT:
            return
        if purpose == Purpose.AUDIT and self.before_audit is None:
            self.before_audit = len(self.answers)
        self.answers.append(answer)
        if status in Worker.WORKING:
            self.counted += 1
            self.votes += answer.outcome != records.Outcome.UNSURE
            if self.before_audit is not None:
                self.audited_as.add(answer.meaning)

    @property
    def choice(self) -> str:
        """The trusted answer, or else the entity that most workers chose, or else NIL."""
        if self.mention.label is not None:
            return self.mention.label
        return mode([answer.entity for answer in self.answers if answer.entity] or [records.NIL])

    @property
    def item(self) -> Item:
        mention = self.mention
        return Item(mention.prior, self.answers, mention.label, linked=bool(mention.suggestion))


@dataclass
class Tallies:
    """Whole groups of mentions, and the standing of each worker who answered them."""

    groups: list[list[Tally]]
    standings: dict[int, Standing]

    def __iter__(self) -> Iterator[Tally]:
        return (tally for group in self.groups for tally in group)

    def weigh(self, project: Project) -> Iterator[tuple[Tally, records.Consensus]]:
        items = [[tally.item for tally in group] for group in self.groups]
        return zip(self, weigh_all(project.crowd, items, self.standings), strict=True)


def without_answers(mentions: Iterable[Mention]) -> Tallies:
    groups: defaultdict[tuple[int, int], list[Tally]] = defaultdict(list)
    for mention in mentions:
        groups[mention.document_id, mention.group].append(Tally(mention))
    return Tallies(list(groups.values()), {})


def _answers(of_mentions: Q) -> QuerySet[Answer, Any]:
    current = Answer.objects.filter(of_mentions, superseded=False).order_by("id")
    return current.values_list(
        *("mention_id", "worker_id", "task__shown", "outcome", "entity", "task__suggestion"),
        *("task__purpose", "worker__status", "worker__stored_standing"),
        *("project__has_merges", "project__kb"),
    )


@prepared
def _few_answers(mention_ids: list[int]) -> QuerySet[Answer, Any]:
    # Not `__in`, which on a foreign key insists on seeing the numbers themselves.
    return _answers(Q(*[("mention", mention_id) for mention_id in mention_ids], _connector=Q.OR))


def read_tallies(mentions: Sequence[Mention], *, with_checks: bool = False) -> Tallies:
    """`with_checks` also reads the answers on gold. They can be thousands, and tell only about workers."""
    tallies = without_answers(mentions)
    by_id = {tally.mention.pk: tally for tally in tallies if with_checks or tally.mention.gold is None}
    rows = _few_answers([*by_id]) if len(by_id) <= LARGEST_GROUP else [*_answers(Q(mention__in=[*by_id]))]
    answers = [records.Answer(row[1], row[2], records.Outcome(row[3]), row[4], row[5]) for row in rows]
    if rows and rows[0][-2]:
        answers = as_merged(Project(has_merges=True, kb_id=rows[0][-1]), answers)
    for answer, (mention, worker, *_, purpose, status, standing, _, _) in zip(answers, rows, strict=True):
        by_id[mention].add(answer, purpose, status)
        if worker not in tallies.standings:
            tallies.standings[worker] = read_standing(standing)
    return tallies


def with_mentions(
    documents: QuerySet[Document], mentions: QuerySet[Mention] | None = None
) -> Iterator[tuple[list[Document], list[Mention]]]:
    """Documents a few at a time, with all their mentions, or with those among `mentions`."""
    mentions = Mention.objects.all() if mentions is None else mentions
    for batch in in_batches(documents, DOCUMENTS_AT_ONCE):
        yield batch, list(mentions.filter(document__in=[d.pk for d in batch]).order_by("id"))
