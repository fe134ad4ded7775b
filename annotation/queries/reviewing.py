"""What waits for a reviewer, and how far a decision may reach."""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet, TextChoices

from annotation.models import Concern, Mention, Project, Source
from annotation.models.corpus import Review
from annotation.models.feedback import Proposal
from annotation.queries.browsing import Filter, Place, find_mentions, named
from annotation.queries.tallies import LEFT_OUT

MOST_NAMESAKES = 1000  # that one decision changes, so that it never holds up the answers for long
UNDECIDED = (Source.OPEN, Source.MACHINE, Source.CROWD)
_STANDING = Q(state=Proposal.State.OPEN) & ~Q(worker__status__in=LEFT_OUT)


class Scope(TextChoices):
    """Gold and earlier decisions are outside every scope."""

    MENTION = "mention", "This mention"
    DOCUMENT = "document", "The same name in this document"
    UNSETTLED = "unsettled", "The same name wherever workers have not settled it"
    EVERYWHERE = "everywhere", "The same name everywhere"


def waiting(project: Project) -> dict[str, int]:
    """By concern."""
    rows = project.mentions.filter(source__in=UNDECIDED)
    return {concern: rows.filter(concern=concern).count() for concern in Concern.values}


def queue_filter(concern: str) -> Filter:
    """An empty `concern` stands for any."""
    return Filter(sources=UNDECIDED, concerns=(concern,) if concern else tuple(Concern))


def next_in_queue(project: Project, concern: str, after: Place) -> Mention | None:
    """The least sure first."""
    return Mention.objects.filter(pk__in=find_mentions(project, queue_filter(concern), after, 1).rows).first()


def open_proposals(project: Project) -> QuerySet[Proposal]:
    return project.proposals.filter(_STANDING).order_by("id")


def alike(proposal: Proposal) -> QuerySet[Proposal]:
    """The open proposals that say the same, itself among them."""
    return Proposal.objects.filter(
        document=proposal.document_id, kind=proposal.kind, start=proposal.start, end=proposal.end
    ).filter(_STANDING, name=proposal.name)


def namesakes(project: Project, mention: Mention, scope: str) -> list[int]:
    """The other mentions that a decision of this scope changes."""
    if scope == Scope.MENTION:
        return []
    rows = named(project, mention.name)
    if scope == Scope.DOCUMENT:
        rows = Mention.objects.filter(document=mention.document_id, name=mention.name, project__isnull=False)
    if scope == Scope.UNSETTLED:
        rows = rows.exclude(source=Source.CROWD, concern="")
    others = rows.filter(gold=None, decision=None).exclude(pk=mention.pk)
    return list(others.values_list("id", flat=True)[:MOST_NAMESAKES])


def reaches(project: Project, mention: Mention) -> list[tuple[Scope, int]]:
    """The scopes that differ for this mention, each with how many others it changes."""
    found: dict[frozenset[int], Scope] = {}
    for scope in Scope:
        found.setdefault(frozenset(namesakes(project, mention, scope)), scope)
    return [(scope, len(others)) for others, scope in found.items()]


def last_step(project: Project, reviewer: User, *, blind: bool = False) -> Review | None:
    return project.reviews.filter(reviewer=reviewer, blind__in=[blind]).order_by("-id").first()
