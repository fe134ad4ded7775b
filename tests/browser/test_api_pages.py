from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support import make_project, member


def test_token_from_the_account_page_works_on_the_offline_reference_page(open_page, server):
    project = make_project(1)
    user = member(project)
    page = open_page("/account", user)
    page.get_by_role("link", name="Make or revoke a token").click()
    page.get_by_label("What it is for").fill("OpenRefine")
    page.get_by_label("Project", exact=True).select_option(label=project.title)
    page.get_by_label("Scope").select_option("link")
    page.get_by_role("button", name="Make a token").click()
    secret = page.get_by_label("Token", exact=True).input_value()
    assert page.request.get(page.get_by_label("Address for OpenRefine").input_value()).json()["versions"]
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert_accessible(page)

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.get_by_role("link", name="the API").click()
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").first.fill(secret)
    page.get_by_label("Apply credentials").first.click()
    page.locator(".close-modal").click()
    page.get_by_text("Whose token this is").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text(user.username)
    assert all(url.startswith(server) for url in asked)
