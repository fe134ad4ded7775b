"""A PDF as one document: the text layer of its pages."""

import logging
import re
from collections.abc import Iterator

from annotation.errors import InputError
from annotation.formats import limits
from annotation.formats.plain_text import joined
from annotation.formats.source import Source
from annotation.records import Document

UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # what a font without a proper map can give

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports each flaw that it works around


def recognises(opening: str) -> bool:
    return opening.startswith("%PDF-")


def read_documents(source: Source) -> Iterator[Document]:
    blank: list[int] = []
    text = joined(source, _pages(source, blank)).rstrip()
    if not text:
        raise InputError(
            f"{source.name}: the PDF has no text layer, so it is probably a scan. "
            "Run text recognition (OCR) on it first."
        )
    extra = {"pages_without_text": blank} if blank else {}
    yield Document(id=source.path, text=text, extra=extra, origin=source.name)


def _pages(source: Source, blank: list[int]) -> Iterator[str]:
    from pypdf import PdfReader  # slow to import, and seldom needed

    with source.whole(limits.OFFICE_BYTES) as stream:
        try:
            reader = PdfReader(stream)
            if reader.is_encrypted and not reader.decrypt(""):
                raise InputError(f"{source.name}: the PDF is locked with a password. Save it without one.")
            limits.enforce(len(reader.pages), limits.PDF_PAGES, "pages in a PDF", source.name)
            for number, page in enumerate(reader.pages, 1):
                if text := UNSTORABLE.sub("", page.extract_text()).strip():
                    yield text + "\n\n"
                    if source.glimpse:
                        return
                else:
                    blank.append(number)
        except InputError:
            raise
        except Exception:  # pypdf passes on whatever a broken object makes it raise
            raise InputError(f"{source.name}: this is not a PDF, or it is damaged or cut short.") from None
