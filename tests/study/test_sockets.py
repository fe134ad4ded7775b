import json

import pytest
from django.conf import settings
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from annotation.actions.members import remove_member
from annotation.models import Project
from tests.support import ApiWorker, make_project, member, web_client

pytestmark = pytest.mark.usefixtures("projects")


def members_socket(server, project, user, origin=None):
    session = web_client(user).cookies[settings.SESSION_COOKIE_NAME].value
    return connect(
        f"{server.replace('http', 'ws')}/ws/projects/{project.slug}",
        origin=origin or server,
        additional_headers={"Cookie": f"{settings.SESSION_COOKIE_NAME}={session}"},
        proxy=None,
    )


def workers_socket(server, project):
    return connect(f"{server.replace('http', 'ws')}/ws/work/{project.slug}", proxy=None)


def heard(socket):
    return json.loads(socket.recv(timeout=120))


def test_a_member_hears_of_an_answer_taken_by_another_process(server):
    project = make_project()
    worker = ApiWorker(project)
    task = worker.task()
    with members_socket(server, project, member(project, "researcher")) as socket:
        heard(socket)
        worker.answer(task)
        assert heard(socket)["event"] == "changed"


def test_a_removed_member_hears_no_more(server):
    project = make_project()
    owner, leaver = member(project), member(project, "researcher")
    with members_socket(server, project, leaver) as socket:
        heard(socket)
        remove_member(project.memberships.get(user=leaver), by=owner)
        with pytest.raises(ConnectionClosed):
            while True:
                heard(socket)


def test_a_worker_hears_of_a_new_run(server):
    project = make_project()
    with workers_socket(server, project) as socket:
        socket.send(ApiWorker(project).token)
        assert heard(socket)["run"] is None
        Project.objects.filter(pk=project.pk).update(run=4)
        assert heard(socket) == {"event": "suggestions", "run": 4}


def test_a_page_of_another_site_cannot_use_a_members_socket(server):
    project = make_project()
    with pytest.raises(InvalidStatus):
        members_socket(server, project, member(project), origin="https://elsewhere.example")


def test_a_token_opens_no_other_projects_socket(server):
    with workers_socket(server, make_project()) as socket:
        socket.send(ApiWorker(make_project()).token)
        with pytest.raises(ConnectionClosed):
            heard(socket)
