"""Rate limits on guessing passwords and on causing mail.

The tight ones are for one account. Those for a whole address are wide, as a lecture hall may share it.
"""

from datetime import timedelta
from math import ceil
from typing import NamedTuple

from django.contrib.auth.models import User
from django.utils import timezone
from django.utils.crypto import salted_hmac

from annotation.database import writing
from annotation.errors import InputError
from annotation.models.members import Attempt


class TooManyAttempts(InputError):
    pass


class Limit(NamedTuple):
    name: str
    attempts: int
    minutes: int


GUESSES_AT_ACCOUNT_FROM_ADDRESS = Limit("guess", 10, 15)
GUESSES_AT_ACCOUNT = Limit("guess-account", 100, 60)
GUESSES_FROM_ADDRESS = Limit("guess-address", 500, 15)
RESETS_OF_ACCOUNT = Limit("reset-account", 3, 60)
RESETS_FROM_ADDRESS = Limit("reset-address", 200, 60)
MAILS_BY_ACCOUNT = Limit("mail", 100, 60)


def count_guess(name: str, address: str) -> list[Attempt]:
    """Call it before the password is checked, so that parallel guesses count, and `forgive` a right one."""
    return _count(
        {
            GUESSES_AT_ACCOUNT_FROM_ADDRESS: f"{address} {name}",
            GUESSES_AT_ACCOUNT: name,
            GUESSES_FROM_ADDRESS: address,
        }
    )


def count_reset(name: str, address: str) -> None:
    _count({RESETS_OF_ACCOUNT: name, RESETS_FROM_ADDRESS: address})


def count_mail(sender: User) -> None:
    _count({MAILS_BY_ACCOUNT: sender.username})


def forgive(attempts: list[Attempt]) -> None:
    with writing():
        Attempt.objects.filter(pk__in=[attempt.pk for attempt in attempts]).delete()


def _count(subjects: dict[Limit, str]) -> list[Attempt]:
    """A refused attempt is not counted: one person's hammering uses up nothing of their neighbours'."""
    now = timezone.now()
    attempts = []
    for limit, subject in subjects.items():
        # Hashed, because people type passwords into the field for their name.
        key = salted_hmac(limit.name, subject.upper().casefold(), algorithm="sha256").hexdigest()
        counted = Attempt.objects.filter(key=key, expires__gt=now).order_by("-expires")
        if oldest := counted[limit.attempts - 1 :].first():
            minutes = ceil((oldest.expires - now) / timedelta(minutes=1))
            wait = "a minute" if minutes == 1 else f"{minutes} minutes"
            raise TooManyAttempts(f"That was tried too often. Please try again in {wait}.")
        attempts.append(Attempt(key=key, expires=now + timedelta(minutes=limit.minutes)))
    with writing():
        Attempt.objects.filter(expires__lte=now).delete()
        return Attempt.objects.bulk_create(attempts)
