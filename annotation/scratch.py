"""Room on the local disk for files that are being made. What a killed process leaves, the next one clears."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from filelock import FileLock, Timeout

ROOT = settings.DATA / "scratch"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    ROOT.mkdir(exist_ok=True)
    with FileLock(ROOT.with_suffix(".lock")):  # so that no folder is seen between its making and its claim
        for folder in ROOT.iterdir():
            with suppress(Timeout), FileLock(folder / "in-use", blocking=False):
                shutil.rmtree(folder, ignore_errors=True)
        folder = ROOT / secrets.token_hex(8)
        (folder / "files").mkdir(parents=True)
        claim = FileLock(folder / "in-use").acquire()
    with claim:
        try:
            yield folder / "files"
        finally:
            shutil.rmtree(folder, ignore_errors=True)
