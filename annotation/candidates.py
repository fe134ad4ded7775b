"""Gives a document what its file left out: mentions, and candidates for each."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary, proxy

import regex

from annotation.records import Candidate, Document, Mention
from annotation.search import LONGEST_DETECTED_NAME, NameIndex
from annotation.spelling import WORD, fold, is_function_word, words_of

CANDIDATES = 30
CACHED_SEARCHES = 10_000
CACHED_NAMES = 100_000

BRACKETED = regex.compile(r"\(\s*([\p{L}\p{N}][\p{L}\p{N}&./+ -]{1,11}?)\s*[),;]")
CLAUSE_END = regex.compile(r"[.!?;:]\s|[()\n]")
LONG_FORM_CHARACTERS = 200
# How much of a mention's prior comes from the longer form that the document gives for it.
ABBREVIATION_SHARE = 0.9
SHORT_FORM_SHARE = 0.6
LONGEST_FULL_FORM = 5  # words

SENTENCE_START = regex.compile(r"(?<=(?:^|[.!?:\n\"“‘•|]|\s[-–—])[\s\"“‘'(\[]{0,8})")
# What may stand between the words of a name, even if the KB spells it with something else.
PLAIN_GAP = regex.compile(r"[^\S\r\n]*(?:\r?\n|[-‐–])?[^\S\r\n]*")
# From this share of a KB's descriptions on, a word is everyday language.
EVERYDAY_SHARE = 1e-4
RARE_WORD_LETTERS = 7


def prepare(document: Document, index: NameIndex) -> None:
    """Fill in the mentions if there are none, and the candidates of each mention that has none."""
    if document.mentions is None:
        document.mentions = detect(document.text, index)
        document.detected = True
    waiting = [mention for mention in document.mentions if mention.candidates is None]
    if not waiting:
        return
    search = _lookups(index).search
    defined = abbreviations(document.text)
    full_forms = _full_forms([document.text[mention.start : mention.end] for mention in document.mentions])
    for mention in waiting:
        name = document.text[mention.start : mention.end]
        found = search(name)
        if (spelled_out := _spelled_out(name, defined)) != name:
            found = _mixed(found, [search(spelled_out)], ABBREVIATION_SHARE)
        elif name in full_forms:
            found = _mixed(found, [search(full) for full in full_forms[name]], SHORT_FORM_SHARE)
        mention.candidates = [Candidate(candidate.id, candidate.prior) for candidate in found]
        mention.generated = True


def abbreviations(text: str) -> dict[str, str]:
    """The long form of each abbreviation that the text defines as `long form (LF)`.

    The method is Schwartz and Hearst's (2003).
    """
    defined: dict[str, str] = {}
    for match in BRACKETED.finditer(text):
        short = match[1]
        if short in defined or short == short.lower() or short.count(" ") > 1:
            continue
        clause = CLAUSE_END.split(text[max(0, match.start() - LONG_FORM_CHARACTERS) : match.start()])[-1]
        if long := _long_form(short, clause.strip()):
            defined[short] = long
    return defined


def _long_form(short: str, clause: str) -> str | None:
    """The shortest end of the clause that holds the letters in order, the first beginning a word."""
    letters = [letter.lower() for letter in short if letter.isalnum()]
    at = len(clause)
    for number, letter in reversed(list(enumerate(letters))):
        at -= 1
        while at >= 0 and (clause[at].lower() != letter or (number == 0 and clause[at - 1 : at].isalnum())):
            at -= 1
        if at < 0:
            return None
    long = clause[at:]
    fits = len(long.split()) <= min(len(letters) + 5, 2 * len(letters))
    return long if fits and len(long) > len(short) and short not in long.split() else None


def _spelled_out(name, defined):
    return defined.get(name) or WORD.sub(lambda word: defined.get(word[0], word[0]), name)


def _full_forms(names):
    return {}


def _mixed(own: list[Candidate], others: list[list[Candidate]], share: float) -> list[Candidate]:
    priors: defaultdict[str, float] = defaultdict(float)
    for candidates in others:
        for candidate in candidates:
            priors[candidate.id] += candidate.prior * share / len(others)
    rest = 1 - sum(priors.values())
    for candidate in own:
        priors[candidate.id] += candidate.prior * rest
    best = sorted(priors, key=priors.__getitem__, reverse=True)[:CANDIDATES]
    return [Candidate(id, priors[id]) for id in best]


def detect(text: str, index: NameIndex) -> list[Mention]:
    """The KB's names in the text, in order and without overlaps."""
    lookups = _lookups(index)
    words = list(WORD.finditer(text))
    mentions = []
    first = 0
    while first < len(words):
        letters, last = "", None
        for at in range(first, min(len(words), first + LONGEST_DETECTED_NAME)):
            letters += fold(words[at][0])
            if lookups.named(letters) and not words[first][0].islower() and not is_function_word(letters):
                last = at
            if not lookups.continues(letters):
                break
        if last is not None:
            mentions.append(Mention(words[first].start(), words[last].end()))
        first = (last or first) + 1
    return mentions


class _Lookups:
    """An index's latest results, kept for as long as the index lives."""

    def __init__(self, index: NameIndex) -> None:
        weak = proxy(index)
        self.search = lru_cache(CACHED_SEARCHES)(lambda name: weak.search(name, CANDIDATES))
        self.named = lru_cache(CACHED_NAMES)(lambda letters: weak.named(letters))
        self.continues = lru_cache(CACHED_NAMES)(lambda letters: weak.continues(letters))


_LOOKUPS: WeakKeyDictionary[NameIndex, _Lookups] = WeakKeyDictionary()


def _lookups(index: NameIndex) -> _Lookups:
    if index not in _LOOKUPS:
        _LOOKUPS[index] = _Lookups(index)
    return _LOOKUPS[index]
