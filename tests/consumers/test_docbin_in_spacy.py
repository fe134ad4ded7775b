from functools import cache

import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import DocBin

from tests.formats.linked_documents import linked, linked_documents, spans, written


@cache
def vocabulary():
    return spacy.blank("xx").vocab


def found(entities):
    return sorted((e.start_char, e.end_char, "" if e.kb_id_ == "NIL" else e.kb_id_) for e in entities)


@settings(max_examples=12)
@given(st.lists(linked_documents(), min_size=5, max_size=10))
def test_spacy_gets_the_text_and_every_span_wherever_tokens_end(rows):
    rows += [linked("pro-Velas", (4, 8, "E1")), linked("at St. Vela now", (2, 12, "E1")), linked("")]
    content, omissions = written("spacy", *rows)
    docs = list(DocBin().from_bytes(content).get_docs(vocabulary()))
    for doc, row in zip(docs, rows, strict=True):
        assert (doc.user_data["id"], doc.text) == (row[0].id, row[0].text)
        assert found(doc.spans["sc"]) == spans(row)
        assert set(found(doc.ents)) <= set(spans(row))
        assert all(len(list(entity.sents)) == 1 for entity in doc.ents)
    assert sum(len(doc.spans["sc"]) - len(doc.ents) for doc in docs) == omissions.total()
