"""Writes a project out, from one snapshot and in bounded memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.utils.module_loading import import_string

from annotation.actions.opening import finish_opening
from annotation.actions.storing import discard_leftovers, discard_result, store_result
from annotation.database import snapshot, writing
from annotation.errors import InputError
from annotation.exports.format import ExportFormat, Options
from annotation.exports.packing import sha256, zipped
from annotation.exports.reading import Export
from annotation.jobs import enqueue, run_now
from annotation.models import Job, Project
from annotation.queries.consent import Consent
from annotation.queries.jobs import withdrawals
from annotation.queries.progress import has_new_evidence
from annotation.records import Progress
from annotation.scratch import scratch_folder

KEPT_EXPORTS = 6
NO_OPTIONS = Options()
WITHHELD = "A worker has withdrawn consent since that file was made"


def formats() -> dict[str, ExportFormat]:
    return {
        name: format for table in settings.EXPORT_FORMATS for name, format in import_string(table).items()
    }


def checked_format(name: str, options: Options) -> ExportFormat:
    """An option that the format would ignore is refused, lest its user rely on it."""
    known = formats()
    if name not in known:
        raise InputError(f"There is no format {name!r}. The formats are {', '.join(known)}.")
    asked = {
        "filters": (options.filter, "cannot be filtered by confidence or source"),
        "identifies": (options.identified, "cannot say who the workers are"),
        "credits": (options.license or options.creator or options.url, "has no license, creator or address"),
    }
    for ability, (wanted, lack) in asked.items():
        if wanted and not getattr(known[name], ability):
            able = [other for other, format in known.items() if getattr(format, ability)]
            raise InputError(f"The format {name} {lack}. These do: {', '.join(able)}.")
    return known[name]


@dataclass
class Made:
    path: Path  # a file or a folder, which lasts as long as `making` does
    mentions: int
    omissions: dict[str, int]
    consent: Consent


@contextmanager
def making(
    project: Project,
    format: ExportFormat,
    options: Options,
    progress: Progress,
    version: str = "",
    notes: str = "",
) -> Iterator[Made]:
    with scratch_folder() as folder:
        path = folder / "export"
        with _settled_snapshot(project, format, progress) as current:
            export = Export(current, options, progress, version, notes)
            format.write(export, path)
            made = Made(path, export.mentions.count(), dict(+export.omissions), Consent.now(current))
        yield made


@contextmanager
def _settled_snapshot(project: Project, format: ExportFormat, progress: Progress) -> Iterator[Project]:
    """A moment with no upload half open, at which the consensus holds nothing of a withdrawn worker."""
    while True:
        finish_opening(project)
        withdrawn = withdrawals(project)
        project = Project.objects.get(pk=project.pk)
        corrected = project.settled_evidence != project.evidence_version
        if corrected or (format.weighed and has_new_evidence(project)):
            progress("Weighing the answers", 0)
            run_now(project, Job.Kind.SETTLE)
        with snapshot():
            project = Project.objects.get(pk=project.pk)
            if withdrawals(project) == withdrawn and not project.opening:
                yield project
                return


def omissions_in_words(omissions: dict[str, int]) -> str:
    listed = "; ".join(f"{what}: {count:,}" for what, count in sorted(omissions.items()))
    return listed and f"Not held by this format: {listed}."


def request_export(
    project: Project, format: str, options: Options = NO_OPTIONS, *, owner: bool = False
) -> Job:
    """`owner` says whether the one who asks is an owner of the project."""
    if (checked_format(format, options).for_owners or options.identified) and not owner:
        raise InputError("Only an owner may export the whole project, or who the workers are.")
    with writing():
        for job in project.jobs.filter(
            kind=Job.Kind.EXPORT, state=Job.State.QUEUED, arguments__format=format
        ):
            if ExportFile(job).options == options:
                return job
        return enqueue(project, Job.Kind.EXPORT, format=format, options=asdict(options))


def repeat_export(job: Job) -> Job:
    """Any member may, as who can download the file does not depend on who asked for it."""
    return request_export(job.project, job.arguments["format"], ExportFile(job).options, owner=True)


def run_export(job: Job, progress: Progress) -> str:
    file = ExportFile(job)
    with making(job.project, file.format, file.options, progress) as made:
        path = zipped(made.path, progress) if file.format.folder else made.path
        job.arguments |= asdict(made.consent)
        job.arguments |= {"size": path.stat().st_size, "sha256": sha256(path), "omissions": made.omissions}
        store_result(job, path)
    discard_leftovers(job.project)
    earlier = job.project.jobs.filter(kind=Job.Kind.EXPORT, state=Job.State.DONE).order_by("-id")
    for old in earlier[KEPT_EXPORTS - 1 :]:
        discard_result(old)
        with writing():
            old.delete()
    return f"Ready to download. {omissions_in_words(made.omissions)}".strip()


@dataclass
class ExportFile:
    """What an export job makes, or has made."""

    job: Job

    @cached_property
    def format(self) -> ExportFormat:
        return formats()[self.job.arguments["format"]]

    @cached_property
    def options(self) -> Options:
        return Options(**self.job.arguments.get("options", {}))

    @property
    def name(self) -> str:
        return self.job.project.slug + self.format.suffix

    @property
    def size(self) -> int | None:
        return self.job.arguments.get("size")

    @property
    def sha256(self) -> str:
        return self.job.arguments.get("sha256", "")

    @property
    def omissions(self) -> dict[str, int]:
        return self.job.arguments.get("omissions", {})

    @property
    def for_owners(self) -> bool:
        return self.format.for_owners or self.options.identified

    @cached_property
    def withheld(self) -> bool:
        made = self.job.arguments
        if "withdrawals" not in made:
            return False
        return Consent(made.get("last_answer", 2**62), made["withdrawals"]).has_lapsed(self.job.project)


def open_export(job: Job, *, owner: bool) -> File:
    file = ExportFile(job)
    if file.for_owners and not owner:
        raise InputError("Only an owner may download that file.")
    if job.state != Job.State.DONE:
        raise InputError(f"There is no file to download, as the export is {job.state}.")
    if file.withheld:
        raise InputError(f"{WITHHELD}. Export again.")
    return default_storage.open(job.arguments["stored"])
