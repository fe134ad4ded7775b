"""MLCommons Croissant 1.0 metadata for the Parquet files."""

import json
import re
from pathlib import Path
from typing import Any

from django.utils import timezone

from annotation.exports.packing import sha256
from annotation.exports.reading import Export
from annotation.exports.tables import Column
from learning.exports.card import summary
from learning.exports.parquet import Part

TERMS = (
    "citeAs column extract field fileProperty fileObject fileSet format includes isLiveDataset jsonPath "
    "equivalentProperty samplingRate "
    "key md5 parentField path recordSet references regex repeated replace separator source subField transform"
)
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in TERMS.split()},
}
TYPES = {str: "sc:Text", int: "sc:Integer", float: "sc:Float", bool: "sc:Boolean"}


def write_croissant(export: Export, parts: list[Part], folder: Path) -> None:
    options = export.options
    given = {
        "version": re.sub(r"^v(?=\d)", "", export.version),  # readers expect a bare 1.0.0
        "license": options.license,
        "url": options.url,
        "creator": options.creator and {"@type": "sc:Organization", "name": options.creator},
    }
    dataset = {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": export.project.title,
        "description": summary(export),
        "datePublished": timezone.now().date().isoformat(),
        **{key: value for key, value in given.items() if value},
        "distribution": [_file(part, folder) for part in parts],
        "recordSet": list(map(_record_set, parts)),
    }
    (folder / "croissant.json").write_bytes(
        json.dumps(dataset, indent=1, ensure_ascii=False).encode() + b"\n"
    )


def _file(part: Part, folder: Path) -> dict[str, Any]:
    return {
        "@type": "cr:FileObject",
        "@id": part.path,
        "name": part.path,
        "contentUrl": part.path,
        "contentSize": f"{(folder / part.path).stat().st_size} B",
        "encodingFormat": "application/x-parquet",
        "sha256": sha256(folder / part.path),
    }


def _record_set(part: Part) -> dict[str, Any]:
    name = f"{part.table.name}_{part.split}"
    return {
        "@type": "cr:RecordSet",
        "@id": name,
        "name": name,
        "description": part.table.description,
        "field": [_field(name, part, column) for column in part.table.columns],
    }


def _field(record_set: str, part: Part, column: Column) -> dict[str, Any]:
    return {
        "@type": "cr:Field",
        "@id": f"{record_set}/{column.name}",
        "name": column.name,
        "description": column.description,
        "dataType": TYPES[column.type],
        **({"repeated": True} if column.many else {}),
        "source": {"fileObject": {"@id": part.path}, "extract": {"column": column.name}},
    }
