"""Reads a pack: a folder of native files, `kb` and one file of labelled documents for each split."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from annotation.candidates import prepare
from annotation.formats import read_documents, read_entities
from annotation.records import Document
from annotation.search import NameIndex
from learning.linking.knowledge import KnowledgeBase


@dataclass
class Pack:
    kb: KnowledgeBase
    index: NameIndex
    splits: dict[str, list[Document]]  # every mention has its candidates
    scratch: tempfile.TemporaryDirectory[str]  # holds the index, and goes when the pack does


def read_pack(folder: Path, *splits: str) -> Pack:
    path = pack_file(folder, "kb")
    with path.open("rb") as stream:
        kb = KnowledgeBase(read_entities(stream, path.name))
    scratch = tempfile.TemporaryDirectory(prefix="crowdlink-")
    names = Path(scratch.name) / "names"
    NameIndex.build(names, kb.entities)
    index = NameIndex(names)
    return Pack(
        kb, index, {name: list(_documents(pack_file(folder, name), index)) for name in splits}, scratch
    )


def without_labels(documents: list[Document]) -> list[Document]:
    """Copies that a linker may see."""
    return [replace(d, mentions=[replace(m, gold=None) for m in d.mentions or ()]) for d in documents]


def pack_file(folder: Path, name: str) -> Path:
    plain = folder / f"{name}.jsonl"
    return plain if plain.exists() else folder / f"{name}.jsonl.gz"


def _documents(path: Path, index: NameIndex) -> Iterator[Document]:
    with path.open("rb") as stream:
        for document in read_documents(stream, path.name):
            prepare(document, index)
            yield document
