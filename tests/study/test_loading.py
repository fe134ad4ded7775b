"""Loading knowledge bases and documents through the `load` command."""

import secrets

import pytest
from django.core.management import CommandError
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from annotation.actions.lookup import search
from annotation.models import Document, KnowledgeBase, Project
from tests.support import (
    KB,
    ApiWorker,
    command,
    configure,
    document,
    exported,
    load,
    make_project,
    read_jsonl,
    write_jsonl,
)

pytestmark = pytest.mark.usefixtures("projects")

WITHOUT_STARS = [entity for entity in KB if entity["id"] != "stars"]
ISLAND = {"id": "island", "name": "Vela Island"}


def export(project, tmp_path):
    command("export", project.slug, "--out", tmp_path / "out.jsonl")
    return read_jsonl(tmp_path / "out.jsonl")


def found(project, text):
    project.refresh_from_db()
    return {card["id"] for card in search(project, text)}


def spans(row):
    return [(mention["start"], mention["end"]) for mention in row["mentions"]]


@pytest.mark.parametrize(("text", "span"), [("😀 Vela", (2, 6)), ("A\r\nB\r\nVela", (6, 10))])
def test_found_mentions_count_code_points_of_the_text_as_given(tmp_path, text, span):
    project = make_project(0)
    (tmp_path / "note.txt").write_bytes(text.encode())
    load(project.slug, tmp_path / "note.txt")
    (row,), task = export(project, tmp_path), ApiWorker(project).task()
    assert (row["text"], spans(row), (task["start"], task["end"])) == (text, [span], span)


ODD = st.sampled_from(
    ["\r\n", "\r", "😀", "e\u0301", "\u2028", "\ufeff", "\x85", "<b>", "\\u0000", "زار", " "]
)
TEXT = st.lists(ODD | st.characters(codec="utf-8", exclude_characters="\0"), max_size=6).map("".join)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(TEXT, min_size=2, max_size=4), min_size=3, max_size=6))
def test_text_and_offsets_survive_load_and_export(tmp_path, texts):
    rows = []
    for number, parts in enumerate(texts):
        starts = [len("Vela".join(parts[:count])) for count in range(1, len(parts))]
        mentions = [{"start": start, "end": start + 4} for start in starts]
        rows.append({"id": str(number), "text": "Vela".join(parts), "mentions": mentions})
    written = export(make_project(rows), tmp_path)
    assert [(r["id"], r["text"], spans(r)) for r in written] == [(r["id"], r["text"], spans(r)) for r in rows]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (document("x", gold="absent"), "the gold 'absent'"),
        (document("x", candidates=["absent"]), "the candidate 'absent'"),
        (document("x", end=99), "outside the text"),
        (document(0, "Another Vela."), "a different document with the id '0'"),
    ],
)
def test_bad_document_names_line_and_cause_and_stores_nothing(tmp_path, monkeypatch, bad, cause):
    monkeypatch.setattr("annotation.actions.documents.DOCUMENTS_AT_ONCE", 2)  # so that some are staged
    project = make_project(1)
    before = export(project, tmp_path), Document.objects.count()
    with pytest.raises(CommandError, match=f"documents.jsonl, line 6: .*{cause}"):
        load(project.slug, [*map(document, "abcde"), bad], [*KB, ISLAND])
    assert (export(project, tmp_path), Document.objects.count()) == before
    assert "island" not in found(project, "Vela Island")


def test_failed_first_load_leaves_no_project():
    slug = f"test-{secrets.token_hex(4)}"
    with pytest.raises(CommandError, match="line 1: the document has no `text`"):
        load(slug, [{"id": "d1"}], KB)
    assert not Project.objects.filter(slug=slug).exists()


def test_loading_twice_changes_nothing(tmp_path):
    documents = [document(1), {"text": "Orbo has no id."}]
    project = make_project(documents)
    worker = ApiWorker(project)
    worker.answer(worker.task(), more=False)
    before = export(project, tmp_path)
    printed = load(project.slug, documents, KB)
    assert "unchanged" in printed and "Skipped 2 documents" in printed
    assert export(project, tmp_path) == before


def test_later_documents_need_the_projects_overlap():
    project = make_project([document("first", gold="port")])
    configure(project, min_answers=2, max_answers=2)
    load(project.slug, [document("later")])
    sources = []
    for _ in range(2):
        worker = ApiWorker(project)
        worker.answer(worker.task())
        sources.append(exported(project)[1]["source"])
    assert sources == ["open", "crowd"]
    assert ApiWorker(project).next()["state"] == "done"


def test_new_kb_version_keeps_answers_and_retires_what_is_gone():
    project, neighbour = make_project(2, min_answers=1, max_answers=1), make_project(0)
    worker = ApiWorker(project)
    worker.answer(worker.task(), "stars", more=False)
    load(project.slug, kb=[*WITHOUT_STARS, ISLAND])

    assert found(project, "Vela") == {"port", "club", "ship", "island"}
    assert found(neighbour, "Vela") == {"port", "club", "ship", "stars"}
    assert list(project.kb.entities.filter(retired=True).values_list("key", flat=True)) == ["stars"]
    answered, _ = exported(project)
    assert (answered["source"], answered["answers"]) == ("open", 1)
    assert project.mentions.filter(concern="retired").get().answers.get().entity == "stars"
    assert "stars" not in {candidate["id"] for candidate in ApiWorker(project).task()["candidates"]}


def test_kb_that_fails_partway_is_reported_and_the_old_one_still_works():
    project = make_project(1)
    rows = [{"id": f"E{number}", "name": f"Place {number}"} for number in range(2100)]
    with pytest.raises(CommandError, match="line 2101: the entity 'last' has no `name`"):
        load(project.slug, kb=[*rows, {"id": "last"}])
    job = project.jobs.filter(kind="load").latest("id")
    assert job.state == "failed" and "line 2101" in job.message
    assert found(project, "Orbo") == {"orbo"} and not found(project, "Place 7")
    assert KnowledgeBase.objects.filter(project=project).count() == 1
    assert ApiWorker(project).task()["candidates"]


@pytest.mark.parametrize("table", ["\ufeffid,label\nE1,Vela", "id;label\nE1;Vela, Port"])
def test_spreadsheets_tables_load(tmp_path, table):
    (tmp_path / "kb.csv").write_text(table, encoding="utf-8")
    project = make_project(0, tmp_path / "kb.csv")
    assert list(project.kb.entities.values_list("key", "name")) == [("E1", table.split("E1")[1][1:])]


def test_wrong_code_page_is_mended_by_loading_again(tmp_path):
    project = make_project(0)
    (tmp_path / "kb.csv").write_bytes("id,name\nE1,Łódź\n".encode("cp1250"))
    for encoding in ("cp1252", "cp1250"):
        command("load", project.slug, "--kb", tmp_path / "kb.csv", "--encoding", encoding)
    project.refresh_from_db()
    assert project.kb.entities.get(key="E1").name == "Łódź"


def test_gold_counts_as_a_bare_span_when_asked(tmp_path):
    project = make_project(write_jsonl(tmp_path / "d.jsonl", [document(1, gold="port")]), labels="spans")
    assert exported(project)[0]["source"] == "open"
