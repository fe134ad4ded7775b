"""Reads who comes from Prolific, and asks Prolific whether that is true."""

import logging
import os
import re
from collections.abc import Mapping
from functools import cache
from json import JSONDecodeError
from typing import NamedTuple

import jwt
import requests
from django.core import signing

from annotation.errors import InputError
from annotation.models.paying import PROLIFIC_ID, ProlificStudy

PARAMETERS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
QUERY = "&".join(f"{name}={{{{%{name}%}}}}" for name in PARAMETERS)
COMPLETION_URL = "https://app.prolific.com/submissions/complete?cc="
ISSUER = "https://www.prolific.com"
PAYABLE = {"RESERVED", "ACTIVE", "AWAITING REVIEW", "APPROVED"}
TIMEOUT_SECONDS = 8
CLOCK_SKEW_SECONDS = 30
TICKET_SECONDS = 24 * 60 * 60

logger = logging.getLogger(__name__)


class Unreachable(Exception):
    """Prolific gave no usable reply, which says nothing about the participant."""


class Arrival(NamedTuple):
    prolific_id: str
    submission_id: str
    verified: bool

    def ticket(self, project_id: int) -> str:
        """Stands for the arrival until they join: Prolific's signature expires while they read."""
        return signing.dumps(self, salt=f"arrival-{project_id}")

    @classmethod
    def from_ticket(cls, ticket: str, project_id: int, max_age: int | None = TICKET_SECONDS) -> "Arrival":
        try:
            return cls(*signing.loads(ticket, salt=f"arrival-{project_id}", max_age=max_age))
        except signing.BadSignature:
            raise InputError("This link is no longer valid. Open the study from Prolific again.") from None


def arrival(query: Mapping[str, str], study: ProlificStudy | None) -> Arrival:
    """Checks the parameters of a link as far as the study's set-up allows."""
    ids = {name: query.get(name, "") for name in PARAMETERS}
    if not all(re.match(PROLIFIC_ID, value) for value in ids.values()):
        raise InputError("The link lacks the ids that Prolific adds.")
    if study and study.study_id not in ("", ids["STUDY_ID"]):
        raise InputError("The link is for another study.")
    if study and study.audience:
        _check_signature(query.get("prolific_token", ""), study.audience, ids)
    if study and study.api_token:
        _check_submission(study.api_token, ids)
    return Arrival(ids["PROLIFIC_PID"], ids["SESSION_ID"], verified=bool(study and study.verifies))


def _api() -> str:
    return os.environ.get("CROWDLINK_PROLIFIC_URL", "https://api.prolific.com").rstrip("/")


@cache
def _keys(api: str) -> jwt.PyJWKClient:
    return jwt.PyJWKClient(f"{api}/.well-known/study/jwks.json", timeout=TIMEOUT_SECONDS)


def _check_signature(token: str, audience: str, ids: dict[str, str]) -> None:
    try:
        claims = jwt.decode(
            token,
            _keys(_api()).get_signing_key_from_jwt(token),
            algorithms=["RS256"],
            audience=audience,
            issuer=ISSUER,
            leeway=CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "prolific"]},
        )
    except (jwt.PyJWKClientConnectionError, JSONDecodeError) as error:
        logger.warning("Prolific's keys cannot be fetched: %s", error)
        raise Unreachable from error
    except jwt.PyJWTError as error:
        logger.warning("A link from Prolific was refused: %s", error)
        raise InputError("The link's signature is not valid.") from None
    if any(claims["prolific"].get(name) != value for name, value in ids.items()):
        raise InputError("The link was signed for someone else.")


def _check_submission(api_token: str, ids: dict[str, str]) -> None:
    try:
        response = requests.get(
            f"{_api()}/api/v1/submissions/{ids['SESSION_ID']}/",
            headers={"Authorization": f"Token {api_token}"},
            timeout=TIMEOUT_SECONDS,
        )
        if response.status_code == requests.codes.not_found:
            raise InputError("Prolific has no such submission.")
        response.raise_for_status()
        submission = response.json()
    except requests.RequestException as error:
        logger.warning("A submission cannot be looked up on Prolific: %s", error)
        raise Unreachable from error
    if (submission.get("participant"), submission.get("study_id")) != (ids["PROLIFIC_PID"], ids["STUDY_ID"]):
        raise InputError("The submission is someone else's.")
    if re.sub("[-_]", " ", submission.get("status", "")) not in PAYABLE:
        raise InputError("The submission has been closed on Prolific, so work on it would not be paid.")
