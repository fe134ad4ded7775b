"""Files on the installation's own disk."""

import os
import secrets
from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage


class DiskStorage(FileSystemStorage):
    """A file gets its name once it is whole and synced, so a kill or a full disk leaves no half of one."""

    def _save(self, name: str, content: File) -> str:
        partial = f"{name}.{secrets.token_hex(4)}.partial"
        try:
            path = Path(self.path(super()._save(partial, content)))  # type: ignore[misc]
            with path.open("rb") as file:
                os.fsync(file.fileno())
            path.replace(self.path(name))
        finally:
            self.delete(partial)
        return name
