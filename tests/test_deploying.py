"""The recipes of docs/deploying.md, saved under the names that the page gives them and run as a user would."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import polars as pl
import pytest
from fastapi.testclient import TestClient

import lextally as lt
from lextally.samples import FOLDER

ROOT = Path(__file__).parents[1]
FILES = dict(
    re.findall(r"^```\w+ (\S+)\n(.*?)^```", (ROOT / "docs/deploying.md").read_text(), re.MULTILINE | re.DOTALL)
)
SPARK_OPTIONS = (
    "--master local[1] --conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 "
    "--conf spark.driver.bindAddress=127.0.0.1 pyspark-shell"
)


@pytest.fixture(scope="module")
def model():
    tickets = pl.read_csv(FOLDER / "tickets.csv").drop_nulls("text")
    return lt.Classifier().fit(tickets["text"], tickets["label"])


@pytest.fixture(scope="module")
def graph(model, tmp_path_factory):
    return model.export(tmp_path_factory.mktemp("graph") / "router.onnx").path


@pytest.fixture(autouse=True)
def folder(model, graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    for name, source in FILES.items():
        Path(name).write_text(source)
    model.save("router.lxt")
    shutil.copy(graph, tmp_path)
    awkward = pl.DataFrame({"id": ["a", "b"], "text": [None, 'The "cafe\u0301" order,\ncharged twice']})
    pl.concat([pl.read_csv(FOLDER / "new_tickets.csv").select("id", "text"), awkward]).write_csv("new_tickets.csv")


def run(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_routed(model, routed):
    both = pl.read_csv("new_tickets.csv").join(routed, on="id").drop_nulls("text")
    assert len(routed) == 62
    assert both["team"].to_list() == list(model.predict(both["text"]))


def test_python_runs_the_graph():
    assert run(sys.executable, "router.py") == "billing delivery\n"


def test_node_runs_the_graph(missing):
    modules = ROOT / "examples/browser/node_modules"
    if not (shutil.which("node") and modules.is_dir()):
        missing("Node is not installed, or `npm install` has not been run in examples/browser")
    Path("node_modules").symlink_to(modules)
    assert run("node", "router.mjs") == "billing delivery\n"


def test_duckdb_gives_the_models_answers(model):
    run(sys.executable, "query.py")
    assert_routed(model, pl.read_parquet("routed.parquet"))


def test_spark_gives_the_models_answers(model, missing):
    if not (find_spec("pyspark") and shutil.which("java")):
        missing("pyspark or Java is not installed")
    local = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_SUBMIT_ARGS": SPARK_OPTIONS, "PYSPARK_PYTHON": sys.executable}
    run(sys.executable, "job.py", **local)
    assert_routed(model, pl.read_parquet("routed.parquet/*.parquet"))


def test_the_containers_command_serves_the_model(cli, monkeypatch):
    copied = [name for line in re.findall(r"^COPY (.*) \S+$", FILES["Dockerfile"], re.M) for name in line.split()]
    assert [name for name in copied if not (ROOT / name).exists()] == ["router.lxt"]

    answers = []

    def ask(server, sockets):
        client = TestClient(server.config.app, base_url="http://localhost")
        answers.append(client.post("/api/models/router/classify", json={"text": "I was charged twice"}).json())

    monkeypatch.setattr("uvicorn.Server.run", ask)
    command = json.loads(FILES["Dockerfile"].partition("CMD ")[2])
    cli(*[{"0.0.0.0": "127.0.0.1", "8000": "0"}.get(word, word) for word in command[1:]])  # Tests stay on loopback.
    assert [answer["prediction"] for answer in answers] == ["billing"]
