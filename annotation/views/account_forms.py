"""The forms that ask for a name, an address or a password."""

import time
from typing import Any, cast

from django import forms
from django.contrib.auth.forms import AuthenticationForm, UsernameField
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.validators import RegexValidator
from django.http import HttpRequest

from annotation.actions.accounts import name_is_taken
from annotation.actions.attempts import TooManyAttempts, count_guess, forgive
from annotation.queries.access import find_account

LONGEST_NAME = 150
LONGEST_EMAIL = 254
LINK_SIGN_IN = "signed-in-by-link"  # when, in the session
LINK_GRACE_SECONDS = 30 * 60


def signed_in(request: HttpRequest) -> User:
    """The user of a view that requires one."""
    return cast(User, request.user)


def address_of(request: HttpRequest) -> str:
    return request.META.get("REMOTE_ADDR", "")


def password_field(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1000, widget=widget, help_text=help_text)


class SignInForm(AuthenticationForm):
    username = UsernameField(
        label="Account name or mail address", widget=forms.TextInput({"autofocus": True})
    )
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That name and password do not go together.",
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        name = cast(UsernameField, self.fields["username"])
        name.max_length = name.widget.attrs["maxlength"] = LONGEST_EMAIL

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        name = self.cleaned_data["username"]
        try:
            attempts = count_guess(name, address_of(cast(HttpRequest, self.request)))
        except TooManyAttempts as error:
            raise forms.ValidationError(str(error), "too_many") from None
        if user := find_account(name):
            self.cleaned_data["username"] = user.username
        cleaned = super().clean()
        forgive(attempts)
        return cleaned


class ResetForm(forms.Form):
    name = UsernameField(label="Account name or mail address", max_length=LONGEST_EMAIL)


class FullNameForm(forms.Form):
    full_name = forms.CharField(
        label="Your name",
        max_length=LONGEST_NAME,
        required=False,
        help_text="What the other members of your projects see.",
        widget=forms.TextInput({"autocomplete": "name", "dir": "auto"}),
    )


class NewPasswordForm(forms.Form):
    password = password_field("New password", "new-password", "At least 10 characters, and not a common one.")
    again = password_field("The password again", "new-password")

    def clean_password(self) -> str:
        validate_password(self.cleaned_data["password"])
        return self.cleaned_data["password"]

    def clean_again(self) -> str:
        again = self.cleaned_data["again"]
        if again != self.cleaned_data.get("password", again):
            raise forms.ValidationError("The two passwords differ.")
        return again


class NewAccountForm(FullNameForm, NewPasswordForm):
    name = UsernameField(
        label="Account name",
        max_length=LONGEST_NAME,
        help_text="You will sign in with it.",
        # Without @, a name cannot stand in the way of somebody who signs in by their address.
        validators=[RegexValidator(r"^[\w.+-]+\Z", "Use letters, digits and the signs . + - _ only.")],
    )
    field_order = ["full_name", "name"]

    def clean_name(self) -> str:
        if name_is_taken(self.cleaned_data["name"]):
            raise forms.ValidationError("This name is taken. If it is yours, sign in instead.")
        return self.cleaned_data["name"]


class GuardedForm(forms.Form):
    """For a change that could give the account away: an unattended browser is not enough for it."""

    current = password_field("Current password", "current-password")
    field_order = ["current"]

    def __init__(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.user, self.address = signed_in(request), address_of(request)
        came_by_link = time.time() - request.session.get(LINK_SIGN_IN, 0) < LINK_GRACE_SECONDS
        if came_by_link or not self.user.has_usable_password():
            del self.fields["current"]

    def clean_current(self) -> None:
        try:
            attempts = count_guess(self.user.username, self.address)
        except TooManyAttempts as error:
            raise forms.ValidationError(str(error)) from None
        if not self.user.check_password(self.cleaned_data["current"]):
            raise forms.ValidationError("That is not your password.")
        forgive(attempts)


class ChangePasswordForm(GuardedForm, NewPasswordForm):
    pass


class EmailForm(GuardedForm):
    email = forms.EmailField(
        label="Mail address",
        max_length=LONGEST_EMAIL,
        required=False,
        help_text="For signing in, and for a link if you forget your password. Empty for none.",
        widget=forms.EmailInput({"autocomplete": "email"}),
    )
    field_order = ["email"]
