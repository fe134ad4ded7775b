import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.test import override_settings
from django.utils import timezone

from annotation.actions import members
from annotation.actions.accounts import OPERATOR, account
from annotation.actions.projects import create_project
from annotation.errors import InputError
from annotation.queries.access import may_create_projects, role_of
from tests.people.steps import PASSWORD, fresh_name, link_in, path_in, person_with_password, twice, who
from tests.support import command, member, web_client

PAST = timezone.now() - timedelta(seconds=1)


def act(user, project, path="", **data):
    return web_client(user).post(f"/projects/{project.slug}/members{path}", data, follow=True)


def place(user):
    return f"/{user.membership_set.get().pk}"


def invite(owner, project, role="reviewer", **data):
    act(owner, project, role=role, days=7, **data)
    return project.member_invitations.latest("id")


def sign_up(path, name):
    client = web_client()
    return client, client.post(path, {"name": name, **twice(PASSWORD)})


def test_invited_stranger_gets_an_account_with_the_role_and_no_more(project):
    path, name = invite(member(project), project).get_absolute_url(), fresh_name()
    assert "Harbour news" in web_client().get(path).text  # a preview does not use it up

    client, response = sign_up(path, name)

    user = User.objects.get(username=name)
    assert (response.url, who(client)) == (project.get_absolute_url(), user.pk)
    assert role_of(user, project) == "reviewer"
    assert user.check_password(PASSWORD)
    assert not may_create_projects(user)
    assert sign_up(path, fresh_name())[1].status_code == 410


@pytest.mark.parametrize("end", ["expiry", "revoking", "inviter removed", "inviter demoted"])
def test_ended_invitation_lets_nobody_in(project, end):
    owner, other, guest = member(project), member(project), member()
    invitation = invite(owner, project, "owner")
    {
        "expiry": lambda: project.member_invitations.update(expires=PAST),
        "revoking": lambda: act(other, project, f"/invitations/{invitation.pk}/revoke"),
        "inviter removed": lambda: act(other, project, f"{place(owner)}/remove"),
        "inviter demoted": lambda: act(other, project, f"{place(owner)}/role", role="reviewer"),
    }[end]()

    assert web_client(guest).post(invitation.get_absolute_url()).status_code == 410
    assert role_of(guest, project) is None


def test_invitation_raises_a_role_but_is_not_used_up_by_somebody_above_it(project):
    owner, researcher = member(project), member(project, "researcher")
    path = invite(owner, project).get_absolute_url()
    for user in (owner, researcher):
        web_client(user).post(path)
    assert [role_of(user, project) for user in (owner, researcher)] == ["owner", "reviewer"]


def test_of_those_who_accept_at_once_one_gets_an_account(project):
    invitation, names = invite(member(project), project), [fresh_name() for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        for name in names:
            pool.submit(members.join_with_new_account, invitation, name, "")
    assert User.objects.filter(username__in=names).count() == 1
    assert project.memberships.count() == 2


def test_names_that_could_pass_for_somebody_else_are_refused(project):
    owner = member(project)
    path = invite(owner, project).get_absolute_url()
    for name in (owner.username.upper(), "Admin", "ａｄｍｉｎ", "someone@mail.example", "<b>", "a\0"):
        assert sign_up(path, name)[1].status_code == 200
    assert project.memberships.count() == 1


def test_invitation_link_is_shown_to_its_maker_only(project):
    owner = member(project)
    code, tab = invite(owner, project).code, f"/projects/{project.slug}/members"
    assert code in web_client(owner).get(tab).text
    assert code not in web_client(member(project)).get(tab).text


def test_mailed_invitation_is_seen_by_no_owner_and_proves_the_address(project, outbox):
    name = fresh_name()
    address = f"{name}@mail.example"
    page = act(member(project), project, role="researcher", days=1, mailed_to=address)

    assert outbox[0].to == [address]
    assert link_in(outbox[0].body).startswith("http://crowd.example/invitations/")
    assert path_in(outbox[0].body) not in page.text
    sign_up(path_in(outbox[0].body), name)
    assert User.objects.get(username=name).email == address


def test_mailed_invitation_takes_no_address_from_another_account(project, outbox):
    holder, name = person_with_password(), fresh_name()
    sign_up(invite(member(project), project, mailed_to=holder.email).get_absolute_url(), name)
    assert User.objects.get(username=name).email == ""


def test_invitation_that_cannot_be_mailed_is_not_left_open(project, outbox):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host, port = deaf.getsockname()
        smtp = "django.core.mail.backends.smtp.EmailBackend"
        with override_settings(EMAIL_BACKEND=smtp, EMAIL_HOST=host, EMAIL_PORT=port):
            page = act(member(project), project, role="owner", days=1, mailed_to="a@mail.example")
    assert "could not be sent" in page.text
    assert not project.member_invitations.exists()


def test_last_owner_can_neither_leave_nor_step_down(project):
    owner, reviewer = member(project), member(project, "reviewer")
    assert "needs an owner" in act(owner, project, f"{place(owner)}/remove").text
    assert "needs an owner" in act(owner, project, f"{place(owner)}/role", role="reviewer").text

    act(owner, project, f"{place(reviewer)}/role", role="owner")
    assert act(owner, project, f"{place(owner)}/remove").request["PATH_INFO"] == "/"
    assert [role_of(user, project) for user in (owner, reviewer)] == [None, "owner"]


def test_owners_who_remove_each_other_at_once_leave_one(project):
    first, second = member(project), member(project)
    with ThreadPoolExecutor(2) as pool:
        pairs = [(first.membership_set.get(), second), (second.membership_set.get(), first)]
        results = [pool.submit(members.remove_member, *pair) for pair in pairs]
    assert project.memberships.count() == 1
    assert sum(isinstance(result.exception(), InputError) for result in results) == 1


def test_operator_who_removes_the_last_owner_takes_their_place(project):
    operator = account(OPERATOR)
    act(operator, project, f"{place(member(project))}/remove")
    assert list(project.memberships.values_list("user", "role")) == [(operator.pk, "owner")]


def test_owner_reaches_nothing_of_another_project_by_its_id(project):
    other = create_project(fresh_name())
    owner, guest = member(project), member(other, "researcher")
    invitation, link = invite(member(other), other), members.add_workers_link(other, None)
    for path in (f"{place(guest)}/remove", f"{place(guest)}/role", f"/links/{link.pk}/revoke"):
        assert act(owner, project, path, role="owner").status_code == 404
    act(owner, project, f"/invitations/{invitation.pk}/revoke")
    assert other.member_invitations.exists()


def test_role_that_does_not_exist_is_refused(project):
    guest = member(project, "researcher")
    assert act(member(project), project, f"{place(guest)}/role", role="king").status_code == 400


def test_workers_link_admits_until_it_expires_or_is_revoked(project):
    owner = member(project)
    act(owner, project, "/links", days=1)
    link = project.invitations.get()

    def admits():
        reply = web_client().post(f"/api/v1/invitations/{link.code}/join", {}, "application/json")
        return reply.status_code == 200

    assert timedelta(hours=23) < link.expires - timezone.now() <= timedelta(days=1)
    assert admits()
    project.invitations.update(expires=PAST)
    assert not admits()
    act(owner, project, f"/links/{link.pk}/expiry", days=0)
    assert admits()
    assert link.code not in act(owner, project, f"/links/{link.pk}/revoke").text
    assert not admits()


def test_simulation_takes_no_people_of_its_own(project):
    copy, owner = create_project(fresh_name()), member(project)
    copy.simulates = project
    copy.save()
    assert act(owner, copy, "/links", days=0).request["PATH_INFO"] == f"/projects/{project.slug}/members"
    assert not copy.invitations.exists()


def test_invite_command_makes_each_kind_of_link(project):
    assert command("invite", project.slug) == command("invite", project.slug)
    code = command("invite", project.slug, "--days", 2).strip().rpartition("/")[2]
    assert project.invitations.get(code=code).expires

    guest = member()
    web_client(guest).post(path_in(command("invite", project.slug, "--role", "researcher")))
    assert role_of(guest, project) == "researcher"
    with pytest.raises(CommandError, match="1 to 365 days"):
        command("invite", project.slug, "--days", 0)
