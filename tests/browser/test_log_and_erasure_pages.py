import re

from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support import ApiWorker, make_project, member


def test_owner_erases_a_worker_and_finds_it_in_the_log(open_page):
    project = make_project()
    worker = ApiWorker(project)
    worker.answer(worker.task(), comment="I live there")
    worker.call("messages", text="Please erase my data")
    page = open_page(f"/projects/{project.slug}/workers/{worker.row.pk}", member(project))
    page.get_by_role("link", name="Erase personal data").click()
    assert_accessible(page)
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("Personal data erased")).to_be_visible()
    expect(page.get_by_text(re.compile("I live there|Please erase"))).to_have_count(0)

    page.get_by_role("link", name="Members").click()
    page.get_by_role("link", name="Log of what they did").click()
    expect(page.locator(".log > li").first).to_contain_text(f"Erased the personal data of {worker.row}")
    assert_accessible(page)
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert_accessible(page)
