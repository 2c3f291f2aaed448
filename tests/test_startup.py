"""Predicting and serving import no library that only training, charts or workbooks need."""

import json
import subprocess
import sys

import pytest

from lextally.cli.models import commands_of
from lextally.samples import FOLDER

UNNEEDED = {
    *("sklearn", "lightgbm", "torch", "pandas", "pyarrow", "joblib", "dask", "distributed"),
    *("scipy.linalg", "scipy.optimize", "scipy.sparse", "scipy.special", "scipy.stats"),
    *("matplotlib", "xlsxwriter", "python_calamine"),
}
PROGRAM = """
import json, sys
from lextally.cli.main import make_app
if sys.argv[1] == "serve":
    import uvicorn
    uvicorn.Server.run = lambda *arguments, **options: None
make_app(sys.argv[1])(sys.argv[1:], standalone_mode=False)
print(json.dumps(list(sys.modules)))
"""


def imported(*arguments):
    command = [sys.executable, "-c", PROGRAM, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if "Compiling" in done.stderr:  # Numba's compiler imports SciPy.
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stdout.splitlines()[-1]))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind in ("classifier", "relevance", "nextword"):
        commands_of(kind).demo(folder)
    return folder


@pytest.mark.parametrize(
    ("kind", "data"), [("classifier", "new_tickets.csv"), ("relevance", "results_a.csv"), ("nextword", "messages.txt")]
)
def test_predicting(kind, data, models):
    assert imported("predict", models / f"{kind}.lxt", FOLDER / data) & (UNNEEDED | {"jinja2", "fastapi"}) == set()


def test_predicting_a_label_loads_a_small_part_of_lextally(models):
    modules = imported("predict", models / "classifier.lxt", FOLDER / "new_tickets.csv")
    assert len([name for name in modules if name.startswith("lextally")]) <= 85


def test_suggesting(models):
    assert imported("suggest", models / "nextword.lxt", "thanks for ") & (UNNEEDED | {"jinja2", "fastapi"}) == set()


def test_serving(models):
    assert imported("serve", *models.glob("*.lxt"), "--port", "0") & UNNEEDED == set()
