import io
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.errors import InputError
from annotation.formats import limits, read_documents, read_json_lines, write_documents
from annotation.records import NIL, Candidate, Document, Mention


def read(*lines, name="news.jsonl"):
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    return list(read_documents(io.BytesIO(text.encode()), name))


def with_mention(**fields):
    return {"text": "😀 Vela won", "mentions": [{"start": 2, "end": 6, **fields}]}


def mention(**fields):
    return read(with_mention(**fields))[0].mentions[0]


def written(document, results):
    out = io.BytesIO()
    write_documents(out, [(document, results)])
    return out.getvalue().decode()


def test_text_file_is_one_document_exactly_as_given():
    assert read("A\r\nB\r\nVela ", name=r"C:\news/today\a.txt") == [
        Document("a.txt", "A\r\nB\r\nVela ", origin=r"C:\news/today\a.txt")
    ]


def test_absent_and_empty_lists_stay_apart():
    absent, empty = read({"id": 1, "text": "A"}, "", {"id": 2, "text": "B", "mentions": []})
    assert (absent.id, absent.mentions, empty.mentions, empty.origin) == ("1", None, [], "news.jsonl, line 3")
    assert (mention().candidates, mention(candidates=[]).candidates) == (None, [])


def test_gold_is_open_nil_or_an_id():
    assert [mention().gold, mention(gold=None).gold, mention(gold=12).gold] == [None, NIL, "12"]


def test_document_without_id_gets_one_from_its_content():
    first, other, copy = read({"text": "Vela"}, {"text": "Orbo"}, {"text": "Vela"})
    assert len({first.id, other.id, copy.id}) == 3
    assert read({"text": "Orbo"}, name="other.jsonl")[0].id == other.id


@pytest.mark.parametrize(
    ("candidates", "expected"),
    [
        ([{"id": "B"}, "A", {"id": "B"}], [("B", 0.5), ("A", 0.5)]),
        (
            [{"id": "A", "prior": 0.25}, {"id": "B", "prior": 0.5}, {"id": "A", "prior": 0.1}],
            [("B", 0.5), ("A", 0.25)],
        ),
        ([{"id": "A"}, {"id": "B", "prior": 0.75}], [("B", 0.75), ("A", 0.25)]),
        ([{"id": 1, "prior": 10}, {"id": 2, "prior": 30}], [("2", 0.75), ("1", 0.25)]),
    ],
)
def test_given_candidates_come_once_and_best_first(candidates, expected):
    assert mention(candidates=candidates).candidates == [Candidate(*pair) for pair in expected]


def test_export_loads_again_without_its_results_or_generated_candidates():
    (document,) = read(with_mention(text="Vela", note=[1], gold=None) | {"source": "wire"})
    generated = replace(document.mentions[0], candidates=[Candidate("E1", 1)], generated=True)
    result = {"entity": None, "confidence": 1, "ranking": [], "source": "gold", "answers": 0}
    export = written(replace(document, mentions=[generated]), [result])
    assert json.loads(export)["mentions"][0].items() >= result.items()
    assert read(export) == [document]
    assert (document.extra, generated.extra) == ({"source": "wire"}, {"text": "Vela", "note": [1]})


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=2, max_size=2))
def test_any_text_and_its_offsets_survive_a_round_trip(parts):
    start = len(parts[0])
    mentions = [Mention(start, start + 4, [Candidate("E1", 0.5)], gold="E1", extra={"text": "Vela"})]
    document = Document("d1", "Vela".join(parts), "a1", ["ports"], mentions, origin="news.jsonl, line 1")
    assert read(written(document, [{}])) == [document]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (with_mention(end=11), "2-11 lies outside the text"),
        (with_mention(start=-1), "lies outside the text"),
        (with_mention(end=2), "is empty"),
        (with_mention(start=1, end=2), "only white space"),
        (with_mention(start=3, end=7, text="Vela"), "covers 'ela ', not 'Vela'"),
        (with_mention(gold=""), "`gold`"),
        (with_mention(start="two"), r"mentions\[0\].start"),
        (with_mention(candidates=[{"id": "E1", "prior": -1}]), "prior"),
        (with_mention(candidates=[{"id": "E1", "prior": "nan"}]), "prior"),
        (with_mention(candidates=[""]), "a candidate's `id`"),
        ({"text": "Vela", "mentions": [{"start": 0, "end": 4}] * 2}, "given twice"),
        ({"id": "d1", "text": "Again"}, "already used in news.jsonl, line 1"),
        ({"id": "E1", "name": "Vela"}, "looks like a knowledge base"),
        ({"body": "Vela"}, "no `text`"),
        ({"text": "A", "note": "\0"}, "NUL"),
        ({"text": "half \ud83d"}, "surrogate"),
        ({"text": "A", "note": "half \udc00"}, "surrogate"),
        ('{"text": "cut', "whole JSON object"),
        ('{"text": "A", "deep": ' + "[" * 40 + "]" * 40 + "}", "nesting"),
        ('{"text": "A", "deep": ' + "[" * 50_000 + "]" * 50_000 + "}", "nesting"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_document_names_its_line_and_cause(line, message):
    with pytest.raises(InputError, match=f"news.jsonl, line 2: .*{message}"):
        read({"id": "d1", "text": "Fine"}, line)


def test_written_out_backslash_u0000_is_ordinary_text():
    assert read({"text": r"the escape \u0000"})[0].text == r"the escape \u0000"


@pytest.mark.parametrize(
    "limit", ["LINE_CHARACTERS", "DOCUMENT_CHARACTERS", "MENTIONS_PER_DOCUMENT", "UNPACKED_BYTES"]
)
def test_limits_are_enforced(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="over the limit of 1 "):
        read({"text": "Vela", "mentions": [{"start": 0, "end": 4}, {"start": 0, "end": 2}]})


def test_knowledge_base_given_as_documents_is_refused():
    with pytest.raises(InputError, match="looks like a knowledge base"):
        read("id,name\nE1,Vela", name="kb.csv")


def test_json_lines_are_typed_and_numbered():
    lines = read_json_lines(io.BytesIO(b'\xef\xbb\xbf{"a": 1}\r\n\r\n{"a": []}'), "q.jsonl", dict[str, int])
    assert next(lines) == (1, {"a": 1})
    with pytest.raises(InputError, match="line 3: Expected `int`"):
        next(lines)
