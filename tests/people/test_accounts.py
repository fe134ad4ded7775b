import threading
from datetime import timedelta
from html import unescape

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.test import override_settings
from django.utils import timezone

from annotation.actions.accounts import OPERATOR, account, create_account, email_proof, sign_in_path
from annotation.models.members import Attempt
from annotation.queries.access import may_create_projects
from tests.people.steps import PASSWORD, fresh_name, link_in, path_in, person_with_password, twice, who
from tests.support import command, member, web_client

NEW = "seven ships at anchor"


def sign_in(name, password=PASSWORD, address="192.0.2.1", **data):
    return web_client().post(
        "/sign-in", {"username": name, "password": password, **data}, REMOTE_ADDR=address
    )


def ask_for_reset(name, **headers):
    before = set(threading.enumerate())
    response = web_client().post("/sign-in/reset", {"name": name}, headers=headers)
    for sender in set(threading.enumerate()) - before:
        sender.join()
    return response


def test_name_or_address_signs_in_whatever_its_case():
    user = person_with_password()
    assert [sign_in(name.upper()).status_code for name in (user.username, user.email)] == [302, 302]
    assert sign_in(user.username, PASSWORD.upper()).status_code == 200


def test_operator_has_no_password_until_choosing_one():
    assert not account(OPERATOR).has_usable_password()
    assert {sign_in(OPERATOR, password).status_code for password in ("", "admin")} == {200}


def test_sign_in_leads_on_within_the_site_only():
    name = person_with_password().username
    assert sign_in(name, next="/account").url == "/account"
    assert sign_in(name, next="https://elsewhere.example/").url == "/"


def test_guesser_is_stopped_but_not_their_classmates_nor_the_holder_elsewhere():
    victim, classmate = person_with_password(), person_with_password()
    statuses = [sign_in(victim.username, "a wrong guess").status_code for _ in range(12)]

    assert statuses == [200] * 10 + [429] * 2
    assert "15 minutes" in sign_in(victim.username.upper()).text
    assert sign_in(classmate.username).status_code == 302
    assert sign_in(victim.username, address="192.0.2.2").status_code == 302
    Attempt.objects.update(expires=timezone.now() - timedelta(seconds=1))
    assert sign_in(victim.username).status_code == 302


def test_guesses_from_many_addresses_are_stopped_and_a_link_still_lets_the_holder_in():
    user, client = person_with_password(), web_client()
    statuses = [sign_in(user.username, "wrong", f"192.0.2.{number}").status_code for number in range(101)]
    assert statuses == [200] * 100 + [429]
    client.post(sign_in_path(user))
    assert who(client) == user.pk


def test_right_passwords_count_towards_no_limit():
    name = person_with_password().username
    assert {sign_in(name).status_code for _ in range(12)} == {302}


def test_changing_the_password_needs_the_old_one_and_signs_other_browsers_out():
    user = person_with_password()
    here, elsewhere = web_client(user), web_client(user)
    for wrong in (
        {"current": "a wrong guess", **twice(NEW)},
        twice(NEW),
        {"current": PASSWORD, **twice("short")},
        {"current": PASSWORD, **twice("1234567890")},
        {"current": PASSWORD, "password": NEW, "again": PASSWORD},
    ):
        assert here.post("/account", {"save": "password", **wrong}).status_code == 200
    assert who(elsewhere) == user.pk

    here.post("/account", {"save": "password", "current": PASSWORD, **twice(NEW)})

    assert (who(here), who(elsewhere)) == (user.pk, None)
    assert sign_in(user.username, NEW).status_code == 302


def test_without_mail_the_signin_command_gets_past_a_forgotten_password_once():
    assert "crowdlink signin" in web_client().get("/sign-in/reset").text
    user, client = person_with_password(), web_client()
    client.post(path_in(command("signin", user.username)))

    assert client.post("/account", {"save": "password", **twice(NEW)}).status_code == 302
    assert client.post("/account", {"save": "password", **twice(PASSWORD)}).status_code == 200
    assert sign_in(user.username, NEW).status_code == 302


def test_signin_command_lets_only_a_new_account_create_projects():
    invited, name = create_account(fresh_name()), fresh_name()
    for each in (invited.username, name):
        command("signin", each)
    assert not may_create_projects(User.objects.get(pk=invited.pk))
    assert may_create_projects(User.objects.get(username=name))
    with pytest.raises(CommandError, match="letters, digits"):
        command("signin", "two words")


def test_reset_link_ignores_the_host_header_and_works_once(outbox):
    user, client = person_with_password(), web_client()
    old_session = web_client(user)
    with override_settings(ALLOWED_HOSTS=["*"]):
        ask_for_reset(user.email, host="elsewhere.example")
    assert link_in(outbox[0].body).startswith("http://crowd.example/")

    path = path_in(outbox[0].body)
    assert client.get(path).status_code == 200
    client.post(path, twice(NEW))

    assert (who(client), who(old_session)) == (user.pk, None)
    assert web_client().post(path, twice(PASSWORD)).status_code == 410
    assert sign_in(user.username, NEW).status_code == 302


def test_reset_answers_alike_for_strangers_and_floods_no_mailbox(outbox):
    for name in (person_with_password().username, fresh_name()):
        replies = [ask_for_reset(name) for _ in range(4)]
        assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
        assert "Check your mail" in replies[0].text
    assert len(outbox) == 3


def test_address_counts_only_once_its_own_account_has_confirmed_it(outbox):
    user, address = person_with_password(), f"{fresh_name()}@mail.example"
    client = web_client(user)
    client.post("/account", {"save": "email", "email": address})
    assert not outbox  # it takes the password
    client.post("/account", {"save": "email", "email": address, "current": PASSWORD})
    path = path_in(outbox[0].body)

    web_client(member()).post(path)
    client.get(path)
    ask_for_reset(address)
    assert len(outbox) == 1
    assert not User.objects.filter(email=address).exists()

    client.post(path)
    assert User.objects.get(email=address) == user


def test_address_of_another_account_cannot_be_taken():
    holder, user = person_with_password(), member()
    page = web_client(user).post(f"/account/mail/{email_proof(user, holder.email.upper())}", follow=True)
    assert "belongs to another account" in page.text


def test_name_is_saved_and_shown_as_text():
    page = web_client(member()).post("/account", {"save": "name", "full_name": "<i>زينب</i>"}, follow=True)
    assert "<i>زينب" not in page.text
    assert "<i>زينب" in unescape(page.text)


def test_operator_allows_projects_and_switches_an_account_off():
    operator, user = web_client(account(OPERATOR)), person_with_password()
    session = web_client(user)
    for action in ("forbid", "allow"):
        operator.post("/accounts", {"name": user.username, "action": action})
        user.refresh_from_db()
        assert may_create_projects(user) == (action == "allow")
    link = sign_in_path(user)

    for name in (user.username, OPERATOR):
        operator.post("/accounts", {"name": name, "action": "off"})

    assert who(session) is None
    assert sign_in(user.username).status_code == 200
    assert web_client().post(link).status_code == 410
    assert account(OPERATOR).is_active


def test_part_of_a_page_whose_session_has_ended_reloads_the_page():
    response = web_client().get("/account", headers={"hx-request": "true"}, follow=True)
    assert response["HX-Refresh"] == "true"
