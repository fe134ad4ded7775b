"""The files of loads that failed or were cancelled."""

from annotation.actions import uploads
from annotation.models import Job, Project


def discard_abandoned(project: Project) -> None:
    """Those on the upload page stay, to be mended and loaded again."""
    ended = project.jobs.filter(kind=Job.Kind.LOAD, state__in=[Job.State.FAILED, Job.State.CANCELLED])
    on_page = set(project.dropped_files.values_list("upload__stored", flat=True))
    for given in ended.values_list("arguments", flat=True):
        files = [given.get("kb"), *given.get("documents", ()), given.get("answers")]
        uploads.discard(file for file in files if file and file["stored"] not in on_page)
