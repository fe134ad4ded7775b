import gzip
import io
import json

import pytest

from annotation.errors import InputError
from annotation.formats import limits, read_entities
from annotation.records import Alias, Entity, Fact

TABLE = 'id,name,description,aliases\n007,Port Vela,"A town, with a café",Vela|Puerto Vela\n1E5,São Orbo,,\n'
ENTITIES = [
    Entity("007", "Port Vela", "A town, with a café", [Alias("Vela"), Alias("Puerto Vela")]),
    Entity("1E5", "São Orbo"),
]
SEMICOLONS = "id;name;description;aliases\n007;Port Vela;A town, with a café;Vela|Puerto Vela\n1E5;São Orbo\n"


def read(content, name="kb.csv", format=None, encoding=None):
    data = content.encode() if isinstance(content, str) else content
    return list(read_entities(io.BytesIO(data), name, format, encoding))


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        TABLE.encode("utf-8-sig"),
        gzip.compress(TABLE.encode(), mtime=0),
        TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace("\n", "\n,,,\n\n"),
        TABLE.replace("\n", ",,\n"),
        TABLE.replace("Vela|", "Vela; "),
        TABLE.replace("id,name", " ID , Label"),
        'Ports of the "south, by name\n\n' + TABLE,
    ],
    ids=lambda content: "",
)
def test_table_as_people_save_it_reads_like_a_clean_one(content):
    assert read(content) == ENTITIES


def test_native_entity_keeps_every_field():
    line = {
        "id": 7,
        "name": "Port Vela",
        "description": None,
        "aliases": [{"text": "Vela", "count": 12}, "Puerto Vela", ""],
        "types": ["town"],
        "facts": [{"relation": "in", "target": 8}],
        "links": [8],
        "url": "https://kb.example/7",
    }
    aliases = [Alias("Vela", 12), Alias("Puerto Vela", 1)]
    assert read(json.dumps(line), "download") == [
        Entity("7", "Port Vela", "", aliases, ["town"], [Fact("in", "8")], ["8"], "https://kb.example/7")
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_json_array_reads_like_json_lines(indent):
    rows = [{"id": "E1", "name": "São Orbo"}, {"id": "E2", "name": "Vela ]"}]
    assert read(json.dumps(rows, indent=indent), "kb.json") == [Entity(**row) for row in rows]


def test_named_format_overrides_the_suffix():
    assert read(TABLE, "kb.dat", "csv") == ENTITIES


def test_code_page_is_read_when_named_and_never_guessed():
    rows = "".join(f"E{number},Place {number}\r\n" for number in range(8_000))
    content = f"id,name\r\n{rows}last,Müller\r\n".encode("cp1252")
    assert read(content, encoding="cp1252")[-1].name == "Müller"
    with pytest.raises(InputError, match=r"(?s)line 8002: .*M\?ller.*--encoding"):
        read(content)


def test_byte_order_mark_does_not_hide_the_first_column():
    assert read("\ufeffid,label\nE1,Vela") == [Entity("E1", "Vela")]


def test_comma_in_a_semicolon_table_stays_in_its_cell():
    assert read("id;label\nE1;Vela, Port") == [Entity("E1", "Vela, Port")]


@pytest.mark.parametrize("shift", range(3))
def test_long_utf8_file_is_read_wherever_a_block_ends(shift):
    rows = "".join(f"E{number},{'北京' * 40}\n" for number in range(400))
    assert {entity.name for entity in read(f"id,name{' ' * shift}\n{rows}")} == {"北京" * 40}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("id,name\nE1,A\n\nE1,B\n", "kb.csv", "kb.csv, line 4: the id 'E1' is already used on line 2"),
        ('id,name\nE1,"two\nlines"\nE2,\n', "kb.csv", "line 4: the `name` cell is empty"),
        ("id,name\nE1,Vela, Port\n", "kb.csv", "line 2: the row has 3 cells"),
        ('id,name\nE1,"Vela\nE2,Orbo\n', "kb.csv", "line 2: a quotation mark is unclosed"),
        ("id,name,Name\nE1,A,B\n", "kb.csv", "two columns are called `name`"),
        ("code,name\nE1,A\n", "kb.csv", "no column `id`"),
        ("id,name,aliases\nE1,A,['B']\n", "kb.csv", "line 2: write the `aliases` as one"),
        ("", "kb.csv", "is empty"),
        ("id,name\n", "kb.csv", "holds no entities"),
        ("\n", "kb.jsonl", "holds no entities"),
        ("id,text\nd1,Vela won.\n", "kb.csv", "looks like documents"),
        ('{"id": "d1", "text": "Vela won."}', "kb.jsonl", "looks like a file of documents"),
        ('{"name": "Vela"}', "kb.jsonl", "line 1: the entity's `id` is missing"),
        (json.dumps({"id": "E" * 501, "name": "A"}), "kb.jsonl", "limit of 500 characters"),
        (json.dumps({"id": "E1", "name": "A" * 2001}), "kb.jsonl", "limit of 2,000 characters"),
        ('[{"id": "E1", "name": "A"},]', "kb.json", "line 1: the JSON is malformed"),
        ('\n[{"id": "E1",\n"name": "é"},\n\n{"id": "E2"}]', "kb.json", "line 5: the entity 'E2' has no"),
        (b"PK\x03\x04", "kb.xlsx", "not an Excel workbook"),
        (gzip.compress(TABLE.encode())[:-12], "kb.csv.gz", "damaged or cut short"),
        ("id,name\nE1,Москва столица России\nE2,Санкт-Петербург\n".encode("cp1251"), "kb.csv", "as UTF-8"),
        ("id,name\nE1,São Paulo\nE2,Müller\n".encode() + b"E3,caf\xe9\n", "kb.csv", "as UTF-8"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_bad_knowledge_base_is_refused_with_its_cause(content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_file_that_unpacks_out_of_proportion_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", 100_000)
    with pytest.raises(InputError, match="times its size"):
        read(gzip.compress(b"\n" * 10_000_000), "kb.jsonl.gz")


def test_stream_is_left_open_and_can_be_read_again():
    stream = io.BytesIO(TABLE.encode())
    assert list(read_entities(stream, "kb.csv")) == list(read_entities(stream, "kb.csv")) == ENTITIES
