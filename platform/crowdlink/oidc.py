"""Signing in through an OpenID Connect provider. allauth speaks the protocol; who gets in is decided here.

An identity is the provider's subject. Its mail address is not even asked for, so it can claim no account.
"""

import logging
import re
from itertools import count
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from allauth.socialaccount.providers.openid_connect.views import callback
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from annotation.actions.accounts import name_is_taken
from annotation.actions.members import accept_invitation, join_with_new_account
from annotation.database import writing
from annotation.errors import InputError
from annotation.models.members import MemberInvitation
from annotation.views.account_forms import LONGEST_NAME, GuardedForm, signed_in

logger = logging.getLogger(__name__)


class Adapter(DefaultSocialAccountAdapter):
    """Both hooks end the request, so none of allauth's own sign-up and sign-in pages is ever reached."""

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        purpose = sociallogin.state["data"]
        try:
            if "connect" in purpose:
                response = _connect(request, sociallogin, purpose["connect"])
            else:
                response = _sign_in(request, sociallogin, purpose["invitation"], purpose["next"])
        except InputError as error:
            response = _refusal(request, str(error))
        raise ImmediateHttpResponse(response)

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        if details.get("exception"):
            logger.error("Signing in through OIDC_ISSUER failed: %s", details["exception"])
        reason = f"Signing in with {settings.OIDC_NAME} was cancelled or did not work. Please try again."
        raise ImmediateHttpResponse(_refusal(request, reason))


def _refusal(request: HttpRequest, reason: str) -> HttpResponse:
    messages.error(request, reason)
    return redirect("account" if request.user.is_authenticated else "sign-in")


def _connect(request: HttpRequest, identity: SocialLogin, user_id: int) -> HttpResponse:
    if request.user.pk != user_id:
        raise InputError("You were signed out meanwhile. Please sign in and try again.")
    if identity.is_existing and identity.user.pk != user_id:
        raise InputError(f"That {settings.OIDC_NAME} identity belongs to another account.")
    _attach(identity, signed_in(request))
    messages.success(request, f"You can sign in with {settings.OIDC_NAME}.")
    return redirect("account")


def _sign_in(request: HttpRequest, identity: SocialLogin, code: str, next_path: str) -> HttpResponse:
    invitation = MemberInvitation.objects.usable().filter(code=code).first()
    user = identity.user
    if identity.is_existing:
        if not user.is_active:
            raise InputError("This account is switched off.")
        if invitation:
            accept_invitation(invitation, user)
    elif invitation:
        with writing():
            full_name = user.get_full_name()[:LONGEST_NAME]
            user = join_with_new_account(invitation, _free_name(user.username), full_name)
            _attach(identity, user)
    else:
        raise InputError(
            f"No account here is connected to your {settings.OIDC_NAME} identity. Ask a project's owner for "
            "an invitation, or sign in another way and connect it on your account page."
        )
    login(request, user)
    return redirect(invitation.project if invitation else next_path)


def _attach(identity: SocialLogin, user: User) -> None:
    with writing():
        identity.account.user = user
        identity.account.save()


def _free_name(suggested: str) -> str:
    stem = re.sub(r"[^\w.+-]", "", User.normalize_username(suggested).partition("@")[0])[:40] or "member"
    names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
    return next(name for name in names if not name_is_taken(name))


def _leave_for_provider(request: HttpRequest, **purpose: object) -> HttpResponse:
    response = (
        get_adapter().get_provider(request, settings.OIDC_ISSUER).redirect(request, "login", data=purpose)
    )
    if response["Location"].startswith("/"):  # a refusal: the provider cannot be reached
        return response
    # The content security policy stops a form's redirect to another site, but not a page's refresh.
    context = {"provider": settings.OIDC_NAME, "url": response["Location"]}
    page = render(request, "accounts/leaving.html", context)
    page["Refresh"] = f"0; url={response['Location']}"
    return page


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    next_path = request.POST.get("next", "")
    if not (next_path.startswith("/") and url_has_allowed_host_and_scheme(next_path, None)):
        next_path = "/"
    return _leave_for_provider(request, invitation=request.POST.get("invitation", ""), next=next_path)


@login_required
def connection(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    identities = SocialAccount.objects.filter(user=user, provider=settings.OIDC_ISSUER)
    form = GuardedForm(request, request.POST or None)
    if form.is_valid():
        if "disconnect" not in request.POST:
            return _leave_for_provider(request, connect=user.pk)
        if not user.has_usable_password():
            return _refusal(request, "Choose a password first, or you could not sign in again.")
        with writing():
            identities.delete()
        messages.success(request, f"Your account is disconnected from {settings.OIDC_NAME}.")
        return redirect("account")
    context = {"form": form, "provider": settings.OIDC_NAME, "connected": identities.exists()}
    return render(request, "accounts/connection.html", context)


urlpatterns = [
    path("sign-in/oidc", start, name="oidc"),
    path("sign-in/oidc/callback", callback, {"provider_id": settings.OIDC_ISSUER}, "openid_connect_callback"),
    path("account/oidc", connection, name="oidc-connection"),
]
