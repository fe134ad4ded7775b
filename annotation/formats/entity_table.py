"""A knowledge base as a table, one entity a row."""

from collections.abc import Iterator

from annotation.errors import InputError
from annotation.formats.source import Source
from annotation.formats.tables import MissingColumns, read_table
from annotation.records import Alias, Entity

SYNONYMS = {
    "id": ["entity_id", "identifier"],
    "name": ["label", "title", "entity_name"],
    "description": ["definition"],
    "aliases": ["alias", "synonyms"],
    "types": ["type"],
}
LISTS = ["aliases", "types", "links"]
CODED_LIST = ('["', "['", "[]")  # how a data frame saves a column of lists


def read_entities(source: Source) -> Iterator[tuple[int, Entity]]:
    try:
        for line, row in read_table(source.stream, source.name, ["id", "name"], SYNONYMS, source.encoding):
            if coded := [column for column in LISTS if row.get(column, "").startswith(CODED_LIST)]:
                raise InputError(f"{source.at(line)}: write the `{coded[0]}` as one|two, without brackets.")
            entity = Entity(
                id=row["id"],
                name=row["name"],
                description=row.get("description", ""),
                aliases=[Alias(text) for text in _items(row.get("aliases", ""))],
                types=_items(row.get("types", "")),
                links=_items(row.get("links", "")),
                url=row.get("url", ""),
            )
            yield line, entity
    except MissingColumns as error:
        if "text" in error.found:
            raise InputError(f"{source.name}: this looks like documents, not a knowledge base.") from None
        raise


def _items(cell: str) -> list[str]:
    """The items of a list in one cell. Commas do not part them, since names hold commas."""
    items = cell.split("|") if "|" in cell else cell.replace("\n", ";").split(";")
    return [item.strip() for item in items if item.strip()]
