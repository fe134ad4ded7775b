"""Where an invited person arrives."""

from http import HTTPStatus

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache

from annotation.actions.members import accept_invitation, join_with_new_account
from annotation.errors import InputError
from annotation.models.members import MemberInvitation
from annotation.queries.access import has_at_least
from annotation.views.account_forms import NewAccountForm
from annotation.views.inviting import ROLE_POWERS


@never_cache
def invitation_page(request: HttpRequest, code: str) -> HttpResponse:
    invitation = MemberInvitation.objects.usable().filter(code=code).first()
    if invitation is None:
        return render(request, "members/closed.html", status=HTTPStatus.GONE)
    user, form = request.user, NewAccountForm(request.POST or None)
    form.fields["password"].label = "Password"
    try:
        if request.method == "POST" and isinstance(user, User):
            accept_invitation(invitation, user)
            return redirect(invitation.project)
        if form.is_valid():
            name, full_name, password = (form.cleaned_data[key] for key in ("name", "full_name", "password"))
            login(request, join_with_new_account(invitation, name, full_name, make_password(password)))
            return redirect(invitation.project)
    except InputError as error:  # somebody was quicker to the name or the invitation
        messages.error(request, str(error))
        return redirect(invitation)
    context = {
        "invitation": invitation,
        "powers": ROLE_POWERS[invitation.role],
        "form": form,
        "has_role": has_at_least(user, invitation.project, invitation.role),
        "provider": settings.OIDC_NAME,
    }
    return render(request, "members/invitation.html", context)


urlpatterns = [path("invitations/<slug:code>", invitation_page)]
