"""Every kind of file, through the upload page and the `load` command."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.test import RequestFactory

from annotation.formats import limits
from annotation.models import Job, Project
from annotation.request_size import refuse_large_requests
from tests.formats.samples import pdf, workbook, zipped
from tests.formats.test_containers import BRAT, folder
from tests.knowledge.stand_ins import Reconciliation
from tests.support import command, configure, read_jsonl
from tests.test_messy_uploads import file_page
from tests.test_requester_pages import Member, stored_files

pytestmark = pytest.mark.usefixtures("projects")

KB = b"id,name\nE1,Vela\nE2,Orbo"
MENTIONS = b"id,text,mention,gold\nd1,Vela met Orbo,Vela,E1\nd1,,Orbo,\n"
SKOS = b"""@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
<https://kb.example/1> a skos:Concept; skos:prefLabel "Harbour"@en, "Hafen"@de ."""


def texts(project):
    return dict(project.documents.values_list("key", "text"))


def load(slug, *arguments):
    said = command("load", slug, *arguments)
    return Project.objects.get(slug=slug), said


def test_page_and_command_read_a_folder_alike(tmp_path):
    files = {
        "a.pdf": pdf("Vela rose"),
        "web/a.html": b"<p>Orbo &amp; Vela",
        "posts.xlsx": workbook(Posts=[["id", "text"], ["007", "Vela fell"]]),
        "old.zip": zipped({"b.md": "*Orbo*"}),
        "README.md": b"About these files",
    }
    expected = {"a.pdf": "Vela rose", "web/a.html": "Orbo & Vela", "007": "Vela fell", "b.md": "Orbo"}
    owner = Member()
    owner.drop({"kb.zip": zipped({"kb.csv": KB})} | {f"news/{name}": data for name, data in files.items()})
    page = owner.text("upload")
    assert "4 documents in 4 files" in page
    assert "Orbo &amp; Vela" in page
    assert "news/README.md: left out" in page
    assert owner.load().state == Job.State.DONE

    news, kb = folder(tmp_path / "news", files), folder(tmp_path, {"kb.csv": KB}) / "kb.csv"
    project, said = load("folder", "--kb", kb, "--documents", news)
    assert texts(project) == texts(owner.project) == expected
    assert f"Left out, as empty or not data: {news}/README.md" in said
    assert "Skipped 4 documents" in load(owner.project.slug, "--documents", news)[1]


@pytest.mark.parametrize("order", [["x.ann", "x.txt"], ["x.txt", "x.ann"], ["x.ann", "x.txt"] * 2])
def test_the_two_files_of_brat_find_each_other_whenever_they_arrive(order):
    owner, before = Member(), stored_files()
    owner.drop({"kb.csv": KB})
    for name in order:
        owner.drop({name: BRAT[name]})
    assert "1 document in 1 file" in owner.text("upload")
    owner.load()
    assert list(owner.project.mentions.values_list("start", "end")) == [(5, 9)]
    assert not {path for path in stored_files() - before if "uploads" in path.parts}


@pytest.mark.parametrize(("labels", "gold", "answers"), [("gold", 1, 0), ("answers", 0, 1), ("spans", 0, 0)])
def test_the_page_asks_what_labels_count_as(labels, gold, answers):
    owner = Member()
    owner.drop({"kb.csv": KB, "mentions.csv": MENTIONS})
    assert "What are they worth?" in owner.text("upload")
    owner.post("upload/load", labels=labels)
    owner.run_queued()
    mentions = owner.project.mentions
    assert (mentions.count(), mentions.exclude(gold=None).count()) == (2, gold)
    assert owner.project.answers.count() == answers


def test_a_file_can_be_read_as_something_else_and_its_columns_chosen():
    owner = Member()
    owner.drop({"notes.csv": b"ref,words\n1,Vela rose"})
    assert owner.project.dropped_files.get().is_kb
    assert owner.post(file_page(owner, "format"), format="entities:pdf").status_code == 400
    owner.post(file_page(owner, "format"), format="documents:csv")
    owner.post(file_page(owner, "columns"), text="words", id="ref")
    owner.drop({"kb.csv": KB})
    owner.load()
    assert texts(owner.project) == {"1": "Vela rose"}


def test_a_table_without_headings_keeps_its_first_row():
    owner = Member()
    owner.drop({"kb.csv": b"Q1,Vela,A town\nQ2,Orbo,A ship"})
    assert "2 entities" in owner.text("upload")
    owner.post(file_page(owner, "columns"))
    assert "1 entity" in owner.text("upload")
    owner.post(file_page(owner, "columns"), headless="on")
    owner.load()
    assert set(owner.project.kb.entities.values_list("key", "name", "description")) == {
        ("Q1", "Vela", "A town"),
        ("Q2", "Orbo", "A ship"),
    }


def test_the_language_of_a_knowledge_base_is_chosen_on_the_page_or_by_option(tmp_path):
    owner = Member()
    owner.drop({"kb.ttl": SKOS})
    assert owner.post(file_page(owner, "language"), language="German!").status_code == 400
    owner.post(file_page(owner, "language"), language="DE")
    owner.load()
    project, _ = load("german", "--kb", folder(tmp_path, {"kb.ttl": SKOS}) / "kb.ttl", "--language", "de")
    assert owner.project.kb.entities.get().name == project.kb.entities.get().name == "Hafen"


def test_the_encoding_is_asked_for_a_file_in_a_zip():
    owner = Member()
    owner.drop({"kb.csv": KB, "n.zip": zipped({"a.txt": "Vela", "b.txt": "Zürich".encode("cp1252")})})
    assert "1 file is not in UTF-8" in owner.text("upload")
    owner.post("upload/encoding", encoding="cp1252")
    assert "Zürich" in owner.text("upload")
    owner.load()
    assert texts(owner.project) == {"a.txt": "Vela", "b.txt": "Zürich"}


def test_earlier_crowd_work_is_previewed_mapped_and_loaded():
    form = json.dumps([{"pick": {"E1": False, "E2": True}, "note": "easy"}])
    rows = [["AssignmentId", "WorkerId", "Input.spot", "Answer.taskAnswers"], ["a1", "W1", "d1:9-13", form]]
    owner = Member()
    owner.drop({"batch.xlsx": workbook(Batch=rows)})
    assert "Earlier crowd work" in owner.text("upload").split("Sending and reading")[1]
    assert owner.post("upload/load").status_code == 400
    owner.post(file_page(owner, "columns"), worker="workerid", mention="input_spot", choice="answer_pick")
    assert "W1d1:9-13E2" in owner.text("upload")
    owner.drop({"kb.csv": KB, "mentions.csv": MENTIONS})
    assert "Imported 1 answer by 1 worker" in owner.load().message
    assert owner.project.answers.get().entity == "E2"


def test_the_command_takes_a_sheet_and_columns_for_each_file(tmp_path):
    book = workbook(
        Ports=[["E1", "Vela"]],
        Notes=[["Ref", "Words", "mention"], ["d1", "Vela rose", "Vela"]],
        Votes=[["Who", "mention", "choice"], ["ann", "d1:0-4", "E1"]],
    )
    path = folder(tmp_path, {"all.xlsx": book}) / "all.xlsx"
    project, _ = load(
        "book",
        *("--kb", path, "--kb-sheet", "Ports", "--kb-columns", "id=#1", "name=#2"),
        *("--documents", path, "--sheet", "Notes", "--columns", "id=Ref", "text=Words"),
        *("--answers", path, "--answer-sheet", "Votes", "--answer-columns", "worker=Who"),
    )
    assert (texts(project), project.answers.get().entity) == ({"d1": "Vela rose"}, "E1")
    with pytest.raises(CommandError, match="COLUMN is one of"):
        load("book", "--documents", path, "--columns", "txet=Words")


def test_a_bad_file_in_a_folder_stores_nothing(tmp_path):
    before = stored_files()
    folder(tmp_path, {"kb.csv": KB, "news/a.txt": b"Vela", "news/scan.pdf": pdf(None)})
    with pytest.raises(CommandError, match=r"news/scan.pdf: the PDF has no text layer"):
        load("scans", "--kb", tmp_path / "kb.csv", "--documents", tmp_path / "news")
    assert not Project.objects.filter(slug="scans").exists()
    assert not {path for path in stored_files() - before if "uploads" in path.parts}


def test_a_live_knowledge_base_is_offered_only_where_the_operator_allows_one(monkeypatch):
    owner = Member()
    monkeypatch.setattr("django.conf.settings.KB_HOSTS", [])
    assert "link to a live knowledge base" not in owner.text("upload")
    assert b"Give `wikidata`" in owner.post("upload/connect", address="ports").content
    monkeypatch.setattr("django.conf.settings.KB_HOSTS", ["kb.example"])
    assert "This server may call kb.example" in owner.text("upload")


def test_a_live_knowledge_base_is_connected_by_page_and_by_command(monkeypatch):
    owner = Member()
    with Reconciliation().running() as service:
        monkeypatch.setattr("django.conf.settings.KB_HOSTS", [service.host])
        assert owner.post("upload/connect", address=service.address, language="de").status_code == 204
        owner.run_queued()
        project, _ = load("live", "--kb", service.address, "--language", "de")
    assert "a live service" in owner.text("upload")
    assert {(kb.address, kb.language) for kb in (owner.project.kb, project.kb)} == {(service.address, "de")}


def test_link_and_aggregate_read_the_same_files(tmp_path):
    votes = workbook(
        Old=[["item", "worker", "label"], [1, "a", "x"]], New=[["item", "Who", "label"], ["007", "a", "y"]]
    )
    folder(tmp_path, {"kb.csv": KB, "votes.xlsx": votes, "news/a.pdf": pdf("Ships left Vela.")})
    out = tmp_path / "out"
    command("aggregate", tmp_path / "votes.xlsx", "--out", out, "--sheet", "New", "--columns", "worker=Who")
    assert out.read_text().splitlines()[1].startswith("007,y,")

    configure(load("linked", "--kb", tmp_path / "kb.csv")[0], encoder="")
    command("link", "linked", tmp_path / "news", "--out", out, "--method", "prior")
    assert [(d["id"], d["mentions"][0]["entity"]) for d in read_jsonl(out)] == [("a.pdf", "E1")]


def test_an_upload_beyond_the_limit_is_refused_unread(monkeypatch):
    request = RequestFactory().post("/upload", CONTENT_LENGTH=str(2 * limits.FILE_BYTES))
    assert refuse_large_requests(pytest.fail)(request).status_code == 413

    owner, before = Member(), stored_files()
    monkeypatch.setattr(limits, "FILE_BYTES", 5)
    files = [SimpleUploadedFile("file", content) for content in (b"Vela", b"Port Vela")]
    refusal = owner.post("upload/files", path=["a.txt", "b.txt"], file=files)
    assert refusal.content == b"b.txt: over the limit of 5 bytes in a file."
    assert stored_files() == before
