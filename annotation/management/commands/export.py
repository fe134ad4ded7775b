import gzip
import re
import shutil
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any, BinaryIO, cast

from annotation.actions.exporting import checked_format, formats, making, omissions_in_words
from annotation.errors import InputError
from annotation.exports.packing import files_in, zipped
from annotation.management.base import ProjectCommand, find_project, progress_bar
from annotation.management.exporting import add_options, chosen_options, copy_out

BINARY = {".xlsx", ".spacy", ".crowdlink"}  # no other format could be opened under such a name
UNCLEAR = {".zip", ".vec", ".tsv"}
EXPORTED = re.compile(r"README\.md|croissant\.json|data/\w+/\w+\.parquet")


class Command(ProjectCommand):
    help = "Write a project's links, answers or workers to a file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--out", type=Path, required=True, help="a file; for huggingface a folder or .zip"
        )
        parser.add_argument("--format", type=str.lower, help="see below (default: by the suffix, else jsonl)")
        add_options(parser)
        parser.add_argument("--identified", action="store_true", help="say who the workers are")
        listed = (f"  {name:16}{format.description}" for name, format in formats().items())
        parser.formatter_class, parser.epilog = RawDescriptionHelpFormatter, "\n".join(["formats:", *listed])

    def handle(self, project: str, out: Path, format: str | None, **given: Any) -> None:
        format = _format_for(out, format)
        options = chosen_options(given)
        chosen, found = checked_format(format, options), find_project(project)
        unpacked = chosen.folder and out.suffix.lower() != ".zip"
        _check_target(out, unpacked)
        with progress_bar() as progress, making(found, chosen, options, progress) as made:
            if unpacked:
                _replace_folder(made.path, out.resolve())
            elif format == "archive" and out.suffix == ".gz":  # it is gzipped already
                copy_out(cast(BinaryIO, gzip.GzipFile(made.path)), out)
            else:
                copy_out((zipped(made.path, progress) if chosen.folder else made.path).open("rb"), out)
        # Not on standard output, which may be the file.
        if options.filter:
            self.stderr.write(f"Mentions with {options.filter}: {made.mentions:,}.", style_func=str)
        if made.omissions:
            self.stderr.write(omissions_in_words(made.omissions), style_func=str)


def _format_for(out: Path, named: str | None) -> str:
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    owners = [name for name, format in formats().items() if suffix and format.suffix.endswith(suffix)]
    misnamed = named and suffix in BINARY and named not in owners
    if misnamed or (not named and suffix in UNCLEAR):
        raise InputError(f"{out}: for a {suffix} file, give --format {' or '.join(owners)}.")
    return named or (owners[0] if owners and suffix != ".txt" else "jsonl")


def _check_target(out: Path, folder: bool) -> None:
    """Before the work, and not after it."""
    if not out.parent.is_dir():
        raise InputError(f"{out}: there is no folder {out.parent}.")
    if out.exists() and out.is_dir() != folder:
        raise InputError(
            f"{out}: this format is written to a {'folder or a .zip file' if folder else 'file'}."
        )
    if folder and out.exists() and any(out.iterdir()):
        ours = (out / "croissant.json").exists() and all(map(EXPORTED.fullmatch, files_in(out)))
        if not ours:
            raise InputError(f"{out} holds other files than an earlier export. Name a new or empty folder.")


def _replace_folder(made: Path, out: Path) -> None:
    partial, earlier = (out.with_name(f".{out.name}.{word}") for word in ("partial", "earlier"))
    for leftover in (partial, earlier):
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        shutil.move(made, partial)
        if out.exists():
            out.rename(earlier)
        partial.rename(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    shutil.rmtree(earlier, ignore_errors=True)
