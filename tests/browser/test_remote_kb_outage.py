import pytest
from django.conf import settings
from playwright.sync_api import expect

from annotation.actions.projects import invitation
from annotation.models.remote import RemoteHost
from tests.browser.accessibility import assert_accessible
from tests.knowledge.stand_ins import Wikibase, reply
from tests.support import command, document, load, make_project, member, serving


@pytest.fixture(scope="module")
def server(database):
    with serving(CROWDLINK_KB_HOSTS="127.0.0.1") as (url, _):
        yield url


def test_outage_is_not_shown_as_nothing_found(open_page, monkeypatch):
    monkeypatch.setattr(settings, "KB_HOSTS", ["127.0.0.1"])
    with Wikibase().running() as wikibase:
        project = make_project(0, max_answers=1)
        command("load", project.slug, "--kb", wikibase.address)
        load(project.slug, [document(1)])
        page = open_page(invitation(project).get_absolute_url())
        page.locator("#join button").click()
        page.locator("[data-task][data-ready]").wait_for()
        page.keyboard.press("s")
        dialog = page.locator("dialog#search")
        expect(dialog).to_contain_text("Port Vela")

        wikibase.faults = [reply(503, Retry_After="600")]
        dialog.locator("input").fill("Orbo")
        expect(dialog.get_by_role("status")).to_contain_text("Search is unavailable")
        members_page = open_page(f"{project.get_absolute_url()}/entities?q=Port", member(project))
        expect(members_page.get_by_role("alert")).to_contain_text("HTTP 503")
        assert_accessible(members_page)

        RemoteHost.objects.all().delete()
        dialog.locator("input").fill("Orbo B")
        expect(dialog).to_contain_text("Orbo Bridge")
