"""The one way in for members' calls: a token, then the project, the role and the scope."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, ClassVar, TypeVar

from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.urls import URLPattern, path
from django.utils.cache import add_never_cache_headers
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from annotation.actions.tokens import note_use
from annotation.api.parsing import MemberJsonParser
from annotation.errors import NotFound
from annotation.models import Project, Role
from annotation.models.tokens import Access, Token
from annotation.queries.access import may_create_projects, role_of
from annotation.queries.tokens import find_token, projects_for

M = TypeVar("M", bound=Model)
Handler = Callable[..., Any]

PROJECT = "projects/<slug:slug>"
JSON = "application/json"
FILE = "application/octet-stream"


@dataclass(frozen=True)
class Call:
    """`handler` takes the view, then by name the ids of the path and the checked fields of query and body."""

    handler: Handler
    roles: tuple[Role, ...]  # empty for a call outside any project
    scope: Access
    creates: bool = False  # a project
    query: type[Serializer] | None = None
    body: type[Serializer] | None = None
    reply: type[Serializer] | None = None
    status: int = HTTPStatus.OK
    takes: str = JSON
    gives: str = JSON  # with another, the handler makes the response
    parser: type[BaseParser] = MemberJsonParser

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.handler) or "").partition("\n")[0].rstrip(".")

    @property
    def details(self) -> str:
        return (inspect.getdoc(self.handler) or "").partition("\n")[2].strip()


class MemberToken(BaseAuthentication):
    """Cookies count for nothing, so no other site can make a call in a member's name."""

    def authenticate(self, request: Request) -> tuple[User, Token]:
        in_address = (request.parser_context or {})["kwargs"].get("token")
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if not in_address and scheme.lower() != "bearer":
            raise exceptions.NotAuthenticated(
                "Send a token from your account page as `Authorization: Bearer TOKEN`."
            )
        token = find_token(in_address or secret.strip())
        if token is None:
            raise exceptions.AuthenticationFailed("This is no member's token. It may have been revoked.")
        if token.expired:
            raise exceptions.AuthenticationFailed("This token has expired. Your account page makes another.")
        if in_address and token.scope != Access.LINK:
            raise exceptions.PermissionDenied(
                "An address is easily passed on, so only a token with the scope `link` may be part of one."
            )
        note_use(token)
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class AnyAccept(DefaultContentNegotiation):
    """A call has one kind of reply, and an error is JSON whatever was asked for."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class MemberView(APIView):
    """Every member's call passes through here."""

    authentication_classes = [MemberToken]
    content_negotiation_class = AnyAccept
    topic: ClassVar[str]
    calls: ClassVar[dict[str, Call]]  # by method

    user: User
    token: Token
    project: Project  # with `role`, only where the path names one
    role: str | None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        method = "get" if request.method == "HEAD" else str(request.method).lower()
        if method not in self.calls:
            raise exceptions.MethodNotAllowed(method.upper())
        self.call = call = self.calls[method]
        request.parsers = [call.parser()]
        super().initial(request, *args, **kwargs)
        assert isinstance(request.auth, Token)
        self.token, self.user = request.auth, request.auth.user
        if "slug" in kwargs:
            self._enter(kwargs["slug"])
        if call.creates:
            self._require_creator()
        if not self.token.allows(call.scope):
            raise exceptions.PermissionDenied(
                f"This needs a token with the scope `{call.scope}`, and yours has `{self.token.scope}`."
            )

    def _enter(self, slug: str) -> None:
        project = projects_for(self.token).filter(slug=slug).first()
        if project is None:
            raise NotFound(f"There is no project {slug} that this token reaches.")
        self.project, self.role = project, role_of(self.user, project)
        if self.role not in self.call.roles:
            raise exceptions.PermissionDenied("Your role in this project does not allow this.")

    def _require_creator(self) -> None:
        if self.token.project_id:
            raise exceptions.PermissionDenied("This token is for one project, so it cannot create another.")
        if not may_create_projects(self.user):
            raise exceptions.PermissionDenied("Only the operator of this server can let you create projects.")

    @property
    def is_owner(self) -> bool:
        return self.role == Role.OWNER

    def respond(self, request: Request, slug: str = "", token: str = "", **ids: Any) -> HttpResponseBase:
        call = self.call
        given: dict[str, Any] = {}
        if call.query:
            given |= self.checked(call.query, request.query_params.dict())
        if call.body:
            data = request.data  # a QueryDict if there is no body
            data = {} if isinstance(data, QueryDict) and not data else data
            given |= self.checked(call.body, data, partial=request.method == "PATCH")
        result = call.handler(self, **ids, **given)
        if isinstance(result, HttpResponseBase):
            return result
        if call.reply is None:
            return HttpResponse(status=HTTPStatus.NO_CONTENT)
        return Response(call.reply(result, context={"view": self}).data, call.status)

    def checked(self, shape: type[Serializer], data: object, *, partial: bool = False) -> dict[str, Any]:
        """A mistyped filter or setting is refused, as ignoring it would pass for success."""
        serializer = shape(data=data, partial=partial)
        if isinstance(data, Mapping) and (unknown := sorted({*data} - {*serializer.fields})):
            raise exceptions.ValidationError(
                f"There is no field {unknown[0][:100]!r}. The fields are: {', '.join(serializer.fields)}."
            )
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, response, *args, **kwargs)
        add_never_cache_headers(response)
        return response


class Calls:
    """The calls of one topic. A route that starts with / is outside any project."""

    def __init__(self, topic: str, base: type[MemberView] = MemberView) -> None:
        self._topic, self._base = topic, base
        self._routes: defaultdict[str, dict[str, Call]] = defaultdict(dict)

    def add(
        self, method: str, route: str, roles: tuple[Role, ...] = (), scope: Access | None = None, **shape: Any
    ) -> Callable[[Handler], Handler]:
        """Without a `scope`, GET needs `read` and the other methods `write`."""
        needed = scope or (Access.READ if method == "GET" else Access.WRITE)
        whole = route[1:] if route.startswith("/") else f"{PROJECT}/{route}".rstrip("/")

        def register(handler: Handler) -> Handler:
            self._routes[whole][method.lower()] = Call(handler, roles, needed, **shape)
            return handler

        return register

    def urlpatterns(self) -> list[URLPattern]:
        """Each route is named after its first handler."""
        patterns = []
        for route, calls in self._routes.items():
            name = next(iter(calls.values())).handler.__name__
            methods = dict.fromkeys(calls, self._base.respond)
            allowed = [*calls, *(["head"] if "get" in calls else [])]
            own = {"topic": self._topic, "calls": calls, "http_method_names": allowed}
            view: Any = type(name, (self._base,), methods | own)
            patterns.append(path(route, view.as_view(), name=f"api-{name}"))
        return patterns


def one(rows: QuerySet[M], what: str, **lookup: object) -> M:
    """The row that an id in a call names."""
    row = rows.filter(**lookup).first()
    if row is None:
        raise NotFound(f"The project has no {what} {next(iter(lookup.values()))!r}.")
    return row
