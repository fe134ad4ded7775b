"""What a file holds and a load does not use is told, before the load on the page and after it elsewhere."""

import gzip
import io

import pytest

from annotation.errors import InputError
from annotation.formats import documents_in, entities_in
from annotation.formats.source import Source
from annotation.previews import preview
from tests.support import document, jsonl

TEXT = "Vela thanked Orbo."
SPAN = {"start": 0, "end": 4}


def source(name, content, **choices):
    return Source(io.BytesIO(content.encode() if isinstance(content, str) else content), name, **choices)


def notes_of(read, file):
    assert list(read(file))
    return " ".join(sorted(file.notes))


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("kb.csv", "id,name,Also known as,\nE1,Port Vela,Vela,\n", "columns are left out: Also known as."),
        ("kb.csv", 'id,name,aliases\nE1,Port Vela,"Vela, Velaport"\n', "are read as one name"),
        ("kb.jsonl", jsonl([{"id": n, "name": "A", "synonyms": ["B"]} for n in (1, 2)]), "out: synonyms."),
    ],
)
def test_unused_parts_of_a_kb_are_told_and_previewed(name, content, told):
    assert notes_of(entities_in, source(name, content)).count(told) == 1
    shown = preview(source(name, content, columns={"id": "id", "name": "name"}), "entities")
    assert told in " ".join(shown.notes)


@pytest.mark.parametrize(
    ("content", "commas"),
    [
        ('id,label,synonyms\nE1,Port Vela,"Vela, Port"\nE2,Orbo,A|B\nE3,Tarn,"Tarn, Lake"\n', False),
        ('id,label,synonyms\nE1,Port Vela,"Vela, Velaport"\n', True),
    ],
)
def test_a_kb_that_is_read_as_meant_gets_no_note(content, commas):
    assert notes_of(entities_in, source("kb.csv", content, commas=commas)) == ""


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("d.csv", f"text,mention,Entity\n{TEXT},Vela,E1\n", "`entity` does not count as a label"),
        ("d.jsonl", jsonl([document(1, kb_id="E1")]), "`kb_id` does not count as a label"),
        ("d.jsonl", jsonl([{"text": TEXT, "entities": [SPAN]}]), "`entities` do not count as mentions"),
        ("d.jsonl", jsonl([document(1, entity="E1", confidence=0.9)]), ""),
        ("d.csv", f"text,mention,label,gold_id\n{TEXT},Vela,LOC,E1\n", ""),
    ],
)
def test_labels_and_spans_under_another_name_are_told(name, content, told):
    said = notes_of(documents_in, source(name, content))
    assert told in said if told else not said


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("a.csv", "Worker,Mention,Choice\nann,m1,E1\n", "looks like a table of answers"),
        ("p.crowdlink", gzip.compress(jsonl([{"table": "crowdlink-archive", "name": "p"}])), "Import it"),
        ("d.csv", "Post no.,Words\n1,Vela\n", r"It reads: Post no\., Words\. .*--columns"),
    ],
)
def test_a_file_that_holds_no_documents_is_told_the_way_on(name, content, told):
    with pytest.raises(InputError, match=told):
        list(documents_in(source(name, content)))


def test_a_language_must_be_a_code():
    terms = """@prefix s: <http://www.w3.org/2004/02/skos/core#> .
        <http://kb.example/1> a s:Concept; s:prefLabel "bus"@en, "autocarro"@pt, "ônibus"@pt-BR ."""
    assert [e.name for e in entities_in(source("kb.ttl", terms, language="pt_BR"))] == ["ônibus"]
    with pytest.raises(InputError, match="as a code"):
        list(entities_in(source("kb.ttl", terms, language="Portuguese")))
