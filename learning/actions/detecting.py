"""Finds mentions with the project's NER model, or by the KB's names and a filter learnt from the project."""

from functools import cache

from annotation import records
from annotation.actions.documents import Detector
from annotation.candidates import detect
from annotation.models import Project
from annotation.queries.documents import corpus
from annotation.queries.tallies import read_tallies
from annotation.search import NameIndex
from learning.linking.detection import MentionFilter, ner_mentions

MOST_EXAMPLES = 2000  # documents for the filter to learn from


def detector(project: Project) -> Detector:
    @cache
    def learnt_filter(index: NameIndex) -> MentionFilter | None:
        return MentionFilter.fit(_examples(project), index)

    def find_mentions(documents: list[records.Document], index: NameIndex) -> None:
        if project.ner_model:
            found = ner_mentions(project.ner_model, [document.text for document in documents], project.device)
        else:
            found = [detect(document.text, index) for document in documents]
            if sieve := learnt_filter(index):
                found = [sieve.keep(d.text, mentions) for d, mentions in zip(documents, found, strict=True)]
        for document, mentions in zip(documents, found, strict=True):
            document.mentions, document.detected = mentions, True

    return find_mentions


def _examples(project: Project) -> list[records.Document]:
    documents: list[records.Document] = []
    for batch in corpus(project):
        answers = {t.mention.pk: t.answers for t in read_tallies([row for _, rows in batch for row in rows])}
        for document, rows in batch:
            for mention, row in zip(document.mentions or [], rows, strict=True):
                mention.answers = answers[row.pk]
            documents.append(document)
        if len(documents) >= MOST_EXAMPLES:
            break
    return documents
