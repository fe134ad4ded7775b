from argparse import ArgumentParser
from collections.abc import Container
from pathlib import Path
from typing import Any

import msgspec

from annotation.database import batched
from annotation.errors import InputError
from annotation.formats import read_json_lines
from annotation.management import reading
from annotation.management.base import ProjectCommand, find_project, json_lines_output, progress_bar
from learning.actions.linking import live_linker
from learning.linking.settings import RELATE_METHODS


class Related(msgspec.Struct):
    id: str | int


class Query(msgspec.Struct):
    query: str | int
    candidates: list[Related]


class Command(ProjectCommand):
    help = 'Score how related entities are, for lines of {"query": id, "candidates": [{"id": id}]}.'

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--out", type=Path, required=True, help="a JSON Lines file")
        parser.add_argument("--method", choices=RELATE_METHODS, default="best")
        reading.add_text_options(parser)

    def handle(self, project: str, file: Path, out: Path, method: str, **options: Any) -> None:
        with file.open("rb") as stream, json_lines_output(out) as scored, progress_bar() as progress:
            linker = live_linker(find_project(project), progress)
            for batch in batched(read_json_lines(stream, str(file), dict, options["encoding"]), 5000):
                pairs = [
                    p for number, line in batch for p in _pairs(line, f"{file}, line {number}", linker.kb)
                ]
                scores = iter(linker.relate(pairs, method).tolist())
                for _, line in batch:
                    for candidate in line["candidates"]:
                        candidate["score"] = round(next(scores), 6)
                    scored.write(msgspec.json.encode(line) + b"\n")


def _pairs(line: dict[str, Any], where: str, known: Container[str]) -> list[tuple[str, str]]:
    try:
        query = msgspec.convert(line, Query)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {error}.") from None
    first, *others = map(str, [query.query, *(candidate.id for candidate in query.candidates)])
    for entity in (first, *others):
        if entity not in known:
            raise InputError(f"{where}: the knowledge base has no entity with the id {entity!r}.")
    return [(first, other) for other in others]
