"""The members' calls in the URL table, and a study with one of everything that they can name."""

from contextlib import contextmanager

from django.urls import get_resolver

from annotation.actions.projects import delete_project
from annotation.api.members import MemberView
from tests.people.furnished import Study

API = [entry for entry in get_resolver().url_patterns if str(entry.pattern) == "api/v1/"]
CALLS = [
    (method.upper(), str(pattern.pattern))
    for entry in API
    for pattern in entry.url_patterns
    if issubclass(view := getattr(pattern.callback, "cls", object), MemberView)
    for method in view.calls
]


@contextmanager
def furnished():
    study = Study()
    yield study
    for project in (study.project, study.other):
        delete_project(project)
