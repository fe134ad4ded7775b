"""A task as its worker sees it. Nothing here may reveal a check or anyone else's answer."""

from typing import Any

from django.db.models import F, QuerySet
from django.db.models.functions import Greatest, Substr

from annotation import quality
from annotation.errors import NotFound
from annotation.models import Answer, Mention, Project, Purpose, Task, Worker
from annotation.prepared import prepared
from annotation.queries.knowledge import cards

CONTEXT_CHARACTERS = 350  # on either side
PREVIEWS, PREVIEWS_FROM = 8, 100


def present(project: Project, task: Task) -> dict[str, Any]:
    ((key, start, end, text),) = _passage(task.mention_id)
    first = max(0, start - CONTEXT_CHARACTERS)
    length = end - first + CONTEXT_CHARACTERS
    found = cards(project, task.shown)
    return {
        "id": task.pk,
        "document": key,
        "start": start,
        "end": end,
        "context": {
            **cut(text[:length], start - first, end - first),
            "more_before": first > 0,
            "more_after": len(text) > length,
        },
        "candidates": [found[entity] for entity in task.shown],
        "suggestion": task.suggestion,
        "run": task.run,
        "qualification": task.purpose == Purpose.QUALIFICATION,
    }


@prepared
def _passage(mention_id: int) -> QuerySet[Mention, tuple[Any, ...]]:
    """It has a character to spare, which tells whether the document goes on."""
    first = Greatest(F("start") - CONTEXT_CHARACTERS, 0)
    text = Substr("document__text", first + 1, F("end") - first + CONTEXT_CHARACTERS + 1)
    return Mention.objects.filter(pk=mention_id).values_list("document__key", "start", "end", text)


def previews(project: Project) -> list[dict[str, Any]]:
    """Some of the first mentions as tasks, for members. Nothing is leased: they have the mentions' ids."""
    documents = list(project.documents.values_list("pk", flat=True)[:PREVIEWS_FROM])
    mentions = Mention.objects.filter(document__in=documents)[:PREVIEWS_FROM]
    tasks = []
    for mention in sorted(mentions, key=lambda m: (m.gold is not None, len(m.candidates) < 2))[:PREVIEWS]:
        shown = quality.worth_showing(mention.prior.items())[: project.candidates_shown]
        suggestion = quality.suggested(mention)
        tasks.append(Task(pk=mention.pk, mention=mention, shown=shown, suggestion=suggestion))
    return [present(project, task) for task in tasks]


def cut(text: str, start: int, end: int) -> dict[str, str]:
    """Pages get text already cut at the mention, because JavaScript does not count in code points."""
    return {"before": text[:start], "mention": text[start:end], "after": text[end:]}


def whole_document(worker: Worker, task_id: int) -> dict[str, str]:
    """For a task that is still the worker's to answer: its lease may have run out while they read."""
    unanswered = (Task.State.HELD, Task.State.EXPIRED)
    task = Task.objects.filter(pk=task_id, worker=worker, state__in=unanswered).first()
    if task is None:
        raise NotFound(f"You do not hold a task {task_id}.")
    return document_around(task.mention)


def document_around(mention: Mention) -> dict[str, str]:
    return cut(mention.document.text, mention.start, mention.end)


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
