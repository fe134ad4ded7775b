"""A reviewer's changes to which mentions and entities there are, on their own or as a worker proposed."""

import hashlib
import random
import re

from django.contrib.auth.models import User
from django.db.models import Count, F, Max

from annotation import records
from annotation.actions.reviewing import Fields, change_mentions, decide, quoted
from annotation.candidates import prepare
from annotation.database import locked, writing
from annotation.errors import InputError
from annotation.models import Document, Entity, Job, KnowledgeBase, Mention, Project
from annotation.models.corpus import LARGEST_GROUP, Review
from annotation.models.feedback import Proposal
from annotation.queries.knowledge import name_index
from annotation.queries.passages import mention_text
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
    if (start, end) == (mention.start, mention.end):
        raise InputError("That is the span as it stands. If it is right, choose its entity.")
    with writing():
        fixed = _mention_at(project, mention.document, start, end, mention.extra)
        changes: dict[int, Fields] = {mention.pk: {"project_id": None}}
        if fixed.project_id is None:
            changes[fixed.pk] = {"project_id": project.pk, "gold": mention.gold, "decision": mention.decision}
        return _step(project, fixed, reviewer, f"Changed {quoted(mention)} to {quoted(fixed)}.", changes)


def accept_span(project: Project, proposal: Proposal, reviewer: User | None) -> Review:
    """A fixed span or a missed mention."""
    with writing():
        ids, old = _close(proposal, Proposal.State.ACCEPTED), proposal.mention
        if proposal.kind == Proposal.Kind.SPAN and old and old.project_id:
            review = fix_span(project, old, proposal.start, proposal.end, reviewer)
        else:
            new = _mention_at(project, proposal.document, proposal.start, proposal.end, {})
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
            name_index(project).extend([entity])  # last, as it cannot be rolled back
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


def _mention_at(project: Project, document: Document, start: int, end: int, extra: dict) -> Mention:
    """The document's mention with this span, even a removed one; else a new one, still without a project."""
    locked(Document.objects.filter(pk=document.pk)).values_list("pk").get()
    if known := document.mentions.filter(start=start, end=end).first():
        return known
    record = records.Mention(start, end)
    others = [records.Mention(*span, candidates=[]) for span in document.mentions.values_list("start", "end")]
    prepare(document.to_record([*others, record]), name_index(project))
    name = records.name_key(document.text[start:end])
    mention = Mention(document=document, start=start, end=end, name=name, group=_group_for(document, name))
    mention.lot, mention.generated, mention.extra = random.random(), True, extra
    mention.set_candidates(record.candidates or [])
    mention.save()
    return mention


def _group_for(document: Document, name: str) -> int:
    sizes = document.mentions.filter(name=name).values_list("group").annotate(Count("id"))
    with_room = [group for group, size in sizes if size < LARGEST_GROUP]
    return (
        with_room[0] if with_room else document.mentions.aggregate(last=Max("group", default=-1))["last"] + 1
    )


def _store_entity(project: Project, entity: records.Entity) -> bool:
    """Whether it is new. The KB's row stays locked, because its index takes one writer."""
    kb = locked(KnowledgeBase.objects.filter(pk=project.kb_id or 0)).first()
    if kb is None or project.jobs.filter(kind=Job.Kind.LOAD, state=Job.State.RUNNING).exists():
        raise InputError("An upload is under way, and may replace the knowledge base. Try again after it.")
    if kb.entities.filter(key=entity.id).exists():
        return False
    row = Entity.from_record(kb.pk, entity)
    row.added = True
    row.save()
    KnowledgeBase.objects.filter(pk=kb.pk).update(size=F("size") + 1)
    return True
