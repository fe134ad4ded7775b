"""A project's documents as records."""

from collections import defaultdict
from collections.abc import Iterator

from annotation import records
from annotation.models import Mention, Project
from annotation.queries.tallies import with_mentions


def corpus(project: Project) -> Iterator[list[tuple[records.Document, list[Mention]]]]:
    """Batches of documents, each with the rows of its mentions in the record's order."""
    for documents, mentions in with_mentions(project.documents.all()):
        rows = defaultdict(list)
        for mention in mentions:
            if mention.project_id:  # else a reviewer removed it
                rows[mention.document_id].append(mention)
        yield [(d.to_record([row.to_record() for row in rows[d.pk]]), rows[d.pk]) for d in documents]
