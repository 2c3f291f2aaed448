import json
import os
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from lextally.cli.main import run

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


# A shell starts background jobs with Ctrl-C ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture(scope="module")
def browser(missing):
    """Headless Chromium. It lasts for one module, as Playwright holds this thread's event loop while it runs."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture
def new_page(browser):
    """Open a tab that is closed after the test, for example `new_page(color_scheme="dark")`."""
    yield browser.new_page
    for context in browser.contexts:
        context.close()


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
