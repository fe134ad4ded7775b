"""What the commands `export` and `release` share."""

import shutil
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, BinaryIO

from annotation.exports.format import Options
from annotation.exports.packing import CHUNK_BYTES
from annotation.management.base import output
from annotation.models import Source


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--min-confidence", type=float, default=0, metavar="P", help="only mentions at least so sure, 0 to 1"
    )
    parser.add_argument(
        "--source",
        type=lambda words: words.lower().replace(",", " ").split(),
        action="extend",
        default=[],
        metavar="S,S",
        help=f"only mentions with one of these sources: {', '.join(Source.values)}",
    )
    parser.add_argument("--license", default="", help="for the dataset card, such as cc-by-4.0")
    parser.add_argument("--creator", default="", help="for the dataset card: the lab or team")
    parser.add_argument("--url", default="", help="for the dataset card: where the dataset will be")


def chosen_options(given: dict[str, Any]) -> Options:
    credit = {name: given[name] for name in ("license", "creator", "url")}
    return Options(given["min_confidence"], tuple(given["source"]), given.get("identified", False), **credit)


def copy_out(source: BinaryIO, path: Path) -> None:
    with source, output(path) as out:
        shutil.copyfileobj(source, out, CHUNK_BYTES)
