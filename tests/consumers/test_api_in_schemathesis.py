"""Seeded, generated requests to every call: none may fail with 5xx, or reply otherwise than documented."""

import os

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from django.db import connection
from hypothesis import HealthCheck, given, settings, strategies
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from annotation.actions.tokens import create_token
from annotation.api.schema import document
from tests.api.furnishing import furnished
from tests.people.test_who_reaches_what import undone

EXAMPLES = int(os.environ.get("API_EXAMPLES", 12))  # for each call, valid and invalid ones together
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
SCHEMA = schemathesis.openapi.from_dict(document())
SCHEMA.config.generation.update(with_security_parameters=False)
schemathesis.serializer.alias("application/x-turtle", "text/plain")
OPERATIONS = {result.ok().label: result.ok() for result in SCHEMA.get_all_operations()}


@pytest.fixture(scope="module")
def study(database):
    """Each request is undone, so Django must leave its connection open."""
    with furnished() as study, pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)
        patch.setattr("django.conf.settings.KB_HOSTS", [])  # a generated address is never called
        study.app = get_wsgi_application()
        study.arguments["token"] = create_token(study.users["owner"], "link")
        study.bearers = {
            "member": create_token(study.users["owner"], "write"),
            "worker": study.workers["worker"].token,
        }
        yield study


@pytest.mark.parametrize("label", OPERATIONS)
def test_generated_requests_get_documented_replies(study, label):
    operation = OPERATIONS[label]
    who = "worker" if operation.definition.raw["tags"] == ["Working"] else "member"
    headers = {"Authorization": f"Bearer {study.bearers[who]}"}
    real = {p.name: study.arguments[p.name] for p in operation.path_parameters}
    modes = list(GenerationMode) if operation.body or operation.query else [GenerationMode.POSITIVE]
    cases = [operation.as_strategy(generation_mode=mode, path_parameters=real) for mode in modes]

    @given(strategies.one_of(cases))
    @settings(max_examples=EXAMPLES if modes[1:] else 1, suppress_health_check=list(HealthCheck))
    def attempt(case):
        with undone():
            response = case.call(app=study.app, headers=headers)
        case.validate_response(response, checks=CHECKS)
        assert response.status_code != 401

    attempt()
