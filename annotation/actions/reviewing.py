"""A reviewer's decisions, and undoing them."""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.utils.text import Truncator

from annotation.actions.changes import note_new_evidence
from annotation.actions.settling import save_group
from annotation.database import locked, update_rows, writing
from annotation.errors import InputError
from annotation.merges import followed
from annotation.models import Mention, Project
from annotation.models.corpus import Review
from annotation.models.feedback import Proposal
from annotation.queries.passages import entity_names, mention_text
from annotation.queries.retired import successors
from annotation.queries.reviewing import Scope, namesakes
from annotation.queries.tallies import read_tallies

Fields = dict[str, Any]  # values for some of `decision`, `gold` and `project_id`

QUOTED_CHARACTERS = 80


def decide(
    project: Project,
    mention: Mention,
    entity: str | None,
    reviewer: User | None = None,
    *,
    scope: str = Scope.MENTION,
    gold: bool = False,
    overrule: bool = True,
) -> Review:
    """Settle a mention on an entity or NIL, whatever the answers say. None hands it back to the crowd.

    `gold` holds for this mention alone: nobody has looked at the others in the scope.
    Without `overrule`, it is refused if somebody has labelled the mention meanwhile.
    """
    entity = followed(entity, successors(project, [entity]))
    names = entity_names(project, [entity])
    if entity and entity not in names:
        raise InputError(f"The knowledge base has no entity with the id {entity!r}.")
    with writing():
        others = [] if entity is None else namesakes(project, mention, scope)
        changes: dict[int, Fields] = {other: {"decision": entity} for other in others}
        expected = {other: {"decision": None, "gold": None} for other in others}
        changes[mention.pk] = {"decision": None, "gold": entity} if gold else {"decision": entity}
        if not overrule:
            expected[mention.pk] = {"decision": None, "gold": None}
        changed = change_mentions(project, changes, expected)
        if not any(id == mention.pk for id, _, _ in changed):
            raise InputError(f"{quoted(mention)} has been decided since you opened it, so nothing changed.")
        what = quoted(mention) + (f" and {len(changed) - 1:,} more of that name" if changed[1:] else "")
        if entity is None:
            summary = f"Handed {what} back to the workers."
        else:
            summary = f"Linked {what} to {names.get(entity, 'no entity')}{', as gold' if gold else ''}."
        return project.reviews.create(reviewer=reviewer, mention=mention, summary=summary, changes=changed)


def undo(project: Project, review: Review) -> None:
    """Mentions that somebody has changed since stay as they are. An entity that it added stays in the KB."""
    with writing():
        if Review.objects.filter(pk=review.pk).delete()[0]:
            before = {id: fields for id, fields, _ in review.changes}
            change_mentions(project, before, {id: fields for id, _, fields in review.changes})
            project.proposals.filter(pk__in=review.proposals).update(state=Proposal.State.OPEN)


def change_mentions(
    project: Project, changes: Mapping[int, Fields], expected: Mapping[int, Fields] = {}
) -> list[tuple[int, Fields, Fields]]:
    """Change those that are as expected, and settle their groups. Gives `Review.changes`."""
    if project.archived:
        raise InputError("The project is archived, so its links cannot be changed.")
    members = _lock_groups(list(changes))
    changed, rows = [], []
    for mention in members:
        if mention.pk in changes and _has(mention, expected.get(mention.pk, {})):
            after = changes[mention.pk]
            changed.append((mention.pk, {name: getattr(mention, name) for name in after}, after))
            vars(mention).update(after)
            rows.append(mention)
    update_rows(rows, ["decision", "gold", "project"])
    save_group(project, read_tallies(members))
    note_new_evidence(project, corrections=len(changed))
    return changed


def quoted(mention: Mention) -> str:
    return f"“{Truncator(mention_text(mention)).chars(QUOTED_CHARACTERS)}”"


def _has(mention: Mention, fields: Fields) -> bool:
    return all(getattr(mention, name) == value for name, value in fields.items())


def _lock_groups(ids: list[int]) -> list[Mention]:
    groups = set(Mention.objects.filter(pk__in=ids).values_list("document_id", "group"))
    nearby = Mention.objects.filter(document__in={document for document, _ in groups})
    members = [
        id for id, *group in nearby.values_list("id", "document_id", "group") if tuple(group) in groups
    ]
    return list(locked(Mention.objects.filter(pk__in=members)).order_by("id"))
