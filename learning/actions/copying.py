"""Copies a sample of a project for simulated workers, and decides what is true in the copy."""

import math
import random
import secrets
import shutil
from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Count

from annotation import folders
from annotation.actions.opening import finish_opening
from annotation.actions.settling import plan_project, settle
from annotation.database import insert_rows, writing
from annotation.errors import InputError
from annotation.models import Document, Mention, Project
from annotation.models.projects import SETTING_NAMES
from annotation.queries.tallies import without_answers
from annotation.records import NIL
from learning.actions.suggesting import SUGGESTIONS_FILE, store_suggestions
from learning.actions.training import live_run
from learning.crowd.simulated import Case, new_case

Span = tuple[str, int, int]  # a document's id, start and end

GOLD_SAMPLE = 300  # mentions that come along for checks; the copy's linker has already learnt from all
# Simulated workers answer at once, and a forecast is for finding out what the budget should be.
UNLIMITED = {
    "paused": False,
    "pace_checks": False,
    "auto_train": False,
    "consent": "",
    "budget_answers": None,
    "budget_money": None,
    "lease_minutes": 24 * 60,
}


@dataclass
class Copy:
    project: Project
    cases: dict[int, Case]  # by mention id, gold included


def copy_for_simulation(project: Project, size: int, truth: Mapping[Span, str], rng: random.Random) -> Copy:
    """Whole documents with about `size` mentions to link, the project's linker, and none of its answers."""
    finish_opening(project)
    chosen = _sample(project, size, rng, gold=False)
    if not chosen:
        raise InputError("There is nothing to simulate: the project has no mentions without gold.")
    settings = {name: getattr(project, name) for name in SETTING_NAMES} | UNLIMITED
    with writing():
        slug = f"{project.slug[:40]}-simulated-{secrets.token_hex(3)}"
        copy = Project.objects.create(
            slug=slug, simulates=project, kb_id=project.kb_id, has_retired=project.has_retired, **settings
        )
    truths = []
    for document in Document.objects.filter(pk__in=chosen | _sample(project, GOLD_SAMPLE, rng, gold=True)):
        truths += _copy_document(document, copy, truth)
    mentions = list(copy.mentions.order_by("id"))
    _copy_run(project, copy, mentions)
    plan_project(copy)
    return Copy(
        copy, {m.pk: new_case(t, dict(m.candidates), rng) for m, t in zip(mentions, truths, strict=True)}
    )


def _sample(project: Project, size: int, rng: random.Random, *, gold: bool) -> set[int]:
    counts = project.mentions.filter(gold__isnull=not gold).values_list("document").annotate(Count("id"))
    documents, chosen = sorted(counts), set()
    rng.shuffle(documents)
    while documents and size > 0:
        document, mentions = documents.pop()
        chosen.add(document)
        size -= mentions
    return chosen


def _copy_document(document: Document, copy: Project, truth: Mapping[Span, str]) -> list[str]:
    """Returns the truth of each of its mentions."""
    mentions = list(document.mentions.exclude(project=None).order_by("id"))
    given = [truth.get((document.key, m.start, m.end), m.label) for m in mentions]
    truths = [_drawn(m) if known is None else known for m, known in zip(mentions, given, strict=True)]
    document.pk, document.project = None, copy
    with writing():
        document.save()
    for mention in mentions:
        mention.project, mention.document = copy, document
        mention.decision, mention.held, mention.revealed = None, 0, False
    settle(copy, without_answers(mentions))
    with writing():
        insert_rows(mentions)
    return [t if m.gold is None else m.gold for m, t in zip(mentions, truths, strict=True)]


def _drawn(mention: Mention) -> str:
    """A truth drawn from the consensus, with the same luck for each use of a name, as real names have."""
    chances = dict(mention.ranking)
    chances[NIL] = 1 - sum(chances.values())

    def race(entity: str) -> float:
        luck = random.Random(f"{mention.name}\0{entity}").expovariate(1)
        return luck / chances[entity] if chances[entity] > 0 else math.inf

    return min(chances, key=race)


def _copy_run(project: Project, copy: Project, mentions: list[Mention]) -> None:
    if run := live_run(project):
        source = folders.fetch(run.folder)
        run.pk, run.project = None, copy
        run.content_version = run.answers = run.corrections = run.withdrawals = 0
        shutil.copytree(source, run.folder, ignore=shutil.ignore_patterns(SUGGESTIONS_FILE))
        store_suggestions(run, [[m.pk for m in mentions]], [[dict(m.suggestion) for m in mentions]])
        folders.publish(run.folder)
        copy.run = run.number
        with writing():
            run.save()
            copy.save(update_fields=["run"])
