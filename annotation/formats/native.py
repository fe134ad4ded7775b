"""Crowdlink's own JSON Lines, for knowledge bases and documents."""

from collections.abc import Iterable, Iterator, Set
from typing import Annotated, Any, BinaryIO

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, json

from annotation.errors import InputError
from annotation.formats import checks, notes
from annotation.formats.json_lines import FIELDS, check_nesting, decode, records
from annotation.formats.source import Source
from annotation.records import NIL, Alias, Document, Entity, Fact, Mention

# Ids, and names such as 1984, are often saved as numbers.
Word = str | int
Weight = Annotated[float, Meta(ge=0, le=1e15)]


class _Alias(Struct):
    text: Word
    count: Weight | None = None


class _Fact(Struct):
    relation: Word
    target: Word


class _Entity(Struct):
    id: Word | None = None
    name: Word | None = None
    description: str | None = None
    aliases: list[Word | _Alias] | None = None
    types: list[Word] | None = None
    facts: list[_Fact] | None = None
    links: list[Word] | None = None
    url: str | None = None
    replaces: list[Word] | None = None


class _Candidate(Struct, gc=False):
    id: Word
    prior: Weight | None = None


class _Mention(Struct):
    start: int
    end: int
    candidates: list[Word | _Candidate] | None = None
    gold: Word | UnsetType | None = UNSET


class _Document(Struct):
    id: Word | None = None
    text: str | None = None
    author: Word | None = None
    tags: list[Word] | None = None
    mentions: list[_Mention] | None = None


RESULT_FIELDS = {"entity", "confidence", "ranking", "source", "answers"}
MENTION_FIELDS = {*_Mention.__struct_fields__, *RESULT_FIELDS}
ENTITY_FIELDS = _Entity.__struct_fields__
DOCUMENT_FIELDS = set(_Document.__struct_fields__)

ENTITY = json.Decoder(_Entity, strict=False)
DOCUMENT = json.Decoder(_Document, strict=False)
FIELDS_OF_EACH = json.Decoder(list[dict[str, Raw]])
ANYTHING = json.Decoder()


def read_entities(source: Source) -> Iterator[tuple[int, Entity]]:
    unused: dict[str, None] = {}
    for count, (number, line, key) in enumerate(records(source, "name")):
        where = source.at(number)
        given = decode(line, ENTITY, where)
        if given.name is None and "text" in decode(line, FIELDS, where):
            raise InputError(f"{where}: this looks like a file of documents, not a knowledge base.")
        if count < notes.RECORDS_LOOKED_AT:
            new = [name for name in decode(line, FIELDS, where) if name not in (*ENTITY_FIELDS, *unused)]
            unused |= dict.fromkeys(new)
            notes.note_unused(source, "fields", new)
        entity = Entity(
            id=_word(given.id) or key,
            name=_word(given.name),
            description=given.description or "",
            aliases=[_alias(alias) for alias in given.aliases or ()],
            types=list(map(_word, given.types or ())),
            facts=[Fact(_word(fact.relation), _word(fact.target)) for fact in given.facts or ()],
            links=list(map(_word, given.links or ())),
            url=given.url or "",
            replaces=list(map(_word, given.replaces or ())),
        )
        yield number, entity


def read_documents(source: Source) -> Iterator[Document]:
    for count, (number, line, key) in enumerate(records(source, "text")):
        where = source.at(number)
        given = decode(line, DOCUMENT, where)
        fields = decode(line, FIELDS, where)
        if given.text is None:
            if "crowdlink-archive" in _extra(fields, DOCUMENT_FIELDS, where).values():
                raise InputError(
                    f"{source.name}: this is a whole project. Import it, in place of loading it."
                )
            if "name" in fields:
                raise InputError(f"{where}: this looks like a knowledge base, not a file of documents.")
            raise InputError(f"{where}: the document has no `text`.")
        mentions, extra = None, _extra(fields, DOCUMENT_FIELDS, where)
        if given.mentions is not None:
            each = decode(fields["mentions"], FIELDS_OF_EACH, where)
            pairs = zip(given.mentions, each, strict=True)
            mentions = [_mention(mention, its_fields, where) for mention, its_fields in pairs]
            if count < notes.RECORDS_LOOKED_AT:
                notes.note_unused_label(source, set().union(*each))
        elif count < notes.RECORDS_LOOKED_AT:
            notes.note_unused_spans(source, extra)
        yield Document(
            id=_word(given.id) or key,
            text=given.text,
            author=_word(given.author),
            tags=list(map(_word, given.tags or ())),
            mentions=mentions,
            extra=extra,
            origin=where,
        )


def write_documents(out: BinaryIO, rows: Iterable[tuple[Document, list[dict[str, Any]]]]) -> None:
    """Write each document. Its list holds the result fields to add to each of its mentions."""
    encoder = json.Encoder()
    for document, results in rows:
        fields: dict[str, Any] = {"id": document.id, "text": document.text}
        if document.author:
            fields["author"] = document.author
        if document.tags:
            fields["tags"] = document.tags
        fields |= document.extra
        if document.mentions is not None:
            pairs = zip(document.mentions, results, strict=True)
            fields["mentions"] = [_mention_fields(mention) | result for mention, result in pairs]
        out.write(encoder.encode(fields) + b"\n")


def _word(given: Word | None) -> str:
    return "" if given is None else str(given).strip()


def _alias(given: Word | _Alias) -> Alias:
    if isinstance(given, _Alias):
        return Alias(_word(given.text), 1 if given.count is None else given.count)
    return Alias(_word(given))


def _mention(given: _Mention, fields: dict[str, Raw], where: str) -> Mention:
    mention = Mention(given.start, given.end, extra=_extra(fields, MENTION_FIELDS, where))
    if given.gold is None:
        mention.gold = NIL
    elif given.gold is not UNSET:
        mention.gold = _word(given.gold)
        checks.check_id(mention.gold, "`gold` (an id, or null for none)", where)
    if given.candidates is not None:
        priors = [
            (str(one.id).strip(), one.prior) if isinstance(one, _Candidate) else (_word(one), None)
            for one in given.candidates
        ]
        mention.candidates = checks.ranked_candidates(priors, where)
    return mention


def _extra(fields: dict[str, Raw], known: Set[str], where: str) -> dict[str, Any]:
    if fields.keys() <= known:
        return {}
    extra = {key: decode(raw, ANYTHING, where) for key, raw in fields.items() if key not in known}
    check_nesting(extra, where)
    return extra


def _mention_fields(mention: Mention) -> dict[str, Any]:
    fields: dict[str, Any] = {"start": mention.start, "end": mention.end, **mention.extra}
    if mention.gold is not None:
        fields["gold"] = None if mention.gold == NIL else mention.gold
    if mention.candidates is not None and not mention.generated:
        fields["candidates"] = mention.candidates
    return fields
