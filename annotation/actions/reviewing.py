"""A reviewer's decisions."""

from annotation.actions.changes import note_new_evidence
from annotation.actions.settling import lock_group, save_group
from annotation.database import update_rows, writing
from annotation.errors import InputError
from annotation.models import Entity, Mention, Project
from annotation.queries.tallies import read_tallies


def decide(project: Project, mention: Mention, entity: str | None) -> None:
    """Settle a mention on an entity or NIL, whatever the answers say. None hands it back to the crowd."""
    if entity and not Entity.objects.filter(kb=project.kb_id, key=entity).exists():
        raise InputError(f"The knowledge base has no entity with the id {entity!r}.")
    with writing():
        group = lock_group(mention.document_id, mention.group)
        decided = next(member for member in group if member.pk == mention.pk)
        decided.decision = entity
        update_rows([decided], ["decision"])
        save_group(project, read_tallies(group))
        note_new_evidence(project)
