"""Accounts start without a password. A one-time link signs their owner in, who may then choose one."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError

from annotation.database import writing
from annotation.errors import InputError

OPERATOR = "admin"


def account(name: str) -> User:
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError as error:
        raise InputError(" ".join(error.messages)) from None
    with writing():
        defaults = {"password": make_password(None), "is_superuser": name == OPERATOR, "is_staff": True}
        return User.objects.get_or_create(username=name, defaults=defaults)[0]


def sign_in_path(user: User) -> str:
    """The token covers the time of the last sign-in, so using it ends it."""
    return f"/sign-in/{user.pk}/{default_token_generator.make_token(user)}"
