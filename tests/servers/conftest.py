"""Real PostgreSQL and Redis servers that a test may stop, and a stand-in for S3."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.servers.hosts import Service, free_port


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed.")
    return found


@pytest.fixture(scope="module")
def postgres():
    binaries = Path(program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        words = [binaries / "initdb", "--no-sync", "--auth=trust", "--username=test", "-E", "UTF8", folder]
        subprocess.run(words, user=user, cwd=folder, check=True, capture_output=True)
        port = free_port()
        words = [binaries / "postgres", "-D", folder, "-p", port, "-h", "127.0.0.1", "-k", ""]
        ready = [
            binaries / "pg_isready",
            "-q",
            "-U",
            "test",
            "-d",
            "postgres",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
        ]
        with Service(words, port, lambda: not subprocess.call(ready), user=user, cwd=folder) as service:
            yield service


@pytest.fixture(scope="module")
def redis():
    port = free_port()
    with Service(
        [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""], port
    ) as service:
        yield service


@pytest.fixture(scope="module")
def bucket():
    """The settings that lead to it."""
    import boto3

    port = free_port()
    with Service(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port, stderr=subprocess.DEVNULL
    ):
        address = f"http://127.0.0.1:{port}"
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        boto3.client("s3", "us-east-1", endpoint_url=address, **keys).create_bucket(Bucket="studies")
        yield {
            "STORAGE_URL": "s3://studies/crowdlink",
            "AWS_ENDPOINT_URL": address,
            "AWS_DEFAULT_REGION": "us-east-1",
            **{name.upper(): value for name, value in keys.items()},
        }
