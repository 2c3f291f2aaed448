"""Every interface at three sizes, shapes of input that nothing was tuned for, and a fresh install."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import shapes_interfaces, shapes_library, shapes_untuned
from benchmarks.harness import Table, command, seconds
from benchmarks.shapes_sample import samples_in
from lextally.samples import FOLDER


def fresh_install() -> Table:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "NUMBA_CACHE_DIR")}
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        install = sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", Path(__file__).parents[1]
        train = folder / "bin/lextally", "train", "classifier", FOLDER / "tickets.csv", "-o", "tickets.lxt"
        steps = {"`pip install .`": install, "The first `train classifier`": train, "The same again": train}
        rows = [[step, seconds(command(*words, cwd=folder, env=plain)[0])] for step, words in steps.items()]
    method = (
        "An empty environment, no extras, packages from a local cache, and the bundled tickets. The first run "
        "compiles the classifier's kernels."
    )
    return Table("From a fresh install to the first result", method, ["Step", "Time"], rows)


def run(data: Path) -> list[Table]:
    with tempfile.TemporaryDirectory() as folder:
        samples = samples_in(data, Path(folder))
        tables = [
            shapes_library.run(samples),
            shapes_interfaces.commands(samples),
            shapes_interfaces.endpoints(samples),
        ]
    return [*tables, shapes_untuned.run(data), fresh_install()]
