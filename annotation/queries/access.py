"""Which projects a signed-in person may see, and as what."""

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Q, QuerySet

from annotation.models import Membership, Project, Role


def projects_of(user: User | AnonymousUser) -> QuerySet[Project]:
    """An operator (a superuser) owns every project. A simulation has the members of its original."""
    if not isinstance(user, User):
        return Project.objects.none()
    if user.is_superuser:
        return Project.objects.all()
    own = Membership.objects.filter(user=user).values("project")
    return Project.objects.filter(Q(pk__in=own) | Q(simulates__in=own))


def role_of(user: User | AnonymousUser, project: Project) -> str | None:
    if user.is_superuser:
        return Role.OWNER
    roles = Membership.objects.filter(user=user.pk or 0, project=project.simulates_id or project.pk)
    return roles.values_list("role", flat=True).first()


def may_create_projects(user: User | AnonymousUser) -> bool:
    """Projects take the server's disk and CPU, so only the operator hands this out: no invitation does."""
    return user.is_superuser or user.is_staff


def has_at_least(user: User | AnonymousUser, project: Project, role: str) -> bool:
    """Each role can do all that the later ones in `Role` can."""
    return role_of(user, project) in Role.values[: Role.values.index(role) + 1]


def find_account(name_or_email: str) -> User | None:
    by_name = User.objects.filter(username__iexact=name_or_email)
    return by_name.first() or User.objects.exclude(email="").filter(email__iexact=name_or_email).first()
