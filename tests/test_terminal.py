"""Users' text cannot steer a terminal, while files and pipes get it unchanged."""

import os
import sys
from contextlib import suppress

import polars as pl
import pytest

import lextally as lt
from lextally.io.writing import write_table
from lextally.samples import FOLDER

pty = pytest.importorskip("pty")

STEERING = "\x1b[2J\x1b]0;title\x07\x9b31m\r\u202e"
SPELT_OUT = r"\x1b[2J\x1b]0;title\x07\x9b31m"


@pytest.fixture
def terminal():
    """A terminal's path, and a function that reads what it was sent."""
    near, far = pty.openpty()
    os.set_blocking(near, False)

    def read():
        sent = b""
        with suppress(BlockingIOError):
            while True:
                sent += os.read(near, 4096)
        return sent.decode().replace("\r\n", "\n")

    yield os.ttyname(far), read
    os.close(near)
    os.close(far)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steering")
    texts = [f"{word} {STEERING} {n}" for n, word in enumerate(["charged", "late"] * 2)]
    rows = pl.DataFrame({"text": texts, "label": [f"a{STEERING}b", "c"] * 2, f"a{STEERING}b": "1"})
    rows.write_csv(folder / "rows.csv")
    rows.select(query="text", title="text", description="text").write_csv(folder / "pairs.csv")
    lt.Classifier("nb", text="text").fit(rows, "label").save(folder / "classifier.lxt")
    lt.Classifier("nb").fit(FOLDER / "tickets.csv").save(folder / "other.lxt")
    lt.RelevanceModel(method="baseline").fit(FOLDER / "ratings.csv", "grade").save(folder / "relevance.lxt")
    lt.NextWordModel(method="kneser-ney").fit(FOLDER / "messages.txt").save(folder / "nextword.lxt")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "predict classifier.lxt rows.csv",
        "predict classifier.lxt rows.csv -o TERMINAL",
        "predict relevance.lxt pairs.csv",
        "predict nextword.lxt rows.csv",
        "evaluate classifier.lxt rows.csv",
        "compare classifier.lxt other.lxt rows.csv -o -",
        "explore rows.csv --text text --label label",
        "rank relevance.lxt pairs.csv charged",
        "rank relevance.lxt pairs.csv --queries pairs.csv -k 1",
    ],
)
def test_a_terminal_gets_no_control_character(command, cli, folder, terminal, monkeypatch):
    path, read = terminal
    monkeypatch.chdir(folder)
    with open(path, "w", encoding="utf-8") as screen, monkeypatch.context() as patch:  # noqa: PTH123
        patch.setattr(sys, "stdout", screen)
        cli(*command.replace("TERMINAL", path).split())
    shown = read()
    assert SPELT_OUT in shown
    assert not set(shown) & set("\x1b\x07\x9b\r\u202e")


def test_a_pipe_gets_the_exact_text(capfdbinary):
    write_table(pl.DataFrame({"text": [f"a{STEERING}"]}), None)
    assert STEERING.encode() in capfdbinary.readouterr().out
