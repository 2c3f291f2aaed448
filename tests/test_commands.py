"""What holds for every command: its files are guarded, and its options take effect or are refused."""

import inspect
import re
import shutil
from pathlib import Path
from typing import get_args

import pytest
from typer.main import get_command

from lextally.cli.command import Reads, Writes
from lextally.cli.main import make_app
from lextally.samples import FOLDER

RELEASED = Path(__file__).parent / "released" / "format-1"


def leaves(group, path=()):
    for name, command in group.commands.items():
        yield from leaves(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


COMMANDS = dict(leaves(get_command(make_app())))


def marked(command, kind):
    declared = inspect.signature(command.callback.__wrapped__).parameters
    return [p for p in command.params if any(isinstance(m, kind) for m in get_args(declared[p.name].annotation))]


def command_line(path, values):
    """The command with these values by parameter name, and a file that does not exist for all else that it needs."""
    words = list(path)
    for parameter in COMMANDS[path].params:
        is_option = parameter.opts[0].startswith("-")
        if parameter.name in values or parameter.required or not is_option:
            value = values.get(parameter.name, f"absent-{parameter.name}")
            words += [parameter.opts[0], value] if is_option else [value]
    return words


@pytest.fixture
def samples(tmp_path, monkeypatch):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("_*"))
    for kind in ("classifier", "relevance", "nextword"):
        shutil.copy(RELEASED / f"{kind}.lxt", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_options_travel_in_groups(path):
    flattened = COMMANDS[path].callback.__wrapped__
    assert len(inspect.signature(inspect.getclosurevars(flattened).nonlocals["function"]).parameters) <= 16


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_every_parameter_that_names_a_file_is_guarded(path):
    command = COMMANDS[path]
    guarded = marked(command, Reads | Writes)
    for parameter in command.params:
        if re.search("DATA|FILE|MODEL|LIST|OUT|CATALOG|RESULTS|GRID|SHEET|QRELS", parameter.metavar or ""):
            assert parameter in guarded, parameter.name


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_no_output_overwrites_any_input(path, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine").write_text("precious")
    for output in marked(COMMANDS[path], Writes):
        for source in marked(COMMANDS[path], Reads):
            name = "english+mine" if source.metavar == "LIST" else "mine"
            refusal = cli(*command_line(path, {output.name: "mine", source.name: name}), code=2)
            assert "is also an input" in refusal.err
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("mine", "precious")]


@pytest.mark.parametrize(
    "line",
    [
        "train classifier tickets.csv -o ratings.csv",
        "train classifier tickets.csv -o notes",
        "train classifier tickets.csv -o -",
        "train classifier tickets.csv -o new.feather",
        "train classifier tickets.csv -o new.zip",
        "train classifier tickets.csv -o new.lxt.gz",
        "evaluate classifier.lxt tickets.csv --report new.html.gz",
        "train classifier tickets.csv -o new.lxt --report ratings.csv",
        "train relevance ratings.csv -o new.csv",
        "train nextword tickets.csv -o messages.txt",
        "tune tickets.csv -o ratings.csv",
        "adapt nextword.lxt messages.txt -o ratings.csv",
        "export nextword.lxt -o x.csv",
        "export nextword.lxt -o messages.txt",
        "evaluate classifier.lxt tickets.csv --report nextword.lxt",
        "predict classifier.lxt tickets.csv -o nextword.lxt",
    ],
)
def test_a_file_of_another_kind_is_never_replaced_or_promised(line, cli, samples):
    Path("notes").write_text("precious")
    before = {file: file.read_bytes() for file in samples.iterdir()}
    assert "name" in cli(*line.split(), code=2).err
    assert {file: file.read_bytes() for file in samples.iterdir()} == before


def test_a_model_of_any_name_replaces_a_model(cli, samples):
    shutil.copy("classifier.lxt", "model.v2")
    cli("adapt", "nextword.lxt", "--forget", "thanks", "-o", "model.v2")
    assert cli("info", "model.v2", "--json").json["kind"] == "nextword"


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("train classifier tickets.csv -o m.lxt --method nb --method svm", "--method"),
        ("train classifier tickets.csv -o a.lxt -o b.lxt", "--output"),
        ("predict relevance.lxt ratings.csv --top-k 2", "--top-k"),
        ("predict classifier.lxt tickets.csv --query text", "--query"),
        ("evaluate nextword.lxt messages.txt --label text", "--label"),
        ("explain nextword.lxt hello --class a", "--class"),
    ],
)
def test_an_option_that_would_be_dropped_is_refused(line, flag, cli, samples):
    assert flag in cli(*line.split(), code=2).err
