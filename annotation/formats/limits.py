"""The most that a file may hold. Each is far above what a study needs."""

from annotation.errors import InputError

FILE_BYTES = 4 * 2**30
UNPACKED_BYTES = 8 * 2**30
# A small file may not unpack beyond this many times its size, once past the allowance.
UNPACKED_RATIO = 500
UNPACKED_ALLOWANCE = 64 * 2**20
MEMBERS = 100_000  # of a zip or a folder
ZIP_LISTING_BYTES = 32 * 2**20
ZIP_NESTING = 2
# A workbook, Word file or PDF, unpacked. Their readers hold much of it in memory.
OFFICE_BYTES = 200 * 2**20
MARKUP_BYTES = 32 * 2**20  # of one HTML or Word document
PDF_PAGES = 2_000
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


def enforce_unpacked(size: int, packed: int, where: str) -> None:
    enforce(size, UNPACKED_BYTES, "bytes, unpacked", where)
    if size > UNPACKED_ALLOWANCE:
        enforce(size // max(packed, 1), UNPACKED_RATIO, "times its size when unpacked", where)
