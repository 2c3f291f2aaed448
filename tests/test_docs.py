"""The README and the docs: examples run and print what is shown, links lead somewhere, and the reference is whole."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import lextally as lt
from lextally.cli.main import make_app
from lextally.samples import FOLDER

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text()


def commands(group=None, prefix=""):
    for name, command in (group or get_command(make_app())).commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [(prefix + name, command)]


def masked(text):
    """Hide what may move a little between runs: the figures, and the spacing that lines them up."""
    return " ".join(re.sub(r"[-+]?\d+([.,]\d+)*", "0", text).split())


def lines_not_printed(shown, printed):
    """Find the lines shown that were not printed. `...` stands for lines, or for a part of one."""
    printed = masked(printed)
    return [line for line in shown.splitlines() if any(masked(part) not in printed for part in line.split("..."))]


def check_session(block, cli):
    """Run a `console` block. A command must succeed, unless it shows an error or ends with `# exits 1`."""
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", " "), re.MULTILINE):
        program, *arguments = shlex.split(command, comments=True)
        if program == "lextally":
            code = 2 if re.search("^Error: ", shown, re.MULTILINE) else int(command.endswith("# exits 1"))
            outcome = cli(*arguments, code=code)
            printed = outcome.out + outcome.err
        else:
            assert program in ("cat", "head"), f"Only an `sh` block may show a command that is not run: {command}"
            printed = subprocess.check_output([program, *arguments], text=True)
        assert not lines_not_printed(shown, printed), f"`{command}` printed:\n{printed}"


def test_shown_output_may_differ_in_its_figures_but_not_in_its_words():
    printed = "Read 1,204 rows.\nAccuracy   91.5% on held-out rows\n"
    assert lines_not_printed("Read 980 rows.\n...\nAccuracy 100.0% ... rows", printed) == []
    assert lines_not_printed("Read 1,204 lines.\nRecall ... rows", printed) == ["Read 1,204 lines.", "Recall ... rows"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_and_code_run(page, cli, tmp_path, monkeypatch):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("_*"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("uvicorn.Server.run", lambda *arguments, **options: None)  # `serve` does all but wait.
    names = {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "console":
            check_session(block, cli)
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        for line in block.replace("\\\n", " ").splitlines():
            if language == "sh" and line.startswith("lextally "):
                cli(*shlex.split(line, comments=True)[1:])


def test_the_demo_suggests_commands_that_run_without_the_path(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("uvicorn.Server.run", lambda *arguments, **options: None)
    printed = cli("demo", "-o", tmp_path / "my demo").out
    (_, folder), *suggested = map(shlex.split, printed.split("Try:\n")[1].splitlines())
    monkeypatch.chdir(folder)
    assert "billing" in subprocess.check_output(suggested[0], text=True)
    printed = [cli(*words[3:]).out for words in suggested[1:]]  # After `python -m lextally`.
    assert "0 of 294 rows are labelled" in printed[-1]
    assert f"To train: {shlex.quote(sys.executable)} -m lextally train" in printed[-1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_has_every_command_option_and_name():
    flags = set()
    for name, command in commands():
        assert f"`{name}" in REFERENCE
        assert "Example" in command.help, name
        flags.update(max(option.opts, key=len) for option in command.params if option.opts[0].startswith("-"))
        flags.update(flag for option in command.params for flag in option.secondary_opts)
    listed = set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", REFERENCE))
    assert flags - listed == set()
    assert listed - flags <= {"--help", "--version", "-o"}
    assert [name for name in lt.__all__ if f"lt.{name}" not in REFERENCE] == []
