"""How a model's rows stand in an archive. The types that follow from it check whatever is imported."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal

from django.db import models
from django.db.models import Q
from msgspec import UNSET, Meta, Struct, UnsetType, defstruct

from annotation.exports.reading import Export

VERSION = 1

PLAIN_TYPES = {
    "BigAutoField": Annotated[int, Meta(ge=1, le=2**62)],
    "BigIntegerField": Annotated[int, Meta(ge=0, le=2**62)],
    "BinaryField": bytes,
    "BooleanField": bool,
    "DateTimeField": Annotated[datetime, Meta(tz=True)],
    "DecimalField": Decimal,
    "FloatField": float,
    "IntegerField": Annotated[int, Meta(ge=0, le=2**31 - 1)],
    "PositiveIntegerField": Annotated[int, Meta(ge=0, le=2**31 - 1)],
    "TextField": str,
}


class Heading(Struct, tag_field="table", tag="crowdlink-archive"):
    version: int
    name: str  # the project's


class End(Struct, tag_field="table", tag="end"):
    rows: int


class Invalid(Exception):
    """A row is impossible. The reader adds where it stands."""


class Ids:
    """The ids that a table's rows had, in rising order, and those that they have been given."""

    def __init__(self) -> None:
        self.old, self.new = array("q"), array("q")

    def __contains__(self, old: int) -> bool:
        place = bisect_right(self.old, old) - 1
        return place >= 0 and self.old[place] == old

    def place(self, old: int) -> int:
        if old not in self:
            raise Invalid(f"it refers to the row {old}, which the archive does not have")
        return bisect_right(self.old, old) - 1

    def __getitem__(self, old: int) -> int:
        return self.new[self.place(old)]

    def up_to(self, old: int) -> int:
        """The new id of the last row up to that one, or 0."""
        place = bisect_right(self.old, old)
        return self.new[place - 1] if place else 0


class Arrived:
    """What later rows are checked against."""

    def __init__(self) -> None:
        self.ids: defaultdict[type[models.Model], Ids] = defaultdict(Ids)
        self.text_lengths = array("i")  # by a document's place


@dataclass(frozen=True, eq=False)
class Table:
    """Each of the model's fields is either carried or left out: a test sees to that."""

    model: type[models.Model]
    carried: str  # the fields' names, besides `id`
    owner: str = "project"  # the path to the project's id
    types: Mapping[str, Any] = field(default_factory=dict)  # of its JSON fields, and any that are narrower
    left_out: Mapping[str, str] = field(default_factory=dict)  # why, by field; they get their defaults
    where: Callable[[Export], Q] = lambda export: Q()
    # These may change a row as it is in the file, and the second may find it Invalid.
    leaving: Callable[[Any, Export], None] = lambda row, export: None
    arriving: Callable[[Any, Arrived], None] = lambda row, arrived: None
    fresh: Callable[[], dict[str, Any]] = dict  # values for fields that are left out and have no default

    @property
    def name(self) -> str:
        return self.model.__name__

    @cached_property
    def fields(self) -> list[models.Field]:
        by_name = {field.name: field for field in self.model._meta.fields}
        return [by_name[name] for name in ("id", *self.carried.split())]

    @cached_property
    def row(self) -> Any:
        """A field with a default may be missing, so that archives from before it was added still load."""
        columns = [
            (f.attname, self._type(f) | UnsetType, UNSET) if f.has_default() else (f.attname, self._type(f))
            for f in self.fields
        ]
        return defstruct(
            self.name, columns, tag_field="table", kw_only=True, forbid_unknown_fields=True, gc=False
        )

    def _type(self, field: models.Field) -> Any:
        kind: Any
        if field.name in self.types:
            kind = self.types[field.name]
        elif field.is_relation:
            kind = PLAIN_TYPES["BigAutoField"]
        elif field.choices:
            kind = Literal[(*(str(value) for value, _ in field.flatchoices), *([""] if field.blank else []))]
        elif isinstance(field, models.CharField):
            kind = Annotated[str, Meta(max_length=field.max_length)]
        else:
            kind = PLAIN_TYPES[field.get_internal_type()]
        return kind | None if field.null and field.name != self.owner else kind
