"""People's ways in, on a server with a mail server and an identity provider beside it."""

import email.policy
import socket
from queue import Queue

import pytest
from aiosmtpd.controller import Controller
from django.contrib.auth.models import User
from playwright.sync_api import expect

from annotation.actions.accounts import OPERATOR, account, confirm_email, email_proof, sign_in_path
from annotation.actions.members import invite_member
from annotation.actions.projects import create_project
from annotation.queries.access import role_of
from tests.browser.accessibility import assert_accessible
from tests.browser.identity_provider import Provider, identity_provider
from tests.people.steps import PASSWORD, fresh_name, link_in
from tests.support import member, serving


class Mailbox(Queue):
    async def handle_DATA(self, server, session, envelope):
        self.put(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def next_link(self):
        return link_in(self.get(timeout=60).get_content())


@pytest.fixture(scope="module")
def mailbox():
    return Mailbox()


@pytest.fixture(scope="module")
def server(database, mailbox):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        host, port = spare.getsockname()
    smtp = Controller(mailbox, host, port, server_hostname="localhost", ready_timeout=60)
    smtp.start()
    with identity_provider() as env, serving(EMAIL_URL=f"smtp://{host}:{port}", **env) as (url, _):
        yield url
    smtp.stop()


@pytest.fixture
def project(projects):
    return create_project(fresh_name(), "Harbour news")


def check_both_schemes(page):
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert_accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def shows(page, text):
    expect(page.get_by_role("main").get_by_text(text).first).to_be_visible()


def choose_password(page, button):
    for field in page.locator("[autocomplete=new-password]").all():
        field.fill(PASSWORD)
    press(page, button)


def at_provider(page, subject, address="", start="Continue with Campus ID", choice="Allow"):
    press(page, start)
    page.get_by_label("Subject").fill(subject)
    page.get_by_label("Mail", exact=True).fill(address)
    press(page, choice)


def test_link_signs_in_once_and_leads_to_a_password(open_page):
    user = member()
    link = sign_in_path(user)
    page = open_page(link)
    assert_accessible(page)
    press(page, "Sign in")
    page.get_by_role("link", name="Choose a password").click()
    shows(page, "You have no password yet")
    check_both_schemes(page)
    choose_password(page, "Set password")
    shows(page, "Your password is saved")

    press(page, "Sign out")
    page.get_by_label("Account name").fill(user.username)
    check_both_schemes(page)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    press(page, "Sign in")
    page.wait_for_url("/")
    page.goto(link)
    expect(page.get_by_role("heading")).to_have_text("This link has been used")


def test_person_invited_by_mail_joins_and_resets_their_password(open_page, project, mailbox):
    name = fresh_name()
    owner = open_page(f"/projects/{project.slug}/members", member(project))
    owner.get_by_role("radio", name="Reviewer").check()
    owner.get_by_label("Send it to").fill(f"{name}@mail.example")
    press(owner, "Invite")

    guest = open_page(mailbox.next_link(), width=390)
    check_both_schemes(guest)
    guest.get_by_label("Account name").fill(name)
    choose_password(guest, "Create an account and join")
    guest.wait_for_url(f"/projects/{project.slug}*")
    assert role_of(User.objects.get(username=name), project) == "reviewer"

    guest = open_page("/sign-in/reset")
    assert_accessible(guest)
    guest.get_by_label("Account name").fill(name)
    press(guest, "Mail me a link")
    shows(guest, "Check your mail")
    guest.goto(mailbox.next_link())
    choose_password(guest, "Save and sign in")
    shows(guest, "Your password is changed")


def test_owner_manages_roles_and_links_on_a_phone(open_page, project, server):
    other = member(project, "researcher")
    page = open_page(
        f"/projects/{project.slug}/members", member(project), width=390, permissions=["clipboard-read"]
    )
    page.get_by_role("combobox", name=f"Role of {other.username}").select_option("reviewer")
    press(page, f"Save the role of {other.username}")
    shows(page, "is reviewer")
    press(page, "Invite")
    shows(page, "The invitation is ready")
    press(page, "Make a link")
    shows(page, "link is ready")
    page.wait_for_load_state()
    check_both_schemes(page)

    links = page.get_by_role("region", name="Workers' links")
    press(links, "Copy")
    shows(page, "Copied")
    assert (
        page.evaluate("navigator.clipboard.readText()") == f"{server}/join/{project.invitations.get().code}"
    )

    press(page, f"Remove {other.username}")  # the question is dismissed
    page.on("dialog", lambda dialog: dialog.accept())
    press(links, "Revoke")
    shows(page, "no new worker can join")
    assert role_of(other, project) == "reviewer"
    press(page, f"Remove {other.username}")
    shows(page, "no longer a member")


def test_operator_adds_a_requester(open_page):
    page, name = open_page("/accounts", account(OPERATOR), width=390), fresh_name()
    page.get_by_label("Account name").fill(name)
    press(page, "Create and get a link")
    link = page.get_by_role("textbox", name="Sign-in link").input_value()
    assert_accessible(page)
    page.goto(link)
    shows(page, f"signs you in as {name}")
    page.goto("/nowhere")
    assert_accessible(page)


def test_provider_admits_only_the_invited_and_never_by_name_or_address(open_page, project):
    owner = member(project)
    confirm_email(owner, email_proof(owner, f"{owner.username}@mail.example"))
    claims = (owner.username, owner.email)
    page = open_page("/sign-in")
    at_provider(page, *claims, choice="Deny")
    shows(page, "cancelled or did not work")
    at_provider(page, *claims)
    shows(page, "No account here is connected")

    page.goto(invite_member(project, owner, "researcher").get_absolute_url())
    at_provider(page, *claims)
    page.wait_for_url(f"/projects/{project.slug}*")
    guest = project.memberships.get(role="researcher").user
    assert (guest.username, guest.email) == (f"{owner.username}2", "")

    page = open_page("/account")
    at_provider(page, *claims)
    shows(page, f"You sign in as {guest.username}")


def test_provider_that_is_down_gets_a_message(open_page, monkeypatch):
    monkeypatch.setattr(Provider, "down", True)
    page = open_page("/sign-in")
    press(page, "Continue with Campus ID")
    shows(page, "did not work")
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_account_connects_to_an_identity_that_no_other_has(open_page):
    user, subject = member(), fresh_name()
    page = open_page("/account/oidc", user)
    at_provider(page, subject, start="Connect")
    shows(page, "You can sign in with Campus ID")
    page.goto("/account/oidc")
    press(page, "Disconnect")
    shows(page, "Choose a password first")

    page = open_page("/account/oidc", member())
    at_provider(page, subject, start="Connect")
    shows(page, "belongs to another account")

    page = open_page("/account")
    at_provider(page, subject)
    shows(page, f"You sign in as {user.username}")
