"""Names as words, and what a KB's own text shows about how its names are written."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import regex
import tantivy

from annotation.records import Entity

# Scripts written without spaces: each character, with its marks, counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = regex.compile(rf"(?V1)[[{UNSPACED}]&&\w]\p{{M}}*|[\p{{L}}\p{{N}}\p{{M}}--[{UNSPACED}]]+")
ASCII_WORD = re.compile("[a-z0-9]+")  # the same for folded ASCII, and several times quicker
# Marks that writers add or leave out freely: accents, Hebrew and Arabic vowels, the Arabic stretch.
OPTIONAL_MARKS = [*range(0x300, 0x370), *range(0x5B0, 0x5BE), 0x5C1, 0x5C2, 0x640, *range(0x64B, 0x660)]
PLAIN = dict.fromkeys(OPTIONAL_MARKS) | str.maketrans("øłđı’‘‐–—", "oldi''---")

FUNCTION_WORD_LANGUAGES = ["english", "french", "german", "spanish", "portuguese", "italian", "dutch"]
COMMON_WORDS = 5_000
LEAST_USES = 3
LEAST_NAMES_JUDGED = 5


def fold(text: str) -> str:
    """The text without case, accents or extra spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).casefold().translate(PLAIN))
    return " ".join(text.lower().split())


def words_of(text: str) -> list[str]:
    """The folded words of a name. One that has no letters or digits, such as `!!!`, is one word."""
    folded = fold(text)
    return (ASCII_WORD if folded.isascii() else WORD).findall(folded) or folded.split()[:1]


def _function_word_filter() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    for language in FUNCTION_WORD_LANGUAGES:
        builder = builder.filter(tantivy.Filter.stopword(language))
    return builder.build()


FUNCTION_WORD_FILTER = _function_word_filter()


@lru_cache(maxsize=50_000)
def is_function_word(word: str) -> bool:
    return not FUNCTION_WORD_FILTER.analyze(word.lower())


@dataclass(frozen=True)
class Usage:
    """How a KB writes."""

    # Whether its names are mostly terms, which running text puts in lower case. None: it does not show.
    terms: bool | None
    # The words that its descriptions most often write in lower case, with their share of all words.
    common: dict[str, float]

    @classmethod
    def of(cls, entities: Sequence[Entity]) -> "Usage":
        uses = Counter(word for entity in entities for word in WORD.findall(entity.description))
        total = uses.total()
        lower = [(word, n) for word, n in uses.most_common() if word.islower() and n >= LEAST_USES]
        verdicts = Counter(_is_term(entity.name, uses) for entity in entities)
        judged = verdicts[True] + verdicts[False]
        return cls(
            terms=verdicts[True] > verdicts[False] if judged >= LEAST_NAMES_JUDGED else None,
            common={word: n / total for word, n in lower[:COMMON_WORDS] if n > uses[word.title()]},
        )


def _is_term(name: str, uses: Counter[str]) -> bool | None:
    words = [word for word in WORD.findall(name.partition(" (")[0]) if word.isalpha()]
    if words and all(word.islower() for word in words[1:] or words):
        return True
    counts = [(uses[word.lower()], uses[word.title()]) for word in words]
    if any(capital > lower for lower, capital in counts):
        return False
    return True if counts and all(lower for lower, _ in counts) else None
