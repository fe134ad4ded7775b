"""Prodigy's JSON Lines: a line for each task and annotator, so a text may come many times."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from msgspec import Struct, field, json

from annotation.errors import InputError
from annotation.formats.checks import ranked_candidates
from annotation.formats.grouping import grouped
from annotation.formats.json_keys import first_keys
from annotation.formats.json_lines import check_nesting, decode, filled_lines
from annotation.formats.marks import NOBODY, Annotated, Mark, assemble, labelled, link
from annotation.formats.offsets import Span
from annotation.formats.source import Source
from annotation.records import GivenAnswer, Outcome

GLIMPSED_LINES = 2000
# The options that entity linking recipes add to the candidates. Any other NIL_... takes no side.
OTHER_OPTIONS = {"NIL": Outcome.NOT_IN_KB, "NIL_otherLink": Outcome.NONE, "NIL_noNE": Outcome.BAD_SPAN}


class _Span(Struct):
    start: int
    end: int
    text: str | None = None
    label: str | None = None
    kb_id: str | int | None = None


class _Option(Struct):
    id: str | int


class _Task(Struct):
    text: str
    id: Any = None
    input_hash: Any = field(default=None, name="_input_hash")
    spans: list[_Span] | None = None
    options: list[_Option] | None = None
    accept: list[str | int] | None = None
    answer: str | None = None  # None until a person has seen the task
    meta: dict[str, Any] | None = None
    annotator: str | None = field(default=None, name="_annotator_id")
    session: str | None = field(default=None, name="_session_id")


TASK = json.Decoder(_Task, strict=False)


def recognises(opening: str) -> bool:
    return bool(first_keys(opening) & {"_input_hash", "_task_hash"}) or {"text", "spans"} <= first_keys(
        opening
    )


def read(source: Source) -> Iterator[Annotated]:
    taken = islice(filled_lines(source), GLIMPSED_LINES if source.glimpse else None)
    by_text = ((decode(line, TASK, source.at(n)).text, (n, line)) for n, line in taken)
    for text, lines in grouped(by_text):
        tasks = [(TASK.decode(line), source.at(number)) for number, line in lines]
        left_out = Counter[str]()
        marks = [mark for task, where in tasks for mark in _marks(task, where, left_out)]
        first, origin = tasks[0]
        check_nesting(first.meta, origin)
        # Prodigy gives each sentence its document's id, so only a file that it has not written keeps its own.
        own_id = first.input_hash is None and isinstance(first.id, str | int)
        document = assemble(str(first.id).strip() if own_id else "", text, marks, origin)
        document.extra, document.left_out = {"meta": first.meta} if first.meta else {}, left_out
        if all(task.spans is None for task, _ in tasks):
            document.mentions = None
        yield document


def _marks(task: _Task, where: str, left_out: Counter[str]) -> Iterator[Mark]:
    annotator = task.annotator or task.session or NOBODY
    if task.options and task.spans and len(task.spans) > 1:
        raise InputError(
            f"{where}: the task has one choice, but {len(task.spans)} spans that it may be about."
        )
    for given in task.spans or []:
        span = Span(given.start, given.end, given.text, where)
        mark = labelled(span, given.label or "", annotator)
        if given.kb_id:
            mark.answer = link(str(given.kb_id), annotator)
        if task.options:
            yield from _choices(task, mark, annotator)
        elif task.answer == "accept":
            yield mark
        elif task.answer == "reject" and mark.answer and mark.answer.entity and len(task.spans or []) == 1:
            yield replace(mark, answer=GivenAnswer(annotator, Outcome.NONE, shown=[mark.answer.entity]))
        elif task.answer == "reject":
            left_out["spans of rejected tasks"] += 1
        else:
            if mark.answer and task.answer is None:
                left_out['labels of tasks without `"answer": "accept"`'] += 1
            yield replace(mark, answer=None)


def _choices(task: _Task, mark: Mark, annotator: str) -> Iterator[Mark]:
    shown = [id for option in task.options or [] if _outcome(id := str(option.id)) == Outcome.ENTITY]
    mark = replace(
        mark, answer=None, candidates=ranked_candidates([(id, None) for id in shown], mark.span.where)
    )
    yield mark
    if task.answer == "ignore":
        yield replace(mark, answer=GivenAnswer(annotator, Outcome.UNSURE, shown=shown))
    for chosen in map(str, task.accept or [] if task.answer == "accept" else []):
        outcome = _outcome(chosen)
        entity = chosen if outcome == Outcome.ENTITY else None
        yield replace(mark, answer=GivenAnswer(annotator, outcome, entity, shown))


def _outcome(option: str) -> Outcome:
    return OTHER_OPTIONS.get(option, Outcome.UNSURE if option.startswith("NIL_") else Outcome.ENTITY)
