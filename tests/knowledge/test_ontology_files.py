import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyoxigraph import RdfFormat, parse, serialize

from annotation.actions.lookup import search
from annotation.errors import InputError
from annotation.formats import entities_in
from annotation.formats.shelf import Shelf
from annotation.formats.source import Source
from annotation.records import Alias, Entity, Fact
from tests.knowledge.stand_ins import Reconciliation, item
from tests.support import make_project

OBO = r"""format-version: 1.2
idspace: EX https://kb.example/ex/

[Term]
id: TW:2
name: obsolete harbour
is_obsolete: true
replaced_by: TW:3 ! itself obsolete

[Term] ! the one that is left
id: TW:1
name: Port\WVela {source="x"} ! a comment
namespace: towns
def: "A \"free\" harbour! \
Truly." [src:1] {by="me"}
synonym: "Vela" EXACT ABBREVIATION []
synonym: "the port" []
exact_synonym: "Portvela" []
alt_id: TW:9
is_a: EX:0 {inferred="true"} ! town
relationship: part_of TW:8 ! Norland
made_up_tag: anything at all

[Term]
id: TW:3
is_obsolete: true
replaced_by: TW:1

[Term]
id: TW:4
is_obsolete: true
consider: TW:1

[Term]
id: EX:0
name: 2-{[(4-amino)]} acid!

[Typedef]
id: part_of
name: part of
"""
PREFIXES = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <https://kb.example/> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> . @prefix dct: <http://purl.org/dc/terms/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
"""
SKOS = f"""{PREFIXES}
:scheme a skos:ConceptScheme ; skos:prefLabel "Places"@en .
:port a skos:Concept ; skos:prefLabel "Velahafen"@de, "Port Vela"@en-GB ; skos:altLabel "Vela", "Hafen"@de ;
  skos:hiddenLabel "Vella"@en ; skos:definition "Ein Hafen"@de ; skos:scopeNote "A harbour"@en ;
  skos:broader :town ; skos:narrower :town ; dct:replaces :older, :town .
:town xl:prefLabel [ xl:literalForm "Städtchen"@de ] .
:old a skos:Concept ; skos:prefLabel "Old"@en ; dct:isReplacedBy :port .
:gone a skos:Concept ; skos:prefLabel "Gone"@en ; owl:deprecated true .
:a dct:isReplacedBy :b . :b dct:isReplacedBy :a .
"""
XML = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
xmlns:s="http://www.w3.org/2004/02/skos/core#">
<s:Concept rdf:about="https://kb.example/E1"><s:prefLabel>{}</s:prefLabel></s:Concept>
</rdf:RDF>"""


def read(data, name="kb", **choices):
    stream = io.BytesIO(data if isinstance(data, bytes) else data.encode())
    return {e.id.removeprefix("https://kb.example/"): e for e in entities_in(Source(stream, name, **choices))}


def test_obo_terms_come_with_synonyms_relations_and_merges():
    port, acid = read(OBO).values()
    assert port == Entity(
        "TW:1",
        "Port Vela",
        'A "free" harbour! Truly.',
        [Alias("Vela", 1), Alias("the port", 0.25), Alias("Portvela", 1)],
        ["towns"],
        [Fact("is_a", "EX:0"), Fact("part_of", "TW:8")],
        url="http://purl.obolibrary.org/obo/TW_1",
        replaces=["TW:2", "TW:3", "TW:9"],
    )
    assert (acid.name, acid.url) == ("2-{[(4-amino)]} acid!", "https://kb.example/ex/0")


@pytest.mark.parametrize("text", [OBO, SKOS, XML.format("Vela"), json.dumps(item("Q1", "Vela"))], ids=len)
def test_files_read_alike_however_they_are_saved(text):
    for data in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        gzip.compress(text.encode()),
    ):
        assert read(data) == read(text)


def test_skos_concepts_come_in_the_wanted_language_with_cycles_and_merges():
    port, town = read(SKOS).values()
    assert (port.name, port.description) == ("Port Vela", "A harbour")
    assert {alias.text for alias in port.aliases} == {"Vela", "Vella"}
    assert sorted(port.replaces) == ["https://kb.example/old", "https://kb.example/older"]
    assert (port.facts, town.facts) == ([Fact("broader", town.id)], [Fact("broader", port.id)])
    assert town.name == "Städtchen"
    german = read(SKOS, language="de")["port"]
    assert (german.name, german.description, len(german.aliases)) == ("Velahafen", "Ein Hafen", 2)


@pytest.mark.parametrize("suffix", ["nt", "nq", "trig", "rdf", "jsonld"])
def test_every_rdf_syntax_gives_the_same_concepts(suffix):
    data = serialize(parse(SKOS, RdfFormat.TURTLE), format=RdfFormat.from_extension(suffix))
    assert read(data, f"kb.{suffix}") == read(data) == read(SKOS)


def test_xml_is_read_in_the_encoding_that_it_declares():
    text = '<?xml version="1.0" encoding="ISO-8859-1"?>\n' + XML.format("Málaga")
    assert read(text.encode("latin-1"))["E1"].name == "Málaga"


def test_rdf_reaches_no_other_file_or_host(tmp_path):
    (tmp_path / "other").write_text("Private")
    with Reconciliation().running() as server:
        for entity in ('"Vela"', f'SYSTEM "{(tmp_path / "other").as_uri()}"', f'SYSTEM "{server.address}"'):
            with pytest.raises(InputError, match="line 1: XML entities are not read"):
                read(f"<!DOCTYPE r [<!ENTITY e {entity}>]>" + XML.format("&e;"))
        with pytest.raises(InputError, match="remote @context is not fetched"):
            read(json.dumps({"@context": server.address, "@id": "E1"}), "kb.jsonld")
        assert not server.requests


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("kb.obo", "[Term]\nid: A:1\nname: One\nstray words", "kb.obo, line 4: a line of OBO"),
        ("kb.obo", "\n[Term]\nname: One", "line 2: a .Term. has one `id`"),
        ("kb.obo", '[Term]\nid: A:1\nname: One\ndef: "open', "line 1: .* never closed"),
        ("kb.obo", "[Term]\nid: A:1\nname: One\n" * 2, "line 4: the id 'A:1' is already used on line 1"),
        ("kb.ttl", PREFIXES + ":a skos:prefLabel .", "kb.ttl, line 4: this is not valid Turtle"),
        ("kb.ttl", PREFIXES + ":a a owl:Class .", "holds no skos:Concept"),
        (
            "kb.ttl",
            PREFIXES + f':a skos:prefLabel "{"x" * 3000}" .',
            "<https://kb.example/a>: over the limit",
        ),
        ("kb.ttl", "<a> <b> " + "<<( <a> <b> " * 5000 + "<c>" + " )>>" * 5000 + " .", "nest"),
        ("kb.rdf", XML.format("Vela").removesuffix("</rdf:RDF>"), "line 4: this is not valid XML"),
        ("kb.rdf", XML.format("<s:Concept><s:related>" * 500), "levels of nesting"),
        ("kb.jsonld", '{"@graph":' + "[" * 5000 + "]" * 5000 + "}", "levels of nesting"),
        ("kb.json", f'[\n{json.dumps(item("Q1", "Vela"))},\n{{"id": "Q2", "lab', "kb.json, line 3"),
    ],
    ids=lambda text: text[:20],
)
def test_broken_file_is_refused_with_its_place(name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def test_wikidata_dump_reads_alike_as_an_array_or_as_lines():
    port = item("Q1", "Port Vela", "A harbour", ["Vela"], "mul", P31="Q7", P9="Q7", P17="Q8", P36="Q9")
    port["claims"]["P17"][0]["rank"] = "deprecated"
    port["claims"]["P36"][0]["mainsnak"] = {"snaktype": "novalue"}
    rows = [port, {"entity": "Q50", "redirect": "Q1"}, item("Q7", "town"), port]
    rows += [{**item("P9", "twin"), "type": "property"}, {"type": "lexeme", "id": "L1", "lemmas": {}}]
    lines = list(map(json.dumps, rows))
    found = read("[\n" + ",\n".join(lines) + "\n]\n")
    assert list(found) == ["Q1", "Q7"]
    assert found["Q1"] == Entity(
        *("Q1", "Port Vela", "A harbour", [Alias("Vela")], ["town"]),
        [Fact("instance of", "Q7"), Fact("twin", "Q7")],
        url="http://www.wikidata.org/entity/Q1",
        replaces=["Q50"],
    )
    for text in ("\n".join(lines), ",\n".join(lines) + ",", json.dumps(rows), json.dumps(rows, indent=1)):
        assert read(text) == found


def test_item_with_labels_only_in_mul_and_arabic_is_shown_and_found_by_mul(projects, tmp_path):
    port = item("Q1", "Port Vela", language="mul", P31="Q515")
    port["labels"] = {"ar": {"language": "ar", "value": "ميناء فيلا"}, **port["labels"]}
    (tmp_path / "dump.json").write_text(json.dumps(port))
    (card,) = search(make_project(0, tmp_path / "dump.json"), "port v")
    assert (card["name"], card["types"]) == ("Port Vela", [])
    arabic = read(json.dumps(port), language="ar")["Q1"]
    assert (arabic.name, arabic.aliases) == ("ميناء فيلا", [Alias("Port Vela")])


def test_native_file_with_wikidata_ids_stays_native():
    assert read('{"id": "Q1", "name": "Vela", "labels": ["x"]}')["Q1"].name == "Vela"


@given(st.sets(st.sampled_from("abcdef")), st.dictionaries(*[st.sampled_from("abcdef")] * 2))
def test_each_gone_id_ends_at_the_first_entity_on_its_chain(living, steps):
    with Shelf() as shelf:
        for id in living:
            shelf.put(1, Entity(id, id))
        for old, new in steps.items():
            shelf.merge(old, new)
        ends = {old: entity.id for _, entity in shelf.entities() for old in entity.replaces}
    for start in "abcdef":
        id = start
        for _ in range(6):
            id = id if id in living else steps.get(id, id)
        assert ends.get(start) == (id if id in living and id != start else None)
