"""Makes a remote service a project's KB."""

from django.utils import timezone

from annotation.actions.knowledge import carry_over, index_kb, without_generated_candidates
from annotation.actions.lookup import RemoteLookup
from annotation.database import batched, writing
from annotation.jobs import enqueue
from annotation.merges import ids_in_mentions
from annotation.models import Job, KnowledgeBase, Project
from annotation.queries.documents import corpus
from annotation.queries.retired import successors
from annotation.remote import is_address, service_at
from annotation.remote.calls import Say
from annotation.remote.service import LIFETIME

__all__ = ["connect_kb", "is_address", "stage_remote_kb"]


def connect_kb(project: Project, address: str, language: str | None = None) -> Job:
    """Check that the service replies, which takes seconds at most, and queue the load that puts it to use."""
    service = service_at(address, language)
    service.title()
    return enqueue(project, Job.Kind.LOAD, kb_address=service.address, language=service.language)


def stage_remote_kb(project: Project, address: str, language: str | None, say: Say) -> KnowledgeBase:
    """A version that is not yet in use; or the one in use, if it is this service's and still fresh."""
    service, old = service_at(address, language, say), project.kb
    same = old and (old.address, old.language) == (service.address, service.language)
    if old and same and old.created > timezone.now() - LIFETIME:
        return old
    title = service.title()[:255]
    with writing():
        kb = KnowledgeBase.objects.create(
            project=project, file_name=title, address=service.address, language=service.language
        )
    index_kb(kb)
    if old:
        _ask_again(project, old, RemoteLookup(project, kb, say))
        kb.refresh_from_db()
        carry_over(old, kb)
    return kb


def _ask_again(project: Project, old: KnowledgeBase, lookup: RemoteLookup) -> None:
    """For all that the project uses, before the switch: an outage after it would leave tasks bare."""
    used = set(project.answers.exclude(entity=None).values_list("entity", flat=True).distinct())
    for batch in corpus(project):
        documents = without_generated_candidates(batch)
        used |= ids_in_mentions(mention for document in documents for mention in document.mentions or ())
        used |= {row.decision for _, rows in batch for row in rows}
        lookup.fill(documents)
    ids = {id for id in used if id} | set(successors(project, used).values())
    merged = lookup.resolve(ids)
    # Some services cannot find an entity by its id.
    for lost in batched(id for id in ids if id not in lookup and id not in merged):
        lookup.ask(old.entities.filter(key__in=lost, added=False).values_list("name", flat=True))
