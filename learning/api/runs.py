from http import HTTPStatus

from rest_framework import serializers

from annotation.api import replies
from annotation.api.members import Calls, MemberView, one
from annotation.api.paging import Paging, paged
from annotation.models import Job
from annotation.queries.browsing import Page, page_by_id
from annotation.views.access import ANY_MEMBER, OWNERS
from learning import models
from learning.actions.requesting import request_training

api = Calls("Training")


class Run(serializers.ModelSerializer):
    """`reason` says why it went live or did not. Roll back to one that `has_weights`."""

    live = serializers.BooleanField(source="is_live")

    class Meta:
        model = models.Run
        fields = ["number", "state", "live", "reason", "started", "finished", "has_weights", "answers"]
        fields += ["corrections", "settings", "metrics"]


@api.add("GET", "runs", ANY_MEMBER, query=Paging, reply=paged(Run))
def list_runs(view: MemberView, cursor: int, limit: int) -> Page[models.Run]:
    """List the runs, newest first."""
    return page_by_id(view.project.runs.all(), cursor, limit, newest_first=True)


@api.add("POST", "runs", OWNERS, reply=replies.Job, status=HTTPStatus.ACCEPTED)
def train(view: MemberView) -> Job:
    """Train the linker, and push its suggestions into the tasks."""
    return request_training(view.project)


@api.add("GET", "runs/<int:run_number>", ANY_MEMBER, reply=Run)
def show_run(view: MemberView, run_number: int) -> models.Run:
    """Show a run."""
    return one(view.project.runs.all(), "run", number=run_number)


@api.add("POST", "runs/<int:run_number>/roll-back", OWNERS, reply=replies.Job, status=HTTPStatus.ACCEPTED)
def roll_back(view: MemberView, run_number: int) -> Job:
    """Make an earlier run live again."""
    return request_training(view.project, show_run(view, run_number))


urlpatterns = api.urlpatterns()
