"""Hugging Face models: how to tell one from another, and how to load one that is on this machine."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

MODEL_SUFFIXES = (".safetensors", ".json", ".txt", ".model")


def identity(name: str) -> str:
    """A folder is told by what it holds, so it may be moved, and a change in it is noticed."""
    if not name or not Path(name).is_dir():
        return hashlib.sha256(name.encode()).hexdigest()[:16]
    digest = hashlib.sha256()
    for path in sorted(path for path in Path(name).iterdir() if path.suffix in MODEL_SUFFIXES):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def local_first(load: Callable[..., T], name: str, **options: Any) -> T:
    """By themselves, the libraries ask the hub for a newer version at every load."""
    try:
        return load(name, local_files_only=True, **options)
    except (OSError, ValueError):
        return load(name, **options)
