from playwright.sync_api import expect

from annotation.actions.accounts import sign_in_path
from tests.browser.accessibility import assert_accessible
from tests.support import member


def test_sign_in_link_works_once(open_page):
    link = sign_in_path(member())
    page = open_page(link)
    assert_accessible(page)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Projects", exact=True)).to_be_visible()

    expect(open_page(link).get_by_role("heading")).to_have_text("This link has been used")
