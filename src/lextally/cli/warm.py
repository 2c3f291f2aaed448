"""The command that compiles everything in advance."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

import typer

from lextally.cli import options as opt
from lextally.cli.command import command
from lextally.cli.output import emit, say
from lextally.runtime.errors import InputError
from lextally.runtime.notices import collecting_notices, status

commands = typer.Typer()


@command(commands)
def warm(as_json: opt.Json = False) -> None:
    """Compile every job's loops now, as when building an image, so that no later run has to.

    Example: lextally warm
    """
    from lextally.api.warming import run_every_job
    from lextally.runtime.kernel_cache import unsaved
    from lextally.samples import FOLDER

    status("Running every job on the bundled samples...")
    with tempfile.TemporaryDirectory(prefix="lextally-", ignore_cleanup_errors=True) as folder, collecting_notices():
        models = run_every_job(Path(folder))
        if find_spec("fastapi"):
            from lextally.web import create_app

            create_app(models, FOLDER / "catalog.csv")
    if unsaved:
        raise InputError(f"The compiled code cannot be saved ({unsaved[0]}). Set NUMBA_CACHE_DIR to another folder.")
    emit({"warm": True}, as_json, lambda _: say("Every job is compiled for this machine."))
