"""Querysets that are compiled once, for the workers' path: compiling costs more than running them."""

from collections.abc import Callable
from functools import cache, wraps
from itertools import count
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Expression, Field, JSONField, Model, QuerySet
from django.db.models.base import ModelState
from django.db.models.query import ModelIterable
from msgspec import json

R = TypeVar("R")


class _Slot(Expression):
    """Stands for an argument while the queryset is built, and again among the compiled parameters."""

    def __init__(self, position: int) -> None:
        super().__init__(output_field=Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", (self,)


def prepared(build: Callable[..., QuerySet[Any, R]]) -> Callable[..., list[R]]:
    """Turn a function that builds a queryset into one that returns its rows.

    Arguments are numbers, strings, or lists of them, and may only be passed on to the ORM. The queryset
    gives one model's instances, perhaps with `only`, or is a `values_list`.
    """

    @cache
    def compiled(lengths: tuple[int | None, ...]) -> Callable[[list[Any]], list[R]]:
        positions = count()
        slots = [
            _Slot(next(positions)) if length is None else [_Slot(next(positions)) for _ in range(length)]
            for length in lengths
        ]
        return _compile(build(*slots))

    @wraps(build)
    def run(*arguments: Any) -> list[R]:
        lengths = tuple(len(a) if isinstance(a, list) else None for a in arguments)
        values = [value for a in arguments for value in (a if isinstance(a, list) else [a])]
        return [] if 0 in lengths else compiled(lengths)(values)

    return run


def _compile(queryset: QuerySet[Any, R]) -> Callable[[list[Any]], list[R]]:
    compiler: Any = queryset.query.get_compiler(connection.alias)
    sql, parameters = compiler.as_sql()
    # By name, as Django would otherwise search the whole text for its placeholders on each call.
    named = {f"p{number}": parameter for number, parameter in enumerate(parameters)}
    sql = sql.replace("%%", "%%%%") % tuple(f"%({name})s" for name in named)
    columns = [column for column, _, _ in compiler.select]
    converters = compiler.get_converters(columns)
    for place, column in enumerate(columns):
        if isinstance(column.output_field, JSONField):
            converters[place] = [lambda text, *_: text and json.decode(text)], column
    names = [c.target.attname for c in columns] if queryset._iterable_class is ModelIterable else None

    def run(values: list[Any]) -> list[Any]:
        with connection.cursor() as cursor:
            cursor.execute(
                sql, {n: values[p.position] if isinstance(p, _Slot) else p for n, p in named.items()}
            )
            rows = compiler.apply_converters(cursor.fetchall(), converters)
        return [_instance(queryset.model, names, row) if names else row for row in rows]

    return run


def _instance(model: type[Model], names: list[str], row: list[Any]) -> Model:
    """As unpickling makes one, which is five times as fast as `from_db`."""
    instance, state = model.__new__(model), ModelState()
    state.adding, state.db = False, DEFAULT_DB_ALIAS
    vars(instance).update(zip(names, row, strict=True), _state=state)
    return instance
