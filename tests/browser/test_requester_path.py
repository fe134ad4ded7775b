import csv
import json
import re

import pytest
from playwright.sync_api import expect

from annotation.models import Project
from tests.browser import paths
from tests.browser.accessibility import assert_accessible
from tests.support import KB, ApiWorker, document, member, read_jsonl, settle, write_jsonl

SHEET = """Code;Place;Blurb;Also
p1;Port Vela;A harbour town;Vela
s1;Vela;A constellation;
o1;Orbo;A river;
"""


def assert_accessible_in_both_schemes(page):
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert_accessible(page)


def drag_onto(page, path):
    page.wait_for_load_state()
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 300, "data": data})


@pytest.fixture
def folder(tmp_path):
    """More files than Django takes in one request, two of one name, and two that are no documents."""
    for year in ("2020", "2021"):
        (tmp_path / "news" / year).mkdir(parents=True)
        (tmp_path / "news" / year / "first.txt").write_text(f"In {year} ships left Vela.")
    for number in range(101):
        (tmp_path / "news" / f"{number}.txt").write_text(f"On day {number} the Orbo rose.")
    (tmp_path / "news" / ".DS_Store").write_bytes(b"\0")
    (tmp_path / "news" / "scan.pdf").write_bytes(b"%PDF")
    (tmp_path / "places.csv").write_text(SHEET)
    return tmp_path


def test_a_folder_and_a_spreadsheet_become_a_running_paid_study(open_page, folder):
    page = open_page("/", member())
    assert_accessible(page)
    project = paths.create_project(page, "Harbour news")
    assert (project.launched, project.paused) == (False, True)

    page.get_by_label("Choose a folder").set_input_files(folder / "news")
    page.get_by_label("Choose files").set_input_files(folder / "places.csv")
    expect(page.get_by_text("103 documents in 103 files")).to_be_visible()
    expect(page.get_by_text("news/scan.pdf: this is not a PDF")).to_be_visible()
    expect(page.get_by_text("3 of the first 3 entities have no description")).to_be_visible()
    page.get_by_label("Description").select_option("blurb")
    expect(page.get_by_role("cell", name="A harbour town")).to_be_visible()
    page.get_by_label("Other names").select_option("also")
    expect(page.get_by_text("These columns are left out")).to_have_count(0)
    assert_accessible_in_both_schemes(page)
    page.get_by_role("button", name="Remove news/scan.pdf").click()
    expect(page.get_by_text("cannot be loaded")).to_have_count(0)
    paths.load_dropped(page)
    assert {"0.txt", "2020/first.txt"} < set(project.documents.values_list("key", flat=True))

    page.get_by_role("link", name="Continue").click()
    expect(page.frame_locator("iframe").locator("mark:visible").first).to_have_text(re.compile("Vela|Orbo"))
    page.get_by_label("Guidelines").fill("Pick the place.\nRivers count.")
    assert_accessible(page)
    page.get_by_role("button", name="Continue").click()

    page.get_by_label("Target accuracy").fill("97")
    page.get_by_label("Pay for an answer").fill("0.05")
    page.get_by_label("Budget in money").fill("2")
    expect(page.get_by_text("at least 103 answers, or 5.15 USD")).to_be_visible()
    expect(page.get_by_text("The budget pays for 40 answers")).to_be_visible()
    assert_accessible_in_both_schemes(page)
    page.get_by_role("button", name="Launch the study").click()

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").endswith(project.invitations.get().code)
    project.refresh_from_db()
    assert (project.target_accuracy, project.answer_limit) == (0.97, 40)
    assert project.guidelines == "Pick the place.\nRivers count."
    worker = ApiWorker(project)
    assert worker.next()["state"] == "task"

    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    assert ApiWorker(project).next()["state"] == "wait"

    page.get_by_role("link", name="Settings").click()
    assert_accessible_in_both_schemes(page)
    page.get_by_label("to confirm").fill(project.slug)
    page.get_by_role("button", name="Delete project").click()
    expect(page.get_by_text("has been deleted")).to_be_visible()
    assert not Project.objects.filter(pk=project.pk).exists()


def test_a_bad_line_is_named_and_the_mended_file_loads(open_page, tmp_path):
    page = open_page("/", member())
    project = paths.create_project(page, "Mended")
    write_jsonl(tmp_path / "kb.jsonl", KB)
    documents = write_jsonl(tmp_path / "news.jsonl", [document(1), document(2, gold="atlantis")])
    drag_onto(page, tmp_path)
    page.locator("#load").click()
    expect(page.get_by_text("news.jsonl, line 2: the mention at 16-20 has the gold")).to_be_visible()
    assert Project.objects.get(pk=project.pk).kb is None

    write_jsonl(documents, [document(1), document(2, gold="port"), document(3)])
    page.get_by_label("Choose files").set_input_files(documents)
    expect(page.get_by_text("3 documents in 1 file")).to_be_visible()
    paths.load_dropped(page)
    expect(page.get_by_text("Loaded 5 entities. Loaded 3 documents")).to_be_visible()
    assert project.mentions.filter(gold="port").count() == 1


def test_a_researcher_watches_answers_arrive_and_exports_them(open_page, tmp_path):
    kb = write_jsonl(tmp_path / "kb.jsonl", KB)
    documents = write_jsonl(tmp_path / "news.jsonl", [document(n, gold="club") for n in range(12)])
    settings = {"min_answers": 2, "max_answers": 2, "pay_per_answer": "0.1"}
    project, _ = paths.start_study(open_page("/", member()), "Watched", kb, documents, True, **settings)
    page = open_page(project.get_absolute_url(), member(project, "researcher"), width=390)
    expect(page.get_by_role("heading", name="0 of 12 mentions settled")).to_be_visible()
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)
    page.get_by_role("link", name="All runs").focus()

    for worker in (ApiWorker(project), ApiWorker(project)):
        state = worker.next()
        while state["state"] == "task":
            state = worker.answer(state["task"])
    settle(project)
    expect(page.get_by_role("heading", name="12 of 12 mentions settled")).to_be_visible()
    expect(page.locator("#answers-per-link")).to_have_text("2.00")
    expect(page.get_by_text("2.40 USD")).to_be_visible()
    expect(page.get_by_text("Only one label occurs")).to_be_visible()
    expect(page.get_by_role("img", name="Estimated accuracy")).to_be_visible()
    expect(page.get_by_role("link", name="All runs")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert_accessible_in_both_schemes(page)

    links = read_jsonl(paths.download_export(page, project))
    assert [(m["entity"], m["answers"]) for row in links for m in row["mentions"]] == [("port", 2)] * 12
    rows = list(csv.DictReader(paths.download_export(page, project, "answers").read_text().splitlines()))
    assert len(rows) == 24
    assert rows[0]["choice"] in json.loads(rows[0]["candidates"])
    assert_accessible(page)
