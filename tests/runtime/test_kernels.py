import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lextally

PROGRAM = """
import numpy as np
from lextally.learn.matrix import Matrix
print(Matrix.from_dense(np.eye(2) * 3).column_totals().tolist())
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package whose folders cannot take a cache. A file in the way stops even the superuser."""
    package = shutil.copytree(Path(lextally.__file__).parent, tmp_path / "lextally", ignore=lambda *_: ["__pycache__"])
    (package / "learn/__pycache__").touch()
    (tmp_path / "a-file").touch()

    def run(home):
        settings = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
        settings |= {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path / home)}
        done = subprocess.run([sys.executable, "-c", PROGRAM], env=settings, capture_output=True, text=True)
        assert done.stdout == "[3.0, 3.0]\n", done.stderr
        return done.stderr

    return run


def test_a_read_only_install_compiles_once_and_says_so(install):
    assert install("home").count("Compiling") == 1
    assert install("home") == ""


def test_kernels_run_where_nothing_is_writable(install):
    assert "Compiling" in install("a-file/home")


def test_a_cache_that_names_a_class_which_has_moved_is_made_again(tmp_path):
    source = "from lextally.runtime.kernels import kernel\n@kernel\ndef first(pair):\n    return pair.a\n"
    (tmp_path / "kernels.py").write_text(source)
    for module in ("old", "new"):
        home = tmp_path / f"{module}.py"
        home.write_text("import collections\nPair = collections.namedtuple('Pair', 'a b')\n")
        program = f"import kernels, {module}; print(kernels.first({module}.Pair(1, 2)))"
        done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
        assert done.stdout == "1\n", done.stderr
        home.unlink()
