"""A knowledge base as a table, one entity a row."""

from collections.abc import Iterator

from annotation.errors import InputError
from annotation.formats import notes
from annotation.formats.headers import MissingColumns
from annotation.formats.source import Source
from annotation.formats.tables import list_items, open_table, rows_below
from annotation.records import Alias, Entity

REQUIRED = ["id", "name"]
SYNONYMS: dict[str, list[str]] = {
    "id": ["entity_id", "identifier"],
    "name": ["label", "title", "entity_name"],
    "description": ["definition"],
    "aliases": ["alias", "synonyms"],
    "types": ["type"],
    "links": [],
    "url": [],
    "replaces": ["alt_id", "alt_ids"],
}
LISTS = ["aliases", "types", "links", "replaces"]
CODED_LIST = ('["', "['", "[]")  # how a data frame saves a column of lists


def read_entities(source: Source) -> Iterator[tuple[int, Entity]]:
    try:
        header, lines = open_table(source, REQUIRED, SYNONYMS)
    except MissingColumns as error:
        if "text" in error.found:
            raise InputError(f"{source.name}: this looks like documents, not a knowledge base.") from None
        raise
    headings = zip(header.cells, header.columns, strict=True)
    notes.note_unused(source, "columns", (cell for cell, name in headings if cell and name not in SYNONYMS))
    parted = False  # once a cell has several names, a comma is taken to be part of one
    for line, row in rows_below(header, lines, source, REQUIRED):
        if coded := [column for column in LISTS if row.get(column, "").startswith(CODED_LIST)]:
            raise InputError(f"{source.at(line)}: write the `{coded[0]}` as one|two, without brackets.")
        aliases = list_items(row.get("aliases", ""), source.commas)
        if not parted and (parted := len(aliases) > 1):
            source.notes.discard(notes.COMMAS)
        elif not parted and aliases and "," in aliases[0]:
            source.notes.add(notes.COMMAS)
        entity = Entity(
            id=row["id"],
            name=row["name"],
            description=row.get("description", ""),
            aliases=[Alias(text) for text in aliases],
            types=list_items(row.get("types", ""), source.commas),
            links=list_items(row.get("links", ""), source.commas),
            url=row.get("url", ""),
            replaces=list_items(row.get("replaces", ""), source.commas),
        )
        yield line, entity
