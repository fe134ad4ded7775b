"""What the readers of annotation tools share: from the spans that annotators marked to a document."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from annotation.formats import limits
from annotation.formats.offsets import Comparison, Span, code_points, same_words
from annotation.records import NIL, Candidate, Document, GivenAnswer, Mention, Outcome, meaning

NOBODY = ""  # the annotator of a file that names none
NIL_WORDS = {"NIL", "nil", "--NME--", "-1", "CUI-less"}  # not Nil, which is a river
# Where a label may be either, Q42, MESH:D900 and IRIs are ids, and ORG is a type.
LIKE_AN_ID = re.compile(r"\S*[\d:/]\S*")


@dataclass(slots=True)
class Annotated(Document):
    """A document from an annotation tool. An upload may hold it once for each annotator."""

    left_out: Counter[str] = field(default_factory=Counter)  # by a phrase such as "spans in several parts"
    spellings: dict[str, list[str]] = field(default_factory=dict)  # by entity id, all that the file calls it


@dataclass(slots=True)
class Mark:
    """A span as one annotator marked it."""

    span: Span
    answer: GivenAnswer | None = None
    type: str = ""
    candidates: list[Candidate] | None = None
    overrules: bool = False  # the file calls it the ground truth


def link(entity: str, annotator: str = NOBODY) -> GivenAnswer | None:
    """What an annotator said by naming an entity or NIL. An empty label says nothing."""
    entity = entity.strip()
    if entity in NIL_WORDS:
        return GivenAnswer(annotator, Outcome.NOT_IN_KB)
    return GivenAnswer(annotator, Outcome.ENTITY, entity) if entity else None


def labelled(span: Span, label: str, annotator: str) -> Mark:
    """For tools with one label a span, which holds a type or an entity as the project chose."""
    if LIKE_AN_ID.fullmatch(label) or label in NIL_WORDS:
        return Mark(span, link(label, annotator))
    return Mark(span, type=label)


def sides(answers: Iterable[GivenAnswer]) -> set[str | None]:
    """The entities or NIL that the answers stand for. None stands for a wrong span."""
    return {meaning(answer.outcome, answer.entity) for answer in answers if answer.outcome != Outcome.UNSURE}


def agreed(answers: Sequence[GivenAnswer]) -> str | None:
    """The label that all who took a side gave. Rejecting a few candidates does not establish NIL."""
    taken = sides(answers)
    if len(taken) != 1 or (taken == {NIL} and all(a.outcome != Outcome.NOT_IN_KB for a in answers)):
        return None
    return taken.pop()


def assemble(
    id: str, text: str, marks: Sequence[Mark], origin: str, same: Comparison = same_words
) -> Annotated:
    """Marks on the same span become one mention."""
    limits.enforce(len(text), limits.DOCUMENT_CHARACTERS, "characters in a document", origin)
    by_place: dict[tuple[int, int], list[Mark]] = {}
    for mark, place in zip(marks, code_points(text, [mark.span for mark in marks], same), strict=True):
        by_place.setdefault(place, []).append(mark)
    mentions = [_mention(*place, by_place[place]) for place in sorted(by_place)]
    return Annotated(id, text, mentions=mentions, origin=origin)


def _mention(start: int, end: int, marks: list[Mark]) -> Mention:
    answers = [*{(a.worker, a.outcome, a.entity): a for mark in marks if (a := mark.answer)}.values()]
    decisive = [mark.answer for mark in marks if mark.answer and mark.overrules]
    type = next((mark.type for mark in marks if mark.type), "")
    return Mention(
        start,
        end,
        candidates=next((mark.candidates for mark in marks if mark.candidates), None),
        gold=agreed(decisive or answers),
        given_answers=answers,
        extra={"type": type} if type else {},
    )
