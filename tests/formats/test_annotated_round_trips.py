import io
import zipfile

import pytest
import rdflib
from hypothesis import example, given, settings

from annotation.formats import nif
from annotation.formats.linked import OVERLAPS, one_line
from annotation.formats.nif import PREFIXES
from annotation.formats.source import Source
from annotation.records import NIL
from tests.formats.linked_documents import linked, linked_documents, spans, written
from tests.formats.tool_files import labels, read

NIF, ITS = (rdflib.Namespace(PREFIXES[name]) for name in ("nif", "itsrdf"))


@pytest.mark.parametrize("format", ["brat", "nif", "pubtator"])
@settings(max_examples=60)
@given(linked_documents())
@example(linked("😀 Vela", (2, 6, "E1")))
@example(linked("A\r\nB\r\nVela", (6, 10, "E1")))
@example(linked("University of Vela", (0, 18, "E1"), (14, 18, NIL)))
@example(linked("pro-Vela", (4, 8, "E1")))
@example(linked("زار Vela أمس", (4, 8, "E1")))
def test_ids_offsets_and_links_come_back(format, row):
    content, omissions = written(format, row)
    (back,) = read(content, "out.zip" if format == "brat" else "out")
    assert (back.id, labels(back)) == (row[0].id, spans(row))
    assert back.text == (one_line(row[0].text) if format == "pubtator" else row[0].text)
    assert bool(omissions) == (back.text != row[0].text)


@settings(max_examples=80)
@given(linked_documents())
@example(linked("University of Vela", (0, 18, "E1"), (14, 18, NIL)))
@example(linked("pro-Vela", (4, 8, "E1")))
def test_aida_tags_no_neighbour_and_counts_what_it_drops(row):
    def letters(text, start, end, entity):
        return "".join(text[:start].split()), "".join(text[start:end].split()), entity

    content, omissions = written("aida", row)
    (back,) = read(content)
    found = {letters(back.text, *span) for span in labels(back)}
    assert found <= {letters(row[0].text, *span) for span in spans(row)}
    assert len(found) + omissions[OVERLAPS] == len(spans(row))
    assert back.text.split() and "".join(back.text.split()) == "".join(row[0].text.split())
    assert any("spacing" in what for what in omissions) == (back.text != row[0].text)


@settings(max_examples=25)
@given(linked_documents())
def test_rdflib_finds_each_anchor_in_its_context(row):
    graph = rdflib.Graph().parse(data=written("nif", row)[0], format="turtle")
    found = []
    for phrase, context in graph.subject_objects(NIF.referenceContext):
        start, end = (graph.value(phrase, index).value for index in (NIF.beginIndex, NIF.endIndex))
        assert str(graph.value(context, NIF.isString)) == row[0].text
        assert str(graph.value(phrase, NIF.anchorOf)) == row[0].text[start:end]
        assert graph.value(phrase, ITS.taConfidence).value == 1
        found.append((start, end))
    assert sorted(found) == [span[:2] for span in spans(row)]


@pytest.mark.parametrize("context", ["http://d.example/1#char=0,4", "http://d.example/1#offset_0_4"])
def test_nif_answers_under_the_iri_that_it_was_asked_with(context):
    (document,) = read(f'<{context}> <{NIF.isString}> "Vela" .')
    assert document.mentions is None
    row = linked(document.text, (0, 4, "Q9"), id=document.id)
    row[1][0].url = "https://www.wikidata.org/wiki/Q9"
    graph = rdflib.Graph().parse(data=written("nif", row)[0], format="turtle")
    (phrase,) = graph.subjects(NIF.referenceContext, rdflib.URIRef(context))
    assert str(graph.value(phrase, ITS.taIdentRef)) == "http://www.wikidata.org/entity/Q9"


def test_brat_names_stay_inside_the_folder_that_the_zip_is_unpacked_to():
    rows = [linked("Vela", (0, 4, "E1"), id=id) for id in ("../x", "a/b", "é" * 300)]
    content, omissions = written("brat", *rows)
    names = zipfile.ZipFile(io.BytesIO(content)).namelist()
    assert len(set(names)) == 8 and not any("/" in n or n[0] == "." or len(n.encode()) > 255 for n in names)
    assert omissions == {"document ids too long for a file name": 1}


def test_what_no_line_can_hold_is_counted():
    document, links = linked("Vela", (0, 4, "E1"))
    document.author, document.mentions[0].extra, links[0].confidence = "a1", {"note": "x"}, 0.8
    assert written("pubtator", (document, links))[1] == {
        "documents' authors, tags and other fields": 1,
        "mentions' other fields": 1,
        "confidences of links": 1,
    }


def test_a_preview_of_nif_reads_only_its_first_documents(monkeypatch):
    monkeypatch.setattr("annotation.formats.nif.GLIMPSED_STATEMENTS", 20)
    content, _ = written("nif", *(linked("a Vela", (2, 6, "E1"), id=str(n)) for n in range(9)))
    seen = list(nif.read(Source(io.BytesIO(content), "a.ttl", glimpse=True)))
    assert 0 < len(seen) < 4 and labels(seen[0]) == [(2, 6, "E1")]
