from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from annotation.errors import InputError
from annotation.formats import answer_table, write_table
from annotation.formats.source import Source
from annotation.management import base, reading
from annotation.records import Progress, name_key
from learning.crowd.aggregate import METHODS, Aggregation, WorkerRating
from learning.crowd.labels import Labels

DIGITS = 5


class Command(base.Command):
    help = "Turn a table of item,worker,label into one label and confidence an item. Needs no project."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", type=Path, metavar="FILE", help="the table, or a study's exported answers"
        )
        parser.add_argument("--out", type=Path, required=True, help="CSV of item,label,confidence")
        parser.add_argument("--workers", type=Path, metavar="OUT2", help="CSV of each worker's reliability")
        parser.add_argument("--method", choices=list(METHODS), default="best")
        parser.add_argument(
            "--gold", type=Path, metavar="FILE", help="a table of item,label known to be true"
        )
        reading.add_text_options(parser)
        reading.add_table_options(parser, answer_table.LABEL_COLUMNS, "answers")

    def handle(self, file: Path, out: Path, workers: Path | None, gold: Path | None, **options: Any) -> None:
        _check_apart([file, gold], [out, workers])
        with ExitStack() as files, base.progress_bar() as progress:

            def source(path: Path, *prefixes: str) -> Source:
                return Source(
                    files.enter_context(path.open("rb")), str(path), **reading.chosen(options, *prefixes)
                )

            labels_out = files.enter_context(base.output(out))
            workers_out = files.enter_context(base.output(workers)) if workers else None
            result = self._aggregate(
                source(file, ""), source(gold) if gold else None, options["method"], progress
            )
            rows = zip(
                result.items, result.labels, np.round(result.confidences, DIGITS).tolist(), strict=True
            )
            write_table(labels_out, ["item", "label", "confidence"], rows)
            if workers_out:
                progress("Rating the workers", 0.6)
                write_table(workers_out, WorkerRating._fields, map(_rounded, result.workers()))

    def _aggregate(
        self, answers: Source, trusted: Source | None, method: str, progress: Progress
    ) -> Aggregation:
        progress(f"Reading {answers.name}", 0)
        from_study = answer_table.is_from_study(answers)
        gold = answer_table.read_gold(trusted, may_be_empty=from_study) if trusted else {}
        if from_study:
            from learning.crowd.study_answers import aggregate_study  # slow to import

            result = aggregate_study(answer_table.read_study_answers(answers), method, gold)
        else:
            item, worker, label = answer_table.read_labels(answers)
            progress("Weighing the answers", 0.3)
            table = Labels(item, worker, label, gold)
            for note in _notes(table):
                self.stderr.write(note, str)
            result = METHODS[method](table)
        if trusted and gold.keys().isdisjoint(result.items):
            raise InputError(f"{trusted.name}: none of its items has an answer in {answers.name}.")
        return result


def _check_apart(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice. Give each output a file of its own.")
        taken.add(path.resolve())


def _notes(table: Labels) -> Iterator[str]:
    """What may be a slip in the table."""
    if table.repeated_rows:
        yield f"Rows that repeat another, and count once: {table.repeated_rows:,}."
    if divided := np.count_nonzero(table.vote < 1):
        yield f"Rows in which a worker gives one item different labels, which share a vote: {divided:,}."
    for kind, names in (("Labels", table.labels), ("Workers", table.workers)):
        spellings: dict[str, str] = {}
        for name in names:
            if (other := spellings.setdefault(name_key(name).removesuffix(".0").rstrip("."), name)) != name:
                yield f"{kind} are compared as written: {other!a} and {name!a} count as two."
                break


def _rounded(rating: WorkerRating) -> list[object]:
    return [round(cell, DIGITS) if isinstance(cell, float) else cell for cell in rating]
