from argparse import ArgumentParser
from pathlib import Path
from typing import Any, BinaryIO, cast

from annotation.actions.exporting import NO_OPTIONS, omissions_in_words
from annotation.actions.releasing import is_withheld, open_release, release_now
from annotation.errors import InputError
from annotation.management.base import ProjectCommand, find_project, progress_bar
from annotation.management.exporting import add_options, chosen_options, copy_out
from annotation.models.releases import Release


class Command(ProjectCommand):
    help = "Make a named version of the dataset that never changes, fetch one, or list them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("name", nargs="?", metavar="NAME", help="such as v1.0; without it, list them")
        parser.add_argument("--out", type=Path, help="also write its zip file here, or fetch an earlier one")
        parser.add_argument("--notes", default="", help="what is special about this version")
        add_options(parser)

    def handle(self, project: str, name: str | None, out: Path | None, notes: str, **given: Any) -> None:
        found, options = find_project(project), chosen_options(given)
        plain = options == NO_OPTIONS and not notes
        if name is None:
            if out or not plain:
                raise InputError("Name the release, such as v1.0.")
            listed = map(_described, found.releases.order_by("id"))
            self.stdout.write("\n".join(listed) or f"{found.slug} has no releases yet.")
            return
        release = found.releases.filter(name=name).first() if out and plain else None
        if release is None and out and plain and found.releases.exists():  # a typo would be there for good
            known = ", ".join(found.releases.order_by("id").values_list("name", flat=True))
            raise InputError(f"There is no release {name}, only {known}. To make it, leave out --out.")
        if release is None:
            with progress_bar() as progress:
                release = release_now(found, name, options, notes, progress)
        self.stdout.write(f"{_described(release)}\n{omissions_in_words(release.omissions)}".strip())
        if out:
            copy_out(cast(BinaryIO, open_release(release)), out)


def _described(release: Release) -> str:
    facts = f"{release.created:%Y-%m-%d}  mentions: {release.mentions:,}  sha256: {release.sha256}"
    return f"{release.name}  {facts}" + ("  withheld, as a worker withdrew" if is_withheld(release) else "")
