"""Creating, configuring and deleting projects, and inviting workers to them."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.db.models import BooleanField, Field

from annotation.database import locked, writing
from annotation.errors import InputError
from annotation.models import Invitation, Project, Role
from annotation.models.projects import ASKING_SETTINGS, SETTING_NAMES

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


def create_project(slug: str, title: str = "", owner: User | None = None) -> Project:
    project = Project(slug=slug, title=title or slug)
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


def configure(project: Project, changes: Mapping[str, object]) -> Project:
    """Change all the settings or none. Values may be text, as typed. Returns the project as it is now.

    Where the changes alter what mentions need, workers wait until `settling.plan_project` has run.
    """
    with writing():
        project = locked(Project.objects).get(pk=project.pk) if changes else project
        before = [getattr(project, name) for name in ASKING_SETTINGS]
        for name, value in changes.items():
            setattr(project, name, _cleaned(project, name, value))
        try:
            project.clean()
        except ValidationError as error:
            raise InputError(" ".join(error.messages)) from None
        if changes:
            project.rules_version += before != [getattr(project, name) for name in ASKING_SETTINGS]
            project.revision += 1
            project.save(update_fields=[*changes, "rules_version", "revision"])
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
        return project.invitations.usable().order_by("id").first() or project.invitations.create()


def delete_project(project: Project) -> None:
    folder = project.folder
    with writing():
        project.delete()
    shutil.rmtree(folder, ignore_errors=True)
