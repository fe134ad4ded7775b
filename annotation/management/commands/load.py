from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from annotation.actions import uploads
from annotation.actions.labels import Labels
from annotation.actions.loading import Load
from annotation.actions.projects import create_project, delete_project
from annotation.actions.remote import is_address
from annotation.errors import InputError
from annotation.formats import DOCUMENT_FORMATS, ENTITY_FORMATS, document_table, earlier_answers, entity_table
from annotation.formats.choosing import files_at, passed_over_note
from annotation.formats.source import Source
from annotation.jobs import run_now
from annotation.management import reading
from annotation.management.base import ProjectCommand, progress_bar
from annotation.models import Job, Project


class Command(ProjectCommand):
    help = (
        "Load a knowledge base, documents and earlier answers into a project, which is created if it is new."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add(
            "--kb",
            metavar="FILE",
            help="the knowledge base or a new version of it; or wikidata, or a service's URL",
        )
        add(
            "--documents",
            type=Path,
            nargs="+",
            action="extend",
            default=[],
            metavar="FILE",
            help="files, zips or folders",
        )
        add("--answers", type=Path, metavar="FILE", help="a table of earlier crowd work")
        add(
            "--labels",
            choices=get_args(Labels),
            default="gold",
            help="what the documents' labels count as: trusted (default), workers' answers, or only spans",
        )
        add(
            "--format",
            choices=sorted({*DOCUMENT_FORMATS, *ENTITY_FORMATS}),
            help="of the documents, or of a KB that comes alone (default: recognised)",
        )
        add("--kb-format", choices=sorted(ENTITY_FORMATS))
        add("--language", metavar="CODE", help="of the names to take from a multilingual KB (default: en)")
        reading.add_text_options(parser)
        add("--commas", action="store_true", help="commas part the items of a list in a table's cell")
        columns = [*dict.fromkeys([*document_table.SYNONYMS, *entity_table.SYNONYMS])]
        reading.add_table_options(parser, columns, "documents, or a KB that comes alone")
        reading.add_table_options(parser, entity_table.SYNONYMS, "entities", "kb-")
        reading.add_table_options(parser, earlier_answers.COLUMNS, "answers", "answer-")

    def handle(self, project: str, **options: Any) -> str:
        if not any(options[name] for name in ("kb", "documents", "answers")):
            raise InputError("Nothing to load. Give --kb, --documents or --answers.")
        existing = Project.objects.filter(slug=project).first()
        target = existing or create_project(project)
        request = Load(labels=options["labels"])
        passed_over: list[str] = []
        try:
            _store(request, options, passed_over)
            with progress_bar() as progress:
                summary = run_now(target, Job.Kind.LOAD, progress, **asdict(request))
            return " ".join([summary, *passed_over_note(passed_over)])
        finally:
            uploads.discard(request.uploads)
            if not existing and Project.objects.filter(pk=target.pk, kb=None).exists():
                delete_project(target)


def _store(request: Load, options: dict[str, Any], passed_over: list[str]) -> None:
    if (kb := options["kb"]) and is_address(kb):
        request.kb_address, request.language = kb, options["language"]
    elif kb:
        prefixes = ["kb_"] if options["documents"] else ["kb_", ""]
        request.kb = _stored(Path(kb), reading.chosen(options, *prefixes))
    if answers := options["answers"]:
        request.answers = _stored(answers, reading.chosen(options, "answer_"))
    choices = reading.chosen(options, "")
    files = files_at(options["documents"], DOCUMENT_FORMATS, passed_over=passed_over, **choices)
    request.documents.extend(map(uploads.store_source, files))


def _stored(path: Path, choices: uploads.Choices) -> uploads.Upload:
    with path.open("rb") as stream:
        return uploads.store_source(Source(stream, str(path), **choices))
