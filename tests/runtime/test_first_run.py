import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

import psutil
import pytest

import lextally
from benchmarks.plans import COMMANDS, kernels_called
from lextally.runtime.ahead import PLANS, compiling_ahead
from lextally.runtime.signatures import compile_described, describe
from lextally.runtime.threads import thread_count
from lextally.samples import FOLDER

PACKAGE = Path(lextally.__file__).parent
RELEASED = Path(__file__).parents[1] / "released" / "format-1"
two_cores = pytest.mark.skipif(thread_count() < 2, reason="a helper needs a second core")


def python(program, *arguments, **options):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def warmed():
    """The kernels that `warm` has reached."""
    program = """
import sys
from lextally.cli.main import run
from lextally.runtime.ahead import Helper
Helper.stop = lambda helper: print(*helper.called, sep="\\n")
run(["warm"])
"""
    return {line for line in python(program).stdout.splitlines() if line.startswith("[")}


def test_warm_reaches_every_kernel(warmed):
    kernels = {
        ".".join([*path.relative_to(PACKAGE.parent).with_suffix("").parts, name])
        for path in PACKAGE.rglob("*.py")
        for name in re.findall(r"^@.*kernel.*\ndef (\w+)", path.read_text(), re.MULTILINE)
    }
    assert len(kernels) > 50
    assert kernels - {json.loads(line)[0] for line in warmed} == set()


def test_a_warmed_install_that_is_read_only_compiles_nothing(warmed, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "site" / "lextally")
    shutil.copytree(FOLDER, tmp_path / "work")
    lines = [
        "demo -o demo",
        "train classifier tickets.csv --method nb --memory 500MB --clean html,urls,stems -o nb.lxt",
        "train classifier tickets.csv --method logistic --category channel --max-size 50KB -o small.lxt",
        "train classifier tickets.csv --unlabelled new_tickets.csv -o pool.lxt",
        "compare nb.lxt small.lxt new_tickets.csv",
        "tune tickets.csv --method svm",
        "explore tickets.csv --write-clean clean.csv",
        "label messages.txt --next 10 -o labels.xlsx",
        "rank demo/relevance.lxt catalog.csv mose",
        "adapt demo/nextword.lxt tickets.csv --text text -o mine.lxt",
        "suggest mine.lxt 'see you tmo'",
        f"predict {RELEASED / 'classifier.lxt'} new_tickets.csv",
        f"suggest {RELEASED / 'nextword.lxt'} 'thanks '",
        "serve --demo --port 0",
    ]
    program = """
import errno, json, os, sys, uvicorn

def refuse_writes(event, arguments):  # Permissions would not stop the superuser.
    writes = event == "os.mkdir" or event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes and "/site/" in str(arguments[0]):
        raise OSError(errno.EROFS, "Read-only file system")

sys.addaudithook(refuse_writes)
from numba.core import event
from lextally.cli.main import app
from lextally.runtime.ahead import Helper
assert "/site/" in sys.modules["lextally"].__file__
uvicorn.Server.run = lambda *arguments, **options: None
called = set()
Helper.stop = lambda helper: called.update(helper.called)
with event.install_recorder("numba:compile") as compiled:
    for words in json.loads(sys.argv[1]):
        app(words, standalone_mode=False)
json.dump([len(compiled.buffer), sorted(called)], open("outcome.json", "w"))
"""
    settings = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    settings["MPLCONFIGDIR"] = str(tmp_path)
    python(program, json.dumps([shlex.split(line) for line in lines]), cwd=tmp_path / "work", env=settings)
    compilations, called = json.loads((tmp_path / "work" / "outcome.json").read_text())
    assert called and set(called) - warmed == set()  # Other tests may have left more in the cache than `warm` does.
    assert compilations == 0


def test_the_plans_are_about_right(warmed, tmp_path):
    plans = json.loads(PLANS.read_text())
    for job in COMMANDS:
        planned, called = set(map(json.dumps, plans[job])), set(kernels_called(job, tmp_path))
        assert len(planned & called) >= 0.75 * len(planned | called), f"{job}: run `make plans`"


def test_a_described_kernel_compiles_to_the_same_signature(warmed):
    for line in warmed:
        name = json.loads(line)[0]
        compile_described(line)
        assert line in [describe(name, signature) for signature in resolve_name(name).signatures]


class FirstRun:
    """`predict` on an empty cache, with an eye on its child processes."""

    def __init__(self, cache, *options):
        command = [sys.executable, "-m", "lextally", "predict", RELEASED / "classifier.lxt", FOLDER / "new_tickets.csv"]
        settings = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = psutil.Popen([*command, *options], env=settings, **pipes)

    def helper(self):
        """None if the command ends without one."""
        while self.process.poll() is None:
            if children := self.process.children():
                return children[0]
            time.sleep(0.02)
        return None

    def output(self):
        out, err = self.process.communicate()
        assert self.process.returncode == 0, err
        return out


@two_cores
@pytest.mark.parametrize("fate", ["works", "dies"])
def test_a_helper_changes_no_answer_and_is_gone_afterwards(fate, tmp_path, cli):
    run = FirstRun(tmp_path)
    helper = run.helper()
    if fate == "dies":
        helper.kill()
    assert run.output() == cli("predict", RELEASED / "classifier.lxt", FOLDER / "new_tickets.csv").out
    assert not helper.is_running()
    assert FirstRun(tmp_path).helper() is None


@two_cores
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_helper_does_not_outlive_a_stopped_command(stop, tmp_path):
    run = FirstRun(tmp_path)
    helper = run.helper()
    run.process.send_signal(stop)
    assert "Traceback" not in run.process.communicate()[1]
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        while helper.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


@two_cores
def test_a_helper_starts_with_a_planned_command_only_if_the_cache_is_empty(tmp_path, monkeypatch):
    def children(job):
        before = set(psutil.Process().children())
        with compiling_ahead(job):
            started = set(psutil.Process().children()) - before
        assert not any(child.is_running() for child in started)
        return len(started)

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert [children(job) for job in ("explore", "predict", "info")] == [1, 1, 0]
    (tmp_path / "any.kernel").touch()
    assert children("explore") == 0


@pytest.mark.parametrize("options", [["--threads", "1"], ["--memory", "500MB"]], ids=" ".join)
def test_no_helper_starts_where_the_user_set_a_limit(options, tmp_path):
    run = FirstRun(tmp_path, *options)
    assert run.helper() is None and run.output()


def test_no_helper_starts_where_its_work_could_not_be_saved():
    run = FirstRun(Path(os.devnull, "cache"))
    assert run.helper() is None and run.output()
