"""Gives a document what its file left out: mentions, and candidates for each."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol

import regex

from annotation.abbreviations import abbreviations
from annotation.mentions import detect
from annotation.records import Candidate, Document, Entity, name_key
from annotation.search import NameIndex
from annotation.spelling import WORD, is_function_word

__all__ = ["abbreviations", "detect", "prepare"]

CANDIDATES = 30
MOST_FULL_FORMS = 5
# The share of a mention's prior that goes to the longer form which its document has for it.
ABBREVIATION_SHARE = 0.9
SHORT_FORM_SHARE = 0.6
FIRST_WORD_SHARE = 0.15
# Of a remote KB's results: the weight of one that has another name, and of "none of these".
OTHER_NAME_WEIGHT, NONE_WEIGHT = 0.25, 0.2

CAPITALISED = r"\p{Lu}[\p{L}\p{M}\p{N}]*+(?:[-’'&.]\p{Lu}[\p{L}\p{M}\p{N}]*+){0,4}"
CAPITALISED_RUN = regex.compile(rf"\b{CAPITALISED}(?: (?:(?:of|de|du|da|del|van|von) )?{CAPITALISED}){{0,5}}")


class Searchable(Protocol):
    def search(self, text: str, limit: int) -> list[Candidate]: ...


def prepare(document: Document, index: NameIndex) -> None:
    """Fill in the mentions if they are not given, and the candidates of each mention without any given."""
    if document.mentions is None:
        detect_names([document], index)
    add_candidates(document, index)


def detect_names(documents: list[Document], index: NameIndex) -> None:
    for document in documents:
        document.mentions, document.detected = detect(document.text, index), True


def add_candidates(document: Document, index: Searchable) -> None:
    text, mentions = document.text, document.mentions or []
    waiting = [mention for mention in mentions if mention.candidates is None]
    if not waiting:
        return
    defined = abbreviations(text)
    full_forms = _full_forms(text[mention.start : mention.end] for mention in mentions)
    for mention in waiting:
        name = text[mention.start : mention.end]
        candidates = index.search(name, CANDIDATES)
        if (spelled_out := _spelled_out(name, defined)) != name:
            candidates = _mixed(candidates, {spelled_out: ABBREVIATION_SHARE}, index)
        elif name.casefold() in full_forms and not name.islower():
            candidates = _mixed(candidates, full_forms[name.casefold()], index)
        mention.candidates = candidates
        mention.generated = True


def _spelled_out(name: str, defined: dict[str, str]) -> str:
    return defined.get(name) or WORD.sub(lambda word: defined.get(word[0], word[0]), name)


def _full_forms(names: Iterable[str]) -> dict[str, dict[str, float]]:
    """For each way to shorten the capitalised names, those names with their shares."""
    forms: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for name in dict.fromkeys(names):
        words = name.split()
        capitalised = [word for word in words if word[0].isupper()]
        if len(capitalised) < 2:
            continue
        shares = {words[0]: FIRST_WORD_SHARE, "".join(word[0] for word in capitalised): SHORT_FORM_SHARE}
        # In "Bank of Japan" the last word is a name of its own.
        if words == capitalised:
            shares |= {" ".join(words[-size:]): SHORT_FORM_SHARE for size in (1, 2) if size < len(words)}
        for short, share in shares.items():
            if len(forms[short.casefold()]) < MOST_FULL_FORMS:
                forms[short.casefold()][name] = share
    return forms


def _mixed(own: list[Candidate], longer: dict[str, float], index: Searchable) -> list[Candidate]:
    """The longer forms' candidates take their shares, and the mention's own keep the rest."""
    priors: defaultdict[str, float] = defaultdict(float)
    for name, share in longer.items():
        for candidate in index.search(name, CANDIDATES):
            priors[candidate.id] += candidate.prior * share / len(longer)
    rest = 1 - sum(priors.values())
    for candidate in own:
        priors[candidate.id] += candidate.prior * rest
    best = sorted(priors, key=priors.__getitem__, reverse=True)[:CANDIDATES]
    return [Candidate(id, priors[id]) for id in best]


def ranked_by_service(text: str, entities: list[Entity]) -> list[Candidate]:
    """Priors from a remote KB's order alone, as its scores have no common scale."""
    weights = {
        entity.id: (1 if is_called(entity, text) else OTHER_NAME_WEIGHT) / place**2
        for place, entity in enumerate(entities, 1)
    }
    total = sum(weights.values()) + NONE_WEIGHT
    return [Candidate(id, weights[id] / total) for id in sorted(weights, key=lambda id: -weights[id])]


def is_called(entity: Entity, text: str) -> bool:
    return name_key(text) in map(name_key, [entity.name, *(alias.text for alias in entity.aliases)])


def likely_names(text: str) -> set[str]:
    """Runs of capitalised words. Where the first is an everyday word, also or only the rest."""
    lower_case = {word for word in WORD.findall(text) if word.islower()}
    names = set()
    for run in CAPITALISED_RUN.findall(text):
        first, _, rest = run.partition(" ")
        is_everyday = first.istitle() and (is_function_word(first) or first.lower() in lower_case)
        names |= {rest and run, rest} if is_everyday else {run}
    return {name for name in names if len(name) > 1 and name[0].isupper()}
