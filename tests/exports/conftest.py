import pytest

from annotation.actions.projects import delete_project
from tests.exports.study import make_study


@pytest.fixture(scope="package")
def study(database):
    """For tests that leave its answers as they are."""
    project = make_study(pay_per_answer="0.02", title="Harbours <of> *Vela*")
    yield project
    delete_project(project)
