import os
import subprocess
import sys

from django.test import Client, override_settings
from django.urls import include, path

from tests.support import MANAGE, member, web_client

urlpatterns = [path("broken", lambda request: 1 / 0), path("", include("crowdlink.urls"))]


def test_each_error_has_a_page_that_says_what_to_do(project):
    strict = Client(enforce_csrf_checks=True, raise_request_exception=False, headers={"host": "localhost"})
    researcher = web_client(member(project, "researcher"))
    with override_settings(ROOT_URLCONF=__name__):
        pages = [
            (strict.get("/", headers={"host": "elsewhere.example"}), 400, "CROWDLINK_URL"),
            (researcher.get(f"/projects/{project.slug}/members"), 403, "Your role"),
            (strict.post("/sign-in"), 403, "reload the page"),
            (strict.get("/nowhere"), 404, "mistyped"),
            (strict.get("/broken"), 500, "try again"),
        ]
    for response, status, advice in pages:
        assert response.status_code == status
        assert advice in response.text
        assert "base.css" in response.text


def test_unknown_api_call_is_answered_in_json():
    assert web_client().get("/api/v1/nowhere").json()["error"]["code"] == "not_found"


def test_https_installation_passes_the_deployment_check():
    words = [*MANAGE, "check", "--deploy", "--fail-level", "WARNING"]
    env = {**os.environ, "CROWDLINK_URL": "https://crowd.example", "DJANGO_ALLOW_ASYNC_UNSAFE": ""}
    result = subprocess.run(words, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_allauth_is_not_imported_without_a_provider():
    assert web_client().post("/sign-in/oidc").status_code == 404
    assert "allauth" not in sys.modules
