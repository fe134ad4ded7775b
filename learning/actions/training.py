"""One turn of the loop: reliability, then the models, then their suggestions into the tasks."""

from django.db.models import Max, QuerySet
from django.utils import timezone

from annotation import folders
from annotation.actions.opening import finish_opening, whole_snapshot
from annotation.database import writing
from annotation.errors import InputError
from annotation.jobs import run_now
from annotation.models import Job, Project, Worker
from annotation.queries.knowledge import name_index
from annotation.queries.progress import given_answers
from annotation.records import Progress, part_of
from learning.actions.suggesting import go_live, store_suggestions
from learning.linking.pretrained import identity
from learning.linking.settings import LINKER_VERSION
from learning.models import Run
from learning.queries import knowledge_base, labelled_corpus, linker_settings, training_settings

KEPT_RUNS = 5  # that can be rolled back to
# With less growth of the labels than this, a new run would only reshuffle near-ties, and reopen them.
LEAST_GROWTH = 0.01


def train(project: Project, progress: Progress) -> str:
    name_index(project)  # says so if there is no KB
    _fail(project, "Its process ended before the run did.")
    progress("Weighing the answers", 0)
    finish_opening(project)
    run_now(project, Job.Kind.SETTLE)
    project.refresh_from_db()
    live, run = live_run(project), planned_run(project)
    if live and (live.withdrawals != run.withdrawals or _lost_its_encoder(live)):
        live = None  # it has learnt from withdrawn answers, or cannot link, so it is no start and no rival
    if live and adds_little(run, live):
        return f"Run {live.number} stays live: there is too little new to learn from."

    with writing():
        run.save()
    try:
        _fit(run, live, part_of(progress, 0.05, 0.9))
    except BaseException as error:
        _fail(project, str(error) if isinstance(error, InputError | OSError) else "It ended unexpectedly.")
        raise
    winner = live if live and run.state == Run.State.REJECTED else run
    if winner is run or run.content_version != winner.content_version:
        go_live(winner, part_of(progress, 0.9, 1))
    _prune(project, winner)
    return f"Trained run {run.number}. {run.reason}"


def adds_little(run: Run, earlier: Run) -> bool:
    return run.same_inputs(earlier) and abs(run.labels - earlier.labels) <= LEAST_GROWTH * earlier.labels


def _lost_its_encoder(run: Run) -> bool:
    return identity(run.settings["encoder"]) != run.metrics["encoder_identity"]


def live_run(project: Project) -> Run | None:
    """None also if another version of the linker made it. Its suggestions stay in the tasks meanwhile."""
    return _usable_runs(project).filter(number=project.run or 0).first()


def _usable_runs(project: Project) -> QuerySet[Run]:
    return project.runs.filter(metrics__linker_version=LINKER_VERSION)


def planned_run(project: Project) -> Run:
    """The run that would be made now, unsaved."""
    return Run(
        project=project,
        number=project.runs.aggregate(last=Max("number", default=0))["last"] + 1,
        settings=training_settings(project),
        content_version=project.content_version,
        answers=given_answers(project),
        corrections=project.corrections,
        withdrawals=project.workers.filter(status=Worker.Status.WITHDRAWN, credited__gt=0).count(),
    )


def _fit(run: Run, live: Run | None, progress: Progress) -> None:
    from learning.linking import linker  # torch

    progress("Reading the project", 0)
    with whole_snapshot(run.project):
        project = Project.objects.get(pk=run.project_id)
        kb, index = knowledge_base(project), name_index(project)
        documents, ids = labelled_corpus(project, kb)
    folders.discard(run.folder)
    run.folder.mkdir(parents=True)
    previous = folders.fetch(live.folder) if live else None
    trained = linker.train(
        kb, index, documents, linker_settings(run.settings), run.folder, previous, progress
    )

    run.has_weights = trained.accepted or live is None
    if run.has_weights:
        store_suggestions(run, ids, trained.suggestions)
        folders.publish(run.folder)
    run.state = Run.State.ACCEPTED if run.has_weights else Run.State.REJECTED
    run.reason, run.finished = trained.reason, timezone.now()
    run.metrics = {"entities": len(kb), "documents": len(documents), **trained.metrics}
    run.metrics["linker_version"] = LINKER_VERSION
    with writing():
        run.save()


def _fail(project: Project, reason: str) -> None:
    with writing():
        unfinished = project.runs.filter(state=Run.State.TRAINING)
        unfinished.update(state=Run.State.FAILED, reason=reason, finished=timezone.now())


def _prune(project: Project, live: Run) -> None:
    latest = _usable_runs(project).filter(has_weights=True, withdrawals=live.withdrawals).order_by("-number")
    kept = {live.number, *latest.values_list("number", flat=True)[:KEPT_RUNS]}
    with writing():
        project.runs.exclude(number__in=kept).update(has_weights=False)
    wanted = {Run(project=project, number=number).folder for number in kept}
    for folder in folders.within(project.folder) - wanted:
        if folder.match("run-*"):
            folders.discard(folder)


def roll_back(project: Project, number: int, progress: Progress) -> str:
    runs = _usable_runs(project).filter(has_weights=True)
    run = runs.filter(number=number).first()
    if run is None:
        kept = runs.order_by("number").values_list("number", flat=True)
        raise InputError(f"Run {number} cannot go live. These can: {', '.join(map(str, kept)) or 'none'}.")
    go_live(run, progress)
    changed = [name for name, value in training_settings(project).items() if run.settings[name] != value]
    aside = f" The next run will use today's settings, which differ from its own: {', '.join(changed)}."
    return f"Run {number} is live again.{aside if changed else ''}"
