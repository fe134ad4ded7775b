"""Loads whose files come with the request, and never wait on the upload page."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from django.core.files import File

from annotation.actions import uploads
from annotation.actions.abandoned import discard_abandoned
from annotation.actions.loading import Load
from annotation.actions.uploads import Choices
from annotation.errors import InputError
from annotation.jobs import enqueue
from annotation.models import Job, Project


def request_load(
    project: Project, files: Mapping[str, Sequence[File]], choices: Mapping[str, Choices], labels: Any
) -> Job:
    """`files` and `choices` go by the fields of `Load`: kb, documents and answers."""
    if not any(files.values()):
        raise InputError("Nothing to load. Send `kb`, `documents` or `answers` as files.")
    names = Counter(str(file.name) for file in files["documents"])
    if twice := [name for name, times in names.items() if times > 1]:
        raise InputError(f"Two files are called {twice[0]}. To keep their folders, send them in a zip.")
    discard_abandoned(project)
    request = Load(labels=labels)
    try:
        for part in ("kb", "answers"):
            for file in files[part]:
                setattr(request, part, uploads.store(file, str(file.name), **choices[part]))
        named = zip(names, files["documents"], strict=True)
        request.documents = uploads.store_together(named, **choices["documents"])
        return enqueue(project, Job.Kind.LOAD, **asdict(request))
    except BaseException:
        uploads.discard(request.uploads)
        raise
