"""The Export tab and the import of an archive, in a browser."""

import csv
import hashlib

from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.exports.study import contents, make_study
from tests.support import member


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=f"Download {name}").click()
    return started.value.path()


def export(page, title):
    page.get_by_role("radio", name=title).check()
    page.get_by_role("button", name=f"Export {title}").click()


def test_an_owner_filters_releases_and_moves_a_project(open_page):
    project = make_study(6)
    owner = member(project)
    page = open_page(f"{project.get_absolute_url()}/export", owner)
    page.locator("#choice").get_by_text("Only some mentions").click()
    page.locator("#choice").get_by_label("Settled by workers").uncheck()
    export(page, "Table")
    rows = csv.DictReader(download(page, f"{project.slug}-links.csv").read_text().splitlines())
    assert {row["source"] for row in rows} == {"gold", "review"}
    export(page, "Entity vectors")
    expect(page.get_by_text("ids with spaces, which are written as %20: 1")).to_be_visible()

    page.get_by_text("Make a release").click()
    page.get_by_label("Name", exact=True).fill("version one")
    page.get_by_role("button", name="Release", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Name a release like v1.0")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert_accessible(page)
    page.get_by_label("Name", exact=True).fill("v1.0")
    page.get_by_role("button", name="Release", exact=True).click()
    checksum = hashlib.sha256(download(page, "v1.0").read_bytes()).hexdigest()
    expect(page.get_by_text(checksum)).to_be_visible()

    export(page, "Whole project")  # the filter is out of sight, and so not sent
    archive = download(page, f"{project.slug}.crowdlink")
    page.goto("/")
    page.get_by_text("Import a project").click()
    page.get_by_label("Archive").set_input_files(archive)
    assert_accessible(page)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("a.project")).to_have_count(2)
    moved = owner.membership_set.exclude(project=project).get().project
    assert contents(moved, "answers") == contents(project, "answers")
