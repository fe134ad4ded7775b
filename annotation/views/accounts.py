"""Signing in and out, and getting back in without the password."""

import time
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, views
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import NON_FIELD_ERRORS
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.html import format_html
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRefresh

from annotation.actions.accounts import set_password
from annotation.actions.attempts import TooManyAttempts, count_reset
from annotation.queries.access import find_account
from annotation.views import mail
from annotation.views.account_forms import LINK_SIGN_IN, NewPasswordForm, ResetForm, SignInForm, address_of


class SignIn(views.LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if "HX-Request" in request.headers:  # a session ended under an open page: this is not a part of it
            return HttpResponseClientRefresh()
        return super().get(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(provider=settings.OIDC_NAME, **kwargs)

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error(NON_FIELD_ERRORS, "too_many"):
            response.status_code = HTTPStatus.TOO_MANY_REQUESTS
        return response


def _holder_of(user_id: int, token: str) -> User | None:
    user = User.objects.filter(pk=user_id, is_active=True).first()
    return user if default_token_generator.check_token(user, token) else None


def _used_link(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/used_link.html", status=HTTPStatus.GONE)


@never_cache
def sign_in_by_link(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    """It takes a click, so that a chat or mail program that previews the link does not use it up."""
    user = _holder_of(user_id, token)
    if user is None:
        return _used_link(request)
    if request.method != "POST":
        return render(request, "accounts/link.html", {"account": user})
    login(request, user)
    request.session[LINK_SIGN_IN] = time.time()
    hint = '<a href="{}#password">Choose a password</a> to sign in again without a link.'
    messages.info(request, format_html(hint, reverse("account")))
    return redirect("projects")


def ask_for_reset(request: HttpRequest) -> HttpResponse:
    """It answers alike whether or not the account exists."""
    form = ResetForm(request.POST or None)
    context = {"form": form, "sends_mail": settings.SENDS_MAIL}
    if not (settings.SENDS_MAIL and form.is_valid()):
        return render(request, "accounts/reset.html", context)
    try:
        count_reset(form.cleaned_data["name"], address_of(request))
    except TooManyAttempts as error:
        form.add_error(None, str(error))
        return render(request, "accounts/reset.html", context, status=HTTPStatus.TOO_MANY_REQUESTS)
    user = find_account(form.cleaned_data["name"])
    if user and user.is_active and user.email:
        link = reverse("reset", args=[user.pk, default_token_generator.make_token(user)])
        mail.send_unnoticed(mail.compose("reset", user.email, link, account=user))
    return render(request, "accounts/reset.html", {"sent": True})


@never_cache
def reset_password(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    user = _holder_of(user_id, token)
    if user is None:
        return _used_link(request)
    form = NewPasswordForm(request.POST or None)
    if not form.is_valid():
        return render(request, "accounts/new_password.html", {"form": form, "account": user})
    set_password(user, form.cleaned_data["password"])
    login(request, user)
    messages.success(request, "Your password is changed, and other browsers are signed out.")
    return redirect("projects")


urlpatterns = [
    path("sign-in", SignIn.as_view(), name="sign-in"),
    path("sign-in/<int:user_id>/<slug:token>", sign_in_by_link),
    path("sign-in/reset", ask_for_reset, name="ask-for-reset"),
    path("sign-in/reset/<int:user_id>/<slug:token>", reset_password, name="reset"),
    path("sign-out", views.LogoutView.as_view(), name="sign-out"),
]
