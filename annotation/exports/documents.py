"""Documents with their links: as JSON Lines, and in other tools' formats."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from annotation.exports.reading import Export, Result
from annotation.formats import write_documents
from annotation.formats.annotated import Linked, Writer
from annotation.models import Source
from annotation.records import NIL, Document, Link

DECIMALS = 5
GUESSES = "signs that a mention is still open, and its link only a guess"


def link_fields(entity: str, confidence: float, ranking: Iterable[tuple[str, float]]) -> dict[str, Any]:
    """What `export` and `link` add to a mention."""
    return {
        "entity": entity or None,
        "confidence": round(confidence, DECIMALS),
        "ranking": [{"id": key, "score": round(score, DECIMALS)} for key, score in ranking if key != NIL],
    }


def write_jsonl(export: Export, out: BinaryIO) -> None:
    for batch in export.batches("Writing documents"):
        counts = batch.answer_counts
        rows = (
            (_with_mentions(document, results), [_fields(result, counts[result.id]) for result in results])
            for document, results in batch.results
        )
        write_documents(out, rows)


def _fields(result: Result, answers: int) -> dict[str, Any]:
    fields = link_fields(result.entity, result.confidence, result.ranking)
    fields["source"], fields["answers"] = result.source, answers
    return fields


def _with_mentions(document: Document, results: list[Result]) -> Document:
    return replace(document, mentions=[result.to_record() for result in results])


def write_annotated(writer: Writer, export: Export, out: BinaryIO) -> None:
    writer.write(out, _linked(export), export.omissions)


def _linked(export: Export) -> Iterator[Linked]:
    for batch in export.batches("Writing documents"):
        entities = batch.linked("name", "url", "types")
        for document, results in batch.results:
            links = []
            for result in results:
                name, url, types = entities.get(result.entity, ("", "", []))
                confidence = round(result.confidence, DECIMALS)
                links.append(Link(result.entity, confidence, name, url, types[0] if types else ""))
            export.omissions[GUESSES] += sum(result.source == Source.OPEN for result in results)
            yield _with_mentions(document, results), links
