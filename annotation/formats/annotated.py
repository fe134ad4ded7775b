"""The formats of other annotation tools."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import BinaryIO

from annotation.formats import aida, brat, docbin, doccano, label_studio, nif, prodigy, pubtator, webanno
from annotation.formats.format import Format
from annotation.formats.linked import Linked, Omissions
from annotation.records import Document

__all__ = ["READERS", "WRITERS", "Linked", "Omissions", "Writer"]


@dataclass(frozen=True)
class Writer:
    title: str
    suffix: str
    description: str
    write: Callable[[BinaryIO, Iterable[Linked], Omissions], None]


READERS: dict[str, Format[Document]] = {
    "aida": Format("AIDA TSV", aida.read, (), aida.recognises),
    "pubtator": Format("PubTator", pubtator.read, (".pubtator",), pubtator.recognises),
    "brat": Format("brat", brat.read, (".ann",), brat.recognises),
    "nif": Format("NIF", nif.read, (".ttl", ".nt", ".nif"), nif.recognises),
    "webanno": Format("WebAnno TSV 3", webanno.read, (), webanno.recognises),
    "label-studio": Format("Label Studio JSON", label_studio.read, (), label_studio.recognises),
    "prodigy": Format("Prodigy JSONL", prodigy.read, (), prodigy.recognises),
    "doccano": Format("doccano JSONL", doccano.read, (), doccano.recognises),
}
WRITERS: dict[str, Writer] = {
    "aida": Writer("AIDA TSV", "-aida.tsv", "A token a line, as in the AIDA CoNLL corpus.", aida.write),
    "pubtator": Writer(
        "PubTator", "-pubtator.txt", "Each text, then a line for each mention.", pubtator.write
    ),
    "brat": Writer("brat", "-brat.zip", "A collection to open in brat, as a zip.", brat.write),
    "nif": Writer("NIF", ".ttl", "RDF in Turtle with confidences, as GERBIL takes it.", nif.write),
    "spacy": Writer("spaCy DocBin", ".spacy", "For training spaCy's entity linker.", docbin.write),
}
