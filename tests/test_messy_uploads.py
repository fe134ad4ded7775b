"""Files as requesters really have them: code pages, titles, cover sheets and headings of their own."""

import io

import openpyxl
import pytest

from annotation.code_pages import CODE_PAGES
from annotation.formats import read_documents
from annotation.models import Job
from tests.test_requester_pages import Member, stored_files

pytestmark = pytest.mark.usefixtures("projects")

TABLE = (
    "Orte – März, 2024;;;;\n;;;;\nNr.;Ort;Notes;Other spellings;Quelle\n"
    "7;Zürich;A city;Zurich, Zuerich;https://kb.example/7\n8;Genève;On the lake;;\n;;;;\n"
)


def entities(owner):
    rows = owner.project.kb.entities.order_by("id")
    return [(e.key, e.name, [text for text, _ in e.aliases], e.url) for e in rows]


def file_page(owner, page):
    return f"upload/files/{owner.project.dropped_files.get().pk}/{page}"


def test_a_chosen_encoding_is_previewed_and_applies_only_to_files_that_are_not_unicode():
    owner, text = Member(), "Nestlé’s left Zürich.\r\n"
    texts = {f"{encoding}.txt": text.encode(encoding) for encoding in ("cp1252", "utf-8", "utf-16")}
    owner.drop({"kb.csv": TABLE.encode("cp1252"), **texts, "scan.pdf": b"%PDF\xe2\xe3"})
    page = owner.text("upload")
    assert "2 files are not in UTF-8" in page
    assert "--encoding" not in page
    assert owner.post("upload/load").status_code == 400

    assert owner.post("upload/encoding", encoding="rot13").status_code == 400
    owner.post("upload/encoding", encoding="cp1251")
    assert "Zьrich" in owner.text("upload").split("Which column")[1]
    owner.post("upload/encoding", encoding="cp1252")
    assert owner.load().state == Job.State.DONE
    assert [name for _, name, *_ in entities(owner)] == ["Zürich", "Genève"]
    assert list(owner.project.documents.values_list("text", flat=True)) == [text] * 3


def test_an_accent_beyond_the_previewed_rows_still_asks_for_the_encoding():
    owner = Member()
    rows = "".join(f"E{n},{'Vela ' * 20}\n" for n in range(3000))
    owner.drop({"kb.csv": f"id,name\n{rows}X,Café".encode("cp1252")})
    assert "1 file is not in UTF-8" in owner.text("upload")
    owner.post("upload/encoding", encoding="cp1252")
    owner.load()
    assert owner.project.kb.entities.get(key="X").name == "Café"


@pytest.mark.parametrize("encoding", CODE_PAGES)
def test_a_named_encoding_never_garbles_a_file_in_utf_8(encoding):
    (document,) = read_documents(io.BytesIO("Zürich 東京".encode()), "a.txt", encoding=encoding)
    assert document.text == "Zürich 東京"


def test_a_table_with_a_title_and_unknown_headings_is_understood():
    owner = Member()
    owner.drop({"kb.csv": TABLE.encode()})
    assert "Other spellings" in owner.text("upload")
    owner.load()
    assert entities(owner) == [
        ("7", "Zürich", ["Zurich, Zuerich"], "https://kb.example/7"),
        ("8", "Genève", [], ""),
    ]


def test_commas_part_a_list_only_when_asked():
    owner = Member()
    owner.drop({"kb.csv": b'id,name,aliases\n1,"Vela, Port","Vela, PV"'})
    assert "Commas part" in owner.text("upload")
    owner.post(file_page(owner, "columns"), id="id", name="name", aliases="aliases", commas="on")
    owner.load()
    assert entities(owner) == [("1", "Vela, Port", ["Vela", "PV"], "")]


def test_a_cover_sheet_is_passed_over_and_another_sheet_can_be_chosen():
    book = openpyxl.Workbook()
    book.active.append(["Kept by the harbour office"])
    for title, name in (("Ports", "Vela"), ("Ships", "Orbo")):
        sheet = book.create_sheet(title)
        sheet.append(["id", "name"])
        sheet.append([1, name])
    book.save(file := io.BytesIO())
    owner, before = Member(), stored_files()
    owner.drop({"kb.xlsx": file.getvalue()})
    assert "1Vela" in owner.text("upload")
    assert owner.post(file_page(owner, "sheet"), sheet="Crews").status_code == 400
    owner.post(file_page(owner, "sheet"), sheet="Ships")
    owner.load()
    assert entities(owner) == [("1", "Orbo", [], "")]
    assert not {path for path in stored_files() - before if "uploads" in path.parts}
