from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation.formats import DOCUMENT_FORMATS, document_table, write_documents
from annotation.formats.choosing import passed_over_note
from annotation.management import reading
from annotation.management.base import ProjectCommand, find_project, json_lines_output, progress_bar
from learning.actions.linking import link_documents
from learning.linking.settings import LINK_METHODS


class Command(ProjectCommand):
    help = "Link documents with a project's linker, without storing them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path, metavar="FILE", help="a file, zip or folder")
        parser.add_argument("--out", type=Path, required=True, help="a JSON Lines file")
        parser.add_argument("--method", choices=LINK_METHODS, default="best")
        parser.add_argument("--format", choices=list(DOCUMENT_FORMATS), help="default: recognised")
        reading.add_text_options(parser)
        reading.add_table_options(parser, document_table.SYNONYMS, "documents")

    def handle(self, project: str, file: Path, out: Path, method: str, **options: Any) -> None:
        passed_over: list[str] = []
        with json_lines_output(out) as linked, progress_bar() as progress:
            documents = reading.documents_at([file], options, passed_over)
            write_documents(linked, link_documents(find_project(project), documents, method, progress))
        for note in passed_over_note(passed_over):
            self.stderr.write(note, str)
