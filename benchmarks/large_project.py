"""A synthetic project at full size, written straight into SQLite. Names and workers follow Zipf's law."""

import io
import json
import random
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any

from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import Model
from django.utils import timezone

from annotation.consensus import NEWCOMER
from annotation.models import Answer, Document, Mention, Project, Task, Worker
from annotation.models.corpus import LARGEST_GROUP
from annotation.models.feedback import Message, Proposal
from annotation.models.paying import Participant, ProlificStudy

Row = dict[str, Any]

MEANINGS = 4  # entities for each name
MENTIONS_A_DOCUMENT, MENTIONS_OF_THE_LONGEST = 20, 10_000
WORKERS, RUNS, REPORTS, LETTERS = 2000, 60, 300, 1000
FILLER = " and then, as the report went on to say,"
# (source, concern): its share of the mentions
STATES = {
    ("crowd", ""): 55,
    ("machine", ""): 20,
    ("open", ""): 18,
    ("gold", ""): 3,
    ("review", ""): 0.1,
    ("open", "tie"): 1,
    ("open", "exhausted"): 2,
    ("open", "bad_span"): 0.4,
    ("crowd", "disagreement"): 0.5,
}


def build(slug: str, size: int) -> None:
    """`size` mentions, as many answers, and a tenth as many entities. The database must be empty."""
    rng = random.Random(0)
    names = _names(size // 10 // MEANINGS, rng)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kb.jsonl")
        path.write_text("".join(json.dumps(entity) + "\n" for entity in _entities(names, rng)))
        call_command("load", slug, "--kb", path, stdout=io.StringIO())
    project = Project.objects.get(slug=slug)
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA cache_size=-1000000")
    with transaction.atomic():
        _corpus(project, names, size, rng)
        _answers(project, len(names), size, rng)
        _history(project, size)
    connection.close()


def _insert(model: type[Model], rows: Iterable[Row], **common: Any) -> None:
    """Values are as the database takes them. Fields that are not named get their defaults."""
    rows = iter(rows)
    first, blank = next(rows), model(**common)
    fields = {field.attname: field for field in model._meta.fields}
    rest = [name for name in fields if name not in first and name != "id"]
    defaults = [
        fields[name].get_db_prep_save(fields[name].pre_save(blank, True), connection) for name in rest
    ]
    columns = [f'"{fields[name].column}"' for name in (*first, *rest)]
    sql = (
        f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    )
    connection.connection.executemany(sql, ([*row.values(), *defaults] for row in chain([first], rows)))


def _zipf(count: int, draws: int, rng: random.Random) -> list[int]:
    weights = list(accumulate(1 / (rank + 2) for rank in range(count)))
    return rng.choices(range(count), cum_weights=weights, k=draws)


def _names(count: int, rng: random.Random) -> list[str]:
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    names: dict[str, None] = {}
    while len(names) < count:
        names["".join(rng.choices(syllables, k=4)).title()] = None
    return list(names)


def _entities(names: list[str], rng: random.Random) -> Iterator[Row]:
    total = len(names) * MEANINGS
    for number in range(total):
        links = [f"E{rng.randrange(total)}" for _ in range(10 + 2000 // (number + 1))]
        yield {
            "id": f"E{number}",
            "name": f"{names[number // MEANINGS]} ({number % MEANINGS + 1})",
            "description": "A made-up entity, with a description of about the usual length for one.",
            "types": ["thing"],
            "facts": [{"relation": "near", "target": target} for target in links[:3]],
            "links": links,
        }


def _distribution(name: int, names: int, length: int) -> str:
    return json.dumps(
        [[f"E{(name * MEANINGS + n) % (names * MEANINGS)}", 0.54321 / (n + 1) ** 2] for n in range(length)]
    )


def _corpus(project: Project, names: list[str], size: int, rng: random.Random) -> None:
    """The first document is the long one. Every name has 8 letters, so all mentions are equally far apart."""
    used, longest = _zipf(len(names), size, rng), min(MENTIONS_OF_THE_LONGEST, size // 10)
    starts = [0, *range(longest, size, MENTIONS_A_DOCUMENT), size]
    documents = [used[start:end] for start, end in pairwise(starts)]
    texts = (" ".join(names[name] + FILLER for name in document) for document in documents)
    rows = ({"id": n, "key": f"d{n}", "text": text} for n, text in enumerate(texts, 1))
    _insert(Document, rows, project=project, tags=[], extra={}, detected=False)

    lists = [[_distribution(name, len(names), length) for length in (20, 8)] for name in range(len(names))]
    states = iter(rng.choices(list(STATES), list(STATES.values()), k=size))
    stride = len(names[0]) + len(FILLER) + 1

    def mentions(number: int, document: list[int]) -> Iterator[Row]:
        seen: Counter[int] = Counter()
        groups: dict[tuple[int, int], int] = {}
        for position, name in enumerate(document):
            (source, concern), entity = next(states), f"E{name * MEANINGS + (rng.random() < 0.2)}"
            labelled, doubt = source in ("gold", "review"), 0.7 if source == "open" else 0.05
            yield {
                "document_id": number,
                "start": position * stride,
                "end": position * stride + len(names[name]),
                "name": names[name].lower(),
                "group": groups.setdefault((name, seen[name] // LARGEST_GROUP), len(groups)),
                "lot": rng.random(),
                "gold": entity if source == "gold" else None,
                "decision": entity if source == "review" else None,
                "entity": entity,
                "confidence": 1 if labelled else 1 - doubt * rng.random(),
                "source": source,
                "concern": concern,
                "wanted": int(source == "open" and not concern),
                "known": labelled,
                "candidates": lists[name][0],
                "suggestion": lists[name][1],
                "ranking": lists[name][1],
            }
            seen[name] += 1

    rows = chain.from_iterable(mentions(*pair) for pair in enumerate(documents, 1))
    _insert(Mention, rows, project=project, run=RUNS, generated=True, extra={})


def _answers(project: Project, names: int, size: int, rng: random.Random) -> None:
    """They come in no order. Six mentions in ten have one, and four in ten a second."""
    answered = rng.sample(range(1, size + 1), size * 6 // 10)
    first = _zipf(WORKERS, len(answered), rng)
    pairs = [*zip(answered, first, strict=True)]
    pairs += [(mention, (worker + 1) % WORKERS) for mention, worker in pairs[: size - len(pairs)]]
    now, credited = timezone.now(), Counter(worker for _, worker in pairs)
    workers = (
        {"id": n + 1, "token_digest": str(n), "credited": credited[n], "checks": 9, "checks_passed": n % 10}
        for n in range(WORKERS)
    )
    _insert(Worker, workers, project=project, last_answered=now, alpha=0.5, standing=NEWCOMER)
    keys = [{"id": n, "mention_id": m, "worker_id": w + 1} for n, (m, w) in enumerate(pairs, 1)]
    shown = [f"E{n}" for n in range(7)]
    _insert(
        Task, keys, project=project, purpose="label", state="answered", leased=now, expires=now, shown=shown
    )
    answers = (
        {
            **key,
            "task_id": key["id"],
            "entity": f"E{rng.randrange(names)}",
            "seconds": rng.uniform(2, 12),
            "comment": "Hard to say." if rng.random() < 0.0001 else "",
        }
        for key in keys
    )
    _insert(Answer, answers, project=project, outcome="entity", created=now)


def _history(project: Project, size: int) -> None:
    """What a long study gathers besides its answers."""
    Project.objects.filter(pk=project.pk).update(run=RUNS, pay_per_answer="0.02", auto_train=False)
    for number in range(1, RUNS + 1):
        given = {
            "settings": {"seed": 0},
            "content_version": 1,
            "answers": size * number // RUNS,
        }
        project.runs.create(number=number, state="accepted", metrics={"held_out_accuracy": 0.9}, **given)
    for done in range(size // REPORTS, size, size // REPORTS):
        project.reports.create(
            answers=done, settled=done * 3 // 4, accuracy=0.9, low=0.89, high=0.91, basis="audit"
        )
    ProlificStudy.objects.create(project=project)
    people = ({"worker_id": n, "prolific_id": f"{n:024x}"} for n in range(1, WORKERS + 1))
    _insert(Participant, people, project=project, verified=True)
    _insert(Message, ({"worker_id": n + 1} for n in range(LETTERS)), project=project, text="Hello")
    proposals = (
        {"worker_id": 1, "mention_id": m.pk, "document_id": m.document_id, "start": m.start, "end": m.end}
        for m in project.mentions.order_by("id")[:LETTERS]
    )
    _insert(Proposal, proposals, project=project, kind="entity", name="Something new")
