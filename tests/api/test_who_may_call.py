"""Every member's call in the URL table, by every role with every scope. A call that nothing expects fails."""

import re
from itertools import product

import pytest

from annotation.actions.tokens import create_token
from annotation.models.corpus import Review
from tests.api.callers import refusal
from tests.api.furnishing import CALLS, furnished
from tests.people.furnished import TELLTALE
from tests.people.test_who_reaches_what import ARGUMENT, undone
from tests.support import web_client

OWNERS = ["owner"]
REVIEWERS = [*OWNERS, "reviewer"]
MEMBERS = [*REVIEWERS, "researcher"]
ACCOUNTS = [*MEMBERS, "outsider"]  # who owns another project
WRITE = ["write"]
READ = [*WRITE, "read"]
ANY = [*READ, "link"]
ONE_PROJECT = ("owner", "write, for another project")

# The first match counts. ~ is the project's path, * an argument, and … anything.
EXPECTED = [
    ("(GET|DELETE) token", ACCOUNTS, ANY),
    ("GET projects", ACCOUNTS, READ),
    ("POST (projects|imports)", ACCOUNTS, WRITE),
    ("… ~/services/…", MEMBERS, ["link"]),
    ("POST ~/link|GET ~/entities/search", MEMBERS, ANY),
    ("GET ~/(invitations|worker-links|pay/prolific)", OWNERS, WRITE),  # they hold codes that let people in
    ("GET ~/(settings|forecast|members…|pay…|workers/messages)", OWNERS, READ),
    ("GET ~/review…", REVIEWERS, READ),
    ("… ~/review/…", REVIEWERS, WRITE),
    ("GET ~(/(jobs|documents|mentions|preview|kb|entities|workers|runs|progress|reports)…)?", MEMBERS, READ),
    ("GET ~/(exports|releases)…|POST ~/exports", MEMBERS, READ),
    ("POST ~/jobs/…", MEMBERS, WRITE),  # the job is an export
    ("(POST|PUT|PATCH|DELETE) ~…", OWNERS, WRITE),
]
# By a route's last part, for the calls that look up no row until their body is sound.
BODIES = {
    "decide": '{"entity": null}',
    "span": '{"start": 0, "end": 8}',
    "<int:mention_id>": '{"entity": null}',
    "<int:member_id>": '{"role": "reviewer"}',
}


def expected(method, route):
    for pattern, roles, scopes in EXPECTED:
        if re.fullmatch(pattern.replace("~", "projects/<slug:slug>").replace("…", ".*"), f"{method} {route}"):
            unbound = "slug" not in route and method != "POST"
            return {*product(roles, scopes), *([ONE_PROJECT] if unbound else [])}
    pytest.fail(f"Say in EXPECTED who may call {method} {route}.")


@pytest.fixture(scope="module")
def study(database):
    with furnished() as study:
        users = study.users
        study.secrets = {pair: create_token(users[pair[0]], pair[1]) for pair in product(ACCOUNTS, ANY)}
        study.other.memberships.create(user=users["owner"], role="owner")
        study.secrets[ONE_PROJECT] = create_token(users["owner"], "write", study.other)
        study.secrets |= {("worker", ""): study.workers["worker"].token, ("nobody", ""): ""}
        study.client = web_client(users["operator"])  # whose cookie must count for nothing
        yield study


def attempt(study, caller, method, route, **changes):
    """The response, its body, and the writes that it made, which are then undone."""
    secret = study.secrets[caller]
    arguments = study.arguments | {"token": secret or "none"} | changes
    path = "/api/v1/" + re.sub(ARGUMENT, lambda found: str(arguments[found[1]]), route)
    path += "?id=port" * route.endswith(("/show", "/reconcile/preview"))
    headers = {"authorization": f"Bearer {secret}"} if secret and "token>" not in route else {}
    with undone() as writes:
        if "steps/" in route and caller[0] in study.users:  # one can undo only one's own
            step = Review.objects.filter(pk=arguments["review_id"])
            step.update(reviewer=study.users[caller[0]], blind="sample" in route)
            writes.clear()
        body = BODIES.get(route.rpartition("/")[2], "")
        response = study.client.generic(method, path, body, "application/json", headers=headers)
        content = response.getvalue()
    return response, content, [sql for sql in writes if not sql.startswith('UPDATE "annotation_token"')]


@pytest.mark.parametrize(("method", "route"), CALLS)
def test_call_lets_in_exactly_those_expected(study, method, route):
    admitted = set()
    for caller in study.secrets:
        response, content, writes = attempt(study, caller, method, route)
        if response.status_code in (401, 403, 404):
            assert refusal(response, response.status_code)
            assert not writes, caller
        else:
            admitted.add(caller)
        assert method != "GET" or not writes, caller
        assert caller[0] in MEMBERS or TELLTALE not in content, caller
        if caller[0] != "owner":
            assert not [what for what, text in study.owners_secrets.items() if text.encode() in content]
    assert admitted == expected(method, route)


@pytest.mark.parametrize(("method", "route"), [call for call in CALLS if "<int:" in call[1]])
def test_own_project_is_no_way_to_call_up_the_rows_of_another(study, method, route):
    response, _, writes = attempt(study, ("outsider", "write"), method, route, slug=study.other.slug)
    assert "The project has no" in refusal(response, 404)
    assert not writes


def test_members_token_is_no_workers_token(study):
    response, _, writes = attempt(study, ("owner", "write"), "POST", "projects/<slug:slug>/next")
    assert refusal(response, 401)
    assert not writes
