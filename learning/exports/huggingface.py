"""A folder that `datasets.load_dataset` reads and the Hugging Face Hub takes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from annotation.exports.documents import DECIMALS
from annotation.exports.reading import Export
from annotation.exports.tables import ANSWERS, LINKS, SPAN, WORKERS, Column, Row, Table, given_answers
from annotation.models import Worker
from annotation.records import NIL, meaning
from learning.exports.card import write_card
from learning.exports.croissant import write_croissant
from learning.exports.parquet import write_parts

NAMING_ENTITIES = {"entity", "entities", "candidates", "choice"}  # columns
OWN_FIELDS = "your own fields on documents and mentions, which jsonl has"  # and so has a release


def _documents(export: Export) -> Iterator[Row]:
    for batch in export.batches("Writing documents"):
        for document in batch.documents.values():
            export.omissions[OWN_FIELDS] += bool(document.extra) and not export.version
            yield document.id, document.text, document.author or None, document.tags


DOCUMENTS = Table(
    "documents",
    "The texts, exactly as they were given.",
    [
        SPAN[0],
        Column("text", str, "What `start` and `end` point into."),
        Column("author", str, "If one was given."),
        Column("tags", str, "Those that were given.", many=True),
    ],
    _documents,
)


def _soft_labels(export: Export) -> Iterator[Row]:
    for batch in export.batches("Writing soft labels"):
        votes: defaultdict[int, Counter[str]] = defaultdict(Counter)
        for answer in given_answers(batch):
            meant = meaning(answer.outcome, answer.choice)
            if meant is not None and answer.status in Worker.WORKING:
                votes[answer.mention_id][meant] += 1
        for document, results in batch.results:
            for result in results:
                export.omissions[OWN_FIELDS] += result.extra_json != "{}" and not export.version
                chances, own = dict(result.ranking), votes[result.id]
                entities = [*chances, *(key for key in own if key not in chances and key != NIL)]
                yield (
                    *(document.id, result.start, result.end, entities),
                    [chances.get(key, 0.0) for key in entities],
                    max(0.0, round(1 - sum(chances.values()), DECIMALS)),
                    *([own.get(key, 0) for key in entities], own.get(NIL, 0)),
                )


SOFT_LABELS = Table(
    "soft_labels",
    "Each mention's probabilities and votes, row for row with `links`.",
    [
        *SPAN,
        Column("entities", str, "The likeliest ids, best first, then any other that got a vote.", many=True),
        Column("probabilities", float, "For each, from the answers and the linker together.", many=True),
        Column("rest", float, "The probability that none of them is right."),
        Column("votes", int, "For each, its votes from workers who were not stopped.", many=True),
        Column("none_votes", int, "Their votes for none of those shown, or for not in the knowledge base."),
    ],
    _soft_labels,
)

COMMENT = ANSWERS.header.index("comment")


def _public_answers(export: Export) -> Iterator[Row]:
    for row in ANSWERS.rows(export):
        export.omissions["workers' comments, which may say who they are"] += bool(row[COMMENT])
        yield *row[:COMMENT], *row[COMMENT + 1 :]


PUBLIC_ANSWERS = replace(
    ANSWERS, columns=[column for column in ANSWERS.columns if column.name != "comment"], rows=_public_answers
)


def _entities(keys: set[str]) -> Table:
    return Table(
        "entities",
        "The entities that the other tables name. The knowledge base may have more.",
        [
            Column("entity", str, "Its id."),
            Column("name", str, "Its name."),
            Column("description", str, "What workers were told of it."),
            Column("types", str, "As in the knowledge base.", many=True),
            Column("url", str, "Empty if it has none."),
            Column("retired", bool, "Only an earlier version of the knowledge base had it."),
        ],
        lambda export: export.entities(sorted(keys), "name", "description", "types", "url", "retired"),
    )


def write_folder(export: Export, folder: Path) -> None:
    folder.mkdir()
    named: set[str] = set()
    tables, parts = [LINKS, DOCUMENTS, SOFT_LABELS, PUBLIC_ANSWERS], []
    for number, table in enumerate(tables):
        rows = table.rows(export.part(number, len(tables)))
        parts += write_parts(table, _noting_entities(table, rows, named), folder)
    for table in (_entities(named), WORKERS):
        parts += write_parts(table, table.rows(export.part(99, 100)), folder)
    write_card(export, parts, folder / "README.md")
    write_croissant(export, parts, folder)


def _noting_entities(table: Table, rows: Iterable[Row], named: set[str]) -> Iterator[Row]:
    places = [
        (place, column.many) for place, column in enumerate(table.columns) if column.name in NAMING_ENTITIES
    ]
    for row in rows:
        for place, many in places:
            if row[place]:
                named.update(row[place] if many else [row[place]])
        yield row
