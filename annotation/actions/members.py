"""A project's members, invitations to become one, and workers' links."""

from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from annotation.actions.accounts import create_account
from annotation.actions.changes import lock_project, note_change
from annotation.database import writing
from annotation.errors import InputError, NotFound
from annotation.models import Invitation, Membership, Project, Role
from annotation.models.members import MemberInvitation
from annotation.queries.access import has_at_least

INVITATION_DAYS = 7
LONGEST_DAYS = 365


def invite_member(
    project: Project,
    inviter: User,
    role: str,
    days: int = INVITATION_DAYS,
    note: str = "",
    mailed_to: str = "",
) -> MemberInvitation:
    _refuse_simulation(project)
    with writing():
        return project.member_invitations.create(
            inviter=inviter, role=Role(role), expires=_in_days(days), note=note, mailed_to=mailed_to
        )


def revoke_invitation(invitation: MemberInvitation) -> None:
    with writing():
        invitation.delete()


def accept_invitation(invitation: MemberInvitation, user: User) -> None:
    """Somebody who has the role already, like an owner who tries the link, neither uses it up nor sinks."""
    project = invitation.project
    with writing():
        if has_at_least(user, project, invitation.role):
            return
        deleted, _ = MemberInvitation.objects.usable().filter(pk=invitation.pk).delete()
        if not deleted:
            raise NotFound("This invitation is no longer open.")
        project.memberships.update_or_create(user=user, defaults={"role": invitation.role})
        note_change(project)


def join_with_new_account(
    invitation: MemberInvitation, name: str, full_name: str, password_hash: str = ""
) -> User:
    with writing():
        user = create_account(
            name, full_name=full_name, password_hash=password_hash, email=invitation.mailed_to
        )
        accept_invitation(invitation, user)
        return user


def change_role(membership: Membership, role: str, by: User) -> None:
    with writing():
        if role != Role.OWNER:
            _end_ownership(membership, by)
        Membership.objects.filter(pk=membership.pk).update(role=Role(role))
        note_change(membership.project)


def remove_member(membership: Membership, by: User) -> None:
    with writing():
        _end_ownership(membership, by)
        membership.delete()
        note_change(membership.project)


def _end_ownership(membership: Membership, by: User) -> None:
    """Keeps an owner in the project, and takes away the invitations that would let this one back in."""
    project = lock_project(membership.project_id)  # two owners may remove each other
    owners = project.memberships.filter(role=Role.OWNER)
    if not owners.filter(pk=membership.pk).exists():
        return
    if not owners.filter(user__is_active=True).exclude(pk=membership.pk).exists():
        if not by.is_superuser or by.pk == membership.user_id:
            raise InputError("A project needs an owner. Make somebody else an owner first.")
        project.memberships.update_or_create(user=by, defaults={"role": Role.OWNER})
    project.member_invitations.filter(inviter=membership.user_id).delete()


def add_workers_link(project: Project, days: int | None) -> Invitation:
    """With `days` None it never expires."""
    _refuse_simulation(project)
    with writing():
        note_change(project)
        return project.invitations.create(expires=None if days is None else _in_days(days))


def expire_workers_link(link: Invitation, days: int | None) -> None:
    _change_link(link, expires=None if days is None else _in_days(days))


def revoke_workers_link(link: Invitation) -> None:
    """Nobody else can join through it. Those who have joined work on."""
    _change_link(link, revoked=True)


def _change_link(link: Invitation, **values: object) -> None:
    with writing():
        Invitation.objects.filter(pk=link.pk).update(**values)
        note_change(link.project)


def _in_days(days: int) -> datetime:
    if not 1 <= days <= LONGEST_DAYS:
        raise InputError(f"A link can last from 1 to {LONGEST_DAYS} days, not {days}.")
    return timezone.now() + timedelta(days=days)


def _refuse_simulation(project: Project) -> None:
    if project.simulates_id:
        raise InputError(f"{project.slug} is a simulation. Invite people to the project that it copies.")
