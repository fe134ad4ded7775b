"""Inviting a member, by a link or by mail."""

from typing import Any

from django.contrib.auth.models import User

from annotation.actions import members
from annotation.actions.attempts import count_mail
from annotation.errors import InputError
from annotation.models import Project, Role
from annotation.models.members import MemberInvitation
from annotation.views import mail

ROLE_POWERS: dict[str, str] = {
    Role.OWNER: "runs the study: its data, settings, pay, workers and members",
    Role.REVIEWER: "reads and exports the data, and decides the hard cases",
    Role.RESEARCHER: "reads and exports the data",
}


def invite(project: Project, inviter: User, mailed_to: str = "", **terms: Any) -> MemberInvitation:
    """One that cannot be mailed is revoked."""
    if mailed_to:
        count_mail(inviter)
    invitation = members.invite_member(project, inviter, mailed_to=mailed_to, **terms)
    if mailed_to:
        try:
            context = {"invitation": invitation, "powers": ROLE_POWERS[invitation.role]}
            mail.send(mail.compose("invitation", mailed_to, invitation.get_absolute_url(), **context))
        except InputError:
            members.revoke_invitation(invitation)
            raise
    return invitation
