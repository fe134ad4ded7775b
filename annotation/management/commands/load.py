from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from annotation.actions import uploads
from annotation.actions.loading import Load
from annotation.actions.projects import create_project, delete_project
from annotation.errors import InputError
from annotation.formats import DOCUMENT_FORMATS, ENTITY_FORMATS
from annotation.jobs import run_now
from annotation.management.base import ProjectCommand, progress_bar, upload
from annotation.models import Job, Project


class Command(ProjectCommand):
    help = "Load a knowledge base and documents into a project, which is created if it is new."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--kb", type=Path, metavar="FILE", help="the knowledge base, or a new version of it"
        )
        parser.add_argument("--documents", type=Path, nargs="+", action="extend", default=[], metavar="FILE")
        parser.add_argument(
            "--format",
            choices=sorted({*DOCUMENT_FORMATS, *ENTITY_FORMATS}),
            help="of the documents, or of a KB that comes alone (default: recognised)",
        )
        parser.add_argument(
            "--labels",
            choices=["gold", "spans"],
            default="gold",
            help="what the documents' labels count as: trusted (default), or only spans for workers",
        )
        parser.add_argument("--encoding", help="of files that are not UTF-8, such as cp1252")

    def handle(self, project: str, kb: Path | None, documents: list[Path], **options: Any) -> str:
        if not kb and not documents:
            raise InputError("Nothing to load. Give --kb, --documents or both.")
        existing = Project.objects.filter(slug=project).first()
        target = existing or create_project(project)
        request = Load(format=options["format"], labels=options["labels"], encoding=options["encoding"])
        try:
            request.kb = upload(kb) if kb else None
            request.documents.extend(map(upload, documents))
            with progress_bar() as progress:
                return run_now(target, Job.Kind.LOAD, progress, **asdict(request))
        finally:
            uploads.discard(request.uploads)
            if not existing and Project.objects.filter(pk=target.pk, kb=None).exists():
                delete_project(target)
