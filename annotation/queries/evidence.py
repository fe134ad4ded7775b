"""What there is to go on for one mention: its votes, its options, and reasons for and against an entity."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import F
from django.db.models.functions import Abs

from annotation import consensus
from annotation.merges import followed
from annotation.models import Answer, Entity, Mention, Project, Source, Worker
from annotation.models.corpus import Review
from annotation.queries.browsing import SETTLED, named
from annotation.queries.knowledge import Card, cards
from annotation.queries.passages import SOURCE_WORDS, entity_names
from annotation.queries.retired import successors
from annotation.queries.tallies import LEFT_OUT
from annotation.records import NIL, Outcome, name_key

NIL_NAME = "Not in the knowledge base"
OUTCOME_WORDS = {
    Outcome.NONE.value: "None of those shown",
    Outcome.NOT_IN_KB.value: NIL_NAME,
    Outcome.UNSURE.value: "Can’t tell",
    Outcome.BAD_SPAN.value: "Wrong span",
}
MOST_VOTES = 50  # a check may have thousands
MOST_OPTIONS = 9  # one for each digit
NAMESAKES_READ = 1000
NEIGHBOURS_READ, NEIGHBOURS_NAMED = 100, 4
BY_PEOPLE = (Source.CROWD, Source.REVIEW, Source.GOLD)


@dataclass
class Vote:
    answer: Answer
    choice: str  # in words
    reliability: consensus.Reliability

    @property
    def counts(self) -> bool:
        return self.answer.worker.status not in LEFT_OUT


@dataclass
class Option:
    card: Card
    probability: float
    votes: int


class Reason(NamedTuple):
    supports: bool
    text: str


@dataclass
class Case:
    """For an entity or NIL. It is read from what is stored, so it does not claim to be the model's own."""

    entity: str
    name: str
    probability: float
    reasons: list[Reason]


def choices_in_words(project: Project, answers: list[Answer]) -> list[str]:
    """An entity that has been merged since is named with the one that it counts for."""
    merged = successors(project, (answer.entity for answer in answers))
    names = entity_names(project, [*(answer.entity for answer in answers), *merged.values()])
    names |= {old: f"{names.get(new, new)} (chosen as {names.get(old, old)})" for old, new in merged.items()}
    return [names.get(a.entity, a.entity) if a.entity else OUTCOME_WORDS[a.outcome] for a in answers]


class Evidence:
    def __init__(self, project: Project, mention: Mention) -> None:
        self.project, self.mention = project, mention

    @property
    def state(self) -> str:
        return SOURCE_WORDS[self.mention.source] if self.mention.project_id else "Removed by a reviewer"

    @cached_property
    def card(self) -> Card | None:
        return cards(self.project, [self.mention.entity]).get(self.mention.entity)

    @cached_property
    def last_review(self) -> Review | None:
        return self.mention.reviews.select_related("reviewer").order_by("-id").first()

    @cached_property
    def votes(self) -> list[Vote]:
        current = self.mention.answers.filter(superseded=False).select_related("worker", "task")
        usable = current.exclude(worker__status=Worker.Status.WITHDRAWN)
        answers = list(usable.order_by("-id")[:MOST_VOTES])[::-1]
        return [
            Vote(answer, choice, consensus.reliability(self.project.crowd, answer.worker.standing))
            for answer, choice in zip(answers, choices_in_words(self.project, answers), strict=True)
        ]

    @property
    def has_more_votes(self) -> bool:
        return len(self.votes) == MOST_VOTES

    @property
    def rejections(self) -> int:
        return sum(vote.counts and vote.answer.outcome == Outcome.NOT_IN_KB for vote in self.votes)

    @cached_property
    def options(self) -> list[Option]:
        """The likeliest first. Whatever was voted for or suggested is among them, if there is room."""
        mention, chances = self.mention, dict(self.mention.ranking)
        chosen = [vote.answer.entity for vote in self.votes if vote.counts]
        merged = successors(self.project, chosen)
        votes = Counter(followed(entity, merged) for entity in chosen)
        wanted = [mention.entity, *list(mention.prior)[:1], *votes, *chances, *dict(mention.candidates)]
        keys = [key for key in dict.fromkeys(wanted) if key][:MOST_OPTIONS]
        found = cards(self.project, keys)
        options = [Option(found[key], chances.get(key, 0), votes[key]) for key in keys if key in found]
        return sorted(options, key=lambda option: -option.probability)

    @property
    def blind_cards(self) -> list[Card]:
        """The options in an order that does not give the link away."""
        return sorted((option.card for option in self.options), key=lambda c: (c["name"].casefold(), c["id"]))

    @cached_property
    def suggestion(self) -> Case | None:
        """The live run's first choice, or before a run the likeliest by name."""
        return next((self._case(entity, p) for entity, p in self.mention.prior.items()), None)

    @cached_property
    def rival(self) -> Case | None:
        """What the answers favour instead."""
        mention = self.mention
        if not self.votes or (self.suggestion and self.suggestion.entity == mention.entity):
            return None
        return self._case(mention.entity, mention.confidence)

    def _case(self, key: str, probability: float) -> Case:
        entity = Entity.objects.filter(kb=self.project.kb_id, key=key).first()
        if entity is None:
            return Case(key, key or NIL_NAME, probability, self._by_use(key))
        reasons = [self._by_name(entity), self._by_prior(key), *self._by_use(key), *self._by_company(entity)]
        return Case(key, entity.name, probability, reasons)

    def _by_name(self, entity: Entity) -> Reason:
        if name_key(entity.name) == self.mention.name:
            return Reason(True, "The mention is its name.")
        if any(name_key(alias) == self.mention.name for alias, _ in entity.aliases):
            return Reason(True, "The mention is one of its other names.")
        return Reason(False, "The knowledge base does not give it this exact name.")

    def _by_prior(self, key: str) -> Reason:
        priors = dict(self.mention.candidates)
        if key not in priors:
            return Reason(False, "It was not among the mention’s first candidates.")
        if ahead := sum(prior > priors[key] for prior in priors.values()):
            others = "1 candidate is" if ahead == 1 else f"{ahead} candidates are"
            return Reason(False, f"By the name alone it has {priors[key]:.0%}, and {others} likelier.")
        return Reason(True, f"By the name alone it has {priors[key]:.0%}, and no candidate is likelier.")

    @cached_property
    def _uses(self) -> Counter[str]:
        """The linker's own links are left out, as they would only repeat its view."""
        rows = named(self.project, self.mention.name).exclude(pk=self.mention.pk)
        found = rows.values_list("entity", "source", "concern")[:NAMESAKES_READ]
        return Counter(entity for entity, source, concern in found if source in BY_PEOPLE and not concern)

    def _by_use(self, key: str) -> list[Reason]:
        if not self._uses:
            return []
        ((commonest, count),) = self._uses.most_common(1)
        text = f"Elsewhere people settled this name on it {self._uses[key]:,} of {self._uses.total():,} times"
        if self._uses[key] == count:
            return [Reason(True, f"{text}.")]
        other = entity_names(self.project, [commonest]).get(commonest, "no entity")
        return [Reason(False, f"{text}, and on {other} ({commonest or 'NIL'}) {count:,}.")]

    @cached_property
    def _neighbours(self) -> list[Entity]:
        """The entities settled nearest to the mention in its document, under other names."""
        mention = self.mention
        rows = Mention.objects.filter(document=mention.document_id).order_by(Abs(F("start") - mention.start))
        fields = rows.values_list("project_id", "entity", "source", "name")[:NEIGHBOURS_READ]
        keys = {e for kept, e, source, name in fields if kept and source in SETTLED and name != mention.name}
        return list(Entity.objects.filter(kb=self.project.kb_id, key__in=keys - {NIL}).defer("aliases"))

    def _by_company(self, entity: Entity) -> list[Reason]:
        others = [other for other in self._neighbours if other.key != entity.key]
        targets = entity.targets
        tied = [other.name for other in others if other.key in targets or entity.key in other.targets]
        if tied:
            more = f" and {len(tied) - NEIGHBOURS_NAMED} more" if len(tied) > NEIGHBOURS_NAMED else ""
            names = ", ".join(tied[:NEIGHBOURS_NAMED])
            return [Reason(True, f"The knowledge base ties it to others in this document: {names}{more}.")]
        if others and targets:
            return [Reason(False, "The knowledge base ties it to nothing else settled in this document.")]
        return []
