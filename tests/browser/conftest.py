import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from annotation.actions.accounts import sign_in_path

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        reason = "Browser tests need Chromium, and there is none on PATH."
        pytest.fail(reason, pytrace=False) if os.environ.get("CI") else pytest.skip(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def open_page(browser, server, projects):
    """Opens a path as a new person, signed in as `user` if given. A script error fails the test."""
    contexts, errors = [], []

    def open_page(path, user=None, width=1280, height=800, **options):
        context = browser.new_context(base_url=server, viewport={"width": width, "height": height}, **options)
        context.set_default_timeout(PATIENCE_MS)
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        if user:
            user.refresh_from_db()
            page.goto(sign_in_path(user))
            page.get_by_role("button", name="Sign in").click()
            page.wait_for_url("/")
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
