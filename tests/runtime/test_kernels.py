import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import grimp
import numba
import pytest

import lextally
from lextally.runtime.stamps import source_files

SOURCES = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2\n",
    "unrelated.py": "",
    "helpers.py": """
from lextally.runtime.kernels import inline
from shop import (
    constants,
)

@inline
def scaled(value):
    return value * constants.FACTOR
""",
    "prices.py": """
from lextally.runtime.kernels import bare_kernel
from shop.helpers import scaled

@bare_kernel
def price(value):
    return scaled(value) + 1
""",
}


class Install:
    """A small package with a kernel, whose helper and constant are in other files."""

    def __init__(self, folder):
        self.folder = folder
        self.package = folder / "shop"
        self.package.mkdir()
        for name, source in SOURCES.items():
            (self.package / name).write_text(source)

    def run(self, program="print(price(10))", home="home"):
        """What it printed, and its notices."""
        settings = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
        settings["HOME"] = str(self.folder / home)
        command = [sys.executable, "-B", "-c", f"from shop.prices import price\n{program}"]
        done = subprocess.run(command, cwd=self.folder, env=settings, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), done.stderr

    def cached(self):
        return sorted(self.package.glob("__pycache__/*"))


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_a_kernel_is_compiled_again_only_when_something_that_it_imports_changes(install):
    assert install.run()[0] == "21"
    (install.package / "unrelated.py").write_text("NEW = 1\n")
    assert install.run() == ("21", "")
    (install.package / "constants.py").write_text("FACTOR = 3\n")
    assert install.run()[0] == "31"
    (install.package / "helpers.py").write_text(SOURCES["helpers.py"].replace("value *", "value +"))
    assert install.run()[0] == "14"
    assert len(install.cached()) == 1


def test_a_process_that_outlives_an_upgrade_does_not_save_its_code_as_the_new(install):
    assert install.run("open('shop/constants.py', 'w').write('FACTOR = 3'); print(price(10))")[0] == "21"
    assert install.run()[0] == "31"


def test_a_file_that_is_emptied_damaged_or_another_signatures_is_made_again(install):
    program = "import numpy as np; print(*(price(kind(10)) for kind in (int, float, np.int8, np.float32, np.uint8)))"
    answers, _ = install.run(program)
    assert answers == "21 21.0 21 21.0 21"
    emptied, cut, flipped, replaced, kept = install.cached()
    whole = bytearray(flipped.read_bytes())
    whole[len(whole) // 2] ^= 1
    flipped.write_bytes(whole)
    emptied.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-100])
    replaced.write_bytes(kept.read_bytes())
    program += "; print(len(price.stats.cache_misses))"
    assert install.run(program)[0] == f"{answers}\n4"
    assert install.run(program) == (f"{answers}\n0", "")


def test_a_failed_write_is_explained_once_and_leaves_no_stale_code_in_use(install):
    install.run()
    (install.package / "constants.py").write_text("FACTOR = 3\n")
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); print(price(10), price(1.0))"
    answers, notices = install.run(full_disk)
    assert answers == "31 4.0"
    assert notices.count("cannot be saved") == 1 and "File too large" in notices
    assert len(install.cached()) == 1
    assert install.run()[0] == "31"


def test_an_install_that_takes_no_cache_uses_the_home_folder(install):
    (install.package / "__pycache__").touch()  # A file in the way stops even the superuser.
    assert install.run() == ("21", "")
    assert install.run("price(10); print(len(price.stats.cache_misses))")[0] == "0"
    answer, notices = install.run(home="shop/constants.py")
    assert answer == "21" and "NUMBA_CACHE_DIR" in notices


def test_code_for_an_argument_whose_class_has_moved_is_made_again(install):
    source = "from lextally.runtime.kernels import kernel\n@kernel\ndef price(pair):\n    return pair.a\n"
    (install.package / "prices.py").write_text(source)
    for module in ("old", "new"):
        home = install.folder / f"{module}.py"
        home.write_text("import collections\nPair = collections.namedtuple('Pair', 'a b')\n")
        assert install.run(f"import {module}; print(price({module}.Pair(1, 2)))")[0] == "1"
        home.unlink()


def test_compiling_is_announced_once(tmp_path):
    program = "import numpy, lextally.learn.matrix as m; m.Matrix.from_dense(numpy.eye(2)).column_totals()"
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [subprocess.run([sys.executable, "-c", program], env=settings, capture_output=True) for _ in range(2)]
    assert [(run.returncode, run.stderr.count(b"Compiling")) for run in runs] == [(0, 1), (0, 0)]


def test_stamps_cover_every_import_that_a_real_parser_finds():
    graph = grimp.build_graph("lextally", cache_dir=None)
    with_kernels = graph.find_modules_that_directly_import("lextally.runtime.kernels")
    assert len(with_kernels) > 20
    root = Path(lextally.__file__).parents[1]
    for module in with_kernels:
        import_module(module)
        paths = [Path(file).relative_to(root).with_suffix("") for file in source_files(module)]
        covered = {".".join(path.parts).removesuffix(".__init__") for path in paths}
        assert covered >= graph.find_upstream_modules(module) | {module}


def test_a_users_generated_function_still_compiles():
    names = {}
    exec("def successor(number): return number + 1", names)
    assert names["successor"].__module__ is None
    assert numba.njit(names["successor"])(1) == 2


@pytest.mark.parametrize("stop", ["KeyboardInterrupt()", "SystemExit(143)"])
def test_an_interrupt_in_a_callback_from_llvm_reaches_the_caller(stop, tmp_path):
    program = f"""
import sys
from numba.core.codegen import CPUCodeLibrary
def interrupted(module, machine_code):
    if "_penalty_terms" in module.name:
        raise {stop}
CPUCodeLibrary._object_compiled_hook = interrupted
import numpy as np
from lextally.learn.probabilities import _penalty_terms
try:
    _penalty_terms(np.zeros((0, 2)), 1.0, np.zeros((3, 0, 2)))
except BaseException as error:
    print(repr(error), sys.unraisablehook is sys.__unraisablehook__)
"""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=settings, capture_output=True, text=True)
    assert done.stdout.split() == [stop, "True"] and "Traceback" not in done.stderr
