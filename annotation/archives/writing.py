"""Writes an archive."""

import gzip
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from django.db.models import F, JSONField, Max, Min
from django.db.models.functions import Length
from msgspec import Raw, json

from annotation.archives.schema import VERSION, End, Heading, Table
from annotation.archives.tables import uncarried
from annotation.database import BATCH
from annotation.errors import InputError
from annotation.exports.reading import Export, as_text, cut_by_size
from annotation.models import Document


def write_archive(tables: Sequence[Table], export: Export, out: BinaryIO) -> None:
    project = export.project
    if project.simulates_id:
        raise InputError(f"{project.slug} is a simulation. Archive its original, and simulate again there.")
    encoder, written = json.Encoder(), 0
    with gzip.GzipFile("", "wb", 1, out, mtime=0) as packed:
        packed.write(encoder.encode_lines([Heading(VERSION, project.slug)]))
        for number, table in enumerate(tables):
            for rows in _rows(table, export.part(number, len(tables))):
                packed.write(encoder.encode_lines(rows))
                written += len(rows)
        packed.write(encoder.encode_lines([End(written)]))
    export.omissions.update({what: rows.count() for what, rows in uncarried(project).items()})
    if not export.options.identified:
        export.omissions["workers' Prolific ids, with the bonuses marked as paid"] += (
            project.participants.count()
        )


def _rows(table: Table, export: Export) -> Iterator[list[Any]]:
    everything, project = table.model._default_manager.order_by("id"), export.project.pk
    span = everything.filter(**{table.owner: project}).aggregate(first=Min("id"), last=Max("id"))
    if span["first"] is None:
        return
    # As a sum the project matches no index. Else SQLite would sort all its rows again for each batch.
    own = everything.alias(owner=F(table.owner) + 0).filter(table.where(export), owner=project)
    names = [field.attname for field in table.fields]
    as_json = [field.attname for field in table.fields if isinstance(field, JSONField)]
    columns = [as_text(name) if name in as_json else name for name in names]
    for start in range(span["first"], span["last"] + 1, BATCH):
        export.progress("Writing the archive", (start - span["first"]) / (span["last"] + 1 - span["first"]))
        window = own.filter(id__range=(start, start + BATCH - 1))
        parts = [window]
        if table.model is Document:
            parts = [own.filter(pk__in=ids) for ids in cut_by_size(window.values_list("id", Length("text")))]
        for part in parts:
            rows = []
            for values in part.values_list(*columns):
                cells = dict(zip(names, values, strict=True))
                rows.append(table.row(**cells | {name: Raw(cells[name]) for name in as_json}))
                table.leaving(rows[-1], export)
            yield rows
