"""Zips and folders."""

import gzip
import random
import zipfile

import pytest

from annotation.errors import InputError
from annotation.formats import DOCUMENT_FORMATS, documents_in, entities_in, limits
from annotation.formats.choosing import files_at
from tests.formats.samples import documents, pdf, source, workbook, zipped

FILES = {"a.txt": b"Vela", "2020/a.txt": b"Orbo", "2020/b.md.gz": gzip.compress(b"*Sarn*", mtime=0)}
TEXTS = {"2020/a.txt": "Orbo", "2020/b.md": "Sarn", "a.txt": "Vela"}
LITTER = {".DS_Store": b"\0", "__MACOSX/._a.txt": b"\0", ".git/HEAD": b"ref", "2020/~$b.docx": b"\0"}
BRAT = {"x.txt": b"Port Vela", "x.ann": b"T1\tPlace 5 9\tVela\n"}


def texts(found):
    return {document.id: document.text for document in found}


def folder(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def read_at(*paths):
    return [document for file in files_at(paths, DOCUMENT_FORMATS) for document in documents_in(file)]


@pytest.mark.parametrize("top", ["", "news/", "./", "../../", "news\\"])
def test_zip_gives_the_same_ids_however_it_was_made(top):
    files = {top + name: content for name, content in (FILES | LITTER).items()}
    assert texts(documents("any name.zip", zipped(files))) == TEXTS


def test_folder_gives_the_ids_of_its_zip(tmp_path):
    assert texts(read_at(folder(tmp_path / "news", FILES | LITTER))) == TEXTS


def test_files_of_one_name_from_two_folders_are_told_apart(tmp_path):
    old, new = (folder(tmp_path / year, {"a.txt": year.encode()}) for year in ("2020", "2021"))
    expected = {"2020/a.txt": "2020", "2021/a.txt": "2021"}
    assert texts(read_at(old, new)) == texts(read_at(old / "a.txt", new / "a.txt")) == expected


def test_zip_may_hold_every_format_and_another_zip():
    inner = {"a.pdf": pdf("Vela"), "b.xlsx": workbook(Posts=[["id", "text"], ["007", "Orbo"]])}
    found = documents("all.zip.gz", gzip.compress(zipped({**inner, "old.zip": zipped({"a.txt": "Sarn"})})))
    assert texts(found) == {"a.pdf": "Vela", "007": "Orbo", "old.zip/a.txt": "Sarn"}


def test_what_is_not_data_is_left_out_and_named():
    given = source(
        "n.zip", zipped({"a.txt": "Vela", "b.txt": " ", "c.png": "x", "d.exe": "x", "README.md": "Hi"})
    )
    assert texts(documents_in(given)) == {"a.txt": "Vela"}
    assert given.passed_over == [f"n.zip/{name}" for name in ("README.md", "b.txt", "c.png", "d.exe")]


def test_text_with_an_annotation_file_is_read_only_through_it(tmp_path):
    folder(tmp_path, BRAT | {"annotation.conf": b"[entities]"})
    for found in (documents("b.zip", zipped(BRAT)), read_at(tmp_path), read_at(tmp_path / "x.ann")):
        assert [(d.text, [(m.start, m.end) for m in d.mentions]) for d in found] == [("Port Vela", [(5, 9)])]


def test_knowledge_base_may_come_in_parts_whose_ids_differ():
    parts = {"README.txt": "About", "1.csv": "id,name\nE1,Vela", "2.jsonl": '{"id": "E2", "name": "Orbo"}'}
    assert [entity.id for entity in entities_in(source("kb.zip", zipped(parts)))] == ["E1", "E2"]
    with pytest.raises(
        InputError, match=r"kb.zip/3.csv, line 2: the id 'E1' is already used in kb.zip/1.csv"
    ):
        list(entities_in(source("kb.zip", zipped(parts | {"3.csv": "id,name\nE1,Sarn"}))))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.txt": "Vela", "in/b.jsonl": '{"text": "a"}\n{'}), "n.zip/in/b.jsonl, line 2"),
        (zipped({"a.txt": "Vela"})[:-30], "n.zip: this is not a zip file, or it is damaged"),
        (zipped({"a.txt": "Vela"}, zipfile.ZIP_STORED).replace(b"Vela", b"Orbo"), "n.zip/a.txt: .* damaged"),
        (zipped({"a.txt": "Vela"}, zipfile.ZIP_BZIP2), "Deflate"),
        (zipped({"a.txt": "Vela", "./a.txt": "Orbo"}), "two files called a.txt"),
        (zipped({"a.png": "x"}), "no file that can be read"),
        (zipped({}), "no file that can be read"),
        (zipped({"1.zip": zipped({"2.zip": zipped({"a.txt": "Vela"})})}), "limit of 2 levels of zips"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_zip_is_refused_with_the_inner_file_and_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        documents("n.zip", content)


def test_damage_anywhere_in_a_zip_never_crashes_the_reader():
    draw, sound = random.Random(0), zipped({"a.txt": "Vela " * 20, "b/c.txt": "Orbo"})
    refused = 0
    for _ in range(1500):
        damaged = bytearray(sound)
        damaged[draw.randrange(len(sound))] = draw.randrange(256)
        try:
            documents("n.zip", bytes(damaged))
        except InputError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("limit", "value"), [("MEMBERS", 2), ("UNPACKED_BYTES", 8), ("ZIP_LISTING_BYTES", 99)]
)
def test_zip_beyond_a_limit_is_refused_before_any_document(limit, value, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"over the limit of {value} "):
        next(documents_in(source("n.zip", zipped(FILES))))


def test_files_packed_twice_count_towards_the_limit_of_their_zip(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", 1_000_000)
    monkeypatch.setattr(limits, "UNPACKED_RATIO", 100)
    packed = gzip.compress(b"a" * 900_000)
    with pytest.raises(InputError, match=r"n.zip: over the limit of 100 times its size"):
        documents("n.zip", zipped({f"{number}.txt.gz": packed for number in range(9)}))


def test_link_in_a_zip_is_not_followed(tmp_path):
    link = zipfile.ZipInfo("b.txt")
    link.external_attr = 0o120777 << 16
    other = folder(tmp_path, {"other.txt": b"Elsewhere"}) / "other.txt"
    assert texts(documents("n.zip", zipped({"a.txt": "Vela", link: str(other)}))) == {"a.txt": "Vela"}
