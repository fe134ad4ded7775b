from http import HTTPStatus
from typing import Any

from django.http import FileResponse
from rest_framework import exceptions, serializers

from annotation.actions import exporting, releasing
from annotation.api import replies
from annotation.api.members import FILE, Calls, MemberView, one
from annotation.api.paging import Paging, paged
from annotation.exports import format as choosing
from annotation.models import Job, Source, releases
from annotation.models.tokens import Access
from annotation.queries.browsing import Page, page_by_id
from annotation.views.access import ANY_MEMBER, OWNERS

api = Calls("Exports and releases")


def credit(help_text: str) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_blank=True, max_length=choosing.CREDIT_CHARACTERS, help_text=help_text
    )


def omissions() -> serializers.DictField:
    return serializers.DictField(
        child=serializers.IntegerField(), help_text="What the format could not hold."
    )


class Options(serializers.Serializer):
    min_confidence = replies.Number(required=False, min_value=0, max_value=1)
    sources = serializers.ListField(
        child=serializers.ChoiceField(Source.values), required=False, help_text="Empty for all."
    )
    license = credit("For a dataset card, such as cc-by-4.0.")
    creator = credit("For a dataset card.")
    url = credit("For a dataset card: where the dataset will be.")


class ExportOptions(Options):
    identified = serializers.BooleanField(required=False, help_text="Say who the workers are. Owners only.")


class NewExport(ExportOptions):
    format = serializers.CharField(default="jsonl", max_length=50, help_text="See `exports/formats`.")


class Format(serializers.Serializer):
    """The last three say which options it takes: those that filter, `identified`, and a card's."""

    name = serializers.CharField()
    title = serializers.CharField()
    description = serializers.CharField()
    for_owners = serializers.BooleanField()
    filters = serializers.BooleanField()
    identifies = serializers.BooleanField()
    credits = serializers.BooleanField()


class Formats(serializers.Serializer):
    results = Format(many=True)


class Export(serializers.Serializer):
    job = replies.Job()
    format = serializers.CharField(source="job.arguments.format")
    options = ExportOptions()
    name = serializers.CharField()
    size = serializers.IntegerField(allow_null=True)
    sha256 = serializers.CharField()
    omissions = omissions()
    withheld = serializers.BooleanField(help_text="A worker has withdrawn consent since it was made.")


class NewRelease(Options):
    name = serializers.CharField(max_length=releases.NAME_CHARACTERS, help_text="Such as v1.0.")
    notes = serializers.CharField(default="", allow_blank=True, max_length=releases.NOTES_CHARACTERS)


class Release(serializers.ModelSerializer):
    options = Options()
    omissions = omissions()
    checksums = serializers.DictField(child=serializers.CharField(), help_text="SHA-256 by path in the zip.")
    withheld = serializers.SerializerMethodField(help_text="A worker has withdrawn consent since.")

    class Meta:
        model = releases.Release
        fields = ["id", "name", "notes", "created", "options", "mentions", "omissions", "size", "sha256"]
        fields += ["checksums", "withheld"]

    def get_withheld(self, release: releases.Release) -> bool:
        return releasing.is_withheld(release)


@api.add("GET", "exports/formats", ANY_MEMBER, reply=Formats)
def list_formats(view: MemberView) -> dict[str, Any]:
    """List the formats. `archive` is the whole project, for another installation."""
    return {"results": [{"name": name, **vars(format)} for name, format in exporting.formats().items()]}


@api.add("GET", "exports", ANY_MEMBER, query=Paging, reply=paged(Export))
def list_exports(view: MemberView, cursor: int, limit: int) -> Page[exporting.ExportFile]:
    """List the exports, newest first. Only the latest few are kept."""
    page = page_by_id(view.project.jobs.filter(kind=Job.Kind.EXPORT), cursor, limit, newest_first=True)
    return Page(list(map(exporting.ExportFile, page.rows)), page.next)


@api.add(
    "POST", "exports", ANY_MEMBER, Access.READ, body=NewExport, reply=replies.Job, status=HTTPStatus.ACCEPTED
)
def start_export(view: MemberView, format: str, **options: Any) -> Job:
    """Export the project as it is at one moment. The job's id is also the export's."""
    chosen = choosing.Options(**options)
    if (exporting.checked_format(format, chosen).for_owners or chosen.identified) and not view.is_owner:
        raise exceptions.PermissionDenied("Only an owner may make this export.")
    return exporting.request_export(view.project, format, chosen, owner=view.is_owner)


@api.add("GET", "exports/<int:job_id>", ANY_MEMBER, reply=Export)
def show_export(view: MemberView, job_id: int) -> exporting.ExportFile:
    """Show an export, with its checksum and what its format could not hold."""
    return exporting.ExportFile(one(view.project.jobs.filter(kind=Job.Kind.EXPORT), "export", pk=job_id))


@api.add("GET", "exports/<int:job_id>/file", ANY_MEMBER, gives=FILE)
def download_export(view: MemberView, job_id: int) -> FileResponse:
    """Download an export whose job is done."""
    file = show_export(view, job_id)
    if file.for_owners and not view.is_owner:
        raise exceptions.PermissionDenied("Only an owner may download this file.")
    return _download(exporting.open_export(file.job, owner=view.is_owner), file.name)


@api.add("GET", "releases", ANY_MEMBER, query=Paging, reply=paged(Release))
def list_releases(view: MemberView, cursor: int, limit: int) -> Page[releases.Release]:
    """List the releases, newest first."""
    return page_by_id(view.project.releases.all(), cursor, limit, newest_first=True)


@api.add("POST", "releases", OWNERS, body=NewRelease, reply=replies.Job, status=HTTPStatus.ACCEPTED)
def start_release(view: MemberView, name: str, notes: str, **options: Any) -> Job:
    """Make a named version of the dataset that never changes."""
    return releasing.request_release(view.project, name, choosing.Options(**options), notes)


@api.add("GET", "releases/<int:release_id>/file", ANY_MEMBER, gives=FILE)
def download_release(view: MemberView, release_id: int) -> FileResponse:
    """Download a release, as a zip."""
    release = one(view.project.releases.all(), "release", pk=release_id)
    return _download(releasing.open_release(release), release.file_name)


def _download(file: Any, name: str) -> FileResponse:
    return FileResponse(file, as_attachment=True, filename=name, content_type=FILE)


urlpatterns = api.urlpatterns()
