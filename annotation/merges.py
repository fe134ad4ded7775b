"""Puts the ids that a KB has merged into others, as a mapping of old to new, into records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from annotation.records import Answer, Candidate, GivenAnswer, Mention

Successors = Mapping[str, str]
Id = TypeVar("Id", str, str | None)


def followed(entity: Id, successors: Successors) -> Id:
    return successors.get(entity, entity) if entity else entity


def followed_answer(answer: Answer, successors: Successors) -> Answer:
    """As if the worker had been shown the new ids."""
    return replace(
        answer,
        shown=_distinct(answer.shown, successors),
        entity=followed(answer.entity, successors),
        suggestion=followed(answer.suggestion, successors),
    )


def follow_mention(mention: Mention, successors: Successors) -> None:
    """Candidates that have become one add their priors."""
    mention.gold = followed(mention.gold, successors)
    if mention.candidates and any(candidate.id in successors for candidate in mention.candidates):
        priors: defaultdict[str, float] = defaultdict(float)
        for candidate in mention.candidates:
            priors[followed(candidate.id, successors)] += candidate.prior
        mention.candidates = [Candidate(id, priors[id]) for id in sorted(priors, key=lambda id: -priors[id])]
    for given in mention.given_answers:
        given.entity = followed(given.entity, successors)
        given.shown = given.shown and _distinct(given.shown, successors)


def ids_in_answer(answer: Answer | GivenAnswer) -> Iterator[str]:
    yield from answer.shown or ()
    if answer.entity:
        yield answer.entity


def ids_in_mentions(mentions: Iterable[Mention]) -> set[str]:
    ids: set[str] = set()
    for mention in mentions:
        ids.update([candidate.id for candidate in mention.candidates or ()])
        ids.update(*map(ids_in_answer, mention.given_answers), [mention.gold] if mention.gold else ())
    return ids


def _distinct(ids: list[str], successors: Successors) -> list[str]:
    return list(dict.fromkeys(followed(id, successors) for id in ids))
