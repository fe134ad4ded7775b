"""Reads what a browsing or reviewing page was sent, and shows what went wrong with it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest

from annotation.errors import InputError
from annotation.queries.browsing import Place

LARGEST_ID = 2**63 - 1


def number(request: HttpRequest, name: str) -> int:
    """From the address; 0 if it is absent or mangled."""
    try:
        return min(max(0, int(request.GET.get(name, ""))), LARGEST_ID // 2)
    except ValueError:
        return 0


def words(request: HttpRequest, name: str) -> str:
    return request.GET.get(name, "").replace("\0", "")


def place(request: HttpRequest) -> Place:
    """The `after` of the address; the beginning if it is absent or mangled."""
    confidence, _, id = request.GET.get("after", "").partition("_")
    try:
        found = Place(float(confidence), int(id))
    except ValueError:
        return Place()
    return found if math.isfinite(found.confidence) and 0 <= found.id <= LARGEST_ID else Place()


def posted(request: HttpRequest, form_class: type[forms.Form]) -> dict[str, Any]:
    form = form_class(request.POST)
    if not form.is_valid():
        problems = (f"{form[name].label}: {error}" for name in form.errors for error in form[name].errors)
        raise InputError(" ".join(problems))
    return form.cleaned_data


@contextmanager
def showing_errors(request: HttpRequest) -> Iterator[None]:
    """The next page shows an InputError, and the view goes on after the block."""
    try:
        yield
    except InputError as error:
        messages.error(request, str(error))
