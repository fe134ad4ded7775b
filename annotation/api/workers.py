"""The worker API. docs/api.md describes it."""

from typing import Any, cast

from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from annotation.actions import turns
from annotation.actions.answering import Choice
from annotation.actions.workers import join
from annotation.api.access import JoinLimit, SearchLimit, WorkerToken
from annotation.api.serializers import AnswerBody, JoinBody, NextBody, SearchQuery, UndoBody
from annotation.errors import NotFound
from annotation.models import Invitation, Worker
from annotation.queries.knowledge import search
from annotation.queries.tasks import present, receipt, whole_document
from annotation.queries.workers import Bearer
from annotation.records import Outcome


def checked(shape: type[Serializer], data: object) -> dict[str, Any]:
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


def reply(turn: turns.Turn) -> Response:
    project = turn.worker.project
    body: dict[str, Any] = {"state": turn.state, "answered": turn.worker.credited}
    if turn.tasks:
        body["task"], *body["ahead"] = (present(project, task) for task in turn.tasks)
    if turn.reason:
        body["reason"] = turn.reason
    if turn.retry_after is not None:
        body["retry_after"] = turn.retry_after
    if turn.answer:
        body["saved"] = receipt(project, turn.answer)
    return Response(body)


class Join(APIView):
    authentication_classes = []

    def post(self, request: Request, code: str) -> Response:
        invitation = Invitation.objects.usable().select_related("project").filter(code=code).first()
        if invitation is None:
            raise NotFound("This link does not lead to a study. It may have been withdrawn.")
        project = invitation.project
        JoinLimit(project, request.META.get("REMOTE_ADDR")).enforce(request, self)
        worker, token = join(project, **checked(JoinBody, request.data))
        return Response({"token": token, "project": project.slug, "worker": str(worker)})


class WorkerView(APIView):
    authentication_classes = [WorkerToken]

    @property
    def worker_id(self) -> int:
        return cast(Bearer, self.request.auth).worker_id

    def worker(self) -> Worker:
        worker = Worker.objects.select_related("project").get(pk=self.worker_id)
        if worker.stopped:
            self.permission_denied(self.request, "You can no longer work on this study.")
        return worker


class Next(WorkerView):
    def post(self, request: Request, slug: str) -> Response:
        return reply(turns.next_task(self.worker_id, **checked(NextBody, request.data)))


class Answers(WorkerView):
    def post(self, request: Request, slug: str) -> Response:
        body = checked(AnswerBody, request.data)
        choice = Choice(Outcome(body["outcome"]), body["entity"], body["comment"])
        return reply(
            turns.answer_task(self.worker_id, body["task"], choice, more=body["more"], ahead=body["ahead"])
        )


class Undo(WorkerView):
    def post(self, request: Request, slug: str) -> Response:
        body = checked(UndoBody, request.data)
        return reply(turns.undo_task(self.worker_id, body["task"], body["ahead"]))


class Leave(WorkerView):
    def post(self, request: Request, slug: str) -> Response:
        return reply(turns.leave(self.worker_id))


class Search(WorkerView):
    def get(self, request: Request, slug: str) -> Response:
        project = self.worker().project
        SearchLimit(project, self.worker_id).enforce(request, self)
        return Response({"results": search(project, checked(SearchQuery, request.query_params)["q"])})


class TaskDocument(WorkerView):
    def get(self, request: Request, slug: str, task_id: int) -> Response:
        return Response(whole_document(self.worker(), task_id))
