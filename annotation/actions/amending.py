"""A reviewer's changes to which mentions and entities there are, on their own or as a worker proposed."""

import hashlib
import random
import re

from django.contrib.auth.models import User
from django.db.models import Count, F, Max

from annotation import records
from annotation.actions.lookup import add_entities, open_kb
from annotation.actions.reviewing import Fields, change_mentions, decide, quoted
from annotation.database import locked, writing
from annotation.errors import InputError
from annotation.formats.checks import span_fault
from annotation.models import Document, Job, Mention, Project
from annotation.models.corpus import LARGEST_GROUP, Review
from annotation.models.feedback import Proposal
from annotation.queries.knowledge import kb_in_use
from annotation.queries.passages import mention_text
from annotation.queries.retired import successors
from annotation.queries.reviewing import Scope, alike

NEARBY = 400  # characters on either side of a span, in which its replacement is looked for


def remove_mention(project: Project, mention: Mention, reviewer: User | None) -> Review:
    """It leaves the tasks, the training data and the export. Its answers stay, and stay credited."""
    summary = f"Removed {quoted(mention)} as no mention."
    with writing():
        return _step(project, mention, reviewer, summary, {mention.pk: {"project_id": None}})


def find_span(mention: Mention, words: str) -> tuple[int, int]:
    """Where these words stand nearest to the mention. Pages send words, as they count offsets differently."""
    pattern = re.compile("(?=(" + r"\s+".join(map(re.escape, words.split())) + "))")  # matches may overlap
    found = pattern.finditer(mention.document.text, max(0, mention.start - NEARBY), mention.end + NEARBY)
    spans = [match.span(1) for match in found if match[1]]
    if not spans:
        raise InputError(f"“{words}” is not in the text near the mention. Type it exactly as it stands.")
    return min(spans, key=lambda span: abs(span[0] - mention.start) + abs(span[1] - mention.end))


def fix_span(project: Project, mention: Mention, start: int, end: int, reviewer: User | None) -> Review:
    """A new mention takes its place and its label. The answers stay behind: they were about other words."""
    span = _looked_up(project, mention.document, start, end)
    with writing():
        return _replace(project, mention, span, reviewer)


def _replace(project: Project, mention: Mention, span: records.Mention, reviewer: User | None) -> Review:
    if (span.start, span.end) == (mention.start, mention.end):
        raise InputError("That is the span as it stands. If it is right, choose its entity.")
    fixed = _mention_at(mention.document, span, mention.extra)
    changes: dict[int, Fields] = {mention.pk: {"project_id": None}}
    if fixed.project_id is None:
        changes[fixed.pk] = {"project_id": project.pk, "gold": mention.gold, "decision": mention.decision}
    return _step(project, fixed, reviewer, f"Changed {quoted(mention)} to {quoted(fixed)}.", changes)


def accept(
    project: Project,
    proposal: Proposal,
    reviewer: User | None,
    name: str | None = None,
    description: str | None = None,
    scope: str = Scope.MENTION,
) -> Review:
    """The last three are for a new entity. None keeps the worker's words."""
    if proposal.kind != Proposal.Kind.ENTITY:
        return accept_span(project, proposal, reviewer)
    name = proposal.name if name is None else name
    description = proposal.description if description is None else description
    if not any(map(str.isalnum, name)):
        raise InputError("Name: It needs a letter or digit.")
    return accept_entity(project, proposal, name, description, reviewer, scope)


def accept_span(project: Project, proposal: Proposal, reviewer: User | None) -> Review:
    """A fixed span or a missed mention."""
    span = _looked_up(project, proposal.document, proposal.start, proposal.end)
    with writing():
        ids, old = _close(proposal, Proposal.State.ACCEPTED), proposal.mention
        if proposal.kind == Proposal.Kind.SPAN and old and old.project_id:
            review = _replace(project, old, span, reviewer)
        else:
            new = _mention_at(proposal.document, span, {})
            changes = {new.pk: {"project_id": project.pk}}
            review = _step(project, new, reviewer, f"Added the mention {quoted(new)}.", changes)
        return _naming(review, ids)


def accept_entity(
    project: Project,
    proposal: Proposal,
    name: str,
    description: str,
    reviewer: User | None,
    scope: str = Scope.MENTION,
) -> Review:
    """Add the entity in the reviewer's words, and link the proposal's mention to it."""
    # By its content, so that accepting the same entity twice adds it once.
    key = "new-" + hashlib.blake2b(f"{name}\0{description}".encode(), digest_size=5).hexdigest()
    entity = records.Entity(key, name, description)
    with writing():
        ids, mention = _close(proposal, Proposal.State.ACCEPTED), _mention_of(proposal)
        if mention.name != records.name_key(name):
            entity.aliases = [records.Alias(mention_text(mention))]
        is_new = _store_entity(project, entity)
        review = _naming(decide(project, mention, key, reviewer, scope=scope), ids)
        if is_new:
            Project.objects.filter(pk=project.pk).update(content_version=F("content_version") + 1)
    return review


def decline(project: Project, proposal: Proposal, reviewer: User | None, entity: str | None = None) -> Review:
    """`entity` is the one that the KB already has for a proposed one."""
    with writing():
        ids, mention = _close(proposal, Proposal.State.DECLINED), _mention_of(proposal)
        if entity:
            return _naming(decide(project, mention, entity, reviewer), ids)
        summary = f"Declined the {proposal.get_kind_display().lower()} “{proposal.name}”."
        return _naming(_step(project, mention, reviewer, summary, {}), ids)


def _step(
    project: Project, mention: Mention, reviewer: User | None, summary: str, changes: dict[int, Fields]
) -> Review:
    changed = change_mentions(project, changes)
    return project.reviews.create(reviewer=reviewer, mention=mention, summary=summary, changes=changed)


def _close(proposal: Proposal, state: str) -> list[int]:
    """Those that say the same are closed with it."""
    ids = list(locked(alike(proposal)).values_list("id", flat=True))
    if proposal.pk not in ids:
        raise InputError("Somebody has already dealt with this proposal.")
    Proposal.objects.filter(pk__in=ids).update(state=state)
    return ids


def _naming(review: Review, proposals: list[int]) -> Review:
    review.proposals = proposals
    review.save(update_fields=["proposals"])
    return review


def _mention_of(proposal: Proposal) -> Mention:
    return Mention.objects.get(pk=proposal.mention_id or 0)


def _looked_up(project: Project, document: Document, start: int, end: int) -> records.Mention:
    """The span with its candidates. A remote KB is asked for them, so this comes before the transaction."""
    span = records.Mention(start, end)
    if fault := span_fault(document.text, span):
        raise InputError(f"The span {start}-{end} {fault}.")
    others = [records.Mention(*own, candidates=[]) for own in document.mentions.values_list("start", "end")]
    open_kb(project).fill([document.to_record([*others, span])])
    return span


def _mention_at(document: Document, span: records.Mention, extra: dict) -> Mention:
    """The document's mention with this span, even a removed one; else a new one, still without a project."""
    locked(Document.objects.filter(pk=document.pk)).values_list("pk").get()
    start, end = span.start, span.end
    if known := document.mentions.filter(start=start, end=end).first():
        return known
    name = records.name_key(document.text[start:end])
    mention = Mention(document=document, start=start, end=end, name=name, group=_group_for(document, name))
    mention.lot, mention.generated, mention.extra = random.random(), True, extra
    mention.set_candidates(span.candidates or [])
    mention.save()
    return mention


def _group_for(document: Document, name: str) -> int:
    sizes = document.mentions.filter(name=name).values_list("group").annotate(Count("id"))
    with_room = [group for group, size in sizes if size < LARGEST_GROUP]
    return (
        with_room[0] if with_room else document.mentions.aggregate(last=Max("group", default=-1))["last"] + 1
    )


def _store_entity(project: Project, entity: records.Entity) -> bool:
    """Whether it is new."""
    if successors(project, [entity.id]):
        raise InputError("The knowledge base has taken this entity in under another id. Search for it.")
    is_new = add_entities(kb_in_use(project), [entity], by_reviewer=True) > 0
    if project.jobs.filter(kind=Job.Kind.LOAD, state=Job.State.RUNNING).exists():
        raise InputError("An upload is under way, and may replace the knowledge base. Try again after it.")
    return is_new
