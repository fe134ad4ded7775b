"""The KB's name index: exact names, near names, and names as they are being typed.

Its folder holds `names.jsonl`, one `Name` a line; a tantivy index, whose hits point into that file;
and the KB's `Usage`.
"""

import heapq
import math
import mmap
import random
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import msgspec
import tantivy
from rapidfuzz import fuzz
from tantivy import Occur, Query

from annotation.records import Candidate, Entity
from annotation.spelling import Usage, fold, words_of

NAMES_FILE = "names.jsonl"
USAGE_FILE = "usage.json"
WRITER_BYTES = 200_000_000
USAGE_SAMPLE = 10_000

QUERY_CHARACTERS = 300
QUERY_TRIGRAMS = 24
EXACT_HITS = 200
NEAR_HITS = 100
LONGEST_DETECTED_NAME = 16  # words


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


NAME = msgspec.json.Decoder(Name)


class NameIndex:
    """Read-only and safe to share between threads. Its files are mapped, not loaded."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        index = tantivy.Index.open(str(folder))
        index.config_reader(reload_policy="manual")
        self._schema = index.schema
        self._searcher = index.searcher()
        with (folder / NAMES_FILE).open("rb") as file:
            self._names = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    @classmethod
    def build(cls, folder: Path, entities: Iterable[Entity]) -> "NameIndex":
        """Index the entities in a folder, which is made if absent."""
        folder.mkdir(parents=True, exist_ok=True)
        writer = _new_index(folder).writer(WRITER_BYTES, num_threads=1)
        sample: list[Entity] = []
        try:
            with (folder / NAMES_FILE).open("wb") as file:
                offset = file.write(b"\n")  # an empty file cannot be mapped
                for entity in _sampling(entities, sample):
                    for name in _names_of(entity):
                        writer.add_json(_index_fields(name, offset))
                        offset += file.write(msgspec.json.encode(name) + b"\n")
            writer.commit()
        finally:
            writer.wait_merging_threads()
        (folder / USAGE_FILE).write_bytes(msgspec.json.encode(Usage.of(sample)))
        return cls(folder)

    @cached_property
    def usage(self) -> Usage:
        return msgspec.json.decode((self.folder / USAGE_FILE).read_bytes(), type=Usage)

    def search(self, text: str, limit: int = 30) -> list[Candidate]:
        """Candidates for a mention: exact matches by count, then near ones. Priors sum to under 1."""
        words = words_of(text[:QUERY_CHARACTERS])
        if not words:
            return []
        same = self.named("".join(words))
        near = self._near(words, max(limit, NEAR_HITS))
        return rank(text, words, same, near)[:limit]

    def complete(self, text: str, limit: int = 10) -> list[str]:
        """Ids for what a worker has typed so far: an id, a whole name, beginnings of words, then typos."""
        words = words_of(text[:QUERY_CHARACTERS])
        if not words:
            return []
        typed = text.strip()
        by_id = sorted(self._top(self._term("id", fold(typed)), limit), key=lambda name: name.id != typed)
        whole = sorted(self.named("".join(words)), key=lambda name: (-name.count, not name.is_title))
        ids = dict.fromkeys(name.id for name in [*by_id, *whole, *self._begun(words, limit)])
        if len(ids) < limit:
            ids |= dict.fromkeys(candidate.id for candidate in self.search(text, limit))
        return list(ids)[:limit]

    def named(self, letters: str) -> list[Name]:
        """The names whose folded words, run together, are these letters."""
        if not self._searcher.doc_freq("letters", letters):
            return []
        return self._top(self._term("letters", letters), EXACT_HITS)

    def continues(self, letters: str) -> bool:
        """Whether some name has further words after those that spell these letters."""
        return self._searcher.doc_freq("openings", letters) > 0

    def _near(self, words: list[str], limit: int) -> list[tuple[float, Name]]:
        """Names that share the words' rarest trigrams, each with its BM25 score as a share of the best."""
        frequencies = [(self._searcher.doc_freq("trigrams", t), t) for t in _trigrams(_padded(words))]
        rarest = heapq.nsmallest(QUERY_TRIGRAMS, (pair for pair in frequencies if pair[0]))
        query = Query.boolean_query([(Occur.Should, self._term("trigrams", t)) for _, t in rarest])
        hits = self._searcher.search(query, limit, count=False).hits
        return [(score / hits[0][0], name) for (score, _), name in zip(hits, self._read(hits), strict=True)]

    def _begun(self, words: list[str], limit: int) -> list[Name]:
        """Names in which each typed word begins a word. Those that open with the typed text come first."""
        trigrams = sorted({trigram for word in words for trigram in _trigrams(f" {word}")})
        clauses = [self._term("trigrams", trigram) for trigram in trigrams[:QUERY_TRIGRAMS]]
        if len(words[-1]) == 1:
            clauses.append(Query.regex_query(self._schema, "trigrams", f" \\U{ord(words[-1]):08x}."))
        names = self._top(Query.boolean_query([(Occur.Must, c) for c in clauses]), max(limit, NEAR_HITS))
        begun = [name for name in names if all(f" {word}" in f" {name.words}" for word in words)]
        return sorted(begun, key=lambda name: not name.words.startswith(" ".join(words)))

    def _term(self, field: str, value: str) -> Query:
        return Query.term_query(self._schema, field, value, "freq" if field == "trigrams" else "basic")

    def _top(self, query: Query, limit: int) -> list[Name]:
        return self._read(self._searcher.search(query, limit, count=False, order_by_field="rank").hits)

    def _read(self, hits: list[tuple[float, tantivy.DocAddress]]) -> list[Name]:
        offsets = self._searcher.fast_field_values("offset", [address for _, address in hits])
        return [NAME.decode(self._names[at : self._names.find(b"\n", at)]) for at in offsets]


def rank(text, words, same, near):
    folded = fold(text)
    exact = [n for n in same if any(fold(s) == folded for s in n.spellings)] or same
    exact.sort(key=lambda n: (-n.count, not n.is_title))
    total = sum(n.count for n in exact)
    priors = {}
    for n in exact:
        priors[n.id] = priors.get(n.id, 0) + n.count / (total + 0.2)
    left = min([1 - sum(priors.values()), *priors.values()])
    query = " ".join(words)
    weights = {}
    for score, n in near:
        if n.id not in priors:
            weights[n.id] = max(
                weights.get(n.id, 0),
                math.exp(12 * (fuzz.token_sort_ratio(query, n.words) / 100 - 0.8) + 3 * (score - 1)),
            )
    total = sum(weights.values()) + 1
    priors |= {i: left * w / total for i, w in weights.items()}
    return [Candidate(i, p) for i, p in sorted(priors.items(), key=lambda x: -x[1])]


def _new_index(folder: Path) -> tantivy.Index:
    schema = tantivy.SchemaBuilder()
    for field in ("id", "letters", "openings"):
        schema.add_text_field(field, tokenizer_name="raw", index_option="basic")
    schema.add_text_field("trigrams", tokenizer_name="trigrams", index_option="freq")
    schema.add_unsigned_field("offset", fast=True)
    schema.add_float_field("rank", fast=True)
    index = tantivy.Index(schema.build(), str(folder), reuse=False)
    index.register_tokenizer("trigrams", tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.ngram(3, 3)).build())
    return index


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
        "trigrams": _padded(words),
        "offset": offset,
        # Often used and short names are the likeliest to be what someone has begun to type.
        "rank": name.count / len(name.words),
    }
    return msgspec.json.encode(fields).decode()


def _padded(words: list[str]) -> str:
    """The spaces give trigrams to short words, and characters and their pairs to unspaced scripts."""
    return f" {' '.join(words)} "


def _trigrams(text: str) -> set[str]:
    return {text[at : at + 3] for at in range(len(text) - 2)}
