from http import HTTPStatus
from typing import Any

from rest_framework import exceptions, serializers

from annotation import models
from annotation.actions import projects
from annotation.actions.tokens import revoke_tokens
from annotation.api.members import Calls, MemberView
from annotation.api.paging import Paging, paged
from annotation.errors import InputError
from annotation.models import Role, tokens
from annotation.models.projects import OPERATOR_SETTINGS, SETTING_NAMES
from annotation.models.tokens import Access
from annotation.queries.access import role_of
from annotation.queries.browsing import Page, page_by_id
from annotation.queries.examples import check_examples
from annotation.queries.powers import settings_for
from annotation.queries.tokens import projects_for
from annotation.views.access import ANY_MEMBER, OWNERS

api = Calls("Projects")


class Token(serializers.ModelSerializer):
    account = serializers.CharField(source="user.username")
    project = serializers.CharField(source="project.slug", allow_null=True, help_text="Null for all.")

    class Meta:
        model = tokens.Token
        fields = ["account", "name", "project", "scope", "created", "expires"]


class Project(serializers.ModelSerializer):
    role = serializers.SerializerMethodField(help_text="Yours: " + ", ".join(Role.values))
    simulates = serializers.CharField(
        source="simulates.slug", allow_null=True, help_text="The project that this one is a copy of."
    )
    run = serializers.IntegerField(allow_null=True, help_text="The number of the live run.")

    class Meta:
        model = models.Project
        fields = ["slug", "title", "created", "role", "launched", "paused", "archived", "simulates", "run"]

    def get_role(self, project: models.Project) -> str:
        return str(role_of(self.context["view"].user, project))


class NewProject(serializers.Serializer):
    title = serializers.CharField(max_length=200, help_text="Workers see it too.")
    slug = serializers.SlugField(max_length=60, default="", help_text="Default: made from the title.")


class Settings(serializers.ModelSerializer):
    """Only the server's operator sees and changes encoder, ner_model, word_vectors and device."""

    sometimes_absent = OPERATOR_SETTINGS

    class Meta:
        model = models.Project
        fields = SETTING_NAMES

    def to_representation(self, instance: models.Project) -> dict[str, Any]:
        values = super().to_representation(instance)
        return {name: values[name] for name in settings_for(self.context["view"].user)}


class Confirmation(serializers.Serializer):
    confirm = serializers.CharField(help_text="The project's slug, once more.")


def _current(view: MemberView) -> models.Project:
    view.project.refresh_from_db()
    return view.project


@api.add("GET", "/token", scope=Access.LINK, reply=Token)
def show_token(view: MemberView) -> tokens.Token:
    """Whose token this is, and what it may do."""
    return view.token


@api.add("DELETE", "/token", scope=Access.LINK)
def revoke_token(view: MemberView) -> None:
    """Revoke this token."""
    revoke_tokens(view.user.api_tokens.filter(pk=view.token.pk))


@api.add("GET", "/projects", query=Paging, reply=paged(Project))
def list_projects(view: MemberView, cursor: int, limit: int) -> Page[models.Project]:
    """List the projects that the token reaches."""
    return page_by_id(projects_for(view.token).select_related("simulates"), cursor, limit)


@api.add("POST", "/projects", body=NewProject, reply=Project, status=HTTPStatus.CREATED, creates=True)
def create_project(view: MemberView, title: str, slug: str) -> models.Project:
    """Create a project, paused until it is launched.

    It needs a token for all projects, of an account that may create them.
    """
    if slug:
        return projects.create_project(slug, title, view.user, draft=True)
    return projects.create_draft(title, view.user)


@api.add("GET", "", ANY_MEMBER, reply=Project)
def show_project(view: MemberView) -> models.Project:
    """Show a project."""
    return view.project


@api.add("DELETE", "", OWNERS, query=Confirmation)
def delete_project(view: MemberView, confirm: str) -> None:
    """Delete a project with all its answers and files, for good."""
    if confirm != view.project.slug:
        raise InputError(f"Nothing was deleted. To delete the project, send confirm={view.project.slug}.")
    projects.request_deletion(view.project)


@api.add("GET", "settings", OWNERS, reply=Settings)
def show_settings(view: MemberView) -> models.Project:
    """Show the settings."""
    return view.project


@api.add("PATCH", "settings", OWNERS, body=Settings, reply=Settings)
def change_settings(view: MemberView, **changes: Any) -> models.Project:
    """Change the settings that are sent: all of them, or none."""
    if barred := sorted({*changes} - {*settings_for(view.user)}):
        raise exceptions.PermissionDenied(f"Only the operator of this server may change {barred[0]}.")
    check_examples(view.project, changes.get("guidelines", ""))
    return projects.configure_and_plan(view.project, changes)


@api.add("POST", "launch", OWNERS, reply=Project)
def launch(view: MemberView) -> models.Project:
    """Open the study to workers. `worker-links` then has the link to give them."""
    projects.launch(view.project)
    return _current(view)


@api.add("POST", "pause", OWNERS, reply=Project)
def pause(view: MemberView) -> models.Project:
    """Hand out no new tasks."""
    return projects.configure(view.project, {"paused": True})


@api.add("POST", "resume", OWNERS, reply=Project)
def resume(view: MemberView) -> models.Project:
    """Hand out tasks again."""
    return projects.configure(view.project, {"paused": False})


@api.add("POST", "archive", OWNERS, reply=Project)
def archive(view: MemberView) -> models.Project:
    """End the work, and keep the project readable."""
    projects.set_archived(view.project, True)
    return _current(view)


@api.add("POST", "restore", OWNERS, reply=Project)
def restore(view: MemberView) -> models.Project:
    """Let an archived project take work again."""
    projects.set_archived(view.project, False)
    return _current(view)


urlpatterns = api.urlpatterns()
