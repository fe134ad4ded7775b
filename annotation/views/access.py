"""The one way that a page gets its project."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from annotation.errors import InputError
from annotation.models import Project, Role
from annotation.queries.access import projects_of, role_of

View = Callable[..., HttpResponseBase]

ANY_MEMBER = tuple(Role)
REVIEWERS = (Role.OWNER, Role.REVIEWER)
OWNERS = (Role.OWNER,)


def project_view(roles: tuple[Role, ...]) -> Callable[[View], View]:
    """Turns `view(request, project, ...)` into one that takes a slug. Strangers get a 404."""

    def decorate(view: View) -> View:
        @login_required
        @wraps(view)
        def checked(request: HttpRequest, slug: str, **arguments: Any) -> HttpResponseBase:
            project = get_object_or_404(projects_of(request.user), slug=slug)
            if role_of(request.user, project) not in roles:
                raise PermissionDenied("Your role in this project does not allow this.")
            return view(request, project, **arguments)

        return checked

    return decorate


def project_action(roles: tuple[Role, ...]) -> Callable[[Callable[..., object]], View]:
    """For an `hx-post` inside a `data-live` part: the page then refreshes, or shows the error."""

    def decorate(act: Callable[..., object]) -> View:
        @project_view(roles)
        @require_POST
        @wraps(act)
        def view(request: HttpRequest, project: Project, **arguments: Any) -> HttpResponse:
            try:
                act(request, project, **arguments)
            except InputError as error:
                return HttpResponse(str(error), "text/plain; charset=utf-8", 400)
            return HttpResponse(status=204, headers={"HX-Trigger": "changed"})

        return view

    return decorate


def project_page(request: HttpRequest, project: Project, template: str, **context: Any) -> HttpResponse:
    """Renders a template that extends project.html, or a part of one."""
    role = role_of(request.user, project)
    tab = request.path.removeprefix(project.get_absolute_url()).lstrip("/").partition("/")[0]
    frame = {"project": project, "tab": tab, "is_owner": role in OWNERS, "may_review": role in REVIEWERS}
    return render(request, template, frame | context)
