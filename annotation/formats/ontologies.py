"""The formats that published knowledge bases come in."""

from annotation.formats.format import Format
from annotation.records import Entity

READERS: dict[str, Format[tuple[int, Entity]]] = {}
