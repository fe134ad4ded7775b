"""The worked examples in a project's guidelines."""

from annotation import guidelines
from annotation.errors import InputError
from annotation.models import Project
from annotation.queries.knowledge import cards


def check_examples(project: Project, text: str) -> None:
    """Workers would be shown a mistyped id as the right answer."""
    named = guidelines.named_entities(text) if project.kb_id else []
    if unknown := sorted({*named} - {*cards(project, named)}):
        raise InputError(
            f"A worked example names the id “{unknown[0]}”, which no entity has. "
            "The Knowledge base tab shows each entity's id."
        )
