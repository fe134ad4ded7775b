"""Stages answers that were given elsewhere, then makes them a project's in one step.

They wait in a temporary table, which no one else sees and which ends with its process.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import msgspec
from django.db import connection, models
from django.db.models import F
from django.utils import timezone
from django.utils.crypto import salted_hmac

from annotation import quality
from annotation.database import batched, insert_rows
from annotation.models import Answer, Project, Purpose, Task, Worker
from annotation.records import GivenAnswer

STAGE = "staged_answers"
TASKS, ANSWERS, WORKERS = (model._meta.db_table for model in (Task, Answer, Worker))
FROM_STAGE = f"FROM {STAGE} s JOIN {WORKERS} w ON w.token_digest = s.worker"


class Placed(NamedTuple):
    """An answer whose mention and entities are the project's."""

    mention: int
    candidates: list[tuple[str, float]]  # the mention's
    given: GivenAnswer
    suggestion: str | None = None


@contextmanager
def answer_stage(project: Project) -> Iterator["AnswerStage"]:
    with connection.cursor() as cursor:
        cursor.execute(
            f"CREATE TEMPORARY TABLE {STAGE} AS SELECT a.mention_id, w.token_digest AS worker, "
            "a.outcome, a.entity, a.seconds, t.shown, t.suggestion "
            f"FROM {ANSWERS} a, {TASKS} t, {WORKERS} w LIMIT 0"
        )
        try:
            cursor.execute(f"CREATE UNIQUE INDEX {STAGE}_by_mention ON {STAGE} (mention_id, worker)")
            yield AnswerStage(project)
        finally:
            cursor.execute(f"DROP TABLE {STAGE}")


@lru_cache(maxsize=2**14)
def _pseudonym(project_id: int, name: str) -> str:
    """It stands where the digest of a token would, and no token has such a digest."""
    keyed = salted_hmac("crowdlink.imported", f"{project_id} {name}", algorithm="sha256")
    return f"imported:{keyed.hexdigest()[:55]}"


class AnswerStage:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.by_worker = Counter[str]()
        self.repeated = self.contradicting = 0

    def add(self, answers: Iterable[Placed]) -> None:
        """A worker has one answer to a mention: the first."""
        for batch in batched(answers):
            earlier = self._earlier({answer.mention for answer in batch})
            rows = []
            for mention, candidates, given, suggestion in batch:
                worker, choice = (
                    _pseudonym(self._project.pk, given.worker),
                    (given.outcome.value, given.entity),
                )
                if (before := earlier.get((mention, worker))) is not None:
                    self.repeated += before == choice
                    self.contradicting += before != choice
                    continue
                earlier[mention, worker] = choice
                self.by_worker[worker] += 1
                shown = self._likely_shown(candidates) if given.shown is None else given.shown
                marked = suggestion if suggestion in shown else None
                rows.append(
                    (
                        mention,
                        worker,
                        *choice,
                        given.seconds or 0,
                        msgspec.json.encode(shown).decode(),
                        marked,
                    )
                )
            if rows:
                with connection.cursor() as cursor:
                    slots = ", ".join(["(%s, %s, %s, %s, %s, %s, %s)"] * len(rows))
                    cursor.execute(f"INSERT INTO {STAGE} VALUES {slots}", [*chain.from_iterable(rows)])

    def _likely_shown(self, candidates: list[tuple[str, float]]) -> list[str]:
        """With nothing shown, every choice would pass for the fruit of a search, which counts for more."""
        return quality.worth_showing(candidates)[: self._project.candidates_shown]

    def _earlier(self, mentions: set[int]) -> dict[tuple[int, str], tuple[str, str | None]]:
        stored = Answer.objects.filter(mention__in=mentions, worker__imported__gt=0)
        rows = list(stored.values_list("mention", "worker__token_digest", "outcome", "entity"))
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT mention_id, worker, outcome, entity FROM {STAGE} "
                f"WHERE mention_id IN ({', '.join(['%s'] * len(mentions))})",
                [*mentions],
            )
            rows += cursor.fetchall()
        return {(mention, worker): (outcome, entity) for mention, worker, outcome, entity in rows}

    def publish(self) -> None:
        """Inside the upload's last transaction."""
        if not self.by_worker:
            return
        project, now = self._project, timezone.now()
        for digests in batched(self.by_worker):
            known = dict(project.workers.filter(token_digest__in=digests).values_list("token_digest", "id"))
            for digest, id in known.items():
                Worker.objects.filter(pk=id).update(imported=F("imported") + self.by_worker[digest])
            insert_rows(
                [
                    Worker(
                        project=project,
                        token_digest=digest,
                        joined=now,
                        imported=self.by_worker[digest],
                        pay=0,
                    )
                    for digest in digests
                    if digest not in known
                ]
            )
        _insert_from(
            f"{FROM_STAGE} ORDER BY s.mention_id, w.id",
            Task(
                project=project,
                purpose=Purpose.IMPORTED.value,
                state=Task.State.ANSWERED.value,
                leased=now,
                expires=now,
            ),
            worker="w.id",
            **_staged("mention_id", "shown", "suggestion"),
        )
        _insert_from(
            f"{FROM_STAGE} JOIN {TASKS} t ON t.mention_id = s.mention_id AND t.worker_id = w.id "
            "ORDER BY t.id",
            Answer(project=project, created=now, credited=False),
            worker="w.id",
            task="t.id",
            **_staged("mention_id", "outcome", "entity", "seconds"),
        )


def _staged(*columns: str) -> dict[str, str]:
    return {column.removesuffix("_id"): f"s.{column}" for column in columns}


def _insert_from(source: str, like: models.Model, **selected: str) -> None:
    """A row for each of the source's. The fields that are not selected are as in `like`."""
    fields = [field for field in like._meta.fields if not field.primary_key]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    values = ", ".join(selected.get(field.name, "%s") for field in fields)
    same = [
        f.get_db_prep_save(getattr(like, f.attname), connection) for f in fields if f.name not in selected
    ]
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {like._meta.db_table} ({columns}) SELECT {values} {source}", same)
