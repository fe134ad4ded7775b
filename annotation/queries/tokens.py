"""Which API token this is, and which projects it reaches."""

from django.db.models import Q, QuerySet

from annotation.models import Project
from annotation.models.tokens import Token
from annotation.queries.access import projects_of
from annotation.queries.workers import token_digest


def find_token(secret: str) -> Token | None:
    """It may have expired."""
    tokens = Token.objects.select_related("user").filter(user__is_active=True)
    return tokens.filter(digest=token_digest(secret)).first()


def projects_for(token: Token) -> QuerySet[Project]:
    """A token for one project also reaches its simulation."""
    projects = projects_of(token.user)
    if token.project_id is None:
        return projects
    return projects.filter(Q(pk=token.project_id) | Q(simulates=token.project_id))
