"""What an act may change, read before and after it. No secret and nothing about a worker is among it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.contrib.auth.models import User
from django.utils.text import Truncator

from annotation.models import Invitation, Membership, Project
from annotation.models.members import MemberInvitation
from annotation.models.paying import CODES, ProlificStudy
from annotation.models.projects import OPERATOR_SETTINGS, SETTING_NAMES
from annotation.models.tokens import Token

VALUE_CHARACTERS = 2000


@dataclass(frozen=True)
class Scene:
    project_id: int | None = None
    account: str = ""  # the one that is acted on


@dataclass(frozen=True)
class Hidden:
    """The log says that it changed, and not to what."""

    value: object


Facts = dict[str, object]
Reader = Callable[[Scene], Facts]


def settings(scene: Scene) -> Facts:
    """The operator's settings name paths on the server, which owners do not see."""
    row = Project.objects.filter(pk=scene.project_id or 0).values(*SETTING_NAMES, "launched", "archived")
    found = row.first() or {}
    return {name: Hidden(value) if name in OPERATOR_SETTINGS else value for name, value in found.items()}


def prolific(scene: Scene) -> Facts:
    shown, secret = ["answers_required", "reward", "study_id", "audience"], [*CODES, "api_token"]
    found = ProlificStudy.objects.filter(project=scene.project_id or 0).values(*shown, *secret).first() or {}
    return {name: value and Hidden(value) if name in secret else value for name, value in found.items()}


def team(scene: Scene) -> Facts:
    project = scene.project_id or 0
    members = Membership.objects.filter(project=project).values_list("user__username", "role")
    invited = MemberInvitation.objects.filter(project=project).values_list("pk", "role")
    links = Invitation.objects.filter(project=project, revoked=False).values_list("pk", "expires")
    return {
        **{f"role of {name}": role for name, role in members},
        **{f"invitation {pk}": role for pk, role in invited},
        **{f"workers' link {pk}": _until(expires) for pk, expires in links},
    }


def account(scene: Scene) -> Facts:
    user = User.objects.filter(username__iexact=scene.account).first()
    if user is None:
        return {}
    own = {
        "may sign in": user.is_active,
        "may create projects": user.is_staff,
        "full name": user.first_name and Hidden(user.first_name),
        "mail address": user.email and Hidden(user.email),
        "password": Hidden(user.password) if user.has_usable_password() else "",
    }
    return {f"{user.username}: {name}": value for name, value in own.items()}


def tokens(scene: Scene) -> Facts:
    rows = Token.objects.filter(user__username__iexact=scene.account).select_related("user", "project")
    return {f"token {t.pk} of {t.user.username} {t.name}".strip(): _reach(t) for t in rows}


def _reach(token: Token) -> str:
    projects = token.project.slug if token.project else "all projects"
    return f"{token.scope}, {projects}, {_until(token.expires)}"


def _until(expires: datetime | None) -> str:
    return f"until {expires:%Y-%m-%d %H:%M} UTC" if expires else "no expiry"


def changes(before: Facts, after: Facts) -> list[dict[str, str]]:
    pairs = ((name, before.get(name, ""), after.get(name, "")) for name in before | after)
    return [{"name": name, "old": _shown(old), "new": _shown(new)} for name, old, new in pairs if old != new]


def _shown(value: object) -> str:
    match value:
        case Hidden():
            return "(not shown)"
        case bool():
            return "yes" if value else "no"
        case Decimal():
            return f"{value.normalize():f}"
    return "" if value is None else Truncator(str(value)).chars(VALUE_CHARACTERS)
