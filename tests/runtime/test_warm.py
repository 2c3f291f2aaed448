import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lextally
from lextally.samples import FOLDER

PACKAGE = Path(lextally.__file__).parent
RELEASED = Path(__file__).parents[1] / "released" / "format-1"
# The start of a program, which gives it a way to list the kernels that it has called, with their signatures.
CALLED = """
import json, sys
from numba.extending import is_jitted
from lextally.cli.main import make_app

def called():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("lextally.")]
    kernels = [value for module in modules for value in vars(module).values() if is_jitted(value)]
    return [(f"{kernel.__module__}.{kernel.__name__}", str(types)) for kernel in kernels for types in kernel.signatures]
"""


def python(program, *arguments, **options):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def warmed():
    """The kernels that `warm` has reached."""
    printed = python(CALLED + 'make_app()(["warm"], standalone_mode=False); print(json.dumps(called()))').stdout
    return set(map(tuple, json.loads(printed.splitlines()[-1])))


def test_warm_reaches_every_kernel(warmed):
    kernels = {
        ".".join([*path.relative_to(PACKAGE.parent).with_suffix("").parts, name])
        for path in PACKAGE.rglob("*.py")
        for name in re.findall(r"^@.*kernel.*\ndef (\w+)", path.read_text(), re.MULTILINE)
    }
    assert len(kernels) > 50
    assert kernels - {name for name, _ in warmed} == set()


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
assert "/site/" in sys.modules["lextally"].__file__
uvicorn.Server.run = lambda *arguments, **options: None
with event.install_recorder("numba:compile") as compiled:
    for words in json.loads(sys.argv[1]):
        make_app()(words, standalone_mode=False)
json.dump([len(compiled.buffer), called()], open("outcome.json", "w"))
"""
    settings = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    settings["MPLCONFIGDIR"] = str(tmp_path)
    python(CALLED + program, json.dumps([shlex.split(line) for line in lines]), cwd=tmp_path / "work", env=settings)
    compilations, called = json.loads((tmp_path / "work" / "outcome.json").read_text())
    # Other tests may have left more in the cache than `warm` does.
    assert called and set(map(tuple, called)) - warmed == set()
    assert compilations == 0
