"""Finds the KB's names in a text, passing over everyday words that happen to be spelled alike."""

from itertools import pairwise

import regex

from annotation.abbreviations import abbreviations
from annotation.records import Mention
from annotation.search import LONGEST_DETECTED_NAME, Name, NameIndex
from annotation.spelling import WORD, Usage, fold, is_function_word

Span = tuple[int, int]
Word = regex.Match[str]

SENTENCE_START = regex.compile(r"(?<=(?:^|[.!?:\n\"“‘•|]|\s[-–—])[\s\"“‘'(\[]{0,8})")
LINE = regex.compile(r"[^\r\n]+")
# What may stand between a name's words in a text, whatever the KB puts there.
PLAIN_GAP = regex.compile(r"[^\S\r\n]*+(?:\r?\n|[-‐–])?[^\S\r\n]*+")
SHORTEST_MENTION = 2  # characters
SHORTEST_TERM = 3  # letters
SHORTEST_RARE_WORD = 7  # letters
LEAST_WORDS_IN_HEADLINE = 3


def detect(text: str, index: NameIndex) -> list[Mention]:
    """Mentions in the text's order. Where names overlap, the longest wins."""
    words = list(WORD.finditer(text))
    reading = _Reading(text, words, index.usage)
    spans = []
    matches = _matches(words, index)
    for (first, stop), names in matches.items():
        run = words[first:stop]
        # "the Netherlands" is "Netherlands" after an article.
        has_article = is_function_word(run[0][0]) and not reading.has_telling_capital(run[0])
        if has_article and any(name.id == names[0].id for name in matches.get((first + 1, stop), ())):
            continue
        if reading.is_name(run, names) and (span := _spelled_span(text, run, names)):
            spans.append(span)
    spans += _short_forms(text, words, spans, reading)
    return [Mention(start, end) for start, end in _longest_first(spans, len(text))]


def _matches(words: list[Word], index: NameIndex) -> dict[tuple[int, int], list[Name]]:
    """The names that each run of words spells, by the run's first position and the one after its last."""
    folded = [fold(word[0]) for word in words]
    matches = {}
    for first in range(len(words)):
        letters = ""
        for stop in range(first + 1, min(len(words), first + LONGEST_DETECTED_NAME) + 1):
            letters += folded[stop - 1]
            if names := [name for name in index.named(letters) if name.words.split() == folded[first:stop]]:
                matches[first, stop] = names
            if not index.continues(letters):
                break
    return matches


def _spelled_span(text: str, run: list[Word], names: list[Name]) -> Span | None:
    """The words' span, with the name's own punctuation (`C++`). None if other punctuation parts them."""
    start, end = run[0].start(), run[-1].end()
    spans = []
    for spelling in {spelling for name in names for spelling in name.spellings}:
        if its_words := list(WORD.finditer(spelling)):
            left, right = max(0, start - its_words[0].start()), end + len(spelling) - its_words[-1].end()
            if right <= len(text) and fold(text[left:right]) == fold(spelling):
                spans.append((left, right))
    if all(PLAIN_GAP.fullmatch(text, one.end(), other.start()) for one, other in pairwise(run)):
        spans.append((start, end))
    return max(spans, key=lambda span: (span[1] - span[0], span), default=None)


class _Reading:
    """What one text's capitals say about its words."""

    def __init__(self, text: str, words: list[Word], usage: Usage) -> None:
        self.text = text
        self.usage = usage
        self.uncased = text.islower()
        self.in_headline = bytearray(len(text))
        for line in LINE.finditer(text):
            if line[0].isupper() and len(line[0].split()) >= LEAST_WORDS_IN_HEADLINE:
                self.in_headline[line.start() : line.end()] = b"\1" * len(line[0])
        self.lower_case = {word[0] for word in words if word[0].islower() and not self.uncased}

    def is_name(self, run: list[Word], names: list[Name]) -> bool:
        """Whether the words are meant as the names that they spell."""
        surface = self.text[run[0].start() : run[-1].end()]
        words = [word[0] for word in run]
        spellings = [spelling for name in names for spelling in name.spellings]
        if not any(map(str.isalpha, surface)):
            return False
        if surface.lower() == surface.upper():  # a script without case
            return True
        if len(words) == 1 and all(map(str.isupper, spellings)) and not surface.isupper():  # "who", not WHO
            return False
        if words[0].islower() and is_function_word(words[0]) and not (self.uncased or self.usage.terms):
            return len(words) > 1 and surface in spellings  # "de Gaulle", but not "in China"
        if any(map(self.has_telling_capital, run)):
            return surface.isupper() or not all(is_function_word(w) and self.is_everyday(w) for w in words)
        if all(map(is_function_word, words)):
            return False
        # Where capitals tell nothing, a word that is not known in lower case is taken for a name.
        if (self.uncased or not surface.islower()) and not all(map(self.is_everyday, words)):
            return True
        return self._is_term(words, names)

    def has_telling_capital(self, word: Word) -> bool:
        """Whether the word has a capital that neither a headline nor a sentence's start explains."""
        if word[0] == word[0].lower() or self.in_headline[word.start()]:
            return False
        return word[0][1:] != word[0][1:].lower() or not SENTENCE_START.match(self.text, word.start())

    def is_everyday(self, word: str) -> bool:
        return word.lower() in self.lower_case or word.lower() in self.usage.common

    def _is_term(self, words: list[str], names: list[Name]) -> bool:
        """Whether words without capitals can be a mention."""
        letters = sum(map(len, words))
        if letters < SHORTEST_TERM:
            return False
        if self.usage.terms:
            return True
        if len(words) == 1 and words[0].lower() in self.usage.common:
            return False
        lower = sum(n for name in names for text, n in name.spellings.items() if _is_written_lower(text))
        if lower >= sum(name.count for name in names) / 2:
            return True
        return self.usage.terms is None and (len(words) > 1 or letters >= SHORTEST_RARE_WORD)


def _is_written_lower(spelling: str) -> bool:
    """`asthma` and `Breast cancer`, but not `Turkey`."""
    return spelling.islower() or (" " in spelling and spelling[1:].islower())


def _short_forms(text: str, words: list[Word], spans: list[Span], reading: _Reading) -> list[Span]:
    """Uses of a found name's abbreviation, and of its last word alone: `Hussain` for `Nasser Hussain`."""
    found = {text[start:end] for start, end in spans}
    shorts = {short for short, long in abbreviations(text).items() if long in found}
    for name in found:
        *others, last = name.split()
        if others and name.istitle() and len(last) >= SHORTEST_TERM and not reading.is_everyday(last):
            shorts.add(last)
    return [
        (word.start(), other.end())
        for at, word in enumerate(words)
        for other in words[at : at + 2]
        if text[word.start() : other.end()] in shorts
    ]


def _longest_first(spans: list[Span], length: int) -> list[Span]:
    taken = bytearray(length)
    kept = []
    for start, end in sorted(spans, key=lambda span: (span[0] - span[1], span)):
        if end - start >= SHORTEST_MENTION and not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            kept.append((start, end))
    return sorted(kept)
