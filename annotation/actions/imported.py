"""Stages answers that were given elsewhere, under pseudonyms."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from django.utils.crypto import salted_hmac

from annotation import quality
from annotation.database import BATCH, batched, insert_rows, writing
from annotation.models import Answer, Project
from annotation.models.staging import StagedAnswer
from annotation.records import GivenAnswer


class Placed(NamedTuple):
    """An answer whose mention and entities are the project's."""

    mention: int
    candidates: list[tuple[str, float]]  # the mention's
    given: GivenAnswer
    suggestion: str | None = None


@lru_cache(maxsize=2**14)
def pseudonym(project_id: int, name: str) -> str:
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
            earlier = _earlier({answer.mention for answer in batch})
            rows = []
            for row in map(self._row, batch):
                key, choice = (row.mention_id, row.worker), (row.outcome, row.entity)
                if key not in earlier:
                    earlier[key] = choice
                    self.by_worker[row.worker] += 1
                    rows.append(row)
                elif earlier[key] == choice:
                    self.repeated += 1
                else:
                    self.contradicting += 1
            with writing():
                insert_rows(rows)

    def _row(self, answer: Placed) -> StagedAnswer:
        given, shown = answer.given, answer.given.shown
        if shown is None:  # else every choice would pass for the fruit of a search, which counts for more
            shown = quality.worth_showing(answer.candidates)[: self._project.candidates_shown]
        return StagedAnswer(
            project_id=self._project.pk,
            mention_id=answer.mention,
            worker=pseudonym(self._project.pk, given.worker),
            outcome=given.outcome.value,
            entity=given.entity,
            seconds=given.seconds or 0,
            shown=shown,
            suggestion=answer.suggestion if answer.suggestion in shown else None,
        )


def _earlier(mentions: set[int]) -> dict[tuple[int, str], tuple[str, str | None]]:
    stored = Answer.objects.filter(mention__in=mentions, worker__imported__gt=0)
    rows = [
        *stored.values_list("mention", "worker__token_digest", "outcome", "entity"),
        *StagedAnswer.objects.filter(mention__in=mentions).values_list(
            "mention", "worker", "outcome", "entity"
        ),
    ]
    return {(mention, worker): (outcome, entity) for mention, worker, outcome, entity in rows}


def discard_staged_answers(project: Project) -> None:
    while ids := list(project.staged_answers.values_list("id", flat=True)[:BATCH]):
        with writing():
            StagedAnswer.objects.filter(pk__in=ids).delete()
