"""Makes a named version of the dataset that never changes, for a paper to cite."""

import re
from dataclasses import asdict, replace
from pathlib import Path

from django.core.files import File
from django.core.files.storage import default_storage

from annotation.actions.exporting import NO_OPTIONS, WITHHELD, formats, making, omissions_in_words
from annotation.actions.storing import discard_leftovers, store_result
from annotation.database import writing
from annotation.errors import InputError
from annotation.exports.format import Options
from annotation.exports.packing import files_in, sha256, zipped
from annotation.exports.reading import Export
from annotation.jobs import enqueue, run_now
from annotation.models import Job, Project
from annotation.models.releases import NAME_CHARACTERS, NOTES_CHARACTERS, Release
from annotation.queries.consent import Consent
from annotation.records import Progress

NAME = re.compile(rf"[A-Za-z0-9][A-Za-z0-9._-]{{0,{NAME_CHARACTERS - 1}}}")
CHECKSUMS_FILE = "SHA256SUMS"


def request_release(project: Project, name: str, options: Options = NO_OPTIONS, notes: str = "") -> Job:
    with writing():
        return enqueue(project, Job.Kind.RELEASE, **_arguments(project, name.strip(), options, notes))


def release_now(project: Project, name: str, options: Options, notes: str, progress: Progress) -> Release:
    run_now(project, Job.Kind.RELEASE, progress, **_arguments(project, name, options, notes))
    return project.releases.get(name=name)


def _arguments(project: Project, name: str, options: Options, notes: str) -> dict[str, object]:
    if not NAME.fullmatch(name):
        raise InputError(
            f"Name a release like v1.0, with up to {NAME_CHARACTERS} letters, digits and signs among . - _"
        )
    if len(notes) > NOTES_CHARACTERS or "\0" in notes:
        raise InputError(f"The notes of a release are up to {NOTES_CHARACTERS:,} characters of text.")
    if options.identified:
        raise InputError("A release is for publishing, so it never says who the workers are.")
    _check_free(project, name)
    waiting = project.jobs.filter(kind=Job.Kind.RELEASE, state__in=Job.UNFINISHED, inline=False)
    if waiting.filter(arguments__name=name).exists():
        raise InputError(f"The release {name} is being made already.")
    return {"name": name, "options": asdict(options), "notes": notes.strip()}


def _check_free(project: Project, name: str) -> None:
    if project.releases.filter(name__iexact=name).exists():
        raise InputError(f"There is a release {name} already, and a release never changes. Use a new name.")


def run_release(job: Job, progress: Progress) -> str:
    project, name = job.project, job.arguments["name"]
    release = project.releases.filter(stored=job.arguments.get("stored", "")).first()  # if killed at the end
    release = release or _make(job, progress)
    discard_leftovers(project)
    said = (
        f"Released {name}, with {release.mentions:,} of the mentions. {omissions_in_words(release.omissions)}"
    )
    return said.strip()


def _make(job: Job, progress: Progress) -> Release:
    project, options = job.project, Options(**job.arguments["options"])
    name, notes = job.arguments["name"], job.arguments["notes"]
    _check_free(project, name)
    format = replace(formats()["huggingface"], write=_write_contents)
    with making(project, format, options, progress, version=name, notes=notes) as made:
        checksums = {inner: sha256(path) for inner, path in files_in(made.path).items()}
        lines = [f"{checksum}  {inner}\n" for inner, checksum in checksums.items()]
        (made.path / CHECKSUMS_FILE).write_bytes("".join(lines).encode())
        path = zipped(made.path, progress)
        file = {"size": path.stat().st_size, "sha256": sha256(path), "checksums": checksums}
        store_result(job, path)
    with writing():
        return project.releases.create(
            name=name,
            notes=notes,
            options=asdict(options),
            mentions=made.mentions,
            omissions=made.omissions,
            stored=job.arguments["stored"],
            **file,
            **asdict(made.consent),
        )


def _write_contents(export: Export, folder: Path) -> None:
    if not export.mentions.exists():
        raise InputError("There is nothing to release: no mention passes the filter.")
    formats()["huggingface"].write(export.part(0, 2), folder)
    formats()["jsonl"].write(export.part(1, 2), folder / "links.jsonl")


def is_withheld(release: Release) -> bool:
    return Consent(release.last_answer, release.withdrawals).has_lapsed(release.project)


def open_release(release: Release) -> File:
    if is_withheld(release):
        raise InputError(f"{WITHHELD}, so the release {release.name} is withheld. Make a new one.")
    return default_storage.open(release.stored)
