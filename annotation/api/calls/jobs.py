from http import HTTPStatus

from rest_framework import exceptions, serializers

from annotation import jobs
from annotation.actions.retrying import retry
from annotation.api import replies
from annotation.api.members import Calls, MemberView, one
from annotation.api.paging import Paging, paged
from annotation.errors import InputError
from annotation.models import Job
from annotation.queries.browsing import Page, page_by_id
from annotation.queries.powers import may_steer
from annotation.views.access import ANY_MEMBER

api = Calls("Jobs")


class JobQuery(Paging):
    kind = serializers.ChoiceField(Job.Kind.values, required=False)
    state = serializers.ChoiceField(Job.State.values, required=False)


def _steered(view: MemberView, job_id: int) -> Job:
    job = one(view.project.jobs.all(), "job", pk=job_id)
    if not may_steer(view.user, job):
        raise exceptions.PermissionDenied("Only an owner may cancel or retry this job.")
    return job


@api.add("GET", "jobs", ANY_MEMBER, query=JobQuery, reply=paged(replies.Job))
def list_jobs(view: MemberView, cursor: int, limit: int, **wanted: str) -> Page[Job]:
    """List the jobs, newest first."""
    return page_by_id(view.project.jobs.filter(**wanted).defer("arguments"), cursor, limit, newest_first=True)


@api.add("GET", "jobs/<int:job_id>", ANY_MEMBER, reply=replies.Job)
def show_job(view: MemberView, job_id: int) -> Job:
    """Show how far a job has come, or what came of it."""
    return one(view.project.jobs.defer("arguments"), "job", pk=job_id)


@api.add("POST", "jobs/<int:job_id>/cancel", ANY_MEMBER, reply=replies.Job)
def cancel_job(view: MemberView, job_id: int) -> Job:
    """Cancel a job.

    A running one stops at its next step. Only owners may cancel other jobs than exports.
    """
    jobs.cancel(_steered(view, job_id))
    return show_job(view, job_id)


@api.add("POST", "jobs/<int:job_id>/retry", ANY_MEMBER, reply=replies.Job, status=HTTPStatus.ACCEPTED)
def retry_job(view: MemberView, job_id: int) -> Job:
    """Try a failed or cancelled job again, as a new job.

    Only owners may retry other jobs than exports.
    """
    job = _steered(view, job_id)
    if job.kind == Job.Kind.LOAD and not view.project.dropped_files.filter(job=job).exists():
        raise InputError("Only a load from the upload page can be retried. Send this one again.")
    return retry(job)


urlpatterns = api.urlpatterns()
