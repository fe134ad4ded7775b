import re
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from annotation.actions.accounts import switch_account
from annotation.actions.projects import create_project
from annotation.models.tokens import Token
from tests.api.callers import Caller
from tests.support import command, member, web_client


@pytest.fixture
def project(projects):
    return create_project("test-tokens")


def status(secret, path="token"):
    return web_client().get(f"/api/v1/{path}", headers={"authorization": f"Bearer {secret}"}).status_code


def test_page_shows_a_token_once_stores_only_its_digest_and_revokes_it(project):
    user = member(project, "researcher")
    client = web_client(user)
    form = {"name": "<b>Refine</b>", "project": project.pk, "scope": "link", "days": 30}
    page = client.post("/account/tokens", form).text
    (secret,) = set(re.findall(r"clk_\w{48}", page))
    assert f"/projects/{project.slug}/services/{secret}/reconcile" in page
    assert "<b>Refine" not in page
    token = user.api_tokens.get()
    assert secret not in f"{vars(token)} {dict(client.session)} {client.get('/account/tokens').text}"
    assert token.last_used is None
    assert token.expires - timezone.now() > timedelta(days=29)

    assert status(secret) == 200
    assert user.api_tokens.get().last_used
    web_client(member()).post(f"/account/tokens/{token.pk}/revoke")
    assert status(secret) == 200
    client.post(f"/account/tokens/{token.pk}/revoke")
    assert status(secret) == 401


def test_page_makes_no_token_for_a_strangers_project(project):
    user = member()
    web_client(user).post("/account/tokens", {"name": "x", "project": project.pk, "scope": "read"})
    assert not user.api_tokens.exists()


def test_token_has_the_role_that_its_member_has_now(project):
    caller = Caller(project)
    assert caller.post("pause")["paused"]
    project.memberships.update(role="researcher")
    assert "role" in caller.refusal("post", "resume", 403)
    assert caller.get("")["role"] == "researcher"
    project.memberships.all().delete()
    caller.refusal("get", "", 404)
    assert caller.get("/projects")["results"] == []


def test_token_ends_when_it_expires_or_its_account_is_switched_off_or_it_revokes_itself(project):
    expiring, off, leaked = (Caller(project) for _ in range(3))
    expiring.user.api_tokens.update(expires=timezone.now())
    switch_account(off.user, False)
    leaked.call("delete", "/token")
    assert "expired" in expiring.refusal("get", "", 401)
    assert [status(caller.secret) for caller in (off, leaked)] == [401, 401]


def test_command_makes_lists_and_revokes_tokens(project):
    whose = "--account", member(project).username
    secret = command("token", project.slug, "--name", "notebook", "--days", 2, *whose).strip()
    assert status(secret, f"projects/{project.slug}") == 200
    opening, scope, reach, *_, name = command("token", "--list", *whose).strip().split("\t")
    assert (opening, scope, reach, name) == (secret[:10], "read", project.slug, "notebook")
    command("token", "--revoke", opening, *whose)
    assert status(secret) == 401


def test_command_says_why_it_makes_no_token(project):
    before = Token.objects.count()
    for words, cause in [
        ([project.slug, "--account", member().username], "no member"),
        (["--account", "nobody-here"], "no account"),
        (["--days", 0], "from 1 to"),
        (["--revoke", ""], "no such token"),
    ]:
        with pytest.raises(CommandError, match=cause):
            command("token", *words)
    assert Token.objects.count() == before
