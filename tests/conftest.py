import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from lextally.cli.main import run

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def missing():
    """Call it with a reason when a test lacks something from outside. In CI, nothing may be missing."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def data(missing):
    """The folder of public data sets."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        missing("the public data sets are not in ../shared/data")
    return folder


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Run a command in this process and check its exit code."""

    def invoke(*arguments, code=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            run([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code or 0, *capfd.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return invoke
