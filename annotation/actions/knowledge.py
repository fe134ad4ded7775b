"""Stores a version of a project's KB, puts it to use, and clears away those not in use."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec
from django.db.models import Exists, F, OuterRef, QuerySet

from annotation import folders, records
from annotation.actions import uploads
from annotation.actions.changes import note_new_evidence
from annotation.actions.lookup import open_kb
from annotation.actions.uploads import Upload
from annotation.database import batched, in_batches, insert_rows, locked, update_rows, writing
from annotation.merges import Successors, followed, ids_in_mentions
from annotation.models import Entity, KnowledgeBase, Mention, Project
from annotation.models.knowledge import Merge
from annotation.queries.documents import corpus
from annotation.queries.knowledge import entity_records
from annotation.queries.retired import merges_among, retired_entities, successors
from annotation.remote.calls import Say
from annotation.search import NameIndex

LABELS = ("gold", "decision", "entity")  # of a mention


def stage_kb(project: Project, upload: Upload, entities: Iterable[records.Entity]) -> KnowledgeBase:
    """A version that is stored and indexed but not yet in use; or the one in use, if the file is the same."""
    with uploads.as_given(upload) as source:
        hashed = hashlib.file_digest(source.stream, "sha256")  # type: ignore[call-overload]
    hashed.update(msgspec.json.encode(uploads.choices(upload), order="sorted"))
    digest = hashed.hexdigest()
    if project.kb and project.kb.digest == digest:
        return project.kb
    with writing():
        kb = KnowledgeBase.objects.create(project=project, file_name=upload["name"][-255:], digest=digest)
    claims: dict[str, str | None] = {}
    entities = _with_former_names(project.kb, entities) if project.kb else entities
    _publish_index(kb, _storing(kb, entities, claims))
    with writing():
        kb.save(update_fields=["size"])
    _store_merges(kb, ((old, new) for old, new in claims.items() if new))
    if project.kb:
        carry_over(project.kb, kb)
    return kb


def index_kb(kb: KnowledgeBase) -> None:
    """From its stored entities. Those from reviewers or a remote service are indexed by each process."""
    _publish_index(kb, () if kb.address else entity_records(Project(kb=kb), added=False))


def _publish_index(kb: KnowledgeBase, entities: Iterable[records.Entity]) -> None:
    folders.publish(NameIndex.build(KnowledgeBase.index_folder(kb.project, kb.pk), entities).folder)


def _with_former_names(old: KnowledgeBase, entities: Iterable[records.Entity]) -> Iterator[records.Entity]:
    """An entity takes on the names of those merged into it, so that their mentions find it."""
    earlier = defaultdict(list)
    for former, id in _merges_of_entities(old).values_list("old", "new"):
        earlier[id].append(former)
    for batch in batched(entities):
        heirs = {
            former: e for e in batch for former in (*e.replaces, *earlier.get(e.id, ())) if former != e.id
        }
        for row in (row for some in batched(heirs) for row in old.entities.filter(key__in=some)):
            heir = heirs[row.key]
            known = {heir.name, *(alias.text for alias in heir.aliases)}
            names = {row.name: 1, **dict(row.aliases)}
            heir.aliases += [records.Alias(text, names[text]) for text in names if text not in known]
        yield from batch


def _merges_of_entities(kb: KnowledgeBase) -> QuerySet[Merge]:
    """Those of ids that an earlier version had, and that answers may therefore name."""
    return kb.merges.filter(Exists(kb.entities.filter(key=OuterRef("old"))))


def _storing(
    kb: KnowledgeBase, entities: Iterable[records.Entity], claims: dict[str, str | None]
) -> Iterator[records.Entity]:
    """`claims` gets who replaces each id. None where several do: a split needs a reviewer."""
    for batch in batched(entities, 2000):
        rows = [Entity.from_record(kb.pk, entity) for entity in batch]
        with writing():
            insert_rows(rows)
        kb.size += len(batch)
        for entity in batch:
            for old in entity.replaces:
                claims[old] = entity.id if claims.get(old, entity.id) == entity.id else None
        yield from batch


def _store_merges(kb: KnowledgeBase, pairs: Iterable[tuple[str, str]]) -> None:
    """An id that is still an entity's, or that has been merged already, is left as it is."""
    for batch in map(dict, batched(pairs)):
        taken = {
            *kb.entities.filter(key__in=batch).values_list("key", flat=True),
            *merges_among(kb.pk, batch),
        }
        with writing():
            insert_rows([Merge(kb=kb, old=old, new=batch[old]) for old in batch.keys() - taken])


def carry_over(old: KnowledgeBase, new: KnowledgeBase) -> None:
    """Answers may name what the new version lacks, so earlier merges and entities are kept."""
    for merges in in_batches(old.merges.all()):
        onward = merges_among(new.pk, (merge.new for merge in merges))
        _store_merges(new, ((merge.old, followed(merge.new, onward)) for merge in merges))
    _keep_missing(old, new)


def _keep_missing(old: KnowledgeBase, new: KnowledgeBase) -> None:
    """They are retired, but for reviewers' own entities, which stay on offer until one replaces them."""
    for gone in in_batches(old.entities.filter(~Exists(new.entities.filter(key=OuterRef("key"))))):
        merged = merges_among(new.pk, (entity.key for entity in gone if entity.added))
        for entity in gone:
            entity.kb, entity.retired = new, not entity.added or entity.key in merged
        offered = sum(not entity.retired for entity in gone)
        with writing():
            insert_rows(gone)
            KnowledgeBase.objects.filter(pk=new.pk).update(size=F("size") + offered)
        new.size += offered


def replace_kb(project: Project, kb: KnowledgeBase) -> None:
    """Part of the transaction that puts a staged version in the place of `project.kb`."""
    old = locked(KnowledgeBase.objects.filter(pk=project.kb_id or 0)).get()
    if old.address:
        _keep_missing(old, kb)  # what workers' searches have found meanwhile
    Project.objects.filter(pk=project.pk).update(
        stale_candidates=True,
        has_retired=kb.entities.filter(retired=True).exists(),
        has_merges=_merges_of_entities(kb).exists(),
    )


def without_generated_candidates(
    batch: list[tuple[records.Document, list[Mention]]],
) -> list[records.Document]:
    for document, _ in batch:
        for mention in document.mentions or []:
            mention.candidates = None if mention.generated else mention.candidates
    return [document for document, _ in batch]


def refresh_candidates(project: Project, say: Say | None = None) -> None:
    """Look the mentions up in a new KB version. Given candidates follow merges, or are dropped."""
    lookup = open_kb(project, say=say)
    if project.has_merges:
        _follow_merges(project)
    for batch in corpus(project):
        documents = without_generated_candidates(batch)
        lookup.fill(documents)
        mentions = [mention for document in documents for mention in document.mentions or []]
        retired = retired_entities(project, ids_in_mentions(m for m in mentions if not m.generated))
        rows = [row for _, its_rows in batch for row in its_rows]
        for mention, row in zip(mentions, rows, strict=True):
            row.set_candidates([c for c in mention.candidates or [] if c.id not in retired])
            row.suggestion, row.run = [], None
        with writing():
            update_rows(rows, ["candidates", "suggestion", "run"])
    with writing():
        Project.objects.filter(pk=project.pk).update(stale_candidates=False)
        note_new_evidence(project)


def _follow_merges(project: Project) -> None:
    """Labels take the new ids, also those of removed mentions and those that an undo would bring back."""
    for documents in in_batches(project.documents.only("project"), 200):
        mentions = Mention.objects.filter(document__in=documents)
        merged = successors(project, (id for labels in mentions.values_list(*LABELS) for id in labels))
        for field in LABELS:
            with writing():
                rows = list(
                    locked(mentions.filter(**{f"{field}__in": merged})).order_by("id").only(field, "version")
                )
                for row in rows:
                    setattr(row, field, merged[getattr(row, field)])
                update_rows(rows, [field], versioned=True)
    for reviews in in_batches(project.reviews.only("project", "changes")):
        labels = [fields for review in reviews for _, *sides in review.changes for fields in sides]
        if merged := successors(project, (fields.get(name) for fields in labels for name in LABELS)):
            for fields in labels:
                _follow_fields(fields, merged)
            with writing():
                update_rows(reviews, ["changes"])


def _follow_fields(fields: dict[str, str | None], merged: Successors) -> None:
    fields.update({name: followed(fields[name], merged) for name in LABELS if name in fields})


def discard_unused_kbs(project: Project) -> None:
    for kb in KnowledgeBase.objects.filter(project=project).exclude(pk=project.kb_id or 0):
        folders.discard(KnowledgeBase.index_folder(project, kb.pk))
        for rows in (kb.entities.all(), kb.merges.all()):
            while ids := list(rows.values_list("pk", flat=True)[:5000]):
                with writing():
                    rows.model.objects.filter(pk__in=ids).delete()
        with writing():
            kb.delete()
