import os
import shutil
import tempfile
import uuid

import psycopg
import pytest
from fetch_models import fetch_models
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright
from support import write_people

from sameface import Verifier

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_configure(config):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if not hasattr(config, "workerinput"):
        cache = os.environ["SAMEFACE_CACHE"] = tempfile.mkdtemp(prefix="sameface-tests-")
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
        fetch_models()


def unavailable(reason):
    """CI installs every program, so there a missing one is a failure."""
    (pytest.fail if os.environ.get("SAMEFACE_TEST_EVERYTHING") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def verifier():
    return Verifier()


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """Forty synthetic people with four photos each."""
    return write_people(tmp_path_factory.mktemp("people"), 40, 4)


@pytest.fixture
def postgres_url():
    """A new, empty database on the server that SAMEFACE_TEST_POSTGRES names."""
    if not (server := os.environ.get("SAMEFACE_TEST_POSTGRES")):
        unavailable("SAMEFACE_TEST_POSTGRES does not name a PostgreSQL server with pgvector")
    name = f"sameface_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield f"{server}{'&' if '?' in server else '?'}dbname={name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        unavailable("Chromium is not on the PATH")
    flags = ["--disable-gpu", "--disable-quic", "--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)
