"""A project's life: created, configured, launched, archived and deleted."""

import secrets
from collections.abc import Mapping
from pathlib import Path

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.db.models import BooleanField, F, Field
from django.utils.text import slugify

from annotation import folders
from annotation.actions import uploads
from annotation.actions.abandoned import discard_abandoned
from annotation.actions.changes import lock_project
from annotation.actions.settling import plan_project
from annotation.actions.storing import discard_files
from annotation.database import BATCH, locked, writing
from annotation.errors import InputError
from annotation.jobs import cancel, enqueue_once
from annotation.models import Entity, Invitation, Job, Project, Role
from annotation.models.knowledge import Merge
from annotation.models.projects import ASKING_SETTINGS, SETTING_NAMES
from annotation.queries.progress import committed
from annotation.records import Progress

TRUTHS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}

SLUG_CHARACTERS = 40
PLANNED_AT_ONCE = 10_000  # mentions; a page leaves more than these to a job


def create_project(slug: str, title: str = "", owner: User | None = None, *, draft: bool = False) -> Project:
    project = Project(slug=slug, title=title or slug, launched=not draft, paused=draft)
    try:
        Project._meta.get_field("slug").clean(slug, project)
    except ValidationError:
        raise InputError(
            f"{slug!r} cannot name a project. Use up to 60 letters, digits, hyphens and underscores."
        ) from None
    try:
        with writing():
            project.save()
            if owner:
                project.memberships.create(user=owner, role=Role.OWNER)
    except IntegrityError:
        raise InputError(f"There is already a project called {slug}.") from None
    return project


def create_draft(title: str, owner: User) -> Project:
    """A project for the guided start, named after its title."""
    slug = slugify(title)[:SLUG_CHARACTERS].strip("-_") or "project"
    if Project.objects.filter(slug=slug).exists():
        slug += f"-{secrets.token_hex(2)}"
    return create_project(slug, title, owner, draft=True)


def configure(project: Project, changes: Mapping[str, object]) -> Project:
    """Change all the settings or none. Values may be text, as typed. Returns the project as it is now.

    Where the changes alter what mentions need, workers wait until `settling.plan_project` has run.
    """
    with writing():
        if "pay_per_answer" in changes:  # workers are locked before their project
            list(locked(project.workers.order_by("id")).values_list("pk"))
        project = lock_project(project.pk) if changes else project
        before = [getattr(project, name) for name in ASKING_SETTINGS]
        for name, value in changes.items():
            setattr(project, name, _cleaned(project, name, value))
        try:
            project.clean()
        except ValidationError as error:
            raise InputError(" ".join(error.messages)) from None
        if "pay_per_answer" in changes:
            _raise_pay(project)
        if changes:
            project.rules_version += before != [getattr(project, name) for name in ASKING_SETTINGS]
            project.revision += 1
            project.launched |= not project.paused
            project.save(update_fields=[*changes, "launched", "rules_version", "revision"])
    return project


def _raise_pay(project: Project) -> None:
    """A rise covers the work already done. A cut is only for those who join later."""
    raised = project.workers.filter(pay__lt=project.pay_per_answer).update(pay=project.pay_per_answer)
    if raised and project.budget_money is not None and (due := committed(project)[1]) > project.budget_money:
        raise InputError(
            f"At this pay the work so far costs {due:.2f} {project.currency}. Raise the budget with it."
        )


def _is_large(project: Project) -> bool:
    return project.mentions.all()[PLANNED_AT_ONCE:].exists()


def configure_and_plan(project: Project, changes: Mapping[str, object]) -> Project:
    """`configure` for a caller who cannot wait long."""
    project = configure(project, changes)
    if project.settled_rules != project.rules_version:
        if _is_large(project):
            enqueue_once(project, Job.Kind.SETTLE)
        else:
            plan_project(project)
    return project


def _cleaned(project: Project, name: str, value: object) -> object:
    field = Project._meta.get_field(name) if name in SETTING_NAMES else None
    if not isinstance(field, Field):
        raise InputError(f"There is no setting {name!r}. The settings are: {', '.join(SETTING_NAMES)}.")
    if isinstance(value, str):
        word = value.strip().lower()
        if isinstance(field, BooleanField):
            value = TRUTHS.get(word, value)
        elif field.null and word in ("", "none", "null"):
            value = None
        elif field.choices:
            value = word
        elif name == "currency":
            value = word.upper()
    try:
        cleaned = field.clean(value, project)
    except ValidationError as error:
        raise InputError(f"{name}: {' '.join(error.messages)}") from None
    if cleaned != cleaned:  # NaN passes every range
        raise InputError(f"{name}: {value} is not a number.")
    if name in ("word_vectors", "encoder", "ner_model") and cleaned:
        path = Path(cleaned).expanduser()
        if path.exists():
            return str(path.resolve())  # jobs run in another folder
        if name == "word_vectors":
            raise InputError(f"word_vectors: there is no file {cleaned}.")
    return cleaned


def invitation(project: Project) -> Invitation:
    """The project's workers' link, made when first needed."""
    if project.simulates_id:
        raise InputError(f"{project.slug} is a simulation. Real workers cannot join it.")
    with writing():
        return project.invitations.current() or project.invitations.create()


def launch(project: Project) -> None:
    if not project.mentions.filter(gold=None).exists():
        raise InputError("There is nothing for workers to link yet. Upload documents with mentions first.")
    with writing():
        invitation(project)
        configure(project, {"paused": False})


def set_archived(project: Project, archived: bool) -> None:
    with writing():
        Project.objects.filter(pk=project.pk).update(archived=archived, revision=F("revision") + 1)


def request_deletion(project: Project) -> None:
    """A large project is closed to its members at once, and a job does the rest."""
    if not _is_large(project):
        delete_project(project)
        return
    with writing():
        set_archived(project, True)
        project.memberships.all().delete()
        enqueue_once(project, Job.Kind.DELETE)


def run_deletion(job: Job, progress: Progress) -> str:
    delete_project(Project.objects.get(pk=job.project_id))  # a copy, as deleting takes an object's id away
    return "Deleted."


def delete_project(project: Project) -> None:
    """A few rows at a time, so that other projects' workers are not held up. Its files go too."""
    set_archived(project, True)
    for job in project.jobs.filter(state__in=Job.UNFINISHED).exclude(kind=Job.Kind.DELETE):
        cancel(job)
    for simulation in project.simulations.all():
        delete_project(simulation)
    for rows in (
        *(project.answers.all(), project.tasks.all(), project.mentions.all(), project.documents.all()),
        *(Entity.objects.filter(kb__project=project), Merge.objects.filter(kb__project=project)),
    ):
        while ids := list(rows.values_list("id", flat=True)[:BATCH]):
            with writing():
                rows.model._default_manager.filter(pk__in=ids).only("id").delete()
    discard_abandoned(project)
    uploads.discard(project.dropped_files.values_list("upload", flat=True))
    discard_files(project)
    folder = project.folder
    with writing():
        project.delete()
    folders.discard(folder)
