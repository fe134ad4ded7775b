"""Checksums, and zip files whose bytes depend on their contents alone."""

import hashlib
import shutil
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from annotation.records import Progress

CHUNK_BYTES = 2**20


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> dict[str, Path]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in paths}


def zipped(folder: Path, progress: Progress) -> Path:
    """A file beside the folder. Unpacking it gives the folder's contents."""
    packed = folder.with_name(f"{folder.name}.zip")
    with ZipFile(packed, "w") as archive:
        for name, path in files_in(folder).items():
            progress("Packing the files", 1)
            entry = ZipInfo(name)
            entry.file_size, entry.external_attr = path.stat().st_size, 0o100644 << 16
            entry.compress_type = ZIP_STORED if path.suffix == ".parquet" else ZIP_DEFLATED
            with path.open("rb") as source, archive.open(entry, "w") as target:
                shutil.copyfileobj(source, target, CHUNK_BYTES)
    return packed
