"""A Word file as one document: its paragraphs, tables and text boxes, with tracked changes accepted."""

from collections.abc import Iterator

from annotation.formats import limits, zips
from annotation.formats.plain_text import one_document
from annotation.formats.source import Source
from annotation.records import Document

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
PARAGRAPH, RUN = f"{WORD}p", f"{WORD}r"
# A text box is stored twice, once for older programs.
FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
GONE = (f"{WORD}del", f"{WORD}moveFrom", FALLBACK)


def read_documents(source: Source) -> Iterator[Document]:
    import docx  # slow to import, and seldom needed

    with zips.office_file(source, "a Word document", limits.MARKUP_BYTES) as stream:
        body = docx.Document(stream).element.body
        for gone in list(body.iter(*GONE)):
            gone.clear()
        paragraphs = [
            "".join(
                run.text for run in paragraph.iter(RUN) if next(run.iterancestors(PARAGRAPH)) is paragraph
            )
            for paragraph in body.iter(PARAGRAPH)
        ]
    return one_document(source, ["\n".join(paragraphs).strip("\n")])
