import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from fastapi.testclient import TestClient

from lextally.api.models import open_model
from lextally.cli import classify, nextword, relevance
from lextally.samples import FOLDER
from lextally.web import create_app


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The three demo models, by the names that they are served under."""
    folder = tmp_path_factory.mktemp("models")
    jobs = {"keyboard": (nextword, "nextword"), "tickets": (classify, "classifier"), "search": (relevance, "relevance")}
    for job, _ in jobs.values():
        job.demo(folder)
    return {name: (folder / f"{kind}.lxt").rename(folder / f"{name}.lxt") for name, (_, kind) in jobs.items()}


@pytest.fixture(scope="session")
def models(files):
    return {name: open_model(path) for name, path in files.items()}


@pytest.fixture(scope="session")
def app(files):
    return create_app(files.values(), FOLDER / "catalog.csv")


@pytest.fixture(scope="session")
def connect():
    """A client that calls an app in this process."""
    return lambda app: TestClient(app, base_url="http://localhost")


@pytest.fixture
def client(app, connect):
    with connect(app) as opened:
        yield opened


@pytest.fixture
def ask(client):
    """Post JSON to a model, check the status, and give the answer or the refusal's message."""

    def post(call, status=200, **body):
        response = client.post(f"/api/models/{call}", content=json.dumps(body))
        assert response.status_code == status, response.text
        return response.json() if status == 200 else response.json()["detail"]

    return post


@dataclass
class Running:
    process: subprocess.Popen
    url: str


@pytest.fixture(scope="session")
def serving():
    """Run `lextally serve` or `label` on a free port, in a process of its own."""

    @contextmanager
    def start(*arguments, verb="serve", **options):
        command = [sys.executable, "-m", "lextally", verb, "--port", "0", *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
            try:
                line = process.stdout.readline()
                assert "http://" in line, process.stderr.read()
                yield Running(process, next(word for word in line.split() if word.startswith("http://")))
            finally:
                process.kill()

    return start
