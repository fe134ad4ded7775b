"""The project as tables, each declared once for CSV, XLSX, Parquet, the dataset card and Croissant."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple

import msgspec
from django.db.models import Count, F

from annotation.database import in_batches
from annotation.exports.documents import DECIMALS
from annotation.exports.reading import Batch, Export, as_text
from annotation.formats import write_table
from annotation.models import Worker
from annotation.queries.retired import successors

Row = Sequence[Any]


class Column(NamedTuple):
    name: str
    type: type  # str, int, float or bool; any cell may be None
    description: str
    many: bool = False  # a cell is a list of that type


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: list[Column]
    rows: Callable[[Export], Iterator[Row]]

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]

    def flat_rows(self, export: Export) -> Iterator[Row]:
        """For a spreadsheet: lists as JSON, and truth as 1 or 0."""
        lists = [place for place, column in enumerate(self.columns) if column.many]
        truths = [place for place, column in enumerate(self.columns) if column.type is bool]
        for row in map(list, self.rows(export)):
            for place in lists:
                row[place] = _as_json(tuple(row[place]))
            for place in truths:
                row[place] = int(row[place])
            yield row


@lru_cache(maxsize=1000)
def _as_json(items: tuple[str, ...]) -> str:
    return json.dumps(items, ensure_ascii=False)


SPAN = [
    Column("document", str, "The document's id."),
    Column("start", int, "Where the mention starts, in Unicode code points from 0."),
    Column("end", int, "Where it ends, in code points, end excluded."),
]
MENTION = Column("mention", str, "The mention's text.")
WORKER = Column("worker", str, "A pseudonym, the same in every export of the project.")


def _links(export: Export) -> Iterator[Row]:
    for batch in export.batches("Writing links"):
        names, counts = batch.linked("name"), batch.answer_counts
        for document, results in batch.results:
            for result in results:
                (name,) = names.get(result.entity, [None])
                yield (
                    *(document.id, result.start, result.end, document.text[result.start : result.end]),
                    *(result.entity or None, name, round(result.confidence, DECIMALS)),
                    *(result.source, counts[result.id]),
                )


LINKS = Table(
    "links",
    "Each mention once, with its best entity.",
    [
        *SPAN,
        MENTION,
        Column("entity", str, "The entity's id; null if no entity of the knowledge base fits."),
        Column("entity_name", str, "Its name."),
        Column("confidence", float, "The probability that `entity` is right."),
        Column("source", str, "Who settled it: gold, review, crowd or machine. If open, it is only a guess."),
        Column("answers", int, "How many workers' answers it has, checks and audits included."),
    ],
    _links,
)


class Given(NamedTuple):
    """An answer, with the ids that the KB has today."""

    mention_id: int
    document_id: int
    worker: int
    start: int
    end: int
    shown: list[str]
    outcome: str
    choice: str | None
    suggestion: str | None
    run: int | None
    purpose: str
    time: datetime
    seconds: float
    surplus: bool
    credited: bool
    comment: str
    status: str


def given_answers(batch: Batch) -> list[Given]:
    rows = batch.answers.order_by("mention__document", "mention", "id").values_list(
        *("mention", "mention__document", "worker", "mention__start", "mention__end", as_text("task__shown")),
        *("outcome", "entity", "task__suggestion", "task__run", "task__purpose", "created", "seconds"),
        *("surplus", "credited", "comment", "worker__status"),
    )
    answers = [Given._make((*row[:5], msgspec.json.decode(row[5]), *row[6:])) for row in rows]
    named = (key for answer in answers for key in (*answer.shown, answer.choice) if key)
    if new := successors(batch.export.project, named):
        return [
            answer._replace(
                shown=list(dict.fromkeys(new.get(key, key) for key in answer.shown)),
                choice=answer.choice and new.get(answer.choice, answer.choice),
                suggestion=answer.suggestion and new.get(answer.suggestion, answer.suggestion),
            )
            for answer in answers
        ]
    return answers


def _answers(export: Export) -> Iterator[Row]:
    for batch in export.batches("Writing answers"):
        for a in given_answers(batch):
            document = batch.documents[a.document_id]
            yield (
                *(export.pseudonyms[a.worker], document.id, a.start, a.end, document.text[a.start : a.end]),
                *(a.shown, a.outcome, a.choice, a.suggestion, a.run, a.purpose),
                *(a.time.isoformat(timespec="milliseconds"), round(a.seconds, 3)),
                *(a.surplus, a.credited, a.comment, a.status),
            )


ANSWERS = Table(
    "answers",
    "Each answer: worker, mention, candidates shown and choice.",
    [
        WORKER,
        *SPAN,
        MENTION,
        Column("candidates", str, "The ids shown, in display order.", many=True),
        Column("outcome", str, "entity, none (not among those shown), not_in_kb, unsure or bad_span."),
        Column("choice", str, "The id chosen, with the outcome entity. It may come from search."),
        Column("suggestion", str, "The candidate that was marked as the linker's choice, if any."),
        Column("run", int, "The linker's run behind the task."),
        Column("purpose", str, "label, audit, check, qualification, or imported from earlier work."),
        Column("time", str, "When it was given (ISO 8601, UTC)."),
        Column("seconds", float, "How long it took."),
        Column("surplus", bool, "It came after its lease, when no answer was wanted any more."),
        Column("credited", bool, "It counted towards the worker's pay."),
        Column("comment", str, "The worker's own words."),
        Column("worker_status", str, "active, trusted, or stopped as careless, too_fast or blocked."),
    ],
    _answers,
)


def _workers(export: Export) -> Iterator[Row]:
    project = export.project
    given = dict(project.answers.filter(superseded=False).values_list("worker").annotate(Count("id")))
    workers = project.workers.exclude(status=Worker.Status.WITHDRAWN).defer("consented_to")
    for batch in in_batches(workers):
        export.progress("Writing workers", 0)
        for worker in batch:
            rating = worker.reliability
            figures = (rating.accuracy, rating.low, rating.high, rating.careless, worker.alpha)
            yield (
                *(export.pseudonyms[worker.pk], worker.status, given.get(worker.pk, 0)),
                *(worker.checks, worker.checks_passed),
                *(figure and round(figure, DECIMALS) for figure in figures),
            )


WORKERS = Table(
    "workers",
    "Each worker, with how far they are trusted.",
    [
        WORKER,
        Column("status", str, "active, trusted, or stopped as careless, too_fast or blocked."),
        Column("answers", int, "All that they gave in the project, whatever the filter."),
        Column("checks", int, "Their tasks whose answer was known."),
        Column("checks_passed", int, "Those of them that they got right."),
        Column("reliability", float, "The chance that they answer a typical task rightly."),
        Column("reliability_low", float, "The lower end of its 90% interval."),
        Column("reliability_high", float, "The upper end."),
        Column("careless", float, "The probability that their answers carry next to no information."),
        Column("alpha", float, "DeCL's weight α; null if no choice of theirs has been weighed."),
    ],
    _workers,
)


def for_export(table: Table, export: Export) -> Table:
    """Where an owner has asked who the workers are, that is added at the right."""
    if not export.options.identified or table.columns[0] != WORKER:
        return table
    workers = export.project.workers.annotate(prolific_id=F("participant__prolific_id")).defer("consented_to")
    known = {export.pseudonyms[worker.pk]: (str(worker), worker.prolific_id) for worker in workers}
    columns = [
        Column("worker_name", str, "As on the pages."),
        Column("prolific_id", str, "If from Prolific."),
    ]
    return Table(
        table.name,
        table.description,
        table.columns + columns,
        lambda export: ((*row, *known[row[0]]) for row in table.rows(export)),
    )


def write_csv(table: Table, export: Export, out: BinaryIO) -> None:
    table = for_export(table, export)
    write_table(out, table.header, table.flat_rows(export))
