"""The command that serves models."""

import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from lextally.cli import classify, nextword, relevance
from lextally.cli import options as opt
from lextally.cli.command import command
from lextally.cli.output import emit, say
from lextally.runtime.errors import InputError, spelling_flags
from lextally.runtime.notices import logger, notice

commands = typer.Typer()

Models = Annotated[list[Path] | None, opt.INPUT, typer.Argument(metavar="MODEL...", help="Saved models of any kind.")]
Demo = Annotated[bool, typer.Option("--demo", help="Serve three models trained on the bundled samples.")]
Catalog = Annotated[
    str | None, opt.INPUT, typer.Option("--catalog", metavar="FILE", help="Products for a grader to search.")
]
Host = Annotated[str, typer.Option("--host", metavar="ADDRESS", help="0.0.0.0 lets other machines in.")]
Port = Annotated[int, typer.Option("--port", min=0, max=65535, metavar="N", help="0 takes any free port.")]
Browser = Annotated[bool, typer.Option(help="Open the page in a browser, when run from a desktop terminal.")]

# Each demo model's job, its kind, and the texts that the page offers to try.
_DEMO: dict[str, tuple[Any, str, list[str]]] = {
    "keyboard": (nextword, "nextword", ["Thanks for the ", "Let me know ", "See you tom"]),
    "tickets": (
        classify,
        "classifier",
        ["I was charged twice for my order", "The parcel never arrived", "I forgot my password and the app crashes"],
    ),
    "search": (relevance, "relevance", ["wireless mouse", "running shoes", "expresso machine"]),
}


def _demo_models(folder: Path) -> dict[str, Path]:
    notice("Training three small models on the bundled samples. A first run also compiles, which takes a while...")
    logger.disabled = True  # The jobs would point to reports that nobody gets to see.
    try:
        for job, _, _ in _DEMO.values():
            job.demo(folder)
    finally:
        logger.disabled = False
    return {name: folder / f"{kind}.lxt" for name, (_, kind, _) in _DEMO.items()}


@command(commands)
def serve(
    *,
    models: Models = None,
    demo: Demo = False,
    catalog: Catalog = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    browser: Browser = True,
    reading: opt.FormatOptions,
    running: opt.Threads,
    as_json: opt.Json = False,
) -> None:
    """Try models in a web page, and call them over HTTP.

    Example: lextally serve tickets.lxt search.lxt keyboard.lxt --catalog products.csv
    """
    if bool(models) == demo:
        raise InputError("Name the models to serve, or use --demo for the bundled samples, but not both.")
    from lextally.io.reading import read_table
    from lextally.samples import FOLDER
    from lextally.web import create_app
    from lextally.web.server import Server

    with closing(Server(host, port)) as server, ExitStack() as stack:
        table = None if catalog is None else read_table(catalog, reading.value())
        if demo:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="lextally-", ignore_cleanup_errors=True))
            examples = {name: texts for name, (_, _, texts) in _DEMO.items()}
            products = FOLDER / "catalog.csv" if table is None else table
            app = create_app(_demo_models(Path(folder)), products, hosts=server.hosts, examples=examples)
        else:
            app = create_app(models or [], table, hosts=server.hosts)
        server.listen()
        if not server.private:
            notice("Anyone who can reach this machine can use the models: the server asks for no password.")
        summary = {"url": server.url, "models": list(app.state.services)}
        emit(summary, as_json, lambda _: say(f"Serving {', '.join(summary['models'])} at {server.url} (Ctrl-C stops)"))
        sys.stdout.flush()
        if browser and sys.stdout.isatty():
            server.show()
        with suppress(KeyboardInterrupt), spelling_flags(False):
            server.run(app)
