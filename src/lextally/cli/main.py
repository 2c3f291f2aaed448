"""The `lextally` command."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from lextally import __version__
from lextally.api.models import KINDS
from lextally.cli import models
from lextally.cli.output import attach_terminal
from lextally.runtime.errors import InputError, spelling_flags
from lextally.runtime.wording import printable

_SIGNALLED = 128  # A process that a signal ends exits with this plus the signal's number.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Imports make many objects and no garbage.


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"lextally {__version__}")
        raise typer.Exit


def _lextally(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Explore text, classify it, grade search relevance and suggest the next word. Start with: lextally demo"""


def make_app(first_word: str = "") -> typer.Typer:
    """Gather the commands. Those that open a model, such as `predict`, start without importing the other jobs."""
    app = typer.Typer(callback=_lextally, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    if first_word in [command.name for command in models.commands.registered_commands]:
        app.add_typer(models.commands)
        return app
    from lextally.cli import compare, explore, export, label, search, serve, tune, warm

    train = typer.Typer(no_args_is_help=True, help="Train a classifier, a relevance grader or a next-word model.")
    app.add_typer(train, name="train")
    jobs = [models.commands_of(kind) for kind in KINDS]
    for job in jobs:
        train.add_typer(job.train)
    for module in (explore, label, tune, models, compare, export):
        app.add_typer(module.commands)
    for commands in (*(job.commands for job in jobs), search.commands, serve.commands, warm.commands):
        app.add_typer(commands)
    return app


def run(arguments: Sequence[str]) -> None:
    """Run one command, then exit. A user's mistake exits 2 with its message and no traceback."""
    attach_terminal()
    try:
        with spelling_flags():
            make_app(*arguments[:1])(list(arguments), prog_name="lextally")
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    except MemoryError:
        message = "Out of memory. Use part of the data with --sample, or a machine with more memory."
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(2)


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # A polite kill, or a closed terminal, unwinds like Ctrl-C, which clears temporary files.
    for name in ("SIGTERM", "SIGHUP"):
        stop = getattr(signal, name, None)
        if stop and signal.getsignal(stop) != signal.SIG_IGN:  # A signal that nohup ignores stays ignored.
            signal.signal(stop, lambda number, frame: sys.exit(_SIGNALLED + number))
    try:
        run(sys.argv[1:])
    except SystemExit as end:
        if isinstance(end.code, int) and end.code > _SIGNALLED:
            os._exit(end.code)  # An ordinary exit would wait for the threads that are still in a kernel.
        gc.freeze()  # This spares the exit a last walk over every object.
        raise
