"""Knowledge bases that are asked over HTTP."""

import re
from urllib.parse import urlsplit

from annotation.errors import InputError
from annotation.remote.calls import Caller, Say, allowed_host
from annotation.remote.reconciliation import Reconciliation
from annotation.remote.service import Service
from annotation.remote.wikibase import WIKIDATA_API, Wikibase

WIKIDATA = re.compile(r"(?i)wikidata|(https?://)?(www\.)?wikidata\.org(/.*)?")
LANGUAGE = re.compile(r"[a-z]{2,8}(-[a-z0-9]{1,8}){0,3}")
LONGEST_ADDRESS = 2000


def is_address(text: str) -> bool:
    """Whether the text names a remote KB, and not a file."""
    return bool(WIKIDATA.fullmatch(text)) or text.lower().startswith(("http://", "https://"))


def service_at(address: str, language: str | None, say: Say | None = None) -> Service:
    """With `say`, it is for a job, and waits through short outages. Nothing is sent yet."""
    address, language = address.strip(), (language or "en").strip().lower()
    if WIKIDATA.fullmatch(address):
        address = WIKIDATA_API
    if not is_address(address) or len(address) > LONGEST_ADDRESS:
        raise InputError("Give `wikidata`, or a service's address that starts with https:// or http://.")
    if not LANGUAGE.fullmatch(language):
        raise InputError(f"{language[:40]!r} is no language code. Examples are en and pt-br.")
    allowed_host(address)
    kind = Wikibase if urlsplit(address).path.endswith("/api.php") else Reconciliation
    return kind(address, language, Caller(say))
