"""Everything that differs between SQLite and PostgreSQL, and writing rows quickly."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar
from weakref import WeakSet

import msgspec
from django.db import connection, models, transaction
from filelock import FileLock
from psycopg2.extensions import AsIs
from psycopg2.extras import execute_batch

from annotation import sqlite_writer

M = TypeVar("M", bound=models.Model)
T = TypeVar("T")

# Rows in one transaction of a long job: few enough that an answer never waits long for its turn.
BATCH = 1000


@contextmanager
def writing() -> Iterator[None]:
    """A transaction. On SQLite it is the only writer; on PostgreSQL, use `locked` on what it depends on."""
    with sqlite_writer.turn() if connection.vendor == "sqlite" else nullcontext(), transaction.atomic():
        yield


def written(work: Callable[[], T]) -> T:
    """Do short work as `writing` would. On SQLite it shares one sync to the disk with others who wait."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        return sqlite_writer.in_company(work)
    with writing():
        return work()


def locked(rows: models.QuerySet[M], *, skip_busy: bool = False) -> models.QuerySet[M]:
    """Hold the rows until `writing` ends. Take workers first, then mentions by id, then the project."""
    if not connection.in_atomic_block:
        raise RuntimeError("Rows can be locked only inside writing().")
    return rows.select_for_update(of=["self"], no_key=True, skip_locked=skip_busy)


@contextmanager
def alone(name: str) -> Iterator[None]:
    """Keeps out every other process of the installation that asks for the same name, on any host."""
    if connection.vendor == "sqlite":
        with FileLock(f"{connection.settings_dict['NAME']}-{name}"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(hashtext(%s))", [name])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(hashtext(%s))", [name])


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads inside see one moment of the database, and hold up no writer."""
    isolation = "DEFERRED" if connection.vendor == "sqlite" else "ISOLATION LEVEL REPEATABLE READ READ ONLY"
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN {isolation}")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def update_statistics() -> None:
    """After a load. PostgreSQL would plan for empty tables until it next looks by itself."""
    if connection.vendor != "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE (SKIP_LOCKED) annotation_mention, annotation_document, annotation_entity")


class Slot(NamedTuple):
    """Among a query's parameters, one that each call gives anew."""

    position: int


def reusable(sql: str, parameters: Sequence[Any]) -> Callable[[list[Any]], list[Any]]:
    """A query that the database need not read and plan again. Call it with the values of its slots."""
    if connection.vendor == "sqlite":
        # By name, as Django would otherwise search the whole text for its placeholders on each call.
        named = {f"p{number}": parameter for number, parameter in enumerate(parameters)}
        text = sql.replace("%%", "%%%%") % tuple(f"%({name})s" for name in named)
        return lambda values: _rows(
            text, {name: values[p.position] if isinstance(p, Slot) else p for name, p in named.items()}
        )

    name = f"query_{secrets.token_hex(8)}"
    slots = [AsIs(f"${p.position + 1}") if isinstance(p, Slot) else p for p in parameters]
    knowing: WeakSet[object] = WeakSet()  # connections

    def execute(values: list[Any]) -> list[Any]:
        with connection.cursor() as cursor:
            if (server := cursor.cursor.connection) not in knowing:
                with connection.wrap_database_errors:
                    cursor.cursor.execute(f"PREPARE {name} AS {sql}", slots)
                knowing.add(server)
            cursor.execute(f"EXECUTE {name}({', '.join(['%s'] * len(values))})", values)
            return cursor.fetchall()

    return execute


def _rows(sql: str, parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def batched(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def in_batches(rows: models.QuerySet[M], size: int = BATCH) -> Iterator[list[M]]:
    """All the rows by id, with no cursor left open between batches."""
    last = 0
    while batch := list(rows.filter(pk__gt=last).order_by("pk")[:size]):
        yield batch
        last = batch[-1].pk


# The ORM compiles SQL for every value that it writes, which takes ten times as long as the database's
# own work. These three take plain numbers, strings, bytes, times and JSON only.

Values = Callable[[models.Model], list[Any]]


def insert_row(row: models.Model) -> None:
    """Also gives the row its id."""
    sql, values = _insertion(type(row))
    with connection.cursor() as cursor:
        cursor.execute(f"{sql} RETURNING id", values(row))
        (row.pk,) = cursor.fetchone()
    row._state.adding, row._state.db = False, connection.alias


def insert_rows(rows: Sequence[models.Model]) -> None:
    if rows:
        _execute_many(*_insertion(type(rows[0])), rows)


def update_rows(rows: Sequence[models.Model], names: Sequence[str], *, versioned: bool = False) -> None:
    """Save the named fields. If `versioned`, skip rows whose `version` has moved on since they were read."""
    if rows:
        _execute_many(*_update(type(rows[0]), tuple(names), versioned), sorted(rows, key=attrgetter("pk")))


@cache
def _insertion(model: type[models.Model]) -> tuple[str, Values]:
    fields = [field for field in model._meta.fields if not field.primary_key]
    columns, slots = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({slots})", _values(fields)


@cache
def _update(model: type[models.Model], names: tuple[str, ...], versioned: bool) -> tuple[str, Values]:
    by_name = {field.name: field for field in model._meta.fields}
    changes = ", ".join(f'"{by_name[name].column}" = %s' for name in names)
    if versioned:
        keys, rest = ["id", "version"], ", version = version + 1 WHERE id = %s AND version = %s"
    else:
        keys, rest = ["id"], " WHERE id = %s"
    fields = [by_name[name] for name in (*names, *keys)]
    return f"UPDATE {model._meta.db_table} SET {changes}{rest}", _values(fields)


def _execute_many(sql: str, values: Values, rows: Sequence[models.Model]) -> None:
    with connection.cursor() as cursor:
        if len(rows) == 1:
            cursor.execute(sql, values(rows[0]))
        elif connection.vendor == "sqlite":
            cursor.executemany(sql, list(map(values, rows)))
        else:
            execute_batch(cursor, sql, map(values, rows), page_size=BATCH)


def _values(fields: Sequence[models.Field]) -> Values:
    read = attrgetter(*(field.attname for field in fields))
    adapters = [(place, adapt) for place, field in enumerate(fields) if (adapt := _adapter(field))]

    def values(row: models.Model) -> list[Any]:
        found = list(read(row))
        for place, adapt in adapters:
            found[place] = adapt(found[place])
        return found

    return values


def _adapter(field: models.Field) -> Callable[[Any], Any] | None:
    if isinstance(field, models.JSONField):
        return lambda value: msgspec.json.encode(value).decode()
    if isinstance(field, models.DateTimeField):
        return lambda value: connection.ops.adapt_datetimefield_value(value)
    return None
