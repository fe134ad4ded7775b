"""The workers' page as the server sends it: links, guidelines, languages and the preview."""

import ast
import gettext
import re

import pytest
from django.apps import apps
from django.conf import settings
from django.utils.translation.template import templatize

from annotation.actions.projects import invitation
from annotation.actions.turns import REASONS
from tests.support import configure, document, make_project, member, web_client

pytestmark = pytest.mark.usefixtures("projects")

TEMPLATES = settings.ASSETS / "templates" / "work"


def landing(project, query="", **headers):
    return web_client().get(invitation(project).get_absolute_url() + query, headers=headers).text


def test_guidelines_show_worked_examples_and_keep_html_as_text():
    guidelines = (
        "# Rules\n\n> Ships leave [[Vela|port]], not [[<i>Zed</i>|]].\n\n"
        "<script>alert(1)</script> [a](javascript:alert(1)) [b](https://kb.example/b) ![c](https://kb.example/c)"
    )
    page = landing(make_project(0, guidelines=guidelines))
    written = page[page.index('<div class="written">') : page.index('<form id="join"')]
    assert '<h3 dir="auto">Rules</h3>' in written
    assert "<mark>Vela</mark>" in written
    assert written.index("Port Vela") < written.index("Not in the knowledge base")
    assert '<a href="https://kb.example/b" target="_blank"' in written
    assert not re.search('<script|<img|<i>|href="javascript', written)


def test_closed_link_turns_newcomers_away_but_not_those_who_joined_by_it():
    project = make_project(guidelines="Secret rules")
    link, joined = invitation(project), web_client()
    joined.post(f"/api/v1/invitations/{link.code}/join", {}, "application/json")
    project.invitations.update(revoked=True)
    refused = web_client().get(link.get_absolute_url())
    assert refused.status_code == 410
    assert "Secret rules" not in refused.text
    assert "Secret rules" in joined.get(link.get_absolute_url()).text
    assert web_client().get("/join/nothing").status_code == 404


def test_language_is_the_workers_choice_then_the_requesters_then_the_browsers():
    project = make_project(0)
    assert "Von einem Sprachmodell übersetzt." in landing(project, accept_language="de-AT,en;q=0.5")
    assert '<html lang="en" dir="ltr">' in landing(project, "?lang=xx", accept_language="fi")
    configure(project, language="es")
    assert '<html lang="es" dir="ltr">' in landing(project, accept_language="de")
    assert '<html lang="ar" dir="rtl">' in landing(project, "?lang=ar")


@pytest.mark.parametrize("language", [code for code, _ in settings.LANGUAGES if code != "en"])
def test_compiled_catalogue_translates_every_sentence_and_keeps_its_placeholders(language):
    sources = "".join(templatize(path.read_text()) for path in TEMPLATES.glob("*.html"))
    literals = re.findall(r"""(?:gettext|_)\((u?'(?:[^'\\]|\\.)*'|"[^"]*")\)""", sources)
    sentences = set(map(ast.literal_eval, literals))
    folder = f"{apps.get_app_config('annotation').path}/locale"
    catalogue = gettext.translation("django", folder, [language])._catalog
    assert set(catalogue) - {""} == sentences
    for sentence in sentences:
        placeholders = [
            sorted(re.findall(r"\{\w+\}|%\(\w+\)s|<\w+>", t)) for t in (sentence, catalogue[sentence])
        ]
        assert placeholders[0] == placeholders[1], sentence


def test_every_reason_for_having_no_task_has_its_own_words():
    named = " ".join(re.findall(r'data-when="([^"]*)"', (TEMPLATES / "moments.html").read_text())).split()
    assert set(REASONS) <= set(named)


def test_preview_is_for_members_may_be_framed_and_stores_nothing():
    project = make_project([document(1, "Vela " + "far " * 200)])
    path, client = f"{project.get_absolute_url()}/preview", web_client(member(project, "researcher"))
    response = client.get(path)
    assert "A harbour town" in response.text
    assert response["Content-Security-Policy"].endswith("frame-ancestors 'self'")
    assert client.get(invitation(project).get_absolute_url())["Content-Security-Policy"].endswith("'none'")
    assert client.get(f"{path}/search?q=orb").json()["results"][0]["id"] == "orbo"
    assert len(client.get(f"{path}/tasks/{project.mentions.get().pk}/document").json()["after"]) == 801
    assert client.get(f"{path}/tasks/{make_project(1).mentions.get().pk}/document").status_code == 404
    assert web_client(member()).get(path).status_code == 404
    assert not project.workers.exists()
    assert not project.tasks.exists()
