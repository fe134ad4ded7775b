"""Documents in tables and in JSON of any layout, and workbooks for every table."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.errors import InputError
from annotation.formats import answer_table, entities_in, limits
from annotation.formats import source as source_module
from annotation.records import NIL
from tests.formats.samples import documents, source, workbook

POSTS = [["id", "text", "author", "tags", "Sent On"], ["007", ' Vela,\n"rose" ', "ann", "a|b", "May"]]


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def spans(table):
    found = documents("m.csv", table)
    return {d.text: [(m.start, m.end, m.gold) for m in d.mentions] for d in found}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", as_csv(POSTS)),
        (
            "p.csv",
            "\ufeffPosts of May\r\n\r\n" + as_csv(POSTS, delimiter=";").replace("id;text", "Doc ID;TEXT"),
        ),
        ("p.tsv", as_csv(POSTS, delimiter="\t").encode("utf-16")),
        ("p.xlsx", workbook(Cover=[["Our posts"]], Posts=[["Posts of May"], [], *POSTS, []])),
    ],
    ids=["clean", "semicolons", "tabs", "workbook"],
)
def test_row_is_a_document_whose_text_is_kept_exactly(name, content):
    (d,) = documents(name, content)
    assert (d.id, d.text, d.author, d.tags, d.extra) == (*POSTS[1][:3], ["a", "b"], {"sent_on": "May"})
    assert d.mentions is None


def test_cell_may_hold_a_long_document():
    assert len(documents("p.csv", "text\n" + "a" * 500_000)[0].text) == 500_000


def test_unquoted_tabs_may_hold_quotations():
    found = documents("p.tsv", 'id\ttext\n1\t"Vela" rose\n2\t"a\n""b"" c"\n3\tsay "no"\n')
    assert [document.text for document in found] == ['"Vela" rose', 'a\n"b" c', 'say "no"']


def test_rows_of_mentions_join_their_document_wherever_they_lie():
    table = "id,text,start,end,gold\nd1,😀 Vela Orbo,2,6,E1\nd2,Sarn,,,\nd1,,7.0,11.0,NIL\nd3,Vela,0,4,\n"
    assert spans(table) == {"😀 Vela Orbo": [(2, 6, "E1"), (7, 11, NIL)], "Sarn": [], "Vela": [(0, 4, None)]}


def test_mention_is_found_by_its_words():
    table = (
        "sentence,mention,gold\nVelas Vela,Vela,1\nOrbo or Orbo,Orbo,2\nOrbo or Orbo,Orbo,3\n去北京了,北京,4"
    )
    assert spans(table) == {
        "Velas Vela": [(6, 10, "1")],
        "Orbo or Orbo": [(0, 4, "2"), (8, 12, "3")],
        "去北京了": [(1, 3, "4")],
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("text,mention\nVela or Vela,Vela", "line 2: the mention 'Vela' has 2 place"),
        ("text,mention\nVela,Orbo", "line 2: the text does not hold the mention 'Orbo'"),
        ("text,mention,start\n😀 Vela rose,Vela,3", "line 2: the mention at 3-7 covers 'ela ', not 'Vela'"),
        ("text,start,end\nVela,0,4\nVela,0,4", "line 3: the mention at 0-4 is given twice"),
        ("text,start,end\nVela,0,four", "line 2: `end` must be a whole number"),
        ("id,text,mention\n1,Vela,Vela\n1,Orbo,Orbo", "line 3: the id '1' has another text on line 2"),
        ("id,text\n1,Vela\n1,Orbo", "line 3: the id '1' is already used"),
        ("text,gold\nVela,E1", "line 1: `gold` needs a column `mention`"),
        ("id,words\n1,Vela", "line 1: the header has no column `text`"),
    ],
)
def test_ambiguous_table_names_its_line_and_cause(table, message):
    with pytest.raises(InputError, match=f"m.csv, {message}"):
        documents("m.csv", table)


def entities(name, content, **choices):
    return [(e.id, e.name, e.description) for e in entities_in(source(name, content, **choices))]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"id": "Port No.", "name": "ENGLISH"}, ("1E5", "Port Vela", "A town")),
        ({"id": "name", "name": "name", "description": ""}, ("Vela", "Vela", "")),
        ({"id": "english", "description": "port no"}, ("Port Vela", "Vela", "1E5")),
    ],
)
def test_columns_can_be_chosen_in_text_and_workbook_alike(columns, expected):
    rows = [["Ports"], ["Port No.", "Name", "English", "Description"], ["1E5", "Vela", "Port Vela", "A town"]]
    assert entities("kb.csv", as_csv(rows), columns=columns) == [expected]
    assert entities("kb.xlsx", workbook(Ports=rows), columns=columns) == [expected]


def test_table_without_a_header_is_read_by_the_numbers_of_its_columns():
    found = entities("kb.csv", "Q1;Vela\nQ2;Orbo\n", columns={"id": "#1", "name": "#2"})
    assert found == [("Q1", "Vela", ""), ("Q2", "Orbo", "")]


def test_chosen_column_must_exist():
    with pytest.raises(InputError, match="no column `Notes`"):
        entities("kb.csv", "id,name\n1,Vela", columns={"description": "Notes"})


def test_sheet_is_found_by_its_columns_and_must_be_named_if_two_fit():
    ports, ships = ([["id", "name"], [7, name]] for name in ("Vela", "Orbo"))
    assert entities("kb.xlsx", workbook(Empty=[], Posts=POSTS, Ports=ports)) == [("7", "Vela", "")]
    both = workbook(Ports=ports, Ships=ships)
    assert entities("kb.xlsx", both, sheet="ships") == [("7", "Orbo", "")]
    with pytest.raises(InputError, match="'Ports' and 'Ships' both hold"):
        entities("kb.xlsx", both)
    with pytest.raises(InputError, match=r"no sheet 'Crews'. It has: Ports, Ships"):
        entities("kb.xlsx", both, sheet="Crews")


def test_message_gives_the_row_of_a_sheet_whatever_its_cells_hold():
    with pytest.raises(InputError, match=r"kb.xlsx, line 4: the `name` cell is empty"):
        entities("kb.xlsx", workbook(Ports=[["id", "name"], [1, "two\nlines"], [], [2]]))


def test_labels_to_aggregate_come_from_a_workbook():
    rows = [["Task", "Worker", "Answer"], ["007", "w1", 1.0], ["1E5", "w2", True]]
    columns = answer_table.read_labels(source("votes.xlsx", workbook(Votes=rows)))
    assert [column.values for column in columns] == [["007", "1E5"], ["w1", "w2"], ["1", "TRUE"]]


RECORDS = [{"id": "a", "text": "Vela ]"}, {"id": "b", "text": "Orbo"}]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "value",
    [
        RECORDS,
        {"version": 1, "tags": ["x"], "data": RECORDS},
        {r["id"]: {"text": r["text"]} for r in RECORDS},
    ],
    ids=["array", "wrapped", "by id"],
)
def test_json_holds_documents_in_an_array_or_an_object(value, indent):
    found = documents("n.json", json.dumps(value, indent=indent))
    assert [{"id": document.id, "text": document.text} for document in found] == RECORDS


def test_objects_may_be_laid_out_over_lines():
    laid_out = "\r\n".join(json.dumps(record, indent=1) for record in RECORDS)
    assert [d.origin for d in documents("n.jsonl", laid_out)] == ["n.jsonl, line 1", "n.jsonl, line 5"]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.text('a😀"\\]},\n', min_size=1), min_size=1), st.integers(1, 9))
def test_array_reads_the_same_wherever_its_blocks_end(texts, size):
    array = json.dumps([{"text": text, "n": -1.5e10, "ok": False} for text in texts])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source_module.Source.blocks, "__defaults__", (0,))
        patch.setattr(source_module, "CHUNK", size)
        assert [document.text for document in documents("n.json", array)] == texts


def test_array_on_one_line_may_be_longer_than_a_line(monkeypatch):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 200_000)
    assert len(documents("n.json", json.dumps([{"text": "a" * 1000}] * 500))) == 500
    with pytest.raises(InputError, match="characters in a JSON value"):
        documents("n.json", json.dumps([{"text": "a" * 900_000}]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"text": "a"},\n{"text": "b"}\n{"text": "c"}]', "line 3: the JSON array lacks a comma"),
        ('[{"text": "a"},\n{"text": "b"}', "line 2: .* cut short"),
        ('[{"text": "a"},\n{"text":\n NaN}]', "line 2: JSON is malformed"),
        ('{"data": [\n{"text": "a"},\n{"text": 1}]}', "line 3: Expected `str"),
        ('{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "line 1: both `train` and `test`"),
        ('{"title": "Vela", "content": "Orbo"}', "line 1: the document has no `text`"),
        ("[" * 100_000, "line 1: .* nesting"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_json_names_its_line_and_cause(content, message):
    with pytest.raises(InputError, match=f"n.json, {message}"):
        documents("n.json", content)
