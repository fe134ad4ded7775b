"""Everything that differs between SQLite and PostgreSQL, and writing many rows quickly."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

import msgspec
from django.db import connection, models, transaction
from psycopg2.extras import execute_batch

M = TypeVar("M", bound=models.Model)
T = TypeVar("T")

# Rows in one transaction of a long job: few enough that an answer never waits long for its turn.
BATCH = 1000

# SQLite makes a waiting writer sleep and poll. Threads that queue here take over at once.
_sqlite_writer = threading.RLock()


@contextmanager
def writing() -> Iterator[None]:
    """A transaction. On SQLite it is the only writer; on PostgreSQL, use `locked` on what it depends on."""
    with _sqlite_writer if connection.vendor == "sqlite" else nullcontext(), transaction.atomic():
        yield


def locked(rows: models.QuerySet[M], *, skip_busy: bool = False) -> models.QuerySet[M]:
    """Hold the rows until `writing` ends. Take workers first, then mentions by id, then the project."""
    if not connection.in_atomic_block:
        raise RuntimeError("Rows can be locked only inside writing().")
    return rows.select_for_update(of=["self"], no_key=True, skip_locked=skip_busy)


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


# The ORM's bulk_create and bulk_update compile SQL for every value, which takes ten times as long
# as the database's own work. These two take plain numbers, strings, bytes, times and JSON only.


def insert_rows(rows: Sequence[models.Model]) -> None:
    if rows:
        meta = rows[0]._meta
        fields = [field for field in meta.fields if not field.primary_key]
        columns = ", ".join(f'"{field.column}"' for field in fields)
        sql = f"INSERT INTO {meta.db_table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
        _execute_many(sql, fields, rows)


def update_rows(rows: Sequence[models.Model], names: Sequence[str], *, versioned: bool = False) -> None:
    """Save the named fields. If `versioned`, skip rows whose `version` has moved on since they were read."""
    if rows:
        meta = rows[0]._meta
        by_name = {field.name: field for field in meta.fields}
        changes = ", ".join(f'"{by_name[name].column}" = %s' for name in names)
        if versioned:
            keys, rest = ["id", "version"], ", version = version + 1 WHERE id = %s AND version = %s"
        else:
            keys, rest = ["id"], " WHERE id = %s"
        fields = [by_name[name] for name in (*names, *keys)]
        _execute_many(
            f"UPDATE {meta.db_table} SET {changes}{rest}", fields, sorted(rows, key=attrgetter("pk"))
        )


def _execute_many(sql: str, fields: Sequence[models.Field], rows: Sequence[models.Model]) -> None:
    readers = [_reader(field) for field in fields]
    values = [[read(row) for read in readers] for row in rows]
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(sql, values)
        else:
            execute_batch(cursor, sql, values, page_size=BATCH)


def _reader(field: models.Field) -> Callable[[models.Model], Any]:
    read = attrgetter(field.attname)
    if isinstance(field, models.JSONField):
        return lambda row: msgspec.json.encode(read(row)).decode()
    if isinstance(field, models.DateTimeField):
        return lambda row: connection.ops.adapt_datetimefield_value(read(row))
    return read
