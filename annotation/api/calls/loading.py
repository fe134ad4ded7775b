from collections.abc import Collection
from http import HTTPStatus
from typing import Any

from django.core.files import File
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser

from annotation.actions import uploads
from annotation.actions.importing import request_import
from annotation.actions.remote import connect_kb
from annotation.actions.sending import request_load
from annotation.api import replies
from annotation.api.members import Calls, MemberView
from annotation.errors import InputError
from annotation.formats import DOCUMENT_FORMATS, ENTITY_FORMATS, document_table, earlier_answers, entity_table
from annotation.models import Job
from annotation.remote.calls import Unavailable
from annotation.views.access import OWNERS

# How a call takes files.
WITH_FILES: dict[str, Any] = {"takes": "multipart/form-data", "parser": MultiPartParser}
PREFIXES = {"documents": "", "kb": "kb_", "answers": "answer_"}

api = Calls("Loading")


def word(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, max_length=200, help_text=help_text)


def one_file(help_text: str) -> serializers.ListField:
    """A list, so that a second file is refused and not lost."""
    return serializers.ListField(
        child=serializers.FileField(), default=list, max_length=1, help_text=help_text
    )


class Columns(serializers.ListField):
    def __init__(self, columns: Collection[str]) -> None:
        pair = serializers.RegexField(
            f"^({'|'.join(columns)})=",
            max_length=300,
            error_messages={"invalid": f"Write COLUMN=HEADING, where COLUMN is one of {', '.join(columns)}."},
        )
        help_text = "A table's other headings, each as COLUMN=HEADING, or COLUMN=#2 if it has no header."
        super().__init__(child=pair, required=False, help_text=help_text)

    def to_internal_value(self, data: Any) -> Any:
        return dict(pair.split("=", 1) for pair in super().to_internal_value(data))


class Files(serializers.Serializer):
    """The options are those of the `load` command. Formats are recognised unless they are named."""

    kb = one_file("The knowledge base, or a new version of it.")
    documents = serializers.ListField(child=serializers.FileField(), default=list, help_text="Files or zips.")
    answers = one_file("A table of earlier crowd work.")
    labels = serializers.ChoiceField(
        ["gold", "answers", "spans"], default="gold", help_text="What the documents' labels count as."
    )
    format = serializers.ChoiceField(list(DOCUMENT_FORMATS), required=False)
    kb_format = serializers.ChoiceField(list(ENTITY_FORMATS), required=False)
    encoding = word("Of files that are not UTF-8, such as cp1252.")
    language = word("Of the names to take from a multilingual knowledge base.")
    commas = serializers.BooleanField(default=False, help_text="Commas part the items of a list in a cell.")
    sheet = word("The workbook's sheet that holds the documents.")
    columns = Columns(document_table.SYNONYMS)
    kb_sheet = word("The workbook's sheet that holds the entities.")
    kb_columns = Columns(entity_table.SYNONYMS)
    answer_sheet = word("The workbook's sheet that holds the answers.")
    answer_columns = Columns(earlier_answers.COLUMNS)


class RemoteKb(serializers.Serializer):
    address = serializers.CharField(
        max_length=2000, help_text="`wikidata`, or a Reconciliation service's URL."
    )
    language = word("Of the names and descriptions.")


class Archive(serializers.Serializer):
    file = serializers.FileField(help_text="An export in the format `archive`.")
    slug = serializers.SlugField(max_length=60, default="", help_text="Default: its own, if that is free.")


@api.add("POST", "loads", OWNERS, body=Files, reply=replies.Job, status=HTTPStatus.ACCEPTED, **WITH_FILES)
def load(view: MemberView, labels: str, **given: Any) -> Job:
    """Load a knowledge base, documents and earlier answers: all of them, or none.

    If a file is refused, the job's `message` names it with the line and the cause. Mend it and send again.
    """
    files = {part: given[part] for part in PREFIXES}
    choices = {
        part: uploads.choices(
            given | {name: given.get(prefix + name) for name in ("format", "sheet", "columns")}
        )
        for part, prefix in PREFIXES.items()
    }
    return request_load(view.project, files, choices, labels)


@api.add("POST", "kb/remote", OWNERS, body=RemoteKb, reply=replies.Job, status=HTTPStatus.ACCEPTED)
def use_remote_kb(view: MemberView, address: str, language: str = "") -> Job:
    """Use a live service as the knowledge base. The server's operator must have allowed its host."""
    try:
        return connect_kb(view.project, address, language or None)
    except Unavailable as error:
        if error.retry_after is None:  # the address is at fault
            raise InputError(str(error)) from None
        raise


@api.add(
    "POST",
    "/imports",
    creates=True,
    body=Archive,
    reply=replies.Job,
    status=HTTPStatus.ACCEPTED,
    **WITH_FILES,
)
def import_project(view: MemberView, file: File, slug: str) -> Job:
    """Make a project of another installation's archive. The job names the new project.

    It needs a token for all projects, of an account that may create them.
    """
    return request_import(file, str(file.name), view.user, slug)


urlpatterns = api.urlpatterns()
