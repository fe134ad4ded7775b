"""spaCy's DocBin, for training its entity linker. spaCy holds the whole file in memory."""

from collections.abc import Iterable
from itertools import pairwise
from typing import BinaryIO

from annotation.errors import InputError
from annotation.formats.linked import Linked, Omissions, flat, in_order, omit, type_of

SPANS_KEY = "sc"  # where spaCy's span categorizer looks
NOT_IN_KB = "NIL"


def write(out: BinaryIO, rows: Iterable[Linked], omissions: Omissions) -> None:
    try:
        import spacy
        from spacy.tokens import Doc, DocBin
    except ImportError:
        raise InputError('This format needs spaCy. Install it with: pip install "crowdlink[spacy]"') from None

    language = spacy.blank("xx")
    sentencizer = language.add_pipe("sentencizer")
    docs = DocBin(store_user_data=True)
    for document, spans in in_order(rows, omissions):
        text = document.text
        tokens = [(token.idx, token.idx + len(token)) for token in language.tokenizer(text)]
        words, spaces = _split(text, [*tokens, *((m.start, m.end) for m, _ in spans)])
        doc = sentencizer(Doc(language.vocab, words, spaces, user_data={"id": document.id}))
        placed = {
            (m.start, m.end): doc.char_span(m.start, m.end, type_of(m, link), link.entity or NOT_IN_KB)
            for m, link in spans
        }
        doc.spans[SPANS_KEY] = [*placed.values()]
        doc.set_ents([placed[m.start, m.end] for m, _ in flat(spans)], default="outside")
        for entity in doc.ents:  # the linker learns only from a mention within one sentence
            for token in entity[1:]:
                token.is_sent_start = False
        omit(
            omissions,
            f'mentions that overlap, which are only in spans["{SPANS_KEY}"]',
            len(spans) - len(doc.ents),
        )
        docs.add(doc)
    out.write(docs.to_bytes())


def _split(text: str, spans: list[tuple[int, int]]) -> tuple[list[str], list[bool]]:
    """Tokens at whose edges all the spans begin and end, and whether a space follows each."""
    starts, ends = {start for start, _ in spans}, {end for _, end in spans}
    words: list[str] = []
    spaces: list[bool] = []
    for start, end in pairwise(sorted({0, len(text), *starts, *ends})):
        if text[start:end] == " " and start not in starts and end not in ends:
            spaces[-1] = True
        else:
            words.append(text[start:end])
            spaces.append(False)
    return words, spaces
