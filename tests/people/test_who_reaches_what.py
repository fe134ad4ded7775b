"""Every route in the URL table, tried by every kind of visitor. A route that nothing here expects fails."""

import re
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils.encoding import force_str
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from annotation.actions.projects import delete_project
from annotation.consumers import sockets
from tests.people.furnished import MARKUP, TELLTALE, Study

OPERATOR = {"operator"}
OWNERS = OPERATOR | {"owner"}
REVIEWERS = OWNERS | {"reviewer"}
MEMBERS = REVIEWERS | {"researcher"}
SIGNED_IN = MEMBERS | {"outsider"}  # who owns another project
WORKERS = {"worker"}
ANYBODY = SIGNED_IN | WORKERS | {"outside worker", "nobody"}

# The first match counts. * is one argument of the route, and … is anything.
EXPECTED = [
    ("projects/*/(workers/messages…|workers/*/…|runs/train|runs/*/…)", OWNERS),
    ("projects/*/review…", REVIEWERS),
    ("projects/*(/(documents|entities|workers|runs|export|jobs|preview)…)?", MEMBERS),
    ("projects/*/…", OWNERS),
    ("api/v1/projects/*/…", WORKERS),
    ("ws/projects/*", MEMBERS),
    ("ws/work/*", WORKERS),
    ("accounts|accounts/log", OPERATOR),
    ("|import|account|account/…", SIGNED_IN),
    ("metrics", set()),  # it takes a token of its own
    ("api/v1/(docs|openapi.json)|readyz", ANYBODY),
    ("healthz|work.css|sign-in…|sign-out|join/*|invitations/*|api/v1/invitations/*/join", ANYBODY),
]
ARGUMENT = r"<(?:\w+:)?(\w+)>"
WRITE = re.compile(r'(INSERT INTO|UPDATE|DELETE FROM) "?(?!"?(django_session|annotation_logentry))')


def routes(patterns, prefix=""):
    """But for the members' calls, which tests/api/test_who_may_call.py tries with each scope as well."""
    for entry in patterns:
        route = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, route)
        elif not hasattr(getattr(entry.callback, "cls", None), "calls"):
            yield route


ROUTES = list(routes(get_resolver().url_patterns))
SOCKETS = [route for route in routes(sockets.routes) if route]  # the empty one refuses all others


def expected(route):
    for pattern, visitors in EXPECTED:
        if re.fullmatch(pattern.replace("*", ARGUMENT).replace("…", ".*"), route):
            return visitors
    pytest.fail(f"Say in EXPECTED who may reach {route}.")


@pytest.fixture(scope="module")
def study(database):
    study = Study()
    yield study
    for project in (study.project, study.other):
        delete_project(project)


def address(study, route, **changes):
    """A KeyError means that `Study` needs one of the thing that a new route names."""
    arguments = study.arguments | changes
    if route.startswith("invitations/"):
        arguments["code"] = study.rows["invitation_id"].code
    return "/" + re.sub(ARGUMENT, lambda found: str(arguments[found[1]]), route)


@contextmanager
def undone():
    """Takes back what is done inside. Gives the statements that changed rows, but for the log's."""
    writes = []

    def watch(execute, sql, parameters, many, context):
        result = execute(sql, parameters, many, context)
        sql = force_str(sql)  # batches reach PostgreSQL as bytes
        # SQLite counts the rows of INSERT … RETURNING only once they are fetched.
        if WRITE.match(sql) and (context["cursor"].rowcount or sql.startswith("INSERT")):
            writes.append(sql)
        return result

    keeping_files = patch.object(default_storage, "delete"), patch("annotation.folders.discard")
    with transaction.atomic(), connection.execute_wrapper(watch), keeping_files[0], keeping_files[1]:
        yield writes
        transaction.set_rollback(True)


def visit(study, visitor, method, path, **options):
    """The response, its body, and the writes that it made, which are then undone."""
    client = Client(headers={"host": "localhost"}, **options)
    body = ("{}", "application/json") if path.startswith("/api/") else ("", "text/plain")
    with undone() as writes:
        # An entity's page and the searches take their subject from the query.
        response = client.generic(method, f"{path}?id=port&q=vela", *body, headers=study.headers(visitor))
        content = response.getvalue()
    return response, content, writes


def is_refusal(response):
    to_sign_in = response.get("Location", "").startswith("/sign-in?")
    return to_sign_in or response.status_code in (401, 403, 404, 405)


@pytest.mark.parametrize("route", ROUTES)
def test_route_lets_in_exactly_those_expected(study, route):
    allowed, admitted = expected(route), set()
    for visitor in ANYBODY:
        for method in ("GET", "POST"):
            response, content, writes = visit(study, visitor, method, address(study, route))
            if not is_refusal(response):
                admitted.add(visitor)
            if method == "GET" or visitor not in allowed:
                assert not writes, (visitor, method)
            if visitor not in MEMBERS | WORKERS:
                assert TELLTALE not in content, (visitor, method)
            if visitor in MEMBERS - OWNERS and route.startswith("projects/"):
                assert not [what for what, text in study.owners_secrets.items() if text.encode() in content]
    assert admitted == allowed


@pytest.mark.parametrize("route", [route for route in ROUTES if "projects/" in route and "_id>" in route])
def test_own_project_is_no_way_to_the_rows_of_another(study, route):
    visitor = "outside worker" if route.startswith("api/") else "outsider"
    for method in ("GET", "POST"):
        _, content, writes = visit(study, visitor, method, address(study, route, slug=study.other.slug))
        assert TELLTALE not in content
        assert not writes


def test_no_page_takes_a_form_from_another_site(study):
    for route in ROUTES:
        if not re.match("api/|healthz|readyz|metrics", route):  # cookies count for nothing there
            response, _, _ = visit(study, "operator", "POST", address(study, route), enforce_csrf_checks=True)
            assert response.status_code == 403, route


@pytest.mark.parametrize("job", ["archive", "identified"])
def test_file_that_an_owner_made_of_everything_or_with_identities_is_for_owners(study, job):
    path = address(study, "projects/<slug>/export/files/<job_id>", job_id=study.owners_files[job].pk)
    assert {v for v in ANYBODY if not is_refusal(visit(study, v, "GET", path)[0])} == OWNERS


def test_every_page_has_the_strict_policy_and_nothing_inline_or_from_elsewhere(study):
    pages = 0
    for route in ROUTES:
        response, content, _ = visit(study, "operator", "GET", address(study, route))
        assert response["X-Content-Type-Options"] == "nosniff", route
        if content and response["Content-Type"].startswith("text/html"):
            pages += 1
            policy = response["Content-Security-Policy"]
            assert policy.startswith("default-src 'self'"), route
            assert "unsafe" not in policy, route
            assert MARKUP.encode() not in content, route
            assert not re.search(
                rb"""(src=|<link[^>]*href=)["']?(https?:)?//|=["']?javascript:""", content
            ), route
    assert pages > 30


@pytest.mark.parametrize("route", SOCKETS)
def test_page_of_another_site_opens_no_socket(study, server, route):
    url, headers = server.replace("http", "ws") + address(study, route), study.headers("owner")
    with pytest.raises(InvalidStatus):
        connect(url, origin="https://elsewhere.example", additional_headers=headers, proxy=None)


@pytest.mark.parametrize("route", SOCKETS)
def test_socket_speaks_to_exactly_those_expected(study, server, route):
    def hears(visitor):
        headers, url = study.headers(visitor), server.replace("http", "ws") + address(study, route)
        try:
            with connect(url, origin=server, additional_headers=headers, proxy=None) as socket:
                socket.send(headers.get("authorization", "").removeprefix("Bearer "))
                return bool(socket.recv(timeout=120))
        except (InvalidStatus, ConnectionClosed):
            return False

    assert set(filter(hears, ANYBODY)) == expected(route)
