"""Making, using and revoking API tokens."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from annotation.database import writing
from annotation.errors import InputError
from annotation.models import Project
from annotation.models.tokens import Access, Token
from annotation.queries.access import role_of
from annotation.queries.workers import token_digest

PREFIX = "clk_"  # lets people and secret scanners tell what it is
OPENING_CHARACTERS = 10
NAME_CHARACTERS = 100
LONGEST_DAYS = 3650
MOST_TOKENS = 100  # of one account
USE_NOTED_EVERY = timedelta(minutes=1)  # so that reading seldom waits for the database's writer


def create_token(
    user: User, scope: str, project: Project | None = None, name: str = "", days: int | None = None
) -> str:
    """The secret, which is not stored. With `days` None it never expires."""
    if not user.is_active:
        raise InputError(f"The account {user.username} is switched off.")
    if project and role_of(user, project) is None:
        raise InputError(f"{user.username} is no member of {project.slug}.")
    if days is not None and not 1 <= days <= LONGEST_DAYS:
        raise InputError(f"A token can last from 1 to {LONGEST_DAYS:,} days, not {days}.")
    if len(name) > NAME_CHARACTERS:
        raise InputError(f"A token's name can have up to {NAME_CHARACTERS} characters.")
    secret = PREFIX + secrets.token_hex(24)
    with writing():
        if user.api_tokens.count() >= MOST_TOKENS:
            raise InputError(f"An account can have {MOST_TOKENS} tokens. Revoke one first.")
        user.api_tokens.create(
            project=project,
            scope=Access(scope),
            name=name,
            digest=token_digest(secret),
            opening=secret[:OPENING_CHARACTERS],
            expires=None if days is None else timezone.now() + timedelta(days=days),
        )
    return secret


def revoke_tokens(tokens: QuerySet[Token]) -> bool:
    """Whether there were any."""
    with writing():
        return tokens.delete()[0] > 0


def note_use(token: Token) -> None:
    now = timezone.now()
    if token.last_used is None or now - token.last_used > USE_NOTED_EVERY:
        token.last_used = now
        with writing():
            Token.objects.filter(pk=token.pk).update(last_used=now)
