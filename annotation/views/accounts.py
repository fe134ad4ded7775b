"""Signing in and out."""

from django.contrib.auth import login, views
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path


def sign_in_by_link(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    """It takes a click, so that a chat or mail program that previews the link does not use it up."""
    user = User.objects.filter(pk=user_id, is_active=True).first()
    if user is None or not default_token_generator.check_token(user, token):
        return render(request, "accounts/link.html", status=410)
    if request.method != "POST":
        return render(request, "accounts/link.html", {"account": user})
    login(request, user)
    return redirect("projects")


urlpatterns = [
    path("sign-in", views.LoginView.as_view(template_name="accounts/sign_in.html"), name="sign-in"),
    path("sign-in/<int:user_id>/<slug:token>", sign_in_by_link),
    path("sign-out", views.LogoutView.as_view(), name="sign-out"),
]
