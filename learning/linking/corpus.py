"""Documents laid out flat for `best`: their mentions, the names that those share, and their labels.

A *usage* is one name in one document. A *scope* is a document, or short documents that are linked together.
Matrices over entities have two more columns than the KB has rows: NIL, then all unlisted entities.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from annotation.candidates import abbreviations
from annotation.records import Candidate, Document, Mention, name_key
from annotation.spelling import WORD
from learning.linking.arrays import numbered, summing, table, table_of
from learning.linking.graph import document_groups
from learning.linking.lexicon import LONGEST_NAME, Lexicon, spelling
from learning.linking.vector_cache import content_key

CERTAIN = 25.0  # the log-evidence of a gold label, and the most that answers can reach
LEAST_PRIOR = 1e-4
LEAST_SENSE, LEAST_USUAL_PRIOR = (
    0.2,
    0.05,
)  # of an unmarked name and of a mention, to say something of the topic
MOST_FULL_NAMES = 4  # of one short form
LONGEST_QUERY = 200  # characters


def fingerprint(document: Document) -> str:
    """By text and not by id, so that a copy of a labelled document never meets its own labels."""
    return content_key(document.text).hex()[:16]


def priors(candidates: list[Candidate] | None) -> dict[str, float]:
    total = max(1, sum(candidate.prior for candidate in candidates or ()))
    return {candidate.id: max(candidate.prior / total, LEAST_PRIOR) for candidate in candidates or ()}


def log_evidence(mention: Mention) -> dict[str, float]:
    if mention.gold is not None:
        return {mention.gold: CERTAIN}
    evidence = mention.consensus.evidence if mention.consensus else {}
    return {entity: math.log(max(ratio, math.exp(-CERTAIN))) for entity, ratio in evidence.items()}


def _short_forms(name: str) -> Iterator[str]:
    """Each run of a name's words short of the whole, and its initials."""
    parts = name.split()
    if 1 < len(parts) <= LONGEST_NAME:
        for length in range(1, len(parts)):
            yield from (" ".join(parts[start : start + length]) for start in range(len(parts) - length + 1))
        yield "".join(part[0] for part in parts)
        yield "".join(part[0] for part in parts if len(part) > 3)


def _spelt_out(text: str, defined: dict[str, str]) -> str:
    """A mention with the abbreviations that its document defines in full, unless it holds that already."""

    def in_full(short: str) -> str:
        full = defined.get(short, short)
        return "" if full != short and spelling(full) in spelling(text) else full

    whole = defined.get(text) or WORD.sub(lambda word: in_full(word[0]), text)
    return spelling(whole[:LONGEST_QUERY])


class Corpus:
    def __init__(self, lexicon: Lexicon, documents: Sequence[Document]) -> None:
        self.lexicon, self.documents = lexicon, documents
        self.width = len(lexicon.kb) + 2
        self.fingerprints = [fingerprint(document) for document in documents]
        self.mentions = [mention for document in documents for mention in document.mentions or ()]
        # The arrays from here on are (mentions,).
        self.document = np.arange(len(documents)).repeat([len(d.mentions or ()) for d in documents])
        self.texts = [d.text[m.start : m.end] for d in documents for m in d.mentions or ()]
        keys = [name_key(text) for text in self.texts]
        self.scope_of_document = np.zeros(len(documents), np.int64)
        for scope, group in enumerate(document_groups(documents)):
            self.scope_of_document[group] = scope
        self.scope = self.scope_of_document[self.document]
        self.usage = numbered(zip(self.document.tolist(), keys, strict=True))[1]
        self.voice = numbered(zip(self.scope.tolist(), keys, strict=True))[1]  # one name in one scope
        self.scope_of_voice = self.scope[np.unique(self.voice, return_index=True)[1]]
        self.first = np.unique(self.usage, return_index=True)[1]  # (usages,) the first mention of each
        defined = [abbreviations(document.text) for document in documents]
        self.queries, self.query = numbered(
            _spelt_out(text, defined[at]) for text, at in zip(self.texts, self.document, strict=True)
        )
        self.spellings = [spelling(text[:LONGEST_QUERY]) for text in self.texts]
        self.expanded = np.array(
            [self.queries[q] != s for q, s in zip(self.query, self.spellings, strict=True)]
        )

    def __len__(self) -> int:
        return len(self.mentions)

    def by_entity(self, values: Sequence[dict[str, float]]) -> sparse.csr_array:
        """(values, width) Entities that have left the KB are dropped."""
        columns = self.lexicon.columns
        found = [(n, columns[e], v) for n, row in enumerate(values) for e, v in row.items() if e in columns]
        return table_of(found, (len(values), self.width))

    @cached_property
    def offered(self) -> sparse.csr_array:
        """(mentions, width) The priors of the candidates that the mentions came with."""
        return self.by_entity([priors(mention.candidates) for mention in self.mentions])

    @cached_property
    def evidence(self) -> sparse.csr_array:
        """(mentions, width) The log-likelihood of each mention's label, relative to an unlisted entity."""
        return self.by_entity([log_evidence(mention) for mention in self.mentions])

    @cached_property
    def labelled(self) -> np.ndarray:
        """(mentions,)"""
        return abs(self.evidence).sum(axis=1) > 1e-3

    @cached_property
    def by_usage(self) -> sparse.csr_array:
        """(usages, mentions) Sums the mentions of each usage."""
        return summing(self.usage, len(self.first))

    @cached_property
    def voices_of_scopes(self) -> sparse.csr_array:
        """(documents, voices) Sums the voices of each scope."""
        return summing(self.scope_of_voice, len(self.documents))

    @cached_property
    def usual_senses(self) -> sparse.csr_array:
        """(voices, width) What each name would mean by its priors alone."""
        sums = summing(self.voice, len(self.scope_of_voice)) @ self.offered
        means = sparse.diags_array(1 / np.bincount(self.voice), dtype=np.float32) @ sums
        return means * (means >= LEAST_USUAL_PRIOR)

    @cached_property
    def usage_evidence(self) -> sparse.csr_array:
        """(usages, width) `evidence`, taking a name to mean one thing in a document."""
        return self.by_usage @ self.evidence

    @cached_property
    def _unmarked(self) -> list[list[int]]:
        """For each document, the places of the KB's names that stand outside its mentions."""
        places = []
        for document in self.documents:
            marked = np.zeros(len(document.text), bool)
            for mention in document.mentions or ():
                marked[mention.start : mention.end] = True
            spotted = self.lexicon.spot(document.text)
            places.append(sorted({place for start, end, place in spotted if not marked[start:end].all()}))
        return places

    @cached_property
    def unmarked(self) -> sparse.csr_array:
        """(documents, names) 1 for each name of the KB that the document has outside its mentions."""
        rows = np.arange(len(self.documents)).repeat([len(places) for places in self._unmarked])
        columns = [place for places in self._unmarked for place in places]
        return table(rows, columns, np.ones(len(rows)), (len(self.documents), len(self.lexicon.names)))

    @cached_property
    def senses(self) -> sparse.csr_array:
        """(names, width) The likely senses of each of the KB's names."""
        senses = self.lexicon.senses * (self.lexicon.senses >= LEAST_SENSE)
        senses.resize(senses.shape[0], self.width)
        return senses

    @cached_property
    def unmarked_senses(self) -> sparse.csr_array:
        """(documents, width) By scope, what the unmarked names usually mean."""
        by_scope = summing(self.scope_of_document, len(self.documents)) @ self.unmarked
        return (by_scope @ self.senses).minimum(1)

    @cached_property
    def full_mentions(self) -> sparse.csr_array:
        """(mentions, mentions) Where a mention may be short for another of its document, in shares."""
        return self._full_forms([(self.document[m], self.spellings[m], m) for m in self.first], len(self))

    @cached_property
    def full_names(self) -> sparse.csr_array:
        """(mentions, names) The same for the unmarked names."""
        names = self.lexicon.names
        spotted = [(at, names[place], place) for at, places in enumerate(self._unmarked) for place in places]
        return self._full_forms(spotted, len(names))

    def _full_forms(self, names: list[tuple[int, str, int]], width: int) -> sparse.csr_array:
        """`names` are (document, spelling, column)."""
        full: dict[tuple[int, str], dict[int, None]] = {key: {} for key in self._mention_keys()}
        for document, name, column in names:
            for short in _short_forms(name):
                if len(known := full.get((document, short), {})) < MOST_FULL_NAMES:
                    known[column] = None
        found = [(m, c, 1 / len(full[key])) for m, key in enumerate(self._mention_keys()) for c in full[key]]
        return table_of(found, (len(self), width))

    def _mention_keys(self) -> Iterator[tuple[int, str]]:
        return zip(self.document.tolist(), self.spellings, strict=True)
