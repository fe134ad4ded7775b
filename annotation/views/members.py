"""The Members tab: roles, invitations and workers' links."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils import timezone
from django.views.decorators.cache import never_cache

from annotation.actions import members
from annotation.errors import InputError
from annotation.models import Project, Role
from annotation.queries.access import role_of
from annotation.views.access import OWNERS, View, project_page, project_view
from annotation.views.account_forms import LONGEST_EMAIL, signed_in
from annotation.views.inviting import ROLE_POWERS, invite
from annotation.views.links import link_context

LIFETIMES = [(1, "in a day"), (7, "in a week"), (30, "in 30 days"), (90, "in 90 days")]


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.RESEARCHER)


class InviteForm(RoleForm):
    days = forms.TypedChoiceField(
        label="Expires", choices=LIFETIMES, coerce=int, initial=members.INVITATION_DAYS
    )
    note = forms.CharField(
        label="Who it is for",
        max_length=100,
        required=False,
        help_text="Optional, to tell invitations apart.",
        widget=forms.TextInput({"dir": "auto"}),
    )
    mailed_to = forms.EmailField(
        label="Send it to",
        max_length=LONGEST_EMAIL,
        required=False,
        help_text="A mail address. Leave it empty to get a link.",
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        if not settings.SENDS_MAIL:
            del self.fields["mailed_to"]


class ExpiryForm(forms.Form):
    days = forms.TypedChoiceField(choices=[(0, "never"), *LIFETIMES], coerce=int)


def _chosen(form: forms.Form) -> dict[str, Any]:
    """For forms of nothing but menus, which a browser cannot fill in wrongly."""
    if not form.is_valid():
        raise BadRequest
    return form.cleaned_data


def _tab(project: Project) -> str:
    return f"{project.get_absolute_url()}/members"


def _invite(request: HttpRequest, project: Project, form: InviteForm) -> str:
    invitation = invite(project, signed_in(request), **form.cleaned_data)
    if invitation.mailed_to:
        return f"The invitation is on its way to {invitation.mailed_to}."
    return "The invitation is ready. Copy its link below and send it to one person."


@never_cache
@project_view(OWNERS)
def members_page(request: HttpRequest, project: Project) -> HttpResponse:
    if project.simulates:
        messages.info(request, "A simulation has the members of the project that it copies, shown here.")
        return redirect(_tab(project.simulates))
    form = InviteForm(request.POST or None)
    if form.is_valid():
        try:
            messages.success(request, _invite(request, project, form))
            return redirect(_tab(project))
        except InputError as error:
            form.add_error(None, str(error))
    return project_page(
        request,
        project,
        "members/members.html",
        memberships=project.memberships.select_related("user").order_by("user__username"),
        invitations=project.member_invitations.select_related("inviter").order_by("-id"),
        links=project.invitations.filter(revoked=False).order_by("id"),
        form=form,
        powers=ROLE_POWERS,
        lifetimes=LIFETIMES,
        now=timezone.now(),
        **link_context(request),
    )


def button(act: Callable[..., str]) -> View:
    """An owner's write, which says what it did. Then comes the tab again, or the projects if it is gone."""

    @project_view(OWNERS)
    @wraps(act)
    def view(request: HttpRequest, project: Project, **ids: int) -> HttpResponse:
        if request.method == "POST":
            try:
                messages.success(request, act(request, project, **ids))
            except InputError as error:
                messages.error(request, str(error))
        return redirect(_tab(project) if role_of(request.user, project) in OWNERS else "projects")

    return view


@button
def change_role(request: HttpRequest, project: Project, member_id: int) -> str:
    membership = get_object_or_404(project.memberships, pk=member_id)
    role = _chosen(RoleForm(request.POST))["role"]
    members.change_role(membership, role, by=signed_in(request))
    return f"The role of {membership.user.username} is {role}."


@button
def remove_member(request: HttpRequest, project: Project, member_id: int) -> str:
    membership = get_object_or_404(project.memberships, pk=member_id)
    members.remove_member(membership, by=signed_in(request))
    return f"{membership.user.username} is no longer a member."


@button
def revoke_invitation(request: HttpRequest, project: Project, invitation_id: int) -> str:
    invitation = project.member_invitations.filter(pk=invitation_id).first()
    if invitation is None:
        raise InputError("That invitation was accepted or revoked already. Check the list of members.")
    members.revoke_invitation(invitation)
    return "The invitation is revoked."


@button
def add_link(request: HttpRequest, project: Project) -> str:
    members.add_workers_link(project, _chosen(ExpiryForm(request.POST))["days"] or None)
    return "The workers' link is ready."


@button
def expire_link(request: HttpRequest, project: Project, link_id: int) -> str:
    link = get_object_or_404(project.invitations, pk=link_id)
    members.expire_workers_link(link, _chosen(ExpiryForm(request.POST))["days"] or None)
    return "The link's expiry is changed."


@button
def revoke_link(request: HttpRequest, project: Project, link_id: int) -> str:
    members.revoke_workers_link(get_object_or_404(project.invitations, pk=link_id))
    return "The link is revoked. Workers who have joined can go on."


TAB = "projects/<slug:slug>/members"
urlpatterns = [
    path(TAB, members_page),
    path(f"{TAB}/<int:member_id>/role", change_role),
    path(f"{TAB}/<int:member_id>/remove", remove_member),
    path(f"{TAB}/invitations/<int:invitation_id>/revoke", revoke_invitation),
    path(f"{TAB}/links", add_link),
    path(f"{TAB}/links/<int:link_id>/expiry", expire_link),
    path(f"{TAB}/links/<int:link_id>/revoke", revoke_link),
]
