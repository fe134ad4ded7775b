import re
import subprocess
import sys

from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema

from tests.api.examples import LIBRARY, PAGE
from tests.api.furnishing import API
from tests.people.test_who_reaches_what import ARGUMENT
from tests.support import web_client


def test_openapi_document_is_valid_and_has_every_route_and_topic():
    document = web_client().get("/api/v1/openapi.json").json()
    validate_schema(document)
    assert not GENERATOR_STATS  # its warnings
    routes = {
        "/api/v1/" + re.sub(ARGUMENT, r"{\1}", str(p.pattern)) for part in API for p in part.url_patterns
    }
    assert routes - set(document["paths"]) == {"/api/v1/docs", "/api/v1/openapi.json"}
    assert set(document["paths"]) < routes
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    assert {operation["tags"][0] for operation in operations} == {tag["name"] for tag in document["tags"]}
    assert len({operation["operationId"] for operation in operations}) == len(operations)


def test_crowd_model_runs_as_the_docs_show_without_django():
    script = f"import sys; sys.modules['django'] = None\n{LIBRARY}"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=PAGE.parents[1], text=True)
    assert "{'m1': 'Paris', 'm2': 'Nice', 'm3': 'Lyon'}" in printed
