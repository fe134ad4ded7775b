import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.candidates import abbreviations, detect, prepare
from annotation.records import Candidate, Document, Entity, Mention


def found(text, index):
    return [text[mention.start : mention.end] for mention in detect(text, index)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("At the University of Vela, near Port\r\nVela.", ["University of Vela", "Port\r\nVela"]),
        ("Velas and a pro-Vela crowd", ["Vela"]),
        ("They left the Port. Vela stayed.", ["Vela"]),
        ("The cook in Turkey roasts a turkey.", ["Turkey"]),
        ("Turkey won.", ["Turkey"]),
        ("TURKEY WINS THE CUP", ["TURKEY"]),
        ("Who told the WHO who came?", ["WHO"]),
        ("She flew to the Netherlands and Sao Paulo.", ["Netherlands", "Sao Paulo"]),
        ("In the U.S. they teach C++ to us, a C grade.", ["U.S.", "C++"]),
        ("just landed in port vela", ["port vela"]),
        ("我在北京大学看北京。", ["北京大学", "北京"]),
        ("زار القاهرة أمس", ["القاهرة"]),
        ("Nasser Hussain met Port Vela (PV) fans. PV lost.", ["Nasser Hussain", "Port Vela", "PV", "PV"]),
        ("", []),
    ],
)
def test_names_are_found_and_common_words_are_not(index, text, names):
    assert found(text, index) == names


def test_surname_is_found_after_the_full_name(make_index):
    assert found("Ada Quill spoke. Then Quill left.", make_index("Ada Quill")) == ["Ada Quill", "Quill"]


def test_lower_case_is_found_in_a_kb_of_terms_but_not_in_a_kb_of_names(make_index):
    words = ["Gout", "Fever", "Rash", "Cough", "Pain", "Acne"]
    terms = make_index(*(Entity(word, word, f"A mild {word.lower()} is common.") for word in words))
    bands = make_index(*(Entity(word, word, f"The band {word} is loud.") for word in words))
    text = "She had a fever and gout."
    assert (found(text, terms), found(text, bands)) == (["fever", "gout"], [])


def test_name_that_the_kb_writes_in_lower_case_is_found(make_index):
    assert found("She has gout and a rash.", make_index("gout", "Rash")) == ["gout"]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text() | st.text("😀İß\r\n e\u0301"), st.text())
def test_offsets_are_code_points_and_never_overlap(index, before, after):
    text = f"{before} . Port Vela . {after}"
    spans = [(mention.start, mention.end) for mention in detect(text, index)]
    assert (len(before) + 3, len(before) + 12) in spans
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    assert edges == sorted(edges)


def test_abbreviations_are_read_from_their_definitions():
    text = "Wilson disease (WD), myotonic dystrophy (DM; rare), phenylketonuria (PKU), Li (USA), so (p<1)."
    assert abbreviations(text) == {
        "WD": "Wilson disease",
        "DM": "myotonic dystrophy",
        "PKU": "phenylketonuria",
    }


def best_for_last(text, index):
    document = Document("d1", text)
    prepare(document, index)
    assert document.detected
    assert all(sum(c.prior for c in mention.candidates) <= 1 for mention in document.mentions)
    return document.mentions[-1].candidates[0].id


def test_document_tells_what_its_abbreviation_means(index):
    assert best_for_last("They tested WD.", index) == "drives"
    assert best_for_last("Wilson Disease (WD) is rare. They tested WD.", index) == "WD"


def test_document_tells_whose_surname_it_is(index):
    assert best_for_last("Then Hussain left.", index) == "king"
    assert best_for_last("Nasser Hussain batted. Then Hussain left.", index) == "Q42"


def test_given_spans_and_candidates_are_kept(index):
    mentions = [Mention(0, 4, [Candidate("E9", 1)]), Mention(5, 9, []), Mention(10, 14)]
    document = Document("d1", "Vela Vela Vela Turkey", mentions=mentions)
    prepare(document, index)
    assert not document.detected
    assert [(m.generated, [c.id for c in m.candidates[:1]]) for m in document.mentions] == [
        (False, ["E9"]),
        (False, []),
        (True, ["town"]),
    ]
