"""The one vocabulary that files, the database and the models share. Standard library only."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

# Stands where an entity id would when no entity of the KB fits. Files and the API spell it null.
NIL = ""

# Probabilities by entity id, NIL among them, best first. What is missing from 1 belongs to
# entities of the KB that are not listed.
Distribution = dict[str, float]

# Told the step under way and the share of the whole job that is done. It raises to cancel the job.
Progress = Callable[[str, float], None]


def no_progress(step: str, done: float) -> None:
    """The `Progress` of a caller who is not watching."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The `Progress` of a stage that takes the whole job from `start` to `end`."""
    return lambda step, done: progress(step, start + (end - start) * done)


def name_key(text: str) -> str:
    """What two spellings share when they count as the same name."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Outcome(StrEnum):
    ENTITY = "entity"
    NONE = "none"  # not among the candidates shown
    NOT_IN_KB = "not_in_kb"  # searched for, and absent
    UNSURE = "unsure"
    BAD_SPAN = "bad_span"


def meaning(outcome: str, entity: str | None) -> str | None:
    """The entity or NIL that a choice stands for, taken at its word. None where it takes no side."""
    return NIL if outcome in (Outcome.NONE, Outcome.NOT_IN_KB) else entity


@dataclass(slots=True)
class Alias:
    text: str
    count: float = 1


@dataclass(slots=True)
class Fact:
    relation: str
    target: str


@dataclass(slots=True)
class Entity:
    id: str
    name: str
    description: str = ""
    aliases: list[Alias] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    url: str = ""
    replaces: list[str] = field(default_factory=list)  # ids of earlier versions that were merged into it


@dataclass(slots=True)
class Candidate:
    id: str
    prior: float


@dataclass(slots=True)
class Answer:
    """A worker's choice among the candidates shown. Its mention holds it, which completes the 4-tuple."""

    worker: int
    shown: list[str]  # in display order
    outcome: Outcome
    entity: str | None = None  # only with Outcome.ENTITY; it may have been found by search
    suggestion: str | None = None  # the candidate that was marked

    @property
    def meaning(self) -> str | None:
        return meaning(self.outcome, self.entity)


@dataclass(slots=True)
class GivenAnswer:
    """An answer that a file brings from earlier work elsewhere."""

    worker: str  # as the file calls them
    outcome: Outcome
    entity: str | None = None
    shown: list[str] | None = None  # None where the file does not say
    seconds: float | None = None


@dataclass(slots=True)
class Link:
    """A mention's result, as an export writes it."""

    entity: str  # or NIL
    confidence: float
    name: str = ""
    url: str = ""
    type: str = ""  # the entity's first


@dataclass(slots=True)
class Consensus:
    """What the answers say about a mention."""

    probabilities: Distribution
    # The likelihood of the mention's own answers under each entity or NIL, relative to an unlisted
    # entity (which has 1). It holds nothing of the linker's view, so a linker can learn from it.
    evidence: dict[str, float]

    @property
    def entity(self) -> str:
        return next(iter(self.probabilities))

    @property
    def confidence(self) -> float:
        return self.probabilities[self.entity]


@dataclass(slots=True)
class Mention:
    """A span in code points, end excluded."""

    start: int
    end: int
    candidates: list[Candidate] | None = None  # best first; None until they are generated
    generated: bool = False  # the candidates come from the name index, not from the user's file
    gold: str | None = None  # a trusted entity id or NIL
    answers: list[Answer] = field(default_factory=list)
    given_answers: list[GivenAnswer] = field(default_factory=list)
    consensus: Consensus | None = None  # only where there are answers
    extra: dict[str, Any] = field(default_factory=dict)  # the user's other fields, written back on export


@dataclass(slots=True)
class Document:
    id: str
    text: str
    author: str = ""
    tags: list[str] = field(default_factory=list)
    mentions: list[Mention] | None = None  # None until they are detected
    extra: dict[str, Any] = field(default_factory=dict)
    origin: str = ""  # where it was read, for messages: "news.jsonl, line 3"
    detected: bool = False  # the mentions were found by Crowdlink, not given by the user
