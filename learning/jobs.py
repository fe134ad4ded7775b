"""The handlers of `learning`'s jobs, named in the JOB_HANDLERS setting."""

from annotation.actions import loading, uploads
from annotation.models import Job
from annotation.records import Progress
from learning.actions import training
from learning.actions.detecting import detector


def load(job: Job, progress: Progress) -> str:
    request = loading.Load(**job.arguments)
    summary = loading.load(job.project, request, detector(job.project), progress)
    uploads.discard(request.uploads)
    return summary


def settle(job: Job, progress: Progress) -> str:
    from learning.actions.reliability import update_reliability  # scipy, which a load need not wait for

    update_reliability(job.project)
    return "The consensus is current."


def train(job: Job, progress: Progress) -> str:
    if number := job.arguments.get("roll_back_to"):
        return training.roll_back(job.project, number, progress)
    return training.train(job.project, progress)
