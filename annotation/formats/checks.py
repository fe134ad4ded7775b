"""What holds for entities and documents, whichever format they came in."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from operator import attrgetter, itemgetter

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.source import Source
from annotation.records import Candidate, Document, Entity, Mention

# Rounded probabilities can sum to a little over 1. Above this they are counts or scores.
MOST_ROUNDED_SUM = 1.01
QUOTED_CHARACTERS = 60


def checked_entities(
    entities: Iterable[tuple[int, Entity]], source: Source, earlier: dict[str, str]
) -> Iterator[Entity]:
    """`earlier` has the file of each id in the KB's other files."""
    lines: dict[str, int] = {}
    for line, entity in entities:
        where = source.at(line)
        check_id(entity.id, "the entity's `id`", where)
        if not entity.name:
            raise InputError(f"{where}: the entity {entity.id!r} has no `name`.")
        if entity.id in lines:
            raise InputError(f"{where}: the id {entity.id!r} is already used on line {lines[entity.id]}.")
        if entity.id in earlier:
            raise InputError(f"{where}: the id {entity.id!r} is already used in {earlier[entity.id]}.")
        lines[entity.id] = line
        for id in entity.replaces:
            check_id(id, "an id in `replaces`", where)
        entity.aliases = [alias for alias in entity.aliases if alias.text]
        longest = max([len(entity.name), *(len(alias.text) for alias in entity.aliases)])
        limits.enforce(longest, limits.NAME_CHARACTERS, "characters in a name or alias", where)
        yield entity
    if not lines:
        raise InputError(f"{source.name}: the file holds no entities.")


def checked_documents(documents: Iterable[Document], source: Source) -> Iterator[Document]:
    origins: dict[str, str] = {}
    copies: Counter[str] = Counter()
    for document in documents:
        where = document.origin
        document.id = document.id or _content_id(document, copies)
        check_id(document.id, "the document's `id`", where)
        if document.id in origins:
            raise InputError(f"{where}: the id {document.id!r} is already used in {origins[document.id]}.")
        origins[document.id] = where
        limits.enforce(len(document.text), limits.DOCUMENT_CHARACTERS, "characters in a document", where)
        limits.enforce(len(document.author), limits.ID_CHARACTERS, "characters in an author", where)
        _check_spans(document.text, document.mentions or [], where)
        yield document
    if not origins:
        raise InputError(f"{source.name}: the file holds no documents.")


def check_id(id: str, what: str, where: str) -> None:
    if not id:
        raise InputError(f"{where}: {what} is missing or empty.")
    limits.enforce(len(id), limits.ID_CHARACTERS, "characters in an id", where)


def ranked_candidates(given: list[tuple[str, float | None]], where: str) -> list[Candidate]:
    """Each id once, best first. Those without a prior share what the others leave of 1."""
    if not given:
        return []
    limits.enforce(len(given), limits.CANDIDATES_PER_MENTION, "candidates for a mention", where)
    priors = dict(given)
    if len(priors) < len(given):
        priors = dict.fromkeys(priors)
        priors.update(sorted((pair for pair in given if pair[1] is not None), key=itemgetter(1)))
    check_id("" if "" in priors else max(priors, key=len), "a candidate's `id`", where)
    known = [prior for prior in priors.values() if prior is not None]
    total = sum(known)
    scale = total if total > MOST_ROUNDED_SUM else 1
    share = max(0, 1 - total) / max(1, len(priors) - len(known))
    candidates = [Candidate(id, share if prior is None else prior / scale) for id, prior in priors.items()]
    candidates.sort(key=attrgetter("prior"), reverse=True)
    return candidates


def _content_id(document: Document, copies: Counter[str]) -> str:
    digest = hashlib.sha256(f"{document.author}\0{document.text}".encode()).hexdigest()[:16]
    copies[digest] += 1
    return digest if copies[digest] == 1 else f"{digest}-{copies[digest]}"


def _check_spans(text: str, mentions: list[Mention], where: str) -> None:
    limits.enforce(len(mentions), limits.MENTIONS_PER_DOCUMENT, "mentions in a document", where)
    seen = set()
    for mention in mentions:
        span = (mention.start, mention.end)
        if fault := "is given twice" if span in seen else span_fault(text, mention):
            raise InputError(f"{where}: the mention at {mention.start}-{mention.end} {fault}.")
        seen.add(span)


def span_fault(text: str, mention: Mention) -> str | None:
    if mention.start >= mention.end:
        return "is empty: `end` must be greater than `start`"
    if mention.start < 0 or mention.end > len(text):
        return f"lies outside the text, which has {len(text)} characters"
    if mention.end - mention.start > limits.NAME_CHARACTERS:
        return f"is over the limit of {limits.NAME_CHARACTERS:,} characters in a mention"
    covered = text[mention.start : mention.end]
    if covered.isspace():
        return "covers only white space"
    quoted = mention.extra.get("text")
    if quoted is not None and str(quoted) != covered:
        return (
            f"covers {covered[:QUOTED_CHARACTERS]!r}, not {str(quoted)[:QUOTED_CHARACTERS]!r}. "
            "Offsets count Unicode code points from 0, and `end` is excluded"
        )
    return None
