"""OBO flat files, versions 1.0 to 1.4. Tags that a KB has no use for are passed over unread."""

import re
from collections import defaultdict
from collections.abc import Iterator

from annotation.errors import InputError
from annotation.formats.shelf import Shelf
from annotation.formats.source import Source
from annotation.records import Alias, Entity, Fact

OPENING = re.compile(r"(?m)\A\s*(?:!.*\s*)*format-version *:|^\[Term\]\s*^(?:id|name) *:")
STANZA = re.compile(r"\[([^\]]*)\]")
QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"\s*(\w*)')
# Real names hold both signs unescaped, so these count only after a space, and braces only with a `=`.
COMMENT = re.compile(r"(?:^|\s)!.*")
MODIFIERS = re.compile(r"\s\{[^{}=]*+=[^{}]*+\}$")
ESCAPE = re.compile(r"\\(.)")
ESCAPED = {"n": "\n", "t": "\t", "W": " "}
PREFIXED_ID = re.compile(r"([A-Za-z][\w.-]*):([\w.-]+)")
OBO_PREFIX = "http://purl.obolibrary.org/obo/"

# How often a synonym of each scope is taken to mean its term. OBO 1.0 has the scope in the tag.
SCOPE_COUNTS = {"EXACT": 1.0, "NARROW": 0.5, "BROAD": 0.25, "RELATED": 0.25}
SYNONYM_TAGS = {"synonym": "RELATED"} | {f"{scope.lower()}_synonym": scope for scope in SCOPE_COUNTS}

Tags = defaultdict[str, list[str]]


def recognises(opening: str) -> bool:
    return bool(OPENING.search(opening))


def read_entities(source: Source) -> Iterator[tuple[int, Entity]]:
    prefixes: dict[str, str] = {}
    with Shelf() as shelf:
        for line, kind, tags in _stanzas(source):
            if not kind:
                spaces = (value.split() for value in tags["idspace"])
                prefixes = {words[0]: words[1] for words in spaces if len(words) > 1}
            elif kind.lower() == "term":
                _shelve(shelf, line, tags, prefixes, source.at(line))
        yield from shelf.entities()


def _stanzas(source: Source) -> Iterator[tuple[int, str, Tags]]:
    """Each with its first line and its kind. The header has no kind."""
    start, kind, tags = 1, "", Tags(list)
    for number, text in _lines(source):
        if text.startswith("[") and (heading := STANZA.match(text)):
            yield start, kind, tags
            start, kind, tags = number, heading[1].strip() or "?", Tags(list)
            continue
        tag, colon, value = text.partition(":")
        if not colon:
            raise InputError(f"{source.at(number)}: a line of OBO reads `tag: value`, not {text[:40]!r}.")
        tags[tag.strip().lower()].append(value.strip())
    yield start, kind, tags


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    """Those that say something. A backslash at a line's end joins it to the next."""
    begun: list[str] = []
    for number, line in enumerate(source.lines(), 1):
        line = line.lstrip("\ufeff").rstrip("\r\n")
        if not begun and line.lstrip()[:1] in ("", "!"):
            continue
        if (len(line) - len(line.rstrip("\\"))) % 2:
            begun.append(line[:-1])
        else:
            yield number, "".join([*begun, line]).strip()
            begun.clear()


def _shelve(shelf: Shelf, line: int, tags: Tags, prefixes: dict[str, str], where: str) -> None:
    if len(tags["id"]) != 1:
        raise InputError(f"{where}: a [Term] has one `id`, but this one has {len(tags['id'])}.")
    id = _id(tags["id"][0])
    for old in tags["alt_id"]:
        shelf.merge(_id(old), id)
    if "true" in (_id(value).lower() for value in tags["is_obsolete"]):
        for new in tags["replaced_by"]:
            shelf.merge(id, _id(new))
    elif tags["name"]:  # else it only declares a term of another ontology
        facts = [Fact("is_a", _id(value)) for value in tags["is_a"]]
        pairs = (_plain(value).split() for value in tags["relationship"])
        facts += [Fact(words[0], words[1]) for words in pairs if len(words) > 1]
        entity = Entity(
            id=id,
            name=" ".join(_plain(tags["name"][0]).split()),
            description=_quoted(tags["def"][0], where)[0] if tags["def"] else "",
            aliases=list(_synonyms(tags, where)),
            types=list(map(_plain, tags["namespace"])),
            facts=facts,
            url=_url(id, prefixes),
        )
        shelf.put(line, entity)


def _synonyms(tags: Tags, where: str) -> Iterator[Alias]:
    for tag, default in SYNONYM_TAGS.items():
        for value in tags.get(tag, ()):
            text, scope = _quoted(value, where)
            yield Alias(text, SCOPE_COUNTS.get(scope.upper(), SCOPE_COUNTS[default]))


def _quoted(value: str, where: str) -> tuple[str, str]:
    """The text, and the word after it."""
    if found := QUOTED.match(value):
        return _unescaped(found[1]).strip(), found[2]
    if value.startswith('"'):
        raise InputError(f"{where}: in this term, the quotation {value[:40]} is never closed.")
    return _plain(value), ""


def _plain(value: str) -> str:
    return _unescaped(MODIFIERS.sub("", COMMENT.sub("", value).rstrip())).strip()


def _id(value: str) -> str:
    return next(iter(_unescaped(value.partition("!")[0]).split()), "")


def _unescaped(text: str) -> str:
    return ESCAPE.sub(lambda found: ESCAPED.get(found[1], found[1]), text)


def _url(id: str, prefixes: dict[str, str]) -> str:
    if found := PREFIXED_ID.fullmatch(id):
        return prefixes.get(found[1], f"{OBO_PREFIX}{found[1]}_") + found[2]
    return id if id.startswith(("http://", "https://")) else ""
