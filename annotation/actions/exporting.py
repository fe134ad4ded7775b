"""Writes a project out, from one snapshot and in bounded memory."""

import json
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Count, F, QuerySet
from django.db.models.functions import Substr

from annotation import records
from annotation.database import BATCH, batched, snapshot, writing
from annotation.errors import InputError
from annotation.formats import write_documents, write_table
from annotation.jobs import enqueue, run_now
from annotation.models import Answer, Entity, Job, Mention, Project, Worker
from annotation.models.work import worker_name
from annotation.queries.documents import corpus
from annotation.queries.jobs import withdrawals
from annotation.records import NIL, Progress

ANSWER_COLUMNS = [
    *("worker", "document", "start", "end", "mention", "candidates", "outcome", "choice"),
    *("suggestion", "run", "purpose", "time", "seconds", "surplus", "credited", "comment", "worker_status"),
]
LINK_COLUMNS = [
    "document",
    "start",
    "end",
    "mention",
    "entity",
    "entity_name",
    "confidence",
    "source",
    "answers",
]
KEPT_EXPORTS = 6


def link_fields(entity: str, confidence: float, ranking: Iterable[tuple[str, float]]) -> dict[str, Any]:
    """What `export` and `link` add to a mention."""
    return {
        "entity": entity or None,
        "confidence": round(confidence, 5),
        "ranking": [{"id": key, "score": round(score, 5)} for key, score in ranking if key != NIL],
    }


def _exportable() -> QuerySet[Answer]:
    return Answer.objects.filter(superseded=False).exclude(worker__status=Worker.Status.WITHDRAWN)


def _linked_documents(project: Project, progress: Progress) -> Iterator[tuple[records.Document, list[dict]]]:
    total, done = project.documents.count(), 0
    for batch in corpus(project):
        progress("Writing documents", done / total)
        documents = {row.document_id for _, rows in batch for row in rows}
        current = _exportable().filter(mention__document__in=documents)
        answers = dict(current.values_list("mention").annotate(Count("id")))
        for document, rows in batch:
            yield document, [_result(row, answers.get(row.pk, 0)) for row in rows]
        done += len(batch)


def _result(mention: Mention, answers: int) -> dict[str, Any]:
    fields = link_fields(mention.entity, mention.confidence, mention.ranking)
    return {**fields, "source": mention.source, "answers": answers}


def _link_rows(project: Project, progress: Progress) -> Iterator[list[object]]:
    links: Iterator[dict[str, Any]] = (
        {"document": document.id, "start": m.start, "end": m.end, "mention": document.text[m.start : m.end]}
        | result
        for document, results in _linked_documents(project, progress)
        for m, result in zip(document.mentions or [], results, strict=True)
    )
    for batch in batched(links, BATCH):
        linked = Entity.objects.filter(kb=project.kb_id, key__in={link["entity"] for link in batch})
        names = dict(linked.values_list("key", "name"))
        for link in batch:
            link["entity_name"] = names.get(link["entity"])
            yield [link[column] for column in LINK_COLUMNS]


def _answer_rows(project: Project, progress: Progress) -> Iterator[list[object]]:
    current = _exportable().filter(project=project)
    total, done, last = current.count(), 0, 0
    start, end = F("mention__start"), F("mention__end")
    rows = current.order_by("id").values(
        *("id", "worker", "outcome", "seconds", "surplus", "credited", "comment"),
        document=F("mention__document__key"),
        start=start,
        end=end,
        text=Substr("mention__document__text", start + 1, end - start),
        candidates=F("task__shown"),
        choice=F("entity"),
        suggestion=F("task__suggestion"),
        run=F("task__run"),
        purpose=F("task__purpose"),
        time=F("created"),
        worker_status=F("worker__status"),
    )
    while batch := list(rows.filter(id__gt=last)[:BATCH]):
        progress("Writing answers", done / total)
        for row in batch:
            cells = {
                **row,
                "worker": worker_name(row["worker"]),
                "mention": row["text"],
                "candidates": json.dumps(row["candidates"], ensure_ascii=False),
                "time": row["time"].isoformat(timespec="milliseconds"),
                "seconds": round(row["seconds"], 3),
                "surplus": int(row["surplus"]),
                "credited": int(row["credited"]),
            }
            yield [cells[column] for column in ANSWER_COLUMNS]
        done, last = done + len(batch), batch[-1]["id"]


@dataclass(frozen=True)
class ExportFormat:
    title: str
    suffix: str
    description: str
    write: Callable[[Project, BinaryIO, Progress], None]


EXPORT_FORMATS = {
    "jsonl": ExportFormat(
        "Links",
        ".jsonl",
        "The documents, with each mention's entity and confidence, as JSON Lines.",
        lambda project, out, progress: write_documents(out, _linked_documents(project, progress)),
    ),
    "csv": ExportFormat(
        "Table",
        "-links.csv",
        "For a spreadsheet: each mention with its entity's id and name, as CSV.",
        lambda project, out, progress: write_table(out, LINK_COLUMNS, _link_rows(project, progress)),
    ),
    "answers": ExportFormat(
        "Answers",
        "-answers.csv",
        "Every answer: worker, mention, candidates shown and choice, as CSV.",
        lambda project, out, progress: write_table(out, ANSWER_COLUMNS, _answer_rows(project, progress)),
    ),
}


def write_export(project: Project, format: str, out: BinaryIO, progress: Progress) -> None:
    project.refresh_from_db()
    if project.settled_evidence != project.evidence_version:  # such as a worker who was blocked or withdrew
        progress("Weighing the answers", 0)
        run_now(project, Job.Kind.SETTLE)
    with snapshot():
        EXPORT_FORMATS[format].write(project, out, progress)


def request_export(project: Project, format: str) -> Job:
    if format not in EXPORT_FORMATS:
        raise InputError(f"The formats are {', '.join(EXPORT_FORMATS)}.")
    with writing():
        queued = project.jobs.filter(kind=Job.Kind.EXPORT, state=Job.State.QUEUED, arguments__format=format)
        return queued.first() or enqueue(project, Job.Kind.EXPORT, format=format)


def run_export(job: Job, progress: Progress) -> str:
    """Leaves the file in storage, under the name in `job.arguments["stored"]`."""
    job.arguments["withdrawals"] = withdrawals(job.project)
    with tempfile.TemporaryFile() as out:
        write_export(job.project, job.arguments["format"], cast(BinaryIO, out), progress)
        job.arguments["size"] = out.tell()
        job.arguments["stored"] = default_storage.save(f"exports/{secrets.token_hex(16)}", File(out))
    earlier = job.project.jobs.filter(kind=Job.Kind.EXPORT, state=Job.State.DONE).order_by("-id")
    with writing():
        job.save(update_fields=["arguments"])
        for old in earlier[KEPT_EXPORTS - 1 :]:
            default_storage.delete(old.arguments["stored"])
            old.delete()
    return "Ready to download."
