"""Makes a staged upload a project's, in steps short enough that no worker waits for long.

The first step accepts the upload, and is the only one for a small upload. If more is left, it sets
`Project.opening`. From then on nothing staged is discarded, and whoever finds the mark finishes the work.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, models
from django.db.models import F
from django.utils import timezone

from annotation.actions.changes import note_new_evidence
from annotation.database import alone, insert_rows, locked, snapshot, update_rows, writing
from annotation.models import Answer, Document, Mention, Project, Purpose, Task, Worker
from annotation.models.staging import StagedAnswer

# In one step: some 40 ms, and three times that once the indexes hold a million mentions.
DOCUMENTS, MENTIONS, ANSWERS = 1000, 1200, 1000

STAGED, TASKS, WORKERS = (model._meta.db_table for model in (StagedAnswer, Task, Worker))


def open_step(project: Project) -> bool:
    """Inside `writing`. Whole documents come first, then the answers. Says whether more is left."""
    more = _open_documents(project) or _open_answers(project)
    Project.objects.filter(pk=project.pk).update(opening=more)
    return more


def finish_opening(project: Project, *, then_planned: bool = False) -> None:
    """Waits for another process at it. Unless `then_planned`, the `settle` job plans the new tasks."""
    row = Project.objects.filter(pk=project.pk)
    if not row.filter(opening=True).exists():
        return
    with alone(f"opening-{project.pk}"):
        while row.filter(opening=True).exists():
            with writing():
                if not open_step(project):
                    row.update(content_version=F("content_version") + 1)
                    if not then_planned or project.answers.exists():
                        note_new_evidence(project)


@contextmanager
def whole_snapshot(project: Project) -> Iterator[None]:
    """A `snapshot` that holds no upload in part."""
    while True:
        finish_opening(project)
        with snapshot():
            if not Project.objects.filter(pk=project.pk, opening=True).exists():
                yield
                return


def _open_documents(project: Project) -> bool:
    staged = Document.objects.filter(loading_into=project)
    ids = list(staged.order_by("id").values_list("id", flat=True)[:DOCUMENTS])
    theirs = Mention.objects.filter(document__in=ids).order_by("document")
    for last in theirs.values_list("document", flat=True)[MENTIONS : MENTIONS + 1]:
        ids = ids[: ids.index(last) + 1]
    Mention.objects.filter(document__in=ids).update(project=project)
    Document.objects.filter(pk__in=ids).update(project=project, loading_into=None)
    return staged.exists()


def _open_answers(project: Project) -> bool:
    step = list(project.staged_answers.order_by("id").values_list("id", "worker")[:ANSWERS])
    if not step:
        return False
    _count_in(project, Counter(worker for _, worker in step))
    now, first, last = timezone.now(), step[0][0], step[-1][0]
    joined = f"FROM {STAGED} s JOIN {WORKERS} w ON w.token_digest = s.worker"
    these = f"WHERE s.project_id = {project.pk:d} AND s.id BETWEEN {first:d} AND {last:d} ORDER BY s.id"
    _insert_from(
        f"{joined} {these}",
        Task(project=project, purpose=Purpose.IMPORTED, state=Task.State.ANSWERED, leased=now, expires=now),
        worker="w.id",
        **_staged("mention_id", "shown", "suggestion"),
    )
    _insert_from(
        f"{joined} JOIN {TASKS} t ON t.mention_id = s.mention_id AND t.worker_id = w.id {these}",
        Answer(project=project, created=now, credited=False),
        worker="w.id",
        task="t.id",
        **_staged("mention_id", "outcome", "entity", "seconds"),
    )
    project.staged_answers.filter(pk__lte=last).delete()
    return project.staged_answers.exists()


def _count_in(project: Project, answers: Counter[str]) -> None:
    """Takes the number of each worker's answers by their `token_digest`."""
    theirs = Worker.objects.filter(token_digest__in=[*answers]).only("token_digest", "imported")
    known = list(locked(theirs.order_by("id")))
    for worker in known:
        worker.imported += answers.pop(worker.token_digest)
    update_rows(known, ["imported"])
    now = timezone.now()
    insert_rows(
        [
            Worker(project=project, token_digest=digest, joined=now, imported=n)
            for digest, n in answers.items()
        ]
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
