from playwright.sync_api import expect

from annotation.formats import limits
from annotation.models import Project
from tests.browser import paths
from tests.browser.test_requester_path import assert_accessible_in_both_schemes
from tests.formats.samples import pdf, workbook, zipped
from tests.formats.test_containers import BRAT, folder
from tests.support import member

FILES = {
    "ports.xlsx": workbook(Ports=[["Code", "Place"], ["E1", "Vela"], ["E2", "Orbo"]]),
    "mentions.csv": b"id,text,mention,gold\nd1,Vela met Orbo,Vela,E1\nd1,,Orbo,\n",
    "votes.csv": b"worker,document,start,end,candidates,picked\nann,d1,9,13,E1|E2,E2\n",
    "report.pdf": pdf("Ships left Vela."),
    "scan.pdf": pdf(None),
    "brat.zip": zipped(BRAT),
}


def test_entities_documents_and_earlier_answers_are_mapped_and_loaded_together(open_page, tmp_path):
    page = open_page("/", member(None, "owner"))
    project = paths.create_project(page, "Harbours")
    folder(tmp_path, FILES)
    page.get_by_label("Choose files").set_input_files([tmp_path / name for name in FILES])
    expect(page.get_by_text("scan.pdf: the PDF has no text layer")).to_be_visible()
    page.get_by_label("Count them as answers").check()
    page.get_by_label("Choice", exact=True).select_option("picked")
    expect(page.get_by_role("cell", name="d1, 9 to 13")).to_be_visible()
    assert_accessible_in_both_schemes(page)
    paths.load_dropped(page)
    project = Project.objects.get(pk=project.pk)
    assert set(project.documents.values_list("key", flat=True)) == {"d1", "report.pdf", "x"}
    assert sorted(project.answers.values_list("entity", flat=True)) == ["E1", "E2"]


def test_a_file_beyond_the_limit_is_refused_before_it_is_sent(open_page, tmp_path):
    page = open_page("/", member(None, "owner"))
    project = paths.create_project(page, "Harbours")
    with (tmp_path / "huge.jsonl").open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    page.get_by_label("Choose files").set_input_files(tmp_path / "huge.jsonl")
    expect(page.get_by_text("huge.jsonl: over the limit of")).to_be_visible()
    assert not project.dropped_files.exists()
