"""A person's API tokens."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.actions.tokens import NAME_CHARACTERS, create_token, revoke_tokens
from annotation.errors import InputError
from annotation.models import Project
from annotation.models.tokens import Access
from annotation.queries.access import projects_of
from annotation.views.account_forms import signed_in
from annotation.views.links import link_context
from annotation.views.members import LIFETIMES


class TokenForm(forms.Form):
    name = forms.CharField(
        label="What it is for",
        max_length=NAME_CHARACTERS,
        widget=forms.TextInput({"dir": "auto", "placeholder": "Such as: analysis notebook"}),
    )
    project = forms.ModelChoiceField(Project.objects.none(), required=False, empty_label="All your projects")
    scope = forms.ChoiceField(
        choices=Access.choices, initial=Access.READ, help_text="OpenRefine and GERBIL need a link token."
    )
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[*LIFETIMES, (365, "in a year"), ("", "never")],
        coerce=int,
        empty_value=None,
        required=False,
        initial=90,
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data)
        menu: Any = self.fields["project"]
        menu.queryset = projects_of(user).filter(simulates=None).order_by("title")


@never_cache
@login_required
def tokens_page(request: HttpRequest) -> HttpResponse:
    """A new token is shown in the reply itself, as a session or a message would store it."""
    user, context = signed_in(request), link_context(request)
    form = TokenForm(user, request.POST or None)
    if form.is_valid():
        try:
            context |= {"secret": create_token(user, **form.cleaned_data), "made": form.cleaned_data}
            form = TokenForm(user, None)
        except InputError as error:
            form.add_error(None, str(error))
    tokens = user.api_tokens.select_related("project").order_by("-id")
    context |= {"form": form, "tokens": tokens, "now": timezone.now()}
    return render(request, "accounts/tokens.html", context)


@login_required
@require_POST
def revoke(request: HttpRequest, token_id: int) -> HttpResponse:
    if revoke_tokens(signed_in(request).api_tokens.filter(pk=token_id)):
        messages.success(request, "The token is revoked.")
    return redirect("tokens")


urlpatterns = [
    path("account/tokens", tokens_page, name="tokens"),
    path("account/tokens/<int:token_id>/revoke", revoke, name="revoke-token"),
]
