"""Finds the mentions and entities that a table of earlier crowd work names."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.db.models import Q

from annotation.actions.documents import stored_documents
from annotation.actions.imported import Placed
from annotation.actions.matching import Matcher
from annotation.database import batched, in_batches
from annotation.errors import InputError
from annotation.formats.earlier_answers import NAMED_BY_PLACE, EarlierAnswer, Place
from annotation.merges import followed, ids_in_answer
from annotation.models import Answer, Mention, Project
from annotation.records import name_key

ID_FIELDS = ["id", "mention_id"]  # among a mention's own fields
SEVERAL = 0
EXPORTED_PRECISION = timedelta(milliseconds=1)


class Placing:
    """Sees the project's mentions, and those that the same upload has staged."""

    def __init__(self, project: Project, matcher: Matcher, left_out: Counter[str]) -> None:
        self._project, self._matcher, self._left_out = project, matcher, left_out

    def placed(self, answers: Iterable[EarlierAnswer]) -> Iterator[Placed]:
        for batch in batched(answers):
            current, unknown = self._matcher.match({id for row in batch for id in ids_in_answer(row.given)})
            mentions, documents = self._mentions(batch)
            own = self._own_answers(
                [m["id"] for row, m in zip(batch, mentions, strict=True) if m and row.exported]
            )
            for row, mention in zip(batch, mentions, strict=True):
                given = row.given
                if mention is None and not (row.exported and row.place and row.place[0] in documents):
                    raise InputError(_no_mention(row))
                if mention is None or mention["removed"]:
                    self._left_out["answers to mentions that a reviewer removed"] += 1
                    continue
                if row.exported and any(
                    abs(time.timestamp() - row.exported.timestamp()) < EXPORTED_PRECISION.total_seconds()
                    for time in own.get((mention["id"], given.outcome, given.entity), ())
                ):
                    self._left_out["answers that were given in this very project"] += 1
                    continue
                if strange := unknown.intersection(ids_in_answer(given)):
                    role, id = (
                        ("choice", given.entity) if given.entity in strange else ("candidate", min(strange))
                    )
                    raise InputError(
                        f"{row.where}: the {role} {id!r} fits no entity of the knowledge base, or several."
                    )
                if current:
                    given.entity = followed(given.entity, current)
                    given.shown = given.shown and list(
                        dict.fromkeys(followed(id, current) for id in given.shown)
                    )
                yield Placed(mention["id"], mention["candidates"], given, followed(row.suggestion, current))

    def _mentions(self, batch: list[EarlierAnswer]) -> tuple[list[dict[str, Any] | None], set[str]]:
        """The mention of each row, and the documents that were found."""
        names = [row.place or self._named(row) for row in batch]
        places = [name for name in names if isinstance(name, tuple)]
        keys = {
            row.pk: key for key, row in stored_documents(self._project, {key for key, *_ in places}).items()
        }
        rows = Mention.objects.filter(
            Q(pk__in={name for name in names if isinstance(name, int)})
            | Q(document__in=keys, start__in={start for _, start, _ in places})
        ).order_by("id")
        found: dict[Place | int | None, dict[str, Any]] = {}
        for row in rows.values(
            "id", "document", "start", "end", "name", "candidates", "extra", "project", "document__project"
        ):
            mention = {**row, "removed": row["project"] != row["document__project"]}
            found[row["id"]] = mention
            place = (keys.get(row["document"], ""), row["start"], row["end"])
            if place not in found or not mention["removed"]:
                found[place] = mention
        for answer, name in zip(batch, names, strict=True):
            if answer.place and answer.mention and name in found:
                _check_quote(answer, found[name])
        return [found.get(name) for name in names], {*keys.values()}

    def _named(self, row: EarlierAnswer) -> Place | int | None:
        id = self._by_own_id.get(row.mention)
        if id == SEVERAL:
            raise InputError(
                f"{row.where}: several mentions have the id {row.mention!r}. "
                "Name them by `document`, `start` and `end`."
            )
        place = NAMED_BY_PLACE.fullmatch(row.mention)
        return id or (place and (place[1], int(place[2]), int(place[3])))

    @cached_property
    def _by_own_id(self) -> dict[str, int]:
        found: dict[str, int] = {}
        with_ids = Mention.objects.filter(extra__has_any_keys=ID_FIELDS).only("extra")
        for whose in (Q(project=self._project), Q(project=None, document__loading_into=self._project)):
            for mentions in in_batches(with_ids.filter(whose), 10_000):
                for mention in mentions:
                    for id in _own_ids(mention.extra):
                        found[id] = SEVERAL if id in found else mention.pk
        return found

    def _own_answers(self, mentions: list[int]) -> dict[tuple[int, str, str | None], list[Any]]:
        """When each choice was made here. An export that is loaded back must not count twice."""
        times: dict[tuple[int, str, str | None], list[Any]] = {}
        rows = Answer.objects.filter(mention__in={*mentions}).values_list(
            "mention", "outcome", "entity", "created"
        )
        for mention, outcome, entity, created in rows:
            times.setdefault((mention, outcome, entity), []).append(created)
        return times


def _own_ids(fields: dict[str, Any]) -> set[str]:
    return {str(fields[name]).strip() for name in ID_FIELDS if name in fields}


def _check_quote(row: EarlierAnswer, mention: dict[str, Any]) -> None:
    if name_key(row.mention) != mention["name"] and row.mention not in _own_ids(mention["extra"]):
        raise InputError(
            f"{row.where}: the mention at {mention['start']}-{mention['end']} is {mention['name'][:60]!r}, "
            f"not {row.mention[:60]!r}. If that column holds something else, leave it out."
        )


def _no_mention(row: EarlierAnswer) -> str:
    if row.place:
        document, start, end = row.place
        return f"{row.where}: the project has no mention at {start}-{end} of a document {document!r}."
    return (
        f"{row.where}: the project has no mention {row.mention!r}. Name one by the `id` that it was "
        "loaded with, as DOCUMENT:START-END, or in the columns `document`, `start` and `end`."
    )
