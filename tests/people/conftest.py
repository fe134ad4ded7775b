import secrets

import pytest
from django.core import mail
from django.test import override_settings

from annotation.actions.projects import create_project
from annotation.models.members import Attempt


@pytest.fixture(autouse=True)
def quick_hashes_and_no_attempts(database):
    Attempt.objects.all().delete()
    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        yield


@pytest.fixture
def project(projects):
    return create_project(f"test-{secrets.token_hex(4)}", "Harbour news")


@pytest.fixture
def outbox():
    mail.outbox = []
    with override_settings(
        SENDS_MAIL=True,
        PUBLIC_URL="http://crowd.example",
        EMAIL_BACKEND="django.core.mail.backends.locmem.EmailBackend",
    ):
        yield mail.outbox
