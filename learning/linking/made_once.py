"""Folders that are filled on first use."""

import tempfile
from collections.abc import Callable
from pathlib import Path


def made_once(part: Path, make: Callable[[Path], None]) -> Path:
    """`make` fills a folder. Other processes see all of it or nothing."""
    if not part.is_dir():
        with tempfile.TemporaryDirectory(dir=part.parent) as scratch:
            make(Path(scratch) / part.name)
            try:
                (Path(scratch) / part.name).rename(part)
            except OSError:
                if not part.is_dir():  # else another process got there first
                    raise
    return part
