"""The export formats that need nothing of `learning`. The EXPORT_FORMATS setting names each such table."""

from functools import partial

from annotation.exports.documents import write_annotated, write_jsonl
from annotation.exports.format import ExportFormat, Group, as_file
from annotation.exports.tables import ANSWERS, LINKS, WORKERS, write_csv
from annotation.exports.workbook import write_workbook
from annotation.formats.annotated import WRITERS

FORMATS = {
    "jsonl": ExportFormat(
        "Links (JSONL)",
        ".jsonl",
        "The documents, with each mention's entity, confidence and runners-up, as JSON Lines.",
        Group.LINKS,
        as_file(write_jsonl),
    ),
    "csv": ExportFormat(
        "Table (CSV)",
        "-links.csv",
        "One row a mention, with its entity's id and name, as CSV.",
        Group.LINKS,
        as_file(partial(write_csv, LINKS)),
    ),
    "xlsx": ExportFormat(
        "Excel workbook",
        ".xlsx",
        "Links, answers and workers, each on a sheet. Ids and accents stay as they are.",
        Group.LINKS,
        write_workbook,
        weighed=True,
        identifies=True,
    ),
    "answers": ExportFormat(
        "Answers",
        "-answers.csv",
        "Every answer: worker, mention, candidates shown and choice, as CSV.",
        Group.CROWD,
        as_file(partial(write_csv, ANSWERS)),
        identifies=True,
    ),
    "workers": ExportFormat(
        "Workers",
        "-workers.csv",
        "Each worker's answers, checks and reliability, with DeCL's weight (α), as CSV.",
        Group.CROWD,
        as_file(partial(write_csv, WORKERS)),
        weighed=True,
        filters=False,
        identifies=True,
    ),
} | {
    name: ExportFormat(
        writer.title,
        writer.suffix,
        writer.description,
        Group.TOOLS,
        as_file(partial(write_annotated, writer)),
    )
    for name, writer in WRITERS.items()
}
