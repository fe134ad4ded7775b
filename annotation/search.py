"""The KB's name index: exact names, near names, and names as they are being typed.

Its folder holds `names.jsonl`, one `Name` a line; a tantivy index, whose hits point into that file;
and the KB's `Usage`. It never changes: a process indexes the entities that come later in its own memory.
"""

import heapq
import math
import mmap
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, filterfalse
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import cast

import msgspec
import tantivy
from rapidfuzz import fuzz
from tantivy import Occur, Query

from annotation.records import Candidate, Entity
from annotation.spelling import Usage, fold, is_function_word, words_of

NAMES_FILE = "names.jsonl"
USAGE_FILE = "usage.json"
WRITER_BYTES, SMALL_WRITER_BYTES = 200_000_000, 20_000_000
USAGE_SAMPLE = 10_000

QUERY_CHARACTERS = 500
QUERY_TRIGRAMS = 24
EXACT_HITS = 200
NEAR_HITS = 100
MISTYPED_LETTERS = range(4, 16)  # longer names keep enough trigrams
CACHED_SEARCHES = 5_000
CACHED_WORDS = 20_000
LONGEST_DETECTED_NAME = 24  # words

# A name may also stand for an entity that the KB never saw under it: more so if the name is rare.
UNSEEN_COUNT = 0.2
MOST_EXACT_MASS = 0.98
LEAST_COUNT = 0.01
SAME_SPELLING_BONUS = 3  # uses with the mention's own capitals and accents count this many times more
NEAR_BELOW_EXACT = 0.9
STEM_LETTERS = 4


class Name(msgspec.Struct, array_like=True, gc=False):
    """One entity's spellings that have the same words."""

    id: str
    words: str  # folded, and joined by spaces
    spellings: dict[str, float]  # each with its count; the entity's own name counts once
    is_title: bool  # the entity's own name is among the spellings
    popularity: float  # the counts of all the entity's names

    @property
    def count(self) -> float:
        return sum(self.spellings.values())

    @property
    def rank(self) -> float:
        """Often used and short names are the likeliest to be what someone has begun to type."""
        return self.count / len(self.words)


NAME = msgspec.json.Decoder(Name)


class _Part:
    """A tantivy index as it stands now, and the lines that its hits point into."""

    def __init__(self, index: tantivy.Index, lines: mmap.mmap | bytearray) -> None:
        index.config_reader(reload_policy="manual")
        self.searcher, self._lines = index.searcher(), lines

    def top(self, query: Query, limit: int) -> list[Name]:
        return self._read(self.searcher.search(query, limit, count=False, order_by_field="rank").hits)

    def near(self, trigrams: set[str], limit: int) -> list[tuple[float, Name]]:
        """Names that share the rarest of the trigrams, each with its BM25 score as a share of the best."""
        frequencies = [(self.searcher.doc_freq("trigrams", trigram), trigram) for trigram in trigrams]
        rarest = heapq.nsmallest(QUERY_TRIGRAMS, (pair for pair in frequencies if pair[0]))
        query = Query.boolean_query([(Occur.Should, _term("trigrams", t)) for _, t in rarest])
        hits = self.searcher.search(query, limit, count=False).hits
        return [(score / hits[0][0], name) for (score, _), name in zip(hits, self._read(hits), strict=True)]

    def _read(self, hits: list[tuple[float, tantivy.DocAddress]]) -> list[Name]:
        offsets = self.searcher.fast_field_values("offset", [address for _, address in hits])
        lines = (self._lines[at : self._lines.find(b"\n", at)] for at in cast(list[int], offsets))
        return list(map(NAME.decode, lines))


class NameIndex:
    """Safe to search from many threads. Its files are mapped, not loaded."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with (folder / NAMES_FILE).open("rb") as file:
            lines = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._parts = [_Part(tantivy.Index.open(str(folder)), lines)]
        self._later_lines = bytearray()
        self._forget()

    @classmethod
    def build(cls, folder: Path, entities: Iterable[Entity]) -> "NameIndex":
        """Index the entities in a folder, which is made if absent."""
        folder.mkdir(parents=True, exist_ok=True)
        sample: list[Entity] = []
        writer = _new_index(str(folder)).writer(WRITER_BYTES, num_threads=1)
        try:
            with (folder / NAMES_FILE).open("wb") as file:
                start = file.write(b"\n")  # an empty file cannot be mapped
                _write(writer, _sampling(entities, sample), file.write, start)
        finally:
            writer.wait_merging_threads()
        (folder / USAGE_FILE).write_bytes(msgspec.json.encode(Usage.of(sample)))
        return cls(folder)

    def extend(self, entities: Iterable[Entity]) -> None:
        """Find these too, in this object alone. One caller at a time."""
        (index, writer), lines = self._later, self._later_lines
        _write(writer, entities, lines.extend, len(lines))
        self._parts = [self._parts[0], _Part(index, lines)]
        self._forget()

    @cached_property
    def _later(self) -> tuple[tantivy.Index, tantivy.IndexWriter]:
        """The writer is kept: each new one has threads of its own, whose memory is not given back."""
        index = _new_index(None)
        return index, index.writer(SMALL_WRITER_BYTES, num_threads=1)

    def _forget(self) -> None:
        self._ranked = lru_cache(CACHED_SEARCHES)(lambda text, limit: self._rank(text, limit, self.named))
        self.named = lru_cache(CACHED_WORDS)(self._named)
        self.continues = lru_cache(CACHED_WORDS)(self._continues)

    @cached_property
    def usage(self) -> Usage:
        return msgspec.json.decode((self.folder / USAGE_FILE).read_bytes(), type=Usage)

    def search(self, text: str, limit: int = 30) -> list[Candidate]:
        """Candidates for a mention: exact matches by count, then near ones. Priors sum to under 1."""
        return [Candidate(id, prior) for id, prior in self._ranked(_query(text), limit)]

    def complete(self, text: str, limit: int = 10) -> list[str]:
        """Ids for what a worker has typed so far: an id, a whole name, beginnings of words, else typos.

        It fills no cache, so that a web process stays small.
        """
        typed = _query(text)
        words = words_of(typed)
        if not words:
            return []
        by_id = sorted(self._top(_term("id", fold(typed)), limit), key=lambda name: name.id != typed)
        whole = sorted(self._named("".join(words)), key=lambda name: (-name.count, not name.is_title))
        ids = dict.fromkeys(name.id for name in [*by_id, *whole, *self._begun(words, limit)])
        return list(ids)[:limit] or [id for id, _ in self._rank(typed, limit, self._named)]

    def _named(self, letters: str) -> list[Name]:
        """The names whose folded words, run together, are these letters."""
        if not any(part.searcher.doc_freq("letters", letters) for part in self._parts):
            return []
        return self._top(_term("letters", letters), EXACT_HITS)

    def _continues(self, letters: str) -> bool:
        """Whether some name has further words after those that spell these letters."""
        return any(part.searcher.doc_freq("openings", letters) for part in self._parts)

    def _rank(self, text: str, limit: int, named: Callable[[str], list[Name]]) -> list[tuple[str, float]]:
        words = words_of(text)
        if not words:
            return []
        priors = _exact_priors(text, named("".join(words)))
        if len(priors) < limit:
            hits = self._near(words, max(limit, NEAR_HITS))
            if not priors:
                hits += self._mistyped("".join(words), limit)
            if text.isupper():
                hits += [(1.0, name) for name in self._top(_term("initials", "".join(words)), limit)]
            priors |= _near_priors(words, hits, priors)
        return sorted(priors.items(), key=itemgetter(1), reverse=True)[:limit]

    def _near(self, words: list[str], limit: int) -> list[tuple[float, Name]]:
        """The best of a few later names may be a poor match, so those score by the trigrams they share."""
        trigrams, (built, *later) = _trigrams(_padded(words)), self._parts
        return built.near(trigrams, limit) + [
            (len(trigrams & _trigrams(f" {name.words} ")) / len(trigrams), name)
            for part in later
            for _, name in part.near(trigrams, limit)
        ]

    def _mistyped(self, letters: str, limit: int) -> list[tuple[float, Name]]:
        """Names one slip away, scored as the best. `Vlea` has no trigram of `Vela`."""
        if len(letters) not in MISTYPED_LETTERS:
            return []
        query = Query.fuzzy_term_query(SCHEMA, "letters", letters, distance=1)
        return [(1.0, name) for name in self._top(query, limit)]

    def _begun(self, words: list[str], limit: int) -> list[Name]:
        """Names in which each typed word begins a word. Those that open with the typed text come first."""
        trigrams = sorted({trigram for word in words for trigram in _trigrams(f" {word}")})
        clauses = [_term("trigrams", trigram) for trigram in trigrams[:QUERY_TRIGRAMS]]
        if len(words[-1]) == 1:
            clauses.append(Query.regex_query(SCHEMA, "trigrams", f" \\U{ord(words[-1]):08x}."))
        names = self._top(Query.boolean_query([(Occur.Must, c) for c in clauses]), max(limit, NEAR_HITS))
        begun = [name for name in names if all(f" {word}" in f" {name.words}" for word in words)]
        return sorted(begun, key=lambda name: not name.words.startswith(" ".join(words)))

    def _top(self, query: Query, limit: int) -> list[Name]:
        names = [name for part in self._parts for name in part.top(query, limit)]
        return names if len(self._parts) == 1 else heapq.nlargest(limit, names, attrgetter("rank"))


def _term(field: str, value: str) -> Query:
    return Query.term_query(SCHEMA, field, value, "freq" if field == "trigrams" else "basic")


def _query(text: str) -> str:
    """The text cut to length, without the lone surrogates that half an emoji leaves."""
    return text.strip()[:QUERY_CHARACTERS].encode(errors="ignore").decode()


def _exact_priors(text: str, names: Sequence[Name]) -> dict[str, float]:
    """Shares by count. `C++` is not `C`, but `US` is `U.S.` if no name has the text's own punctuation."""
    folded = fold(text)
    exact = [name for name in names if folded in map(fold, name.spellings)] or names
    counts: defaultdict[str, float] = defaultdict(float)
    for name in sorted(exact, key=lambda name: (not name.is_title, -name.popularity)):
        counts[name.id] += max(name.count + SAME_SPELLING_BONUS * name.spellings.get(text, 0), LEAST_COUNT)
    uses = max(1, sum(name.count for name in exact))
    mass = MOST_EXACT_MASS * uses / (uses + UNSEEN_COUNT)
    total = sum(counts.values())
    return {id: mass * count / total for id, count in counts.items()}


def _near_priors(
    words: list[str], hits: list[tuple[float, Name]], exact: dict[str, float]
) -> dict[str, float]:
    """What the exact matches leave, shared between the other entities and "none of these"."""
    odds: dict[str, float] = {}
    for score, name in hits:
        if name.id not in exact:
            odds[name.id] = max(odds.get(name.id, 0), _odds(words, name, score))
    if not odds:
        return {}
    scale = (1 - sum(exact.values())) / (1 + sum(odds.values()))
    if exact:
        scale = min(scale, min(exact.values()) * NEAR_BELOW_EXACT / max(odds.values()))
    return {id: value * scale for id, value in odds.items()}


def _odds(words: list[str], name: Name, score: float) -> float:
    """How much likelier the name's entity is than none at all.

    The weights are a multinomial logistic regression's, fitted on news, Wikipedia and PubMed mentions.
    """
    stems = {word[:STEM_LETTERS] for word in words}
    its_stems = {word[:STEM_LETTERS] for word in name.words.split()}
    shared = len(stems & its_stems)
    return math.exp(
        7.9 * score
        + 1.3 * fuzz.token_sort_ratio(" ".join(words), name.words) / 100
        + 1.6 * shared / len(stems)
        + 1.8 * shared / len(its_stems)
        + 0.3 * math.log1p(name.popularity)
        + 0.6 * name.is_title
        - 12.5
    )


def _schema() -> tantivy.Schema:
    schema = tantivy.SchemaBuilder()
    for field in ("id", "letters", "openings", "initials"):
        schema.add_text_field(field, tokenizer_name="raw", index_option="basic")
    schema.add_text_field("trigrams", tokenizer_name="trigrams", index_option="freq")
    schema.add_unsigned_field("offset", fast=True)
    schema.add_float_field("rank", fast=True)
    return schema.build()


SCHEMA = _schema()


def _new_index(folder: str | None) -> tantivy.Index:
    index = tantivy.Index(SCHEMA, folder, reuse=False)
    index.register_tokenizer("trigrams", tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.ngram(3, 3)).build())
    return index


def _write(
    writer: tantivy.IndexWriter, entities: Iterable[Entity], keep: Callable[[bytes], object], offset: int
) -> None:
    """`keep` appends to the lines of names, which end at `offset` so far."""
    for entity in entities:
        for name in _names_of(entity):
            writer.add_json(_index_fields(name, offset))
            keep(line := msgspec.json.encode(name) + b"\n")
            offset += len(line)
    writer.commit()


def _sampling(entities: Iterable[Entity], sample: list[Entity]) -> Iterator[Entity]:
    """Pass the entities on, keeping an even sample of them."""
    generator = random.Random(0)
    for seen, entity in enumerate(entities, 1):
        if len(sample) < USAGE_SAMPLE:
            sample.append(Entity(entity.id, entity.name, entity.description))
        elif (slot := generator.randrange(seen)) < USAGE_SAMPLE:
            sample[slot] = Entity(entity.id, entity.name, entity.description)
        yield entity


def _names_of(entity: Entity) -> Iterable[Name]:
    counts = {entity.name: 1.0}
    for alias in entity.aliases:
        counts[alias.text] = counts.get(alias.text, 0) + alias.count
    # "Vela (town)" is written "Vela" in running text.
    if entity.name.endswith(")"):
        counts.setdefault(entity.name.rpartition(" (")[0], 1.0)
    popularity = sum(counts.values())
    names: dict[str, Name] = {}
    for text, count in counts.items():
        if words := " ".join(words_of(text)):
            if words not in names:
                names[words] = Name(entity.id, words, {}, text == entity.name, popularity)
            names[words].spellings[text] = count
    return names.values()


def _index_fields(name: Name, offset: int) -> str:
    words = name.words.split()
    fields = {
        "id": [fold(name.id)] if name.is_title else [],
        "letters": "".join(words),
        "openings": list(accumulate(words[: min(len(words), LONGEST_DETECTED_NAME) - 1])),
        "initials": _initials(words),
        "trigrams": _padded(words),
        "offset": offset,
        "rank": name.rank,
    }
    return msgspec.json.encode(fields).decode()


def _initials(words: list[str]) -> list[str]:
    """With and without the function words: `boj` and `bj` for Bank of Japan."""
    every = "".join([word[0] for word in words])
    telling = "".join([word[0] for word in filterfalse(is_function_word, words)])
    return [form for form in {every, telling} if len(form) > 1]


def _padded(words: list[str]) -> str:
    """The spaces give trigrams to short words, and characters and their pairs to unspaced scripts."""
    return f" {' '.join(words)} "


def _trigrams(text: str) -> set[str]:
    return {text[at : at + 3] for at in range(len(text) - 2)}
