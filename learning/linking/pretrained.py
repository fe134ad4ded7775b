"""Loads a Hugging Face model without a word to the hub, once it is on this machine."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def local_first(load: Callable[..., T], name: str, **options: Any) -> T:
    """By themselves, the libraries ask the hub for a newer version at every load."""
    try:
        return load(name, local_files_only=True, **options)
    except (OSError, ValueError):
        return load(name, **options)
