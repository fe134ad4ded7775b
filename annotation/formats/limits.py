"""The most that a file may hold. Each is far above what a study needs."""

from annotation.errors import InputError

UNPACKED_BYTES = 8 * 2**30
# A small file may not unpack beyond this many times its size, once past the allowance.
UNPACKED_RATIO = 500
UNPACKED_ALLOWANCE = 64 * 2**20
LINE_CHARACTERS = 32_000_000
DOCUMENT_CHARACTERS = 2_000_000
MENTIONS_PER_DOCUMENT = 100_000
CANDIDATES_PER_MENTION = 10_000
ID_CHARACTERS = 500
NAME_CHARACTERS = 2_000
NESTING = 32


def enforce(size: int, limit: int, what: str, where: str) -> None:
    if size > limit:
        raise InputError(f"{where}: over the limit of {limit:,} {what}.")
