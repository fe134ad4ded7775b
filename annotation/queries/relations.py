"""An entity's place in the KB and in the documents, without any model."""

from collections import Counter
from dataclasses import dataclass
from math import sqrt

from django.db.models import Count

from annotation.models import Entity, Mention, Project
from annotation.queries.browsing import SETTLED

DOCUMENTS_READ, MENTIONS_READ = 100, 5000
MOST_COMPARED = 80  # of those that it points to, and again of those that it appears with
RELATED = 10


@dataclass
class Relative:
    entity: Entity
    ties: list[str]  # in words
    score: float


def link_counts(project: Project, keys: list[str]) -> dict[str, int]:
    """How many settled mentions each entity has."""
    rows = project.mentions.filter(entity__in=keys, source__in=SETTLED)
    return dict(rows.values_list("entity").annotate(n=Count("*")))


def related(project: Project, entity: Entity) -> list[Relative]:
    """Those that it points to or appears with, ranked by facts and links in both directions."""
    together = _together(project, entity.key)
    pointed_to = list(dict.fromkeys([*(target for _, target in entity.facts), *entity.links]))
    keys = {*pointed_to[:MOST_COMPARED], *dict(together.most_common(MOST_COMPARED))} - {entity.key}
    others = Entity.objects.filter(kb=project.kb_id, key__in=keys, retired=False).defer("aliases")
    most, targets = max(together.values(), default=1), entity.targets
    found = [_relative(entity, targets, other, together[other.key], most) for other in others]
    return sorted(found, key=lambda relative: (-relative.score, relative.entity.name))[:RELATED]


def _together(project: Project, key: str) -> Counter[str]:
    """In how many of a sample of its documents each other entity is settled."""
    own = project.mentions.filter(entity=key, source__in=SETTLED).values_list("document_id", flat=True)
    rows = Mention.objects.filter(document__in=set(own[:DOCUMENTS_READ]))
    fields = rows.values_list("project_id", "document_id", "entity", "source")[:MENTIONS_READ]
    pairs = {(document, entity) for kept, document, entity, source in fields if kept and source in SETTLED}
    return Counter(entity for _, entity in pairs if entity and entity != key)


def _relative(entity: Entity, targets: set[str], other: Entity, documents: int, most: int) -> Relative:
    ties = [relation for relation, target in entity.facts if target == other.key][:1]
    back_facts = [relation for relation, target in other.facts if target == entity.key]
    ties += [f"{relation}: {entity.name}" for relation in back_facts if relation not in ties][:1]
    score = float(bool(ties))
    theirs = other.targets
    there, back = other.key in targets, entity.key in theirs
    if not ties and (there or back):
        ties.append("linked both ways" if there and back else "linked from here" if there else "links here")
    if shared := len(targets & theirs):
        ties.append(f"{shared:,} link{'s' * (shared > 1)} in common")
        score += shared / sqrt(len(targets) * len(theirs))
    if documents:
        ties.append(f"together in {documents:,} document{'s' * (documents > 1)}")
    return Relative(other, ties, score + (there + back) / 2 + documents / most)
