"""What the terminal shows: results on standard output, notices and progress on standard error."""

import json
import logging
import math
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from rich.cells import cell_len

from lextally.runtime import notices
from lextally.runtime.results import Result, to_plain
from lextally.runtime.wording import printable, shorten

T = TypeVar("T")

_NUMBER = re.compile(r"[-+]?[\d,.]*(e[-+]\d+)? ?(%|x|[mµ]?s|[KMG]B)?")


def command_line(*arguments: str) -> str:
    """A lextally command for the user to copy. After `make demo`, the environment is not on the PATH."""
    program = ["lextally"] if shutil.which("lextally") else [sys.executable, "-m", "lextally"]
    return shlex.join([*program, *arguments])


def say(line: str = "") -> None:
    print(printable(line))


def one_line(text: str, width: int = 70) -> str:
    return shorten(" ".join(text.split()), width)


def figure(value: float, digits: int = 3) -> str:
    """Format a score, with a dash for one that is undefined."""
    return f"{value:z.{digits}f}" if math.isfinite(value) else "-"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned plain columns, numbers to the right. Cells are never wrapped or read as markup."""
    lines = [[printable(" ".join(str(cell).split())) for cell in row] for row in [header, *rows]]
    columns = [(max(map(cell_len, c)), all(map(_NUMBER.fullmatch, c[1:]))) for c in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for cell, (width, numeric) in zip(line, columns, strict=True):
            gap = " " * (width - cell_len(cell))
            cells.append(gap + cell if numeric else cell + gap)
        print("  ".join(cells).rstrip())


def _warnings() -> list[str]:
    """The notices that this command has raised so far."""
    kept = notices.kept_warnings.get()
    return list(kept[-1]) if kept else []


def emit(result: T, as_json: bool, show: Callable[[T], None]) -> None:
    """Print a result as JSON, or through its readable form."""
    if as_json:
        print(json.dumps(to_plain(result) | {"warnings": _warnings()}, indent=2))
    else:
        show(result)


def save_report(result: Result, path: Path | None, model_file: Path | None = None) -> None:
    """Call it before printing: a reader such as `head` may close the pipe, which ends the command."""
    if path is not None:
        from lextally.report.page import Report

        Report(result.noting(warnings=_warnings(), model_file=model_file)).save(path)
        notices.status(f"Wrote the report to {path}.")


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


_drawing = False


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[notices.Advance]:
    global _drawing
    if _drawing or not sys.stderr.isatty():  # Only the outermost piece of work gets a bar.
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    _drawing = True
    try:
        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(description, total=total)
            yield lambda amount: bar.advance(task, amount)
    finally:
        _drawing = False


def attach_terminal() -> None:
    notices.logger.handlers = [_Notices()]
    notices.draw_progress = _bar
