"""The operator's list of all accounts."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache

from annotation.actions import accounts
from annotation.errors import InputError
from annotation.views.links import link_context

LINK_FOR = "show-sign-in-link"  # an account's id, in the session until the next page


def _act(request: HttpRequest) -> None:
    name, action = request.POST.get("name", "").strip(), request.POST.get("action")
    if action == "create":
        request.session[LINK_FOR] = accounts.create_account(name, creates_projects=True).pk
        return
    user = get_object_or_404(User, username=name)
    match action:
        case "link":
            request.session[LINK_FOR] = user.pk
        case "allow" | "forbid":
            accounts.allow_projects(user, action == "allow")
            messages.success(
                request, f"{name} may {'now' if user.is_staff else 'no longer'} create projects."
            )
        case "on" | "off":
            accounts.switch_account(user, action == "on")
            messages.success(request, f"{name} is switched {action}.")
        case _:
            raise BadRequest


@never_cache
@login_required
def all_accounts(request: HttpRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied("Only the server's operator manages accounts.")
    if request.method == "POST":
        try:
            _act(request)
        except InputError as error:
            messages.error(request, str(error))
        return redirect("accounts")
    linked = User.objects.filter(pk=request.session.pop(LINK_FOR, 0), is_active=True).first()
    context = {
        "accounts": User.objects.annotate(projects=Count("membership")).order_by("-is_superuser", "username"),
        "linked": linked,
        "path": linked and accounts.sign_in_path(linked),
    }
    return render(request, "accounts/all.html", context | link_context(request))


urlpatterns = [path("accounts", all_accounts, name="accounts")]
