"""The demo project."""

import tempfile
from pathlib import Path

from django.core.management import call_command

from annotation.actions.projects import configure
from annotation.models import Project

KB = Path(__file__).with_name("kb.jsonl")
DOCUMENTS = Path(__file__).with_name("documents.jsonl")
SLUG = "demo"
LABELLED = 5  # documents that keep their labels, for the qualification and the checks
SETTINGS = {
    "title": "Demo: names with many meanings",
    "guidelines": (
        "Pick what the highlighted name stands for in this text. A city's name may stand for its football "
        "club, and an animal's for a car maker.\n\n"
        "> [[Chicago|Chicago_Bulls]] won the final in overtime.\n> A city cannot win a final.\n\n"
        "If no candidate fits, search for the right one. If it is not there either, say that it is not in "
        "the knowledge base.\n\n"
        "A language model wrote these texts, and the answers that your first tasks are compared with are "
        "model-labelled."
    ),
}


def demo_project() -> Project:
    """Made if it is absent."""
    if project := Project.objects.filter(slug=SLUG, kb__isnull=False).first():
        return project
    lines = DOCUMENTS.read_bytes().splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as folder:
        unlabelled, labelled = Path(folder, "open.jsonl"), Path(folder, "model-labelled.jsonl")
        unlabelled.write_bytes(b"".join(lines[:-LABELLED]))
        labelled.write_bytes(b"".join(lines[-LABELLED:]))
        call_command("load", SLUG, kb=str(KB), documents=[unlabelled], labels="spans")
        call_command("load", SLUG, documents=[labelled])
    return configure(Project.objects.get(slug=SLUG), SETTINGS)
