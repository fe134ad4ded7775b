import json

import pytest

from annotation.errors import InputError
from annotation.formats.identifiers import spelling
from annotation.records import NIL, Outcome
from tests.formats import tool_files as files
from tests.formats.tool_files import TEXT, annotation, label_studio, labels, prodigy, read, zipped

BY_LINE = {
    "aida": files.AIDA,
    "pubtator": files.PUBTATOR,
    "nif": files.NIF,
    "webanno": files.WEBANNO,
    "label-studio": label_studio(annotation(1)),
    "prodigy": prodigy("ann", "port") + prodigy("ann", "NIL", 20, 24),
}
EXPECTED = [(2, 11, "port"), (20, 24, NIL)]


def brat(text, ann):
    (document,) = read(zipped({"a.txt": text, "a.ann": ann, "annotation.conf": "[entities]"}), "corpus.zip")
    return document


@pytest.mark.parametrize("format", BY_LINE)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n"])
def test_each_format_is_known_by_its_content_and_ends_in_code_points(format, saved):
    (document,) = read(saved(BY_LINE[format]))
    assert (document.text, labels(document)) == (TEXT, EXPECTED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (files.AIDA.replace("B\tOrbo", "B\tOrba"), "line 6: .* covers 'Orbo', not 'Orba'"),
        (files.AIDA.replace("Port\tB", "Port\tI"), "line 3: column 2 must be B"),
        (files.PUBTATOR.replace("20\t24", "19\t23"), "line 4: .* covers ' Orb', not 'Orbo'"),
        (files.PUBTATOR.replace("71\t20", "72\t20"), "line 4: expected the abstract of '71'"),
        (files.PUBTATOR.replace("20\t24", "20\t2x"), "line 4: the start and the end"),
        (files.NIF.replace("endIndex 11", "endIndex 10"), "char=2,11>: .* not 'Port Vela'"),
        (files.NIF.replace("nif:isString", "nif:other"), "has no nif:isString"),
        (files.NIF[:-30], "line 9: this is not valid Turtle"),
        (files.WEBANNO.replace("13-20", "12-19"), "line 10: .* not 'thanked'"),
        (files.WEBANNO.replace("\tNIL\t*", ""), "line 11: the header names 3 features"),
        (label_studio(annotation(1)).replace('"Orbo"', '"Orba"'), "line 1, task 1: the mention"),
        (label_studio(annotation(1)).replace('"start": 3', '"start": "/p[1]"'), "lie in HTML"),
        (files.doccano([20, 40, "LOC"]), "line 1: .* outside the text"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place_and_cause(content, cause):
    with pytest.raises(InputError, match=f"corpus.txt.*({cause})"):
        read(content)


def test_own_documents_with_fields_of_other_tools_stay_own():
    row = {"text": "Vela", "label": "news", "data": {"annotations": []}, "meta": {"spans": []}}
    (document,) = read(json.dumps(row), "a.jsonl")
    assert (document.mentions, document.extra["label"]) == (None, "news")


def test_aida_names_are_unescaped_and_sentences_become_lines():
    (document,) = read(
        "-DOCSTART- (2)\nHi\n\nVela\tB\tVela\tVela\\u0027s_Port\thttp://w.example/V\t7\t/m/01\n"
    )
    assert (document.text, labels(document)) == ("Hi\nVela", [(3, 7, "Vela's_Port")])
    assert document.spellings == {"Vela's_Port": ["Vela's_Port", "http://w.example/V", "/m/01"]}


def test_pubtator_may_count_bytes_simplify_quotes_and_leave_mentions_unlinked():
    (document,) = read("9|t|Déjà TNF-α\n9|a|x\n9\t7\t13\tTNF-a\tGene\t-\n")
    assert labels(document) == [(5, 10, None)]


def test_pubtator_with_no_annotations_leaves_mentions_to_be_found():
    assert read("9|t|Vela\n9|a|rose\n")[0].mentions is None


@pytest.mark.parametrize("offsets", ["6 10", "4 8"])
def test_brat_offsets_may_count_a_windows_line_end_as_two_or_one(offsets):
    document = brat("A\r\nB\r\nVela", f"T1\tPlace {offsets}\tVela\nN1\tReference T1 Towns:E:1\tVela\n")
    assert (document.text, labels(document)) == ("A\r\nB\r\nVela", [(6, 10, "Towns:E:1")])


def test_brat_joins_a_span_across_lines_and_counts_what_is_no_mention():
    ann = (
        "T1\tPlace 0 4;5 9\tPort Vela\nT2\tPlace 0 4;15 19\tPort Orbo\nT3\tRise 10 14\trose\n"
        "E1\tRise:T3 Who:T1\nN1\tReference Annotation:T1 Referent:Towns:E1\n"
    )
    document = brat("Port\nVela rose Orbo", ann)
    assert labels(document) == [(0, 9, "Towns:E1")]
    assert document.left_out == {"spans in several parts": 1, "events": 1}


def test_brat_without_its_text_says_what_is_missing():
    with pytest.raises(InputError, match=r"a\.txt, is missing"):
        read(files.BRAT, "a.ann")


def test_webanno_reads_stacked_spans_parts_of_tokens_escapes_and_gaps():
    (document,) = read(
        "#FORMAT=WebAnno TSV 3.2\n#T_SP=webanno.custom.Place|target\n\n"
        "#Text=Vela Port\n1-1\t0-4\tVela\thttp://k.example/a\\_b[1]|http://k.example/c[2]\n"
        "1-2\t5-9\tPort\thttp://k.example/a\\_b[1]\n\n"
        "#Text=pro-Vela\n2-1\t11-19\tpro-Vela\t_\n2-1.1\t15-19\tVela\thttp://k.example/c\n"
    )
    assert document.text == "Vela Port\n\npro-Vela"
    ids = ["http://k.example/c", "http://k.example/a_b", "http://k.example/c"]
    assert labels(document) == [(0, 4, ids[0]), (0, 9, ids[1]), (15, 19, ids[2])]


def test_annotators_who_disagree_give_no_gold_unless_one_is_the_ground_truth():
    (split,) = read(label_studio(annotation(1), annotation(2, "stars"), annotation(3, was_cancelled=True)))
    assert labels(split) == [(2, 11, None), (20, 24, NIL)]
    assert [answer.entity for answer in split.mentions[0].given_answers] == ["port", "stars"]
    (decided,) = read(label_studio(annotation(1), annotation(2, "stars", ground_truth=True)))
    assert decided.mentions[0].gold == "stars"


def test_predictions_and_drafts_are_never_votes():
    guess = annotation(None, "stars")
    (document,) = read(label_studio(annotation(1), predictions=[guess, 17], drafts=[guess]))
    assert labels(document) == EXPECTED
    (untouched,) = read(label_studio(predictions=[guess], drafts=[guess]))
    assert [(m.start, m.gold, m.given_answers) for m in untouched.mentions] == [(2, None, []), (20, None, [])]
    (unseen,) = read(prodigy("ann", "port", answer=None))
    assert unseen.mentions[0].given_answers == []


def test_prodigy_lines_on_one_text_are_one_document_wherever_they_stand():
    other = json.dumps({"text": "Orbo", "spans": [], "answer": "accept"}) + "\n"
    lines = (
        prodigy("ann", "port")
        + other
        + prodigy("bo", "NIL_ambiguous")
        + prodigy("bo", "NIL_otherLink", 20, 24)
    )
    first, second = read(lines)
    assert labels(first) == [(2, 11, "port"), (20, 24, None)]  # none of the options is not yet NIL
    given = [(a.worker, a.outcome, a.shown) for a in first.mentions[0].given_answers]
    assert given == [("ann", Outcome.ENTITY, ["port", "stars"]), ("bo", Outcome.UNSURE, ["port", "stars"])]
    assert second.mentions == []


@pytest.mark.parametrize("shift", [0, 1])
def test_doccano_labels_are_ids_or_types_and_may_count_utf16(shift):
    (document,) = read(files.doccano([2 + shift, 11 + shift, "Q900"], [12 + shift, 19 + shift, "ACT"]))
    assert labels(document) == [(2, 11, "Q900"), (12, 19, None)]
    assert document.mentions[1].extra == {"type": "ACT"}


@pytest.mark.parametrize(
    ("one", "other", "fits"),
    [
        ("http://www.wikidata.org/entity/Q9", "Q9", True),
        ("wd:Q9", "https://www.wikidata.org/wiki/Q9", True),
        ("http://dbpedia.org/resource/AC/DC_%28band%29", "https://en.wikipedia.org/wiki/AC/DC_(band)", True),
        ("https://en.wikipedia.org/wiki/Vela:_A_Port", "Vela: A Port", True),
        ("http://purl.obolibrary.org/obo/TW_001", "TW:001", True),
        ("MESH:D9", "https://id.nlm.nih.gov/mesh/D9", True),
        ("/m/0a_", "http://rdf.freebase.com/ns/m.0a_", True),
        ("OMIM:9", "MESH:9", False),
        ("https://kb.example/gene/9", "https://kb.example/taxon/9", False),
        ("https://de.wikipedia.org/wiki/Gift", "http://dbpedia.org/resource/Gift", False),
        ("MESH:D1|MESH:D2", "D2", False),
    ],
)
def test_spellings_fit_only_within_one_register(one, other, fits):
    assert spelling(one).fits(spelling(other)) == spelling(other).fits(spelling(one)) == fits


def test_an_inception_project_names_documents_by_folder_and_annotators_by_file():
    names = [f"annotation/news.txt/{who}.tsv" for who in ("INITIAL_CAS", "ann", "bo")]
    documents = read(zipped(dict.fromkeys(names, files.WEBANNO)), "project.zip")
    found = [(d.id, {a.worker for m in d.mentions for a in m.given_answers}) for d in documents]
    assert found == [("news.txt", set()), ("news.txt", {"ann"}), ("news.txt", {"bo"})]
