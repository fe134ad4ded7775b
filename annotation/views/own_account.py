"""A person's own name, mail address and password."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache

from annotation.actions import accounts
from annotation.actions.attempts import count_mail
from annotation.errors import InputError
from annotation.queries.access import may_create_projects
from annotation.views import mail
from annotation.views.account_forms import (
    LINK_SIGN_IN,
    ChangePasswordForm,
    EmailForm,
    FullNameForm,
    signed_in,
)


def save_name(request: HttpRequest, form: forms.Form) -> str:
    accounts.set_full_name(signed_in(request), form.cleaned_data["full_name"])
    return "Your name is saved."


def save_email(request: HttpRequest, form: forms.Form) -> str:
    user, email = signed_in(request), form.cleaned_data["email"]
    if not email:
        accounts.remove_email(user)
        return "Your account has no mail address."
    if email == user.email:
        return f"{email} is your address already."
    if not settings.SENDS_MAIL:
        raise InputError("This server sends no mail, so it cannot confirm an address.")
    count_mail(user)
    link = reverse("confirm-email", args=[accounts.email_proof(user, email)])
    mail.send(mail.compose("confirm", email, link, account=user))
    return f"A link is on its way to {email}. The address counts once you have opened it."


def save_password(request: HttpRequest, form: forms.Form) -> str:
    accounts.set_password(signed_in(request), form.cleaned_data["password"])
    update_session_auth_hash(request, signed_in(request))
    request.session.pop(LINK_SIGN_IN, None)
    return "Your password is saved, and other browsers are signed out."


SAVES = {"name": save_name, "email": save_email, "password": save_password}


@never_cache
@login_required
def account_page(request: HttpRequest) -> HttpResponse:
    user, sent = signed_in(request), request.POST.get("save", "")
    data = {sent: request.POST}
    parts = {
        "name": FullNameForm(data.get("name"), initial={"full_name": user.first_name}),
        "email": EmailForm(request, data.get("email"), initial={"email": user.email}, auto_id="email_%s"),
        "password": ChangePasswordForm(request, data.get("password")),
    }
    if (form := parts.get(sent)) and form.is_valid():
        try:
            messages.success(request, SAVES[sent](request, form))
            return redirect("account")
        except InputError as error:
            form.add_error(None, str(error))
    context = {
        "forms": parts,
        "sends_mail": settings.SENDS_MAIL,
        "provider": settings.OIDC_NAME,
        "creates_projects": may_create_projects(user),
    }
    return render(request, "accounts/account.html", context)


@never_cache
@login_required
def confirm_email(request: HttpRequest, proof: str) -> HttpResponse:
    user = signed_in(request)
    try:
        if request.method != "POST":
            return render(request, "accounts/confirm.html", {"email": accounts.proven_email(user, proof)})
        accounts.confirm_email(user, proof)
        messages.success(request, f"{user.email} is your address.")
    except InputError as error:
        messages.error(request, str(error))
    return redirect("account")


urlpatterns = [
    path("account", account_page, name="account"),
    path("account/mail/<str:proof>", confirm_email, name="confirm-email"),
]
