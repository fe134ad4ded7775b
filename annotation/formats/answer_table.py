"""Tables of workers' answers: plain labels, gold labels, and a study's exported answers."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from annotation.errors import InputError
from annotation.formats.columns import Column, read_columns
from annotation.formats.headers import MissingColumns
from annotation.formats.source import Source
from annotation.formats.tables import open_table, table_rows
from annotation.records import Outcome, name_key

LABEL_COLUMNS = ["item", "worker", "label"]
SYNONYMS = {
    "item": ["item_id", "itemid", "task", "task_id", "taskid", "question", "question_id"],
    "worker": ["worker_id", "workerid", "annotator", "annotator_id", "rater", "coder"],
    "label": ["answer", "response", "choice"],
}
GOLD_SYNONYMS = {"item": SYNONYMS["item"], "label": ["gold", "truth", *SYNONYMS["label"]]}
STUDY_COLUMNS = ["worker", "document", "start", "end", "mention", "candidates", "outcome"]


@dataclass(frozen=True, order=True, slots=True)
class StudyAnswer:
    """A row of `export --format answers`."""

    group: tuple[str, str]  # the document, and the name that the mention has in it
    item: str
    worker: str
    shown: tuple[str, ...]
    outcome: Outcome
    entity: str  # empty unless the outcome is an entity
    suggestion: str


def read_labels(source: Source) -> list[Column]:
    """The items, workers and labels of at least one row."""
    columns = read_columns(source, LABEL_COLUMNS, SYNONYMS)
    if not columns[0].values:
        raise InputError(f"{source.name}: the file holds no answers.")
    return columns


def read_gold(source: Source, *, may_be_empty: bool = False) -> dict[str, str]:
    """The true label by item."""
    open_table(source, ["item", "label"], GOLD_SYNONYMS)
    required = ["item"] if may_be_empty else ["item", "label"]
    gold: dict[str, str] = {}
    for line, row in table_rows(source, required, GOLD_SYNONYMS):
        if gold.setdefault(row["item"], row["label"]) != row["label"]:
            raise InputError(f"{source.at(line)}: the item {row['item']!r} already has another gold label.")
    return gold


def is_from_study(source: Source) -> bool:
    try:
        open_table(source, [*STUDY_COLUMNS, "choice"], {})
    except MissingColumns:
        return False
    return True


def read_study_answers(source: Source) -> list[StudyAnswer]:
    if answers := list(_study_answers(source)):
        return answers
    raise InputError(f"{source.name}: the file holds no answers.")


def _study_answers(source: Source) -> Iterator[StudyAnswer]:
    for line, row in table_rows(source, STUDY_COLUMNS):
        where = source.at(line)
        try:
            shown = msgspec.json.decode(row["candidates"], type=tuple[str, ...])
        except msgspec.DecodeError:
            raise InputError(f'{where}: `candidates` must be a list of ids, such as ["E1"].') from None
        if row["outcome"] not in set(Outcome):
            raise InputError(f"{where}: `outcome` must be one of {', '.join(Outcome)}.")
        if (row["outcome"] == Outcome.ENTITY) != bool(row["choice"]):
            raise InputError(f"{where}: `choice` must be filled in when `outcome` is entity, and only then.")
        yield StudyAnswer(
            group=(row["document"], name_key(row["mention"])),
            item=f"{row['document']}:{row['start']}-{row['end']}",
            worker=row["worker"],
            shown=tuple(dict.fromkeys(filter(None, shown))),
            outcome=Outcome(row["outcome"]),
            entity=row["choice"],
            suggestion=row.get("suggestion", ""),
        )
