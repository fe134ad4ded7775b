"""The handlers of `learning`'s jobs, named in the JOB_HANDLERS setting.

Those that need scipy import it when they run, so that a load need not wait for it.
"""

from annotation.actions import loading, uploads
from annotation.formats import documents_in
from annotation.models import Job
from annotation.records import Progress
from learning.actions.detecting import detector


def load(job: Job, progress: Progress) -> str:
    request = loading.Load(**job.arguments)
    summary = loading.load(job.project, request, detector(job.project), progress)
    uploads.discard(request.uploads)
    return summary


def settle(job: Job, progress: Progress) -> str:
    from learning.actions.reliability import update_reliability

    update_reliability(job.project)
    return "The consensus is current."


def train(job: Job, progress: Progress) -> str:
    from learning.actions import training

    if number := job.arguments.get("roll_back_to"):
        return training.roll_back(job.project, number, progress)
    return training.train(job.project, progress)


def simulate(job: Job, progress: Progress) -> str:
    """Its arguments, all optional: `sample`, `seed`, `skill`, `careless`, and `truth` as an upload."""
    from learning.actions import simulating
    from learning.crowd.simulated import CrowdMix

    options = dict(job.arguments)
    mix = CrowdMix(**{name: options.pop(name) for name in ("skill", "careless") if name in options})
    truth = {}
    if upload := options.pop("truth", None):
        with uploads.as_given(upload) as source:
            documents = documents_in(source)
            truth = {
                (d.id, m.start, m.end): m.gold
                for d in documents
                for m in d.mentions or []
                if m.gold is not None
            }
    forecast = simulating.simulate(job.project, progress, mix=mix, truth=truth, **options)
    return (
        f"Simulated workers linked {forecast.sample:,} mentions with {forecast.answers_per_mention:.2f} "
        f"answers each, and {forecast.accuracy:.1%} of the links were right."
    )
