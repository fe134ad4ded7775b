import tempfile
from pathlib import Path

from django.conf import settings
from django.core.management import call_command

from annotation.actions.projects import configure, invitation
from annotation.models import Project
from crowdlink.management.commands import serve

FILES = settings.PACKAGE / "demo"
SLUG = "demo"
LABELLED = 5  # documents that keep their labels, for the qualification and the checks
SETTINGS = {
    "title": "Demo: names with many meanings",
    "guidelines": "Pick what the highlighted name stands for in this text. A city's name may stand for its "
    "football club, and an animal's for a car maker.\n\nIf no candidate fits, search for the right one. "
    "If it is not there either, say that it is not in the knowledge base.\n\nThe texts were written by a language "
    "model, and the answers that the first tasks are compared with are model-labelled.",
}


class Command(serve.Command):
    help = "Make the demo project if it is absent, then serve."

    def links(self) -> dict[str, str]:
        if not Project.objects.filter(slug=SLUG, kb__isnull=False).exists():
            self._load()
        project = Project.objects.get(slug=SLUG)
        return {**super().links(), "Workers' link": invitation(project).get_absolute_url()}

    def _load(self) -> None:
        documents = FILES / "documents.jsonl"
        lines = documents.read_bytes().splitlines(keepends=True)
        with tempfile.TemporaryDirectory() as folder:
            unlabelled, labelled = Path(folder, "open.jsonl"), Path(folder, "model-labelled.jsonl")
            unlabelled.write_bytes(b"".join(lines[:-LABELLED]))
            labelled.write_bytes(b"".join(lines[-LABELLED:]))
            call_command("load", SLUG, kb=FILES / "kb.jsonl", documents=[unlabelled], labels="spans")
            call_command("load", SLUG, documents=[labelled])
        configure(Project.objects.get(slug=SLUG), SETTINGS)
