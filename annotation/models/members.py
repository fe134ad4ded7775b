"""Inviting people to a project's roles, and counting attempts to get in."""

from typing import Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from annotation.models.projects import Project, Role, new_code


class MemberInvitationQuerySet(models.QuerySet["MemberInvitation"]):
    def usable(self) -> Self:
        return self.filter(expires__gt=timezone.now(), inviter__is_active=True)


class MemberInvitation(models.Model):
    """One role for one person. Accepting or revoking it deletes it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="member_invitations")
    inviter = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    role = models.CharField(max_length=10, choices=Role)
    code = models.CharField(max_length=40, unique=True, default=new_code)
    note = models.CharField(max_length=100, blank=True)
    # The link went to this address and is shown to nobody, so having it proves the address.
    mailed_to = models.EmailField(blank=True)
    expires = models.DateTimeField()

    objects = MemberInvitationQuerySet.as_manager()

    def get_absolute_url(self) -> str:
        return f"/invitations/{self.code}"


class Attempt(models.Model):
    """Counts towards a rate limit until it expires. All web processes share these, across restarts."""

    key = models.CharField(max_length=64, db_index=True)
    expires = models.DateTimeField(db_index=True)
