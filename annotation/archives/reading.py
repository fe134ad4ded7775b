"""Reads an archive. Anybody may have written it, so each row is checked before it is given out."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache, reduce
from operator import or_
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from msgspec import UNSET, MsgspecError, json
from msgspec.structs import asdict

from annotation.archives.schema import VERSION, Arrived, End, Heading, Invalid, Table
from annotation.database import BATCH
from annotation.errors import InputError
from annotation.formats.json_lines import check_nesting, decode, filled_lines
from annotation.formats.source import Source

CHARACTERS_AT_ONCE = 2_000_000
FREE_FORM = {"extra", "metrics"}  # JSON fields whose type sets no depth


def read_heading(source: Source) -> Heading:
    opening = source.opening(1000).lstrip("\ufeff").partition("\n")[0]
    try:
        heading = json.decode(opening, type=Heading | End)
    except (MsgspecError, RecursionError):
        heading = None
    if not isinstance(heading, Heading):
        raise InputError(
            f"{source.name}: this is not a Crowdlink archive. Make one by exporting the whole project "
            "(the format `archive`). Documents are uploaded to a project instead."
        )
    if heading.version != VERSION:
        raise InputError(f"{source.name}: another version of Crowdlink wrote it. Upgrade this one first.")
    return heading


def read_rows(tables: Sequence[Table], source: Source, arrived: Arrived) -> Iterator[tuple[Table, list[Any]]]:
    """Batches of unsaved rows. The caller stores each, and adds the new ids to `arrived`, before the next."""
    read_heading(source)
    decoder = json.Decoder(reduce(or_, [table.row for table in tables], End))
    places = {table.row: place for place, table in enumerate(tables)}
    lines = filled_lines(source)
    next(lines)
    batch: list[Any] = []
    place = count = characters = 0
    for number, line in lines:
        where = source.at(number)
        row = decode(line, decoder, where)
        following = places.get(type(row), len(tables))
        if batch and (following != place or len(batch) >= BATCH or characters >= CHARACTERS_AT_ONCE):
            yield tables[place], batch
            batch, characters = [], 0
        if isinstance(row, End):
            if row.rows != count or not count or next(lines, None):
                raise InputError(
                    f"{where}: the archive has been changed: it does not end after {row.rows} rows."
                )
            return
        if following < place or (following and not count):
            raise InputError(f"{where}: the archive's tables are out of order.")
        place = following
        try:
            batch.append(_checked(tables[place], row, arrived, where))
        except Invalid as error:
            raise InputError(f"{where}: this {tables[place].name} cannot be imported, as {error}.") from None
        count, characters = count + 1, characters + len(line)
    raise InputError(f"{source.name}: the archive is cut short. Download it again.")


def _checked(table: Table, row: Any, arrived: Arrived, where: str) -> models.Model:
    ids = arrived.ids[table.model]
    if ids.old and row.id <= ids.old[-1]:
        raise Invalid("its id is not above that of the row before")
    table.arriving(row, arrived)
    ids.old.append(row.id)
    values = {name: value for name, value in asdict(row).items() if value is not UNSET and name != "id"}
    for field in _needing_care(table):
        if (value := values.get(field.attname)) is None:
            continue
        if field.is_relation:
            values[field.attname] = arrived.ids[field.related_model][value]
        elif field.name in FREE_FORM:
            check_nesting(value, where)
        elif isinstance(field, models.DateTimeField):
            if not 1900 < value.year < 3000:
                raise Invalid(f"its `{field.name}` is in the year {value.year}")
        elif isinstance(value, Decimal) and not value.is_finite():
            raise Invalid(f"its `{field.name}` is not a number")
        else:
            try:
                field.run_validators(value)
            except ValidationError as error:
                raise Invalid(f"its `{field.name}` is wrong: {error.messages[0].rstrip('.')}") from None
    return table.model(**values, **table.fresh())


@cache
def _needing_care(table: Table) -> list[Any]:
    """The fields that their type does not check in full."""
    kinds = (models.ForeignKey, models.DateTimeField, models.DecimalField)
    fields: list[Any] = table.fields
    return [f for f in fields if isinstance(f, kinds) or f.name in FREE_FORM or f._validators]
