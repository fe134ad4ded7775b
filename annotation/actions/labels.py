"""Makes a file's labels what its user says they are: gold, answers, or only spans."""

from collections import Counter
from typing import Literal

from annotation import records
from annotation.actions.matching import Matcher
from annotation.errors import InputError
from annotation.formats.marks import NOBODY, Annotated, agreed
from annotation.merges import follow_mention, ids_in_mentions
from annotation.records import NIL, GivenAnswer, Outcome

Labels = Literal["gold", "answers", "spans"]

EXAMPLES = 3


class Labelling:
    def __init__(self, labels: Labels, matcher: Matcher, left_out: Counter[str]) -> None:
        self.labels, self._matcher, self._left_out = labels, matcher, left_out
        self.unmatched = 0  # mentions with a label that the KB lacks
        self.examples: list[str] = []  # of those labels
        self._matched = False

    def apply(self, documents: list[records.Document]) -> None:
        """Afterwards every id is the KB's. Crowdlink's own files may name no other; a corpus often does."""
        mentions = [mention for document in documents for mention in document.mentions or ()]
        for mention in mentions:
            if self.labels == "spans":
                mention.gold, mention.given_answers = None, []
        annotated = [document for document in documents if isinstance(document, Annotated)]
        spellings = {id: names for document in annotated for id, names in document.spellings.items()}
        ids = ids_in_mentions(mentions)
        current, unknown = self._matcher.match(ids, spellings)
        self._matched |= len(unknown) < len(ids)
        for mention in mentions if current else ():
            follow_mention(mention, current)
            if mention.gold is None:
                mention.gold = agreed(mention.given_answers)  # they may have differed only in spelling
        for document in documents if unknown else ():
            for mention in document.mentions or ():
                if strange := ids_in_mentions([mention]) & unknown:
                    self._drop(strange, mention, document)
        for document in annotated:
            self._left_out.update(document.left_out)
        if self.labels == "answers":
            for mention in mentions:
                mention.given_answers, mention.gold = _as_answers(mention), None

    def finish(self) -> None:
        if self.examples and not self._matched:
            raise InputError(
                f"No label fits an entity of the knowledge base, such as {self.examples[0]}. "
                "Load the knowledge base that they are from, or count the labels only as spans."
            )

    def _drop(self, strange: set[str], mention: records.Mention, document: records.Document) -> None:
        if not isinstance(document, Annotated):
            raise unknown_entity(document, mention, mention.gold if mention.gold in strange else min(strange))
        if mention.candidates:
            kept = [candidate for candidate in mention.candidates if candidate.id not in strange]
            self._left_out["candidates that the knowledge base lacks"] += len(mention.candidates) - len(kept)
            mention.candidates = kept or None
        for answer in mention.given_answers:
            answer.shown = answer.shown and [id for id in answer.shown if id not in strange]
        if labels := sorted(strange & {answer.entity for answer in mention.given_answers}):
            self.unmatched += 1
            if len(self.examples) < EXAMPLES and not any(f"{labels[0]!r} " in said for said in self.examples):
                self.examples.append(f"{labels[0]!r} ({document.origin})")
            mention.extra["unmatched"] = labels
            mention.given_answers = [a for a in mention.given_answers if a.entity not in strange]
            mention.gold = None


def _as_answers(mention: records.Mention) -> list[GivenAnswer]:
    if mention.given_answers or mention.gold is None:
        return mention.given_answers
    if mention.gold == NIL:
        return [GivenAnswer(NOBODY, Outcome.NOT_IN_KB)]
    return [GivenAnswer(NOBODY, Outcome.ENTITY, mention.gold)]


def unknown_entity(document: records.Document, mention: records.Mention, entity: str | None) -> InputError:
    role = "gold" if entity == mention.gold else "candidate"
    return InputError(
        f"{document.origin}: the mention at {mention.start}-{mention.end} has the {role} "
        f"{entity!r}, but the knowledge base has no entity with that id."
    )
