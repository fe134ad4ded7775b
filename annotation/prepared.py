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

from annotation.database import Slot, reusable

R = TypeVar("R")


class _Argument(Expression):
    """Stands for an argument while the queryset is built."""

    def __init__(self, position: int) -> None:
        super().__init__(output_field=Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", (Slot(self.position),)


def prepared(build: Callable[..., QuerySet[Any, R]]) -> Callable[..., list[R]]:
    """Turn a function that builds a queryset into one that returns its rows.

    Arguments are numbers, strings, or lists of them, and may only be passed on to the ORM. The queryset
    gives one model's instances, perhaps with `only`, or is a `values_list`.
    """

    @cache
    def compiled(lengths: tuple[int | None, ...]) -> Callable[[list[Any]], list[R]]:
        positions = count()
        slots = [
            _Argument(next(positions))
            if length is None
            else [_Argument(next(positions)) for _ in range(length)]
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
    execute = reusable(sql, parameters)
    columns = [column for column, _, _ in compiler.select]
    converters = compiler.get_converters(columns)
    for place, column in enumerate(columns):
        if isinstance(column.output_field, JSONField):
            converters[place] = [lambda text, *_: text and json.decode(text)], column
    names = [c.target.attname for c in columns] if queryset._iterable_class is ModelIterable else None

    def run(values: list[Any]) -> list[Any]:
        rows = compiler.apply_converters(execute(values), converters)
        return [_instance(queryset.model, names, row) if names else row for row in rows]

    return run


def _instance(model: type[Model], names: list[str], row: list[Any]) -> Model:
    """As unpickling makes one, which is five times as fast as `from_db`."""
    instance, state = model.__new__(model), ModelState()
    state.adding, state.db = False, DEFAULT_DB_ALIAS
    vars(instance).update(zip(names, row, strict=True), _state=state)
    return instance
