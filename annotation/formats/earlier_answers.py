"""Tables of earlier crowd work: a row for each answer, from Crowdlink, Mechanical Turk or anywhere else."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import msgspec

from annotation.errors import InputError
from annotation.formats import checks, limits
from annotation.formats.headers import Header, MissingColumns, column_name
from annotation.formats.source import Source
from annotation.formats.tables import list_items, open_table, rows_below
from annotation.records import GivenAnswer, Outcome

# Each column, with the other headings that it is known by.
_HEADINGS = {
    "worker": ["worker_id", "workerid", "annotator", "annotator_id", "rater", "coder"],
    "mention": ["mention_id", "item", "item_id", "task", "task_id"],
    "document": ["document_id", "doc", "doc_id"],
    "start": ["begin", "start_offset"],
    "end": ["end_offset"],
    "candidates": ["shown", "options"],
    "choice": ["answer", "label", "entity", "response"],
    "outcome": [],
    "seconds": ["worktimeinseconds", "work_time_in_seconds"],
}
COLUMNS = list(_HEADINGS)
SYNONYMS = {
    column: [*others, *(f"input_{name}" for name in (column, *others) if column not in ("choice", "outcome"))]
    for column, others in _HEADINGS.items()
} | {"assignmentid": ["assignment_id"], "assignmentstatus": ["assignment_status"]}
PLACE = ("document", "start", "end")
NAMED_BY_PLACE = re.compile(r"(.+):([0-9]{1,9})-([0-9]{1,9})", re.DOTALL)
OFFSET = re.compile(r"([0-9]{1,9})(?:\.0+)?")
# What a choice may say in place of an id, as `column_name` spells it.
WORDS = {
    **{outcome.value: outcome for outcome in Outcome if outcome != Outcome.ENTITY},
    **dict.fromkeys(["null", "none_of_these", "none_of_the_above"], Outcome.NONE),
    "nil": Outcome.NOT_IN_KB,
    "not_sure": Outcome.UNSURE,
}
UNCOUNTED = ("too_fast", "blocked", "withdrew")  # of `worker_status` in Crowdlink's export

Place = tuple[str, int, int]  # a document's id, start and end
IDS = msgspec.json.Decoder(list[str | int])
FORM = msgspec.json.Decoder(list[dict[str, Any]])


@dataclass(slots=True)
class EarlierAnswer:
    mention: str  # its own id, or with a place perhaps its text
    place: Place | None
    given: GivenAnswer
    where: str
    suggestion: str | None = None
    exported: datetime | None = None  # when it was given, if the row is from Crowdlink's export


def recognises(source: Source) -> bool:
    try:
        _Table(source)
    except InputError:
        return False
    return True


def read(source: Source, left_out: Counter[str]) -> Iterator[EarlierAnswer]:
    """`left_out` counts the rows that hold no answer to take, by a phrase."""
    table = _Table(source)
    assignments: set[str] = set()
    rows = 0
    for rows, (line, row) in enumerate(table.rows, 1):  # noqa: B007
        where, assignment = source.at(line), row.get("assignmentid")
        if assignment in assignments:
            left_out["repeated assignments"] += 1
        elif row.get("assignmentstatus", "").casefold() == "rejected" or (assignment and row.get("reject")):
            left_out["rejected assignments"] += 1
        elif row.get("worker_status") in UNCOUNTED:
            left_out["answers of workers who were blocked or too fast"] += 1
        elif not (choice := table.choice(row, where)) and assignment:
            left_out["assignments with no choice"] += 1
        else:
            yield _answer(row, choice, where)
        if assignment:
            assignments.add(assignment)
    if not rows:
        raise InputError(f"{source.name}: the file holds no answers.")


class _Table:
    """Mechanical Turk puts a form's field in `Answer.FIELD`, in a column for each option, or in JSON."""

    def __init__(self, source: Source) -> None:
        if unknown := source.columns.keys() - {*COLUMNS}:
            raise InputError(f"Answers have no column `{min(unknown)}`. They have: {', '.join(COLUMNS)}.")
        self._field = column_name(source.columns.get("choice", "")).removeprefix("answer_")
        others = {column: heading for column, heading in source.columns.items() if column != "choice"}
        header, lines = open_table(replace(source, columns=others), ["worker"], SYNONYMS)
        self._form = {
            column: cell.split(".", 2)[1:]
            for cell, column in zip(header.cells, header.columns, strict=True)
            if cell.casefold().startswith("answer.") and column.startswith("answer_")
        }
        if not self._form or column_name(source.columns.get("choice", "")) in {*header.columns} - {
            *self._form
        }:
            self._form = {}
            header, lines = open_table(source, ["worker", "choice"], SYNONYMS)
        self.rows = rows_below(header, lines, source, ["worker", *_naming(header, source)])

    def choice(self, row: dict[str, str], where: str) -> str:
        if not self._form:
            return row["choice"]
        fields = self._fields(row, where)
        names = (
            [self._field]
            if self._field
            else [name for name in ["choice", *SYNONYMS["choice"]] if name in fields]
        )
        if len(names := names[:1] or [*fields]) > 1:
            raise InputError(
                f"{where}: the form has the fields {', '.join(names)[:200]}. Say which is the choice, "
                f"as in choice=Answer.{names[0]}."
            )
        if fields and names[0] not in fields and "answer_taskanswers" not in self._form:
            raise InputError(
                f"{where}: the form has no field `{names[0]}`. It has: {', '.join(fields)[:200]}."
            )
        value = fields.get(names[0]) if names else None
        if not isinstance(value, dict):
            return "" if value in (None, "{}") else str(value).strip()
        ticked = [option for option, on in value.items() if str(on).casefold() == "true"]
        if len(ticked) > 1:
            raise InputError(
                f"{where}: both {ticked[0]!r} and {ticked[1]!r} are ticked. Keep one, or drop the row."
            )
        return "".join(ticked)

    def _fields(self, row: dict[str, str], where: str) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for column, (name, *option) in self._form.items():
            if column == "answer_taskanswers":
                for form in _decoded(row[column] or "[]", FORM, "`Answer.taskAnswers`", where):
                    fields |= {column_name(key): value for key, value in form.items()}
            elif option and isinstance(fields.setdefault(column_name(name), {}), dict):
                fields[column_name(name)][option[0]] = row[column]
            else:
                fields[column_name(name)] = row[column]
        return fields


def _naming(header: Header, source: Source) -> list[str]:
    """The columns that say which mention a row is about."""
    if all(map(header.has, PLACE)):
        return [*PLACE]
    if header.has("mention"):
        return ["mention"]
    raise MissingColumns(
        source.at(header.line or 1), ["mention", "document`, `start` and `end"], header.cells
    )


def _answer(row: dict[str, str], choice: str, where: str) -> EarlierAnswer:
    shown = _candidates(row, where)
    outcome = _outcome(row, choice, where)
    if outcome == Outcome.ENTITY:
        checks.check_id(choice, "`choice`", where)
    shown = shown and [id for id in shown if "outcome" in row or column_name(id) not in WORDS]
    entity = choice if outcome == Outcome.ENTITY else None
    given = GivenAnswer(row["worker"], outcome, entity, shown, _seconds(row.get("seconds", ""), where))
    answer = EarlierAnswer(
        row.get("mention", ""), _place(row, where), given, where, row.get("suggestion") or None
    )
    if "purpose" in row:
        with suppress(ValueError):  # a spreadsheet may have rewritten it
            answer.exported = datetime.fromisoformat(row.get("time", ""))
    return answer


def _outcome(row: dict[str, str], choice: str, where: str) -> Outcome:
    if stated := column_name(row.get("outcome", "")):
        if stated != Outcome.ENTITY and stated not in WORDS:
            raise InputError(f"{where}: `outcome` must be one of {', '.join(Outcome)}.")
        if stated != Outcome.ENTITY and choice and column_name(choice) not in WORDS:
            raise InputError(f"{where}: `choice` names an entity, but `outcome` is {stated}.")
        return WORDS.get(stated, Outcome.ENTITY)
    if not choice:
        raise InputError(f"{where}: the `choice` cell is empty. Write an id, none, not_in_kb or unsure.")
    return WORDS.get(column_name(choice), Outcome.ENTITY)


def _candidates(row: dict[str, str], where: str) -> list[str] | None:
    cell = row.get("candidates", "")
    if not cell:
        return None
    if cell.startswith("["):
        as_json = cell if '"' in cell else cell.replace("'", '"')  # pandas writes a list as Python does
        ids = [str(id).strip() for id in _decoded(as_json, IDS, "`candidates`", where)]
    else:
        ids = list_items(cell, commas=not re.search("[|;]", cell))
    limits.enforce(len(ids), limits.CANDIDATES_PER_MENTION, "candidates for a mention", where)
    return list(dict.fromkeys(filter(None, ids)))


def _decoded(cell: str, decoder: "msgspec.json.Decoder[list[Any]]", what: str, where: str) -> list[Any]:
    try:
        if "\\u0000" not in cell:
            return decoder.decode(cell)
    except (msgspec.DecodeError, RecursionError):
        pass
    raise InputError(f"{where}: {what} cannot be read as a JSON list.")


def _place(row: dict[str, str], where: str) -> Place | None:
    if not all(column in row for column in PLACE):
        return None
    start, end = OFFSET.fullmatch(row["start"]), OFFSET.fullmatch(row["end"])
    if not start or not end:
        raise InputError(f"{where}: `start` and `end` must be whole numbers.")
    return row["document"], int(start[1]), int(end[1])


def _seconds(cell: str, where: str) -> float | None:
    if column_name(cell) in ("", "na", "n_a", "nan"):
        return None
    if not re.fullmatch(r"\d{1,9}(?:[.,]\d+)?(?:[eE][+-]?0?\d)?", cell):
        raise InputError(f"{where}: `seconds` must be a number, not {cell[:40]!r}.")
    return float(cell.replace(",", "."))
