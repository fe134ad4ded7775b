from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation.formats import DOCUMENT_FORMATS, read_documents, write_documents
from annotation.management.base import ProjectCommand, find_project, output, progress_bar
from learning.actions.linking import link_documents
from learning.linking.settings import LINK_METHODS


class Command(ProjectCommand):
    help = "Link documents with a project's linker, without storing them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--out", type=Path, required=True)
        parser.add_argument("--method", choices=LINK_METHODS, default="best")
        parser.add_argument("--format", choices=list(DOCUMENT_FORMATS), help="default: recognised")

    def handle(self, project: str, file: Path, out: Path, method: str, **options: Any) -> None:
        with file.open("rb") as stream, output(out) as linked, progress_bar() as progress:
            documents = read_documents(stream, str(file), options["format"])
            write_documents(linked, link_documents(find_project(project), documents, method, progress))
