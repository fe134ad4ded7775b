"""Documents with links, as awkward as texts and ids come."""

import io
from collections import Counter

from hypothesis import strategies as st

from annotation.formats.annotated import WRITERS
from annotation.records import NIL, Document, Link, Mention

PIECES = [
    "Vela",
    "pro-",
    " ",
    "  ",
    ". ",
    "\r\n",
    "\n",
    "\t",
    "😀",
    "e\u0301",
    "زار",
    "\u2028",
    "\x1c",
    '"',
    "\\",
    "|t|",
]
IDS = ["E1", "007", "MESH:D9", "Port Vela", "a|b", "50%", "é\\u0041", "https://kb.example/a_(b)#c", "../x"]


def linked(text, *spans, id="d1"):
    """Each span is its start, end and entity."""
    document = Document(id, text, mentions=[Mention(start, end) for start, end, _ in spans])
    return document, [Link(entity, 1) for *_, entity in spans]


@st.composite
def linked_documents(draw):
    """Spans may overlap, and begin or end anywhere but in white space."""
    text = "".join(draw(st.lists(st.sampled_from(PIECES), max_size=12))) + "x"
    letters = st.sampled_from([place for place, character in enumerate(text) if not character.isspace()])
    places = draw(
        st.sets(st.tuples(letters, letters).map(lambda p: (min(p), max(p) + 1)), min_size=1, max_size=4)
    )
    spans = [(*place, draw(st.sampled_from([NIL, *IDS]))) for place in sorted(places)]
    return linked(text, *spans, id=draw(st.sampled_from([id for id in IDS if "|" not in id])))


def written(format, *rows):
    out, omissions = io.BytesIO(), Counter()
    WRITERS[format].write(out, iter(rows), omissions)
    return out.getvalue(), omissions


def spans(row):
    document, links = row
    return [(m.start, m.end, link.entity) for m, link in zip(document.mentions, links, strict=True)]
