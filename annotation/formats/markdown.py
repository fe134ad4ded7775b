"""A Markdown file as one document, without its marks and the addresses of its links."""

import re
from collections.abc import Iterator

from annotation.formats import web_page
from annotation.formats.plain_text import joined, one_document
from annotation.formats.source import Source
from annotation.records import Document

FRONT_MATTER = re.compile(r"\A---\r?\n[\w-]+:.*?\n---\r?\n", re.DOTALL)
GLIMPSED_CHARACTERS = 10_000


def read_documents(source: Source) -> Iterator[Document]:
    from markdown_it import MarkdownIt  # slow to import

    text = FRONT_MATTER.sub("", joined(source, source.blocks()))
    parser = MarkdownIt("js-default", {"html": True})  # with tables and struck-out text
    html = parser.render(text[:GLIMPSED_CHARACTERS] if source.glimpse else text)
    return one_document(source, web_page.shown_text(html))
