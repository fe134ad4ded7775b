"""What a role alone does not settle."""

from django.contrib.auth.models import AnonymousUser, User

from annotation.models import Job, Role
from annotation.models.projects import OPERATOR_SETTINGS, SETTING_NAMES
from annotation.queries.access import role_of


def settings_for(user: User | AnonymousUser) -> list[str]:
    """Those that this owner may see and change."""
    return [name for name in SETTING_NAMES if user.is_superuser or name not in OPERATOR_SETTINGS]


def may_steer(user: User | AnonymousUser, job: Job) -> bool:
    """Whether this member may cancel or retry it."""
    return job.kind == Job.Kind.EXPORT or role_of(user, job.project) == Role.OWNER
