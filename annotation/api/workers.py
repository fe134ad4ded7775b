"""The worker API. docs/api.md describes it."""

from collections.abc import Mapping
from functools import cache
from typing import Any, cast

from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from annotation.actions import proposing, turns
from annotation.actions.answering import Choice
from annotation.actions.lookup import search
from annotation.actions.workers import join, withdraw
from annotation.api import serializers as bodies
from annotation.api.access import (
    JoinLimit,
    MessageLimit,
    ProposalLimit,
    SearchLimit,
    WorkerToken,
    note_joined,
)
from annotation.errors import Erased, NotFound
from annotation.models import Invitation, Worker
from annotation.models.feedback import Proposal
from annotation.prolific import Arrival
from annotation.queries.paying import completion
from annotation.queries.tasks import present, receipt, whole_document
from annotation.queries.workers import Bearer, inbox
from annotation.records import Outcome


def checked(shape: type[Serializer], data: object) -> dict[str, Any]:
    return _serializer(shape).run_validation(data)


@cache
def _serializer(shape: type[Serializer]) -> Serializer:
    """Making one takes three times as long as using it."""
    return shape()


def state(turn: turns.Turn, asked: Mapping[str, Any]) -> dict[str, Any]:
    worker, project = turn.worker, turn.worker.project
    body: dict[str, Any] = {"state": turn.state, "answered": worker.credited, "pay": float(worker.pay)}
    if turn.tasks:
        have = asked.get("have", ())
        body["task"], *body["ahead"] = (
            {"id": task.pk} if task.pk in have else present(project, task) for task in turn.tasks
        )
    elif code := completion(worker, left=turn.state == "left"):
        body["completion"] = code
    if turn.why:
        body["why"], body["reason"] = turn.why, turn.reason
    if turn.retry_after is not None:
        body["retry_after"] = turn.retry_after
    if turn.answer:
        body["saved"] = receipt(project, turn.answer)
    if asked.get("inbox"):
        body["messages"] = inbox(worker)
    return body


class Join(APIView):
    authentication_classes = []

    def post(self, request: Request, code: str) -> Response:
        invitation = Invitation.objects.usable().select_related("project").filter(code=code).first()
        if invitation is None:
            raise NotFound("This link does not lead to a study. It may have been withdrawn.")
        project = invitation.project
        JoinLimit(project, request.META.get("REMOTE_ADDR")).enforce()
        body = checked(bodies.JoinBody, request.data)
        arrival = Arrival.from_ticket(body["ticket"], project.pk) if body["ticket"] else None
        worker, token = join(project, consent=body["consent"], arrival=arrival)
        first = {} if body["ahead"] is None else state(turns.next_task(worker.pk, body["ahead"]), body)
        response = Response({"token": token, "project": project.slug, "worker": str(worker), **first})
        note_joined(response, invitation)
        return response


class WorkerView(APIView):
    authentication_classes = [WorkerToken]

    def handle_exception(self, exc: Exception) -> Response:
        unknown = AuthenticationFailed("This token is not known here.")
        return super().handle_exception(unknown if isinstance(exc, Erased) else exc)

    @property
    def worker_id(self) -> int:
        return cast(Bearer, self.request.auth).worker_id

    def worker(self, *, even_if_stopped: bool = False) -> Worker:
        worker = Worker.objects.select_related("project").get(pk=self.worker_id)
        if worker.erased:
            raise Erased
        if worker.stopped and not even_if_stopped:
            self.permission_denied(self.request, "You can no longer work on this study.")
        return worker


class Next(WorkerView):
    def post(self, request: Request, slug: str) -> Response:
        body = checked(bodies.NextBody, request.data)
        return Response(state(turns.next_task(self.worker_id, body["ahead"], body["refresh"]), body))


class Answers(WorkerView):
    def post(self, request: Request, slug: str) -> Response:
        body = checked(bodies.AnswerBody, request.data)
        choice = Choice(Outcome(body["outcome"]), body["entity"], body["comment"])
        turn = turns.answer_task(self.worker_id, body["task"], choice, more=body["more"], ahead=body["ahead"])
        return Response(state(turn, body))


class Undo(WorkerView):
    def post(self, request: Request, slug: str) -> Response:
        body = checked(bodies.UndoBody, request.data)
        return Response(state(turns.undo_task(self.worker_id, body["task"], body["ahead"]), body))


class Leave(WorkerView):
    def post(self, request: Request, slug: str) -> Response:
        return Response(state(turns.leave(self.worker_id), {}))


class Withdraw(WorkerView):
    def post(self, request: Request, slug: str) -> Response:
        withdraw(self.worker(even_if_stopped=True))
        return Response(state(turns.next_task(self.worker_id), {}))


class Messages(WorkerView):
    def get(self, request: Request, slug: str) -> Response:
        return Response({"messages": inbox(self.worker(even_if_stopped=True))})

    def post(self, request: Request, slug: str) -> Response:
        worker, text = self.worker(even_if_stopped=True), checked(bodies.MessageBody, request.data)["text"]
        MessageLimit(worker.project, worker.pk).enforce()
        proposing.send_message(worker, text)
        return Response({"messages": inbox(worker)})


class Proposals(WorkerView):
    def post(self, request: Request, slug: str) -> Response:
        worker, body = self.worker(), checked(bodies.ProposalBody, request.data)
        ProposalLimit(worker.project, worker.pk).enforce()
        proposal: Proposal | None
        if body["kind"] == Proposal.Kind.ENTITY:
            proposal = proposing.propose_entity(worker, body["task"], body["name"], body["description"])
        else:
            proposal = proposing.propose_span(worker, body["task"], body["kind"], body["start"], body["end"])
        return Response({"proposal": proposal and proposal.pk})


class Search(WorkerView):
    def get(self, request: Request, slug: str) -> Response:
        project = self.worker().project
        SearchLimit(project, self.worker_id).enforce()
        return Response({"results": search(project, checked(bodies.SearchQuery, request.query_params)["q"])})


class TaskDocument(WorkerView):
    def get(self, request: Request, slug: str, task_id: int) -> Response:
        return Response(whole_document(self.worker(), task_id))
