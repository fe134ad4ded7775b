"""Accounts. The operator makes them, or an invitation does: nobody can sign up unasked.

An account's `email` is empty or proven, because a link sent there sets its password.
"""

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core import signing
from django.core.exceptions import ValidationError

from annotation.database import writing
from annotation.errors import InputError

OPERATOR = "admin"


def account(name: str) -> User:
    """The account of this name. One that is made here has no password, and may create projects."""
    with writing():
        user = User.objects.filter(username__iexact=User.normalize_username(name)).first()
        if user is None and name.lower() == OPERATOR:
            user = User.objects.create_superuser(OPERATOR)
        return user or create_account(name, creates_projects=True)


def name_is_taken(name: str) -> bool:
    return name.lower() == OPERATOR or User.objects.filter(username__iexact=name).exists()


def create_account(
    name: str,
    *,
    full_name: str = "",
    password_hash: str = "",
    email: str = "",
    creates_projects: bool = False,
) -> User:
    """`email` must be proven. It is left out where another account has it."""
    name = User.normalize_username(name)
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError:
        raise InputError("An account's name is up to 150 letters, digits and the signs @ . + - _") from None
    with writing():
        if name_is_taken(name):
            raise InputError(f"The name {name} is taken.")
        return User.objects.create(
            username=name,
            first_name=full_name,
            email="" if User.objects.filter(email__iexact=email).exists() else email,
            password=password_hash or make_password(None),
            is_staff=creates_projects,
        )


def sign_in_path(user: User) -> str:
    """The token covers the time of the last sign-in, so using it ends it."""
    if not user.is_active:
        raise InputError(f"The account {user.username} is switched off. The Accounts page switches it on.")
    return f"/sign-in/{user.pk}/{default_token_generator.make_token(user)}"


def set_full_name(user: User, full_name: str) -> None:
    _change(user, first_name=full_name)


def set_password(user: User, password: str) -> None:
    """This ends the account's sessions, and its sign-in and reset links."""
    _change(user, password=make_password(password))


def allow_projects(user: User, allowed: bool) -> None:
    _change(user, is_staff=allowed)


def switch_account(user: User, on: bool) -> None:
    if user.is_superuser and not on:
        raise InputError("The operator's account cannot be switched off.")
    _change(user, is_active=on)


def email_proof(user: User, email: str) -> str:
    """A token to send to the address. It ends when the account's address or password changes."""
    return signing.dumps(email, salt=_proof_salt(user))


def proven_email(user: User, proof: str) -> str:
    try:
        return signing.loads(proof, salt=_proof_salt(user), max_age=settings.PASSWORD_RESET_TIMEOUT)
    except signing.BadSignature:
        raise InputError("This link is used, more than a day old, or for another account.") from None


def confirm_email(user: User, proof: str) -> None:
    email = proven_email(user, proof)
    with writing():
        if User.objects.exclude(pk=user.pk).filter(email__iexact=email).exists():
            raise InputError(f"{email} belongs to another account.")
        _change(user, email=email)


def remove_email(user: User) -> None:
    _change(user, email="")


def _proof_salt(user: User) -> str:
    return f"email {user.pk} {user.email} {user.password}"


def _change(user: User, **values: object) -> None:
    with writing():
        User.objects.filter(pk=user.pk).update(**values)
    user.refresh_from_db()
