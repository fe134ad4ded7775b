"""A link or an invitation lets somebody in, so even listing them takes the scope `write`."""

from http import HTTPStatus
from typing import Any

from django.conf import settings
from rest_framework import serializers

from annotation import models
from annotation.actions import members
from annotation.api.members import Calls, MemberView, one
from annotation.api.paging import Paging, paged
from annotation.errors import InputError
from annotation.models import Role
from annotation.models.members import MemberInvitation
from annotation.models.tokens import Access
from annotation.queries.browsing import Page, page_by_id
from annotation.views.access import OWNERS
from annotation.views.account_forms import LONGEST_EMAIL
from annotation.views.inviting import invite
from annotation.views.links import link_context

api = Calls("Members and links")


def days_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=members.LONGEST_DAYS, **options)


def public_address(view: MemberView, path: str) -> str:
    return f"{link_context(view.request)['origin']}{path}"


class Member(serializers.ModelSerializer):
    account = serializers.CharField(source="user.username")
    name = serializers.CharField(source="user.first_name")

    class Meta:
        model = models.Membership
        fields = ["id", "account", "name", "role"]


class NewRole(serializers.Serializer):
    role = serializers.ChoiceField(Role.values)


class Invitation(serializers.ModelSerializer):
    inviter = serializers.CharField(source="inviter.username")
    url = serializers.SerializerMethodField(help_text="Null if it was mailed, or if another owner made it.")

    class Meta:
        model = MemberInvitation
        fields = ["id", "role", "note", "inviter", "mailed_to", "expires", "url"]

    def get_url(self, invitation: MemberInvitation) -> str | None:
        if invitation.mailed_to or invitation.inviter_id != self.context["view"].user.pk:
            return None
        return public_address(self.context["view"], invitation.get_absolute_url())


class NewInvitation(NewRole):
    days = days_field(default=members.INVITATION_DAYS, help_text="Until it expires.")
    note = serializers.CharField(default="", allow_blank=True, max_length=100, help_text="Who it is for.")
    mailed_to = serializers.EmailField(required=False, max_length=LONGEST_EMAIL, help_text="Mail it there.")


class WorkerLink(serializers.ModelSerializer):
    url = serializers.SerializerMethodField()

    class Meta:
        model = models.Invitation
        fields = ["id", "code", "url", "created", "expires"]

    def get_url(self, link: models.Invitation) -> str:
        return public_address(self.context["view"], link.get_absolute_url())


class Lifetime(serializers.Serializer):
    days = days_field(default=None, allow_null=True, help_text="From now until it expires. Null: never.")


def _member(view: MemberView, member_id: int) -> models.Membership:
    return one(view.project.memberships.select_related("user"), "member", pk=member_id)


def _link(view: MemberView, link_id: int) -> models.Invitation:
    return one(view.project.invitations.filter(revoked=False), "workers' link", pk=link_id)


@api.add("GET", "members", OWNERS, query=Paging, reply=paged(Member))
def list_members(view: MemberView, cursor: int, limit: int) -> Page[models.Membership]:
    """List the members. A simulation has those of the project that it copies."""
    project = view.project.simulates or view.project
    return page_by_id(project.memberships.select_related("user"), cursor, limit)


@api.add("PUT", "members/<int:member_id>", OWNERS, body=NewRole, reply=Member)
def change_role(view: MemberView, member_id: int, role: str) -> models.Membership:
    """Change a member's role."""
    members.change_role(_member(view, member_id), role, by=view.user)
    return _member(view, member_id)


@api.add("DELETE", "members/<int:member_id>", OWNERS)
def remove_member(view: MemberView, member_id: int) -> None:
    """Remove a member. Their tokens no longer reach the project."""
    members.remove_member(_member(view, member_id), by=view.user)


@api.add("GET", "invitations", OWNERS, Access.WRITE, query=Paging, reply=paged(Invitation))
def list_invitations(view: MemberView, cursor: int, limit: int) -> Page[MemberInvitation]:
    """List the invitations that nobody has accepted."""
    return page_by_id(view.project.member_invitations.select_related("inviter"), cursor, limit)


@api.add("POST", "invitations", OWNERS, body=NewInvitation, reply=Invitation, status=HTTPStatus.CREATED)
def invite_member(view: MemberView, **terms: Any) -> MemberInvitation:
    """Invite one person to a role."""
    if "mailed_to" in terms and not settings.SENDS_MAIL:
        raise InputError("This server sends no mail. Leave out `mailed_to`, and pass the link on yourself.")
    return invite(view.project, view.user, **terms)


@api.add("DELETE", "invitations/<int:invitation_id>", OWNERS)
def revoke_invitation(view: MemberView, invitation_id: int) -> None:
    """Revoke an invitation."""
    members.revoke_invitation(one(view.project.member_invitations.all(), "invitation", pk=invitation_id))


@api.add("GET", "worker-links", OWNERS, Access.WRITE, query=Paging, reply=paged(WorkerLink))
def list_worker_links(view: MemberView, cursor: int, limit: int) -> Page[models.Invitation]:
    """List the links that workers join by."""
    return page_by_id(view.project.invitations.filter(revoked=False), cursor, limit)


@api.add("POST", "worker-links", OWNERS, body=Lifetime, reply=WorkerLink, status=HTTPStatus.CREATED)
def add_worker_link(view: MemberView, days: int | None) -> models.Invitation:
    """Make a link for workers."""
    return members.add_workers_link(view.project, days)


@api.add("PUT", "worker-links/<int:link_id>", OWNERS, body=Lifetime, reply=WorkerLink)
def expire_worker_link(view: MemberView, link_id: int, days: int | None) -> models.Invitation:
    """Change when a link expires."""
    members.expire_workers_link(_link(view, link_id), days)
    return _link(view, link_id)


@api.add("DELETE", "worker-links/<int:link_id>", OWNERS)
def revoke_worker_link(view: MemberView, link_id: int) -> None:
    """Revoke a link. Those who have joined work on."""
    members.revoke_workers_link(_link(view, link_id))


urlpatterns = api.urlpatterns()
