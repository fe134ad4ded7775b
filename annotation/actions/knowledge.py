"""Stores a version of a project's KB, and clears away those not in use."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator

from annotation import records
from annotation.actions import uploads
from annotation.actions.changes import note_new_evidence
from annotation.actions.uploads import Upload
from annotation.candidates import prepare
from annotation.database import batched, in_batches, insert_rows, update_rows, writing
from annotation.models import Entity, KnowledgeBase, Project
from annotation.queries.documents import corpus
from annotation.queries.knowledge import name_index
from annotation.queries.retired import retired_entities
from annotation.search import NameIndex


def stage_kb(
    project: Project, upload: Upload, encoding: str | None, entities: Iterable[records.Entity]
) -> KnowledgeBase:
    """A version that is stored and indexed but not yet in use; or the one in use, if the file is the same."""
    with uploads.opened(upload) as stream:
        hashed = hashlib.file_digest(stream, "sha256")  # type: ignore[call-overload]
    hashed.update((encoding or "").encode())
    digest = hashed.hexdigest()
    if project.kb and project.kb.digest == digest:
        return project.kb
    with writing():
        kb = KnowledgeBase.objects.create(project=project, file_name=upload["name"][-255:], digest=digest)
    NameIndex.build(KnowledgeBase.index_folder(project, kb.pk), _storing(kb, entities))
    if project.kb:
        _retire_missing(project.kb, kb)
    with writing():
        kb.save(update_fields=["size"])
    return kb


def _storing(kb: KnowledgeBase, entities: Iterable[records.Entity]) -> Iterator[records.Entity]:
    for batch in batched(entities, 2000):
        rows = [Entity.from_record(kb.pk, entity) for entity in batch]
        with writing():
            insert_rows(rows)
        kb.size += len(batch)
        yield from batch


def _retire_missing(old: KnowledgeBase, new: KnowledgeBase) -> None:
    """Answers may name entities that the new version lacks, so those are kept, but no longer offered.

    Those that reviewers added stay on offer.
    """
    added = []
    for entities in in_batches(old.entities.all()):
        kept = set(new.entities.filter(key__in=[e.key for e in entities]).values_list("key", flat=True))
        gone = [entity for entity in entities if entity.key not in kept]
        for entity in gone:
            entity.kb, entity.retired = new, not entity.added
        added += [entity.to_record() for entity in gone if entity.added]
        with writing():
            insert_rows(gone)
    NameIndex(KnowledgeBase.index_folder(new.project, new.pk)).extend(added)
    new.size += len(added)


def refresh_candidates(project: Project) -> None:
    """Look the mentions up in a new version of the KB. The user's own candidates only lose the retired."""
    index, retired = name_index(project), retired_entities(project)
    for batch in corpus(project):
        changed = []
        for document, rows in batch:
            for mention in document.mentions or []:
                kept = [candidate for candidate in mention.candidates or [] if candidate.id not in retired]
                mention.candidates = None if mention.generated else kept
            prepare(document, index)
            for mention, row in zip(document.mentions or [], rows, strict=True):
                row.set_candidates(mention.candidates or [])
                row.suggestion, row.run = [], None
                changed.append(row)
        with writing():
            update_rows(changed, ["candidates", "suggestion", "run"])
    with writing():
        Project.objects.filter(pk=project.pk).update(stale_candidates=False)
        note_new_evidence(project)


def discard_unused_kbs(project: Project) -> None:
    for kb in KnowledgeBase.objects.filter(project=project).exclude(pk=project.kb_id or 0):
        shutil.rmtree(KnowledgeBase.index_folder(project, kb.pk), ignore_errors=True)
        for entities in in_batches(kb.entities.only("id", "kb"), 10_000):
            with writing():
                kb.entities.filter(pk__lte=entities[-1].pk).delete()
        with writing():
            kb.delete()
