"""A task as its worker sees it. Nothing here may reveal a check or anyone else's answer."""

from typing import Any

from django.db.models.functions import Substr

from annotation.errors import NotFound
from annotation.models import Answer, Document, Project, Purpose, Task, Worker
from annotation.queries.knowledge import cards

CONTEXT_CHARACTERS = 350  # on either side


def present(project: Project, task: Task) -> dict[str, Any]:
    mention = task.mention
    first = max(0, mention.start - CONTEXT_CHARACTERS)
    length = mention.end - first + CONTEXT_CHARACTERS
    key, text = (
        Document.objects.filter(pk=mention.document_id)
        .values_list("key", Substr("text", first + 1, length + 1))
        .get()
    )
    found = cards(project, task.shown)
    return {
        "id": task.pk,
        "document": key,
        "start": mention.start,
        "end": mention.end,
        "context": {
            **cut(text[:length], mention.start - first, mention.end - first),
            "more_before": first > 0,
            "more_after": len(text) > length,
        },
        "candidates": [found[entity] for entity in task.shown],
        "suggestion": task.suggestion,
        "run": task.run,
        "qualification": task.purpose == Purpose.QUALIFICATION,
    }


def cut(text: str, start: int, end: int) -> dict[str, str]:
    """Pages get text already cut at the mention, because JavaScript does not count in code points."""
    return {"before": text[:start], "mention": text[start:end], "after": text[end:]}


def whole_document(worker: Worker, task_id: int) -> dict[str, str]:
    """Only while the worker holds the task."""
    held = Task.objects.filter(pk=task_id, worker=worker, state=Task.State.HELD)
    row = held.values_list("mention__document__text", "mention__start", "mention__end").first()
    if row is None:
        raise NotFound(f"You do not hold a task {task_id}.")
    return cut(*row)


def receipt(project: Project, answer: Answer) -> dict[str, Any]:
    """What was stored, which after a repeat may differ from what was sent."""
    saved = {
        "task": answer.task_id,
        "outcome": answer.outcome,
        "entity": answer.entity,
        "surplus": answer.surplus,
        "credited": answer.credited,
    }
    if answer.task.purpose != Purpose.QUALIFICATION:
        return saved
    mention = answer.mention
    feedback = {
        "right": answer.passed,
        "entity": cards(project, [mention.entity]).get(mention.entity),
        "explanation": str(mention.extra.get("explanation", "")),
    }
    return {**saved, "feedback": feedback}
