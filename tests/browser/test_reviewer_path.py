import pytest
from playwright.sync_api import expect

from annotation.actions.proposing import send_message
from annotation.actions.workers import block
from tests.browser.accessibility import assert_accessible
from tests.browsing.studies import propose_entity, propose_span, tied, vela
from tests.support import exported, member

pytestmark = pytest.mark.usefixtures("projects")

# Where each of the document's own characters is drawn, from left to right.
VISUAL_ORDER = """paragraph => {
  const walker = document.createTreeWalker(paragraph, NodeFilter.SHOW_TEXT), found = [];
  while (walker.nextNode()) {
    const node = walker.currentNode, range = document.createRange();
    for (let at = 0; at < node.length && !node.parentElement.closest(".tag"); at++) {
      range.setStart(node, at), range.setEnd(node, at + 1);
      if (node.data[at] !== " ") found.push([range.getBoundingClientRect().left, node.data[at]]);
    }
  }
  return found.sort((a, b) => a[0] - b[0]).map(pair => pair[1]).join("");
}"""


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def links(project):
    return [(mention["entity"], mention["source"]) for mention in exported(project)]


def test_reviewer_clears_the_queue_by_keyboard(open_page):
    project = tied([vela(0), vela(1, "😀 Port Vela"), vela(2, "Vela and Vela")])
    project.mentions.update(confidence=0.5)
    page = open_page(f"/projects/{project.slug}/review", member(project, "reviewer"))
    status = page.locator(".last-step")
    assert_accessible(page)

    press(page, "k")
    expect(status).to_contain_text("Linked “Vela” to no entity.")
    press(page, "z")
    page.keyboard.press("g")
    page.keyboard.press("s")
    page.keyboard.type("orb")
    press(page, "Enter")
    expect(status).to_contain_text("Linked “Vela” to Orbo, as gold.")

    page.keyboard.press("w")
    page.keyboard.type("Port Vela")
    press(page, "Enter")
    expect(page.locator("mark.focus")).to_have_text("Port Vela")
    press(page, "1")

    press(page, "n"), press(page, "n")
    with page.expect_navigation():
        page.get_by_role("link", name="Start again").click()
    page.keyboard.press("a")
    press(page, "k")
    expect(page.get_by_text("Nothing waits for review")).to_be_visible()
    assert links(project) == [("orbo", "gold"), ("port", "review"), (None, "review"), (None, "review")]
    assert (exported(project)[1]["start"], exported(project)[1]["end"]) == (2, 11)


def test_held_key_decides_one_mention_and_keys_can_be_turned_off(open_page):
    project = tied(3)
    page = open_page(f"/projects/{project.slug}/review", member(project, "reviewer"))
    with page.expect_navigation():
        page.keyboard.down("1")
    page.keyboard.down("1")
    page.keyboard.up("1")
    page.get_by_label("Single keys act on this page").uncheck()
    page.reload()
    page.keyboard.press("1")
    page.reload()
    assert project.reviews.count() == 1


def test_selected_words_leave_out_the_tags(open_page):
    project = tied([vela(0, "Port Vela Bay")])
    page = open_page(f"/projects/{project.slug}/review", member(project, "reviewer"))
    page.locator(".context .prose").select_text()
    expect(page.get_by_label("The mention’s words")).to_have_value("Port Vela Bay")


def test_reviewer_takes_proposals_and_the_sample_on_a_phone_in_the_dark(open_page):
    project = tied([vela(0, "Vela on the Orbo"), vela(1)])
    propose_entity(project), propose_span(project, "missed", 12, 16)
    path = f"/projects/{project.slug}/review"
    page = open_page(path, member(project, "reviewer"), width=390, color_scheme="dark")
    assert_accessible(page)
    page.goto(f"{path}/proposals")
    assert_accessible(page)
    press(page, "y"), press(page, "x")
    expect(page.get_by_text("No proposal is waiting")).to_be_visible()

    page.goto(f"{path}/sample")
    assert_accessible(page)
    page.keyboard.press("s")
    page.keyboard.type("lightho")
    expect(page.locator("#found button").first).to_contain_text("Vela Lighthouse")
    page.keyboard.press("ArrowDown")
    press(page, "Enter")
    expect(page.get_by_role("heading", name="1 checked")).to_be_visible()
    assert [entity[:4] for entity, _ in links(project)] == ["new-", "new-"]


def test_links_keep_the_order_of_right_to_left_text_and_open_their_votes(open_page):
    texts = ["زار Vela أمس", "זה Vela Bay של Vela 12", "He said سلام Vela عليكم there"]
    rows = [vela(n, text) for n, text in enumerate(texts)] + [vela("arabic", "في ميناء فيلا اليوم", "ميناء")]
    project = tied(rows)
    page = open_page(f"/projects/{project.slug}/documents", member(project, "researcher"))
    page.locator("mark").first.click()
    expect(page.locator("#panel")).to_contain_text("A <b>harbour</b>, surely")
    assert_accessible(page)

    for paragraph, row in zip(page.locator(".linked").all(), rows, strict=True):
        drawn = paragraph.evaluate(VISUAL_ORDER)
        paragraph.evaluate("(paragraph, text) => paragraph.textContent = text", row["text"])
        assert drawn == paragraph.evaluate(VISUAL_ORDER)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_browsing_pages_are_accessible_and_fit_the_screen(open_page, width, scheme):
    project = tied([vela(0), vela(1, gold="port")])
    worker = project.workers.first()
    block(worker)
    send_message(worker, "Please look again")
    project.runs.create(number=1, settings={"seed": 0}, content_version=1, answers=2)
    base = project.get_absolute_url()
    page = open_page(f"{base}/entities", member(project), width=width, color_scheme=scheme)
    page.get_by_label("Search by name or id").fill("orbo")
    expect(page.locator(".entries li")).to_have_count(1)
    for path in ("entities", "entities/show?id=port", "workers", f"workers/{worker.pk}", "runs", "runs/1"):
        page.goto(f"{base}/{path}")
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") == width
