"""The options with which commands are told how to read a file."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from annotation.actions.uploads import Choices, choices
from annotation.formats import DOCUMENT_FORMATS, documents_in
from annotation.formats.choosing import files_at
from annotation.records import Document


def add_text_options(parser: ArgumentParser) -> None:
    parser.add_argument("--encoding", help="of files that are not UTF-8, such as cp1252")


def add_table_options(parser: ArgumentParser, columns: Collection[str], of: str, prefix: str = "") -> None:
    def pair(given: str) -> tuple[str, str]:
        column, sign, heading = given.partition("=")
        if not sign or column not in columns:
            raise ArgumentTypeError(f"write COLUMN=HEADING, where COLUMN is one of {', '.join(columns)}")
        return column, heading

    parser.add_argument(f"--{prefix}sheet", metavar="TITLE", help=f"the workbook's sheet that holds {of}")
    parser.add_argument(
        f"--{prefix}columns",
        type=pair,
        nargs="+",
        action="extend",
        metavar="COLUMN=HEADING",
        help=f"other headings in a table of {of}; COLUMN=#2 if it has no header",
    )


def chosen(options: Mapping[str, Any], *prefixes: str) -> Choices:
    """What the options say of a file. `prefixes` are those of its own options, in order of preference."""
    own = {
        name: next(filter(None, (options.get(prefix + name) for prefix in prefixes)), None)
        for name in ("format", "sheet", "columns")
    }
    return choices({**options, **own, "columns": dict(own["columns"] or ())})


def documents_at(paths: list[Path], options: Mapping[str, Any], passed_over: list[str]) -> Iterator[Document]:
    """Of files, zips and folders, without storing them."""
    for source in files_at(paths, DOCUMENT_FORMATS, passed_over=passed_over, **chosen(options, "")):
        yield from documents_in(source)
