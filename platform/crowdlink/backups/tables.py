"""Whole tables out of and into either database, without the ORM, which would take twenty times as long.

Values travel as Django stores them on SQLite: times as text in UTC, and JSON as text.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder

from annotation.errors import InputError
from crowdlink.backups.archive import Migration, Rows

quote = connection.ops.quote_name


def run(sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters or None)
        return cursor.fetchall() if cursor.description else []


def applied_migrations() -> list[Migration]:
    return sorted(MigrationRecorder(connection).applied_migrations())


def own_tables() -> list[str]:
    """Also those of an app that the settings leave out just now, but none of another program's."""
    known = connection.introspection.django_table_names()
    prefixes = tuple({f"{app}_" for app, _ in applied_migrations()})
    return [
        name for name in connection.introspection.table_names() if name in known or name.startswith(prefixes)
    ]


class Sqlite:
    def columns(self, table: str) -> dict[str, str]:
        return dict(run("SELECT name, type FROM pragma_table_info(%s)", table))

    @contextmanager
    def reading(self, table: str) -> Iterator[Callable[[int], Rows]]:
        # The plus sign hides a column's type, so that Python does not parse each time.
        values = ", ".join(f"+{quote(column)}" for column in self.columns(table))
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {values} FROM {quote(table)}")
            yield cursor.fetchmany

    def last_id(self, table: str) -> int | None:
        return run("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", table)[0][0] or None

    def set_last_id(self, table: str, last: int) -> None:
        run("DELETE FROM sqlite_sequence WHERE name = %s", table)
        run("INSERT INTO sqlite_sequence VALUES (%s, %s)", table, last)

    def drop(self, table: str) -> None:
        run(f"DROP TABLE IF EXISTS {quote(table)}")

    def fill(self, table: str, columns: list[str], batches: Iterable[Rows]) -> None:
        slots = ", ".join(["%s"] * len(columns))
        with connection.cursor() as cursor:
            for rows in batches:
                cursor.executemany(f"INSERT INTO {_target(table, columns)} VALUES ({slots})", rows)

    @contextmanager
    def in_bulk(self, tables: list[str]) -> Iterator[None]:
        """Indexes are made, and references checked, once at the end."""
        indexes = run("SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL")
        for name, _ in indexes:
            run(f"DROP INDEX {quote(name)}")
        yield
        for _, definition in indexes:
            run(definition)
        connection.check_constraints(tables)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Every open connection holds a shared lock on a WAL database, so this one fails beside any."""
        try:
            run("PRAGMA busy_timeout = 2000")
            run("SELECT count(*) FROM sqlite_master")
            run("PRAGMA locking_mode = EXCLUSIVE")
            try:
                run("BEGIN EXCLUSIVE")
            except OperationalError as error:
                raise _in_use(f"another process has {connection.settings_dict['NAME']} open") from error
            run("COMMIT")
            # Migrations need this, and it cannot be said inside a transaction.
            connection.disable_constraint_checking()
            # As safe, and new pages are written once. A WAL of gigabytes also slows every read.
            run("PRAGMA journal_mode = DELETE")
            yield
            run("PRAGMA journal_mode = WAL")
        finally:
            connection.close()

    def confirm_alone(self) -> None:
        """The lock has kept everyone out."""


class Postgres:
    AS_ON_SQLITE = {
        "timestamp with time zone": (
            "replace(to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US'), '.000000', '')"
        ),
        "uuid": "replace({}::text, '-', '')",
        "inet": "host({})",
        **dict.fromkeys(["jsonb", "numeric", "date"], "{}::text"),
    }

    def columns(self, table: str) -> dict[str, str]:
        return dict(
            run(
                "SELECT attname, atttypid::regtype::text FROM pg_attribute"
                " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                quote(table),
            )
        )

    @contextmanager
    def reading(self, table: str) -> Iterator[Callable[[int], Rows]]:
        columns = self.columns(table).items()
        values = ", ".join(self.AS_ON_SQLITE.get(kind, "{}").format(quote(name)) for name, kind in columns)
        run(f"DECLARE backup NO SCROLL CURSOR FOR SELECT {values} FROM {quote(table)}")
        yield lambda count: run(f"FETCH {count} FROM backup")
        run("CLOSE backup")

    def last_id(self, table: str) -> int | None:
        if "id" not in self.columns(table):
            return None
        return run("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, 'id'))", quote(table))[0][0]

    def set_last_id(self, table: str, last: int) -> None:
        run("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", quote(table), last)

    def drop(self, table: str) -> None:
        run(f"DROP TABLE IF EXISTS {quote(table)} CASCADE")

    def fill(self, table: str, columns: list[str], batches: Iterable[Rows]) -> None:
        import pyarrow as pa
        from pyarrow import csv

        kinds = self.columns(table)
        options = csv.WriteOptions(include_header=False)  # it quotes all text, and so keeps NULL apart
        with connection.cursor() as cursor, connection.wrap_database_errors:
            for rows in batches:
                arrays = [
                    [v if v is None else f"\\x{v.hex()}" for v in values]
                    if kinds[name] == "bytea"
                    else values
                    for name, values in zip(columns, zip(*rows, strict=True), strict=True)
                ]
                csv.write_csv(pa.table(list(map(pa.array, arrays)), columns), text := BytesIO(), options)
                text.seek(0)
                cursor.copy_expert(f"COPY {_target(table, columns)} FROM STDIN CSV", text)

    @contextmanager
    def in_bulk(self, tables: list[str]) -> Iterator[None]:
        """Indexes are made, and references checked, once at the end."""
        quoted = list(map(quote, tables))
        references = run(
            "SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid) FROM pg_constraint"
            " WHERE contype = 'f' AND conrelid = ANY(%s::regclass[])",
            quoted,
        )
        indexes = run(
            "SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index"
            " WHERE NOT indisunique AND indrelid = ANY(%s::regclass[])",
            quoted,
        )
        for table, name, _ in references:
            run(f"ALTER TABLE {table} DROP CONSTRAINT {quote(name)}")
        for name, _ in indexes:
            run(f"DROP INDEX {name}")
        yield
        for _, definition in indexes:
            run(definition)
        for table in quoted:
            run(f"ANALYZE {table}")
        for table, name, definition in references:
            run(f"ALTER TABLE {table} ADD CONSTRAINT {quote(name)} {definition}")

    @contextmanager
    def alone(self) -> Iterator[None]:
        self.confirm_alone()
        yield

    def confirm_alone(self) -> None:
        run("SELECT pg_stat_clear_snapshot()")
        others = run(
            "SELECT DISTINCT coalesce(host(client_addr), 'its own host') FROM pg_stat_activity"
            " WHERE datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()"
            " AND backend_type = 'client backend'"
        )
        if others:
            raise _in_use(f"the database has connections from {', '.join(host for (host,) in others)}")


def database() -> Sqlite | Postgres:
    return Sqlite() if connection.vendor == "sqlite" else Postgres()


def _target(table: str, columns: list[str]) -> str:
    return f"{quote(table)} ({', '.join(map(quote, columns))})"


def _in_use(evidence: str) -> InputError:
    return InputError(
        f"This installation is running: {evidence}. Stop `serve` and `work` on every host, restore, and "
        "start them again. To keep it running, restore beside it, with another CROWDLINK_DATA (and "
        "DATABASE_URL and STORAGE_URL, if set). Nothing was changed."
    )
