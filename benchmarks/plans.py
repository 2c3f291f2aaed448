"""Rewrite runtime/plans.json: the kernels that each command calls on the bundled samples, in order."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from lextally.runtime.ahead import PLANS
from lextally.samples import FOLDER

# By the name of its plan. They run in this order, in one folder.
COMMANDS = {
    "train_classifier": ["train", "classifier", FOLDER / "tickets.csv", "-o", "classifier.lxt"],
    "train_relevance": ["train", "relevance", FOLDER / "ratings.csv", "-o", "relevance.lxt"],
    "train_nextword": ["train", "nextword", FOLDER / "messages.txt", "-o", "nextword.lxt"],
    "explore": ["explore", FOLDER / "tickets.csv"],
    "suggest": ["suggest", "nextword.lxt", "thanks for the "],
    "predict classifier": ["predict", "classifier.lxt", FOLDER / "new_tickets.csv"],
    "predict relevance": ["predict", "relevance.lxt", FOLDER / "results_a.csv"],
    "demo": ["demo"],
}

_RECORDER = """
import sys
from lextally.cli.main import run
from lextally.runtime.ahead import Helper

Helper.stop = lambda helper: open("called", "w").write("\\n".join(helper.called))
Helper.start = lambda *arguments: None
run(sys.argv[1:])
"""


def kernels_called(job: str, folder: Path) -> list[str]:
    """On a warm cache, that is. A cold one adds the kernels that only other kernels call."""
    command = [sys.executable, "-c", _RECORDER, *COMMANDS[job], *(["-o", "demo"] if job == "demo" else [])]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return list(dict.fromkeys((folder / "called").read_text().splitlines()))


def main() -> None:
    subprocess.run([sys.executable, "-m", "lextally", "warm"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        plans = {job: ",\n".join(kernels_called(job, Path(folder))) for job in COMMANDS}
    PLANS.write_text("{\n" + ",\n".join(f"{json.dumps(job)}: [\n{plan}\n]" for job, plan in plans.items()) + "\n}\n")


if __name__ == "__main__":
    main()
