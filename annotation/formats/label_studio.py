"""Label Studio's JSON export. The results on one span hold its labels, and what names its entity."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, json

from annotation.errors import InputError
from annotation.formats.json_keys import first_keys
from annotation.formats.json_lines import check_nesting, decode, filled_lines
from annotation.formats.marks import LIKE_AN_ID, NOBODY, Annotated, Mark, assemble, labelled, link
from annotation.formats.offsets import Span
from annotation.formats.source import Source


class _Value(Struct):
    start: int | str | None = None  # an XPath in HTML
    end: int | str | None = None
    text: str | list[str] | None = None  # a quote, or what was typed
    labels: list[str] = []
    choices: list[str] = []
    taxonomy: list[list[str]] = []


class _Result(Struct):
    to_name: str = ""
    value: _Value | None = None


class _Account(Struct):
    id: int | None = None
    email: str = ""


class _Annotation(Struct):
    result: list[_Result] | None = None
    completed_by: int | str | _Account | None = None
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(Struct):
    data: dict[str, Any]
    id: int | str | None = None
    annotations: list[_Annotation] | None = None
    completions: list[_Annotation] | None = None  # their name before version 1.0
    predictions: list[_Annotation | int] | None = None


TASK = json.Decoder(_Task, strict=False)


def recognises(opening: str) -> bool:
    keys = first_keys(opening)
    if "text" in keys or not keys & {"annotations", "completions", "predictions", "data"}:
        return False
    return '"completed_by"' in opening or '"from_name"' in opening or {"annotations", "data"} <= keys


def read(source: Source) -> Iterator[Annotated]:
    for count, (number, line) in enumerate(filled_lines(source), 1):
        where = f"{source.at(number)}, task {count}"
        yield _document(decode(line, TASK, where), where)


def _document(task: _Task, where: str) -> Annotated:
    done = [one for one in task.annotations or task.completions or [] if not one.was_cancelled]
    predicted = [] if done else [one for one in task.predictions or [] if isinstance(one, _Annotation)][-1:]
    left_out = Counter[str]()
    marks = [mark for one in done or predicted for mark in _marks(one, where, left_out)]
    if not done:  # a model's spans are worth asking about, but its labels are no votes
        marks = [Mark(mark.span, type=mark.type) for mark in marks]
    field = _text_field(task, done or predicted, marks, where)
    document = assemble("" if task.id is None else str(task.id), task.data.pop(field), marks, where)
    check_nesting(task.data, where)
    document.extra, document.left_out = {"data": task.data} if task.data else {}, left_out
    document.mentions = document.mentions if done or marks else None
    return document


def _text_field(task: _Task, annotations: list[_Annotation], marks: list[Mark], where: str) -> str:
    """The export does not say which field a region lies in: its `to_name` is only a part of the page."""
    texts = {key: value for key, value in task.data.items() if isinstance(value, str)}
    if not texts:
        raise InputError(f"{where}: the task's `data` holds no text.")
    named = {result.to_name for one in annotations for result in one.result or []}
    spans = [mark.span for mark in marks if mark.span.quote]

    def fit(key: str) -> tuple[int, ...]:
        text = texts[key]
        return sum(text[s.start : s.end] == s.quote for s in spans), key in named, key == "text", len(text)

    return max(texts, key=fit)


def _marks(annotation: _Annotation, where: str, left_out: Counter[str]) -> Iterator[Mark]:
    regions: dict[tuple[int, int], list[_Value]] = {}
    for result in annotation.result or []:
        if result.value is None or result.value.start is None:
            left_out["relations and labels of whole documents"] += 1
        elif isinstance(result.value.start, int) and isinstance(result.value.end, int):
            regions.setdefault((result.value.start, result.value.end), []).append(result.value)
        else:
            raise InputError(f"{where}: its regions lie in HTML or audio, and cannot be placed in a text.")
    for (start, end), values in regions.items():
        span = Span(start, end, next((v.text for v in values if isinstance(v.text, str)), None), where)
        annotator = _annotator(annotation)
        said = [word for value in values for word in _said(value) if word.strip()]
        labels = [labelled(span, label, annotator) for value in values for label in value.labels]
        # Beside an id, the rest is a remark or a grade.
        entities = [word for word in said if LIKE_AN_ID.fullmatch(word.strip())] or said
        for mark in [*labels, *(Mark(span, link(entity, annotator)) for entity in entities)] or [Mark(span)]:
            mark.overrules = annotation.ground_truth
            yield mark


def _said(value: _Value) -> list[str]:
    typed = value.text if isinstance(value.text, list) else []
    return [*typed, *value.choices, *(path[-1] for path in value.taxonomy if path)]


def _annotator(annotation: _Annotation) -> str:
    who = annotation.completed_by
    name = (who.id or who.email) if isinstance(who, _Account) else who
    return f"Label Studio {name}" if name else NOBODY
