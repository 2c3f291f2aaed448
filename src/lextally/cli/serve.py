"""The command that serves models."""

import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lextally.cli import options as opt
from lextally.cli.command import command, refuse_others
from lextally.cli.models import commands_of
from lextally.cli.output import emit, say
from lextally.runtime.errors import InputError, spelling_flags
from lextally.runtime.notices import collecting_notices, notice, status

if TYPE_CHECKING:
    from fastapi import FastAPI

    from lextally.web.server import Server

commands = typer.Typer()

Models = Annotated[list[Path] | None, opt.INPUT, typer.Argument(metavar="MODEL...", help="Saved models of any kind.")]
Demo = Annotated[bool, typer.Option("--demo", help="Serve three models trained on the bundled samples.")]
Catalog = Annotated[
    str | None,
    opt.INPUT,
    typer.Option("--catalog", metavar="FILE", help="Products for a grader to search, or a saved index."),
]
Host = Annotated[str, typer.Option("--host", metavar="ADDRESS", help="0.0.0.0 lets other machines in.")]
Port = Annotated[int, typer.Option("--port", min=0, max=65535, metavar="N", help="0 takes any free port.")]
Browser = Annotated[bool, typer.Option(help="Open the page in a browser, when run from a desktop terminal.")]


@dataclass(frozen=True)
class ServerOptions:
    host: Host = "127.0.0.1"
    port: Port = 8000
    browser: Browser = True

    def claim(self) -> "Server":
        from lextally.web.server import Server

        return Server(self.host, self.port)


def run_server(
    server: "Server", app: "FastAPI", *, doing: str, summary: Mapping[str, object], browser: bool, as_json: bool
) -> None:
    """Say where the page is, and serve it until Ctrl-C."""
    server.listen()
    if not server.private:
        notice("Anyone who can reach this machine can use the page: the server asks for no password.")
    emit({"url": server.url, **summary}, as_json, lambda _: say(f"{doing} at {server.url} (Ctrl-C stops)"))
    sys.stdout.flush()
    if browser and sys.stdout.isatty():
        server.show()
    with suppress(KeyboardInterrupt), spelling_flags(False):
        server.run(app)


_DEMO_KINDS = {"keyboard": "nextword", "tickets": "classifier", "search": "relevance"}
_DEMO_EXAMPLES = {
    "keyboard": ["Thanks for the ", "Let me know ", "See you tom"],
    "tickets": [
        "I was charged twice for my order",
        "The parcel never arrived",
        "I forgot my password and the app crashes",
    ],
    "search": ["wireless mouse", "running shoes", "expresso machine"],
}


def _demo_models(folder: Path) -> dict[str, Path]:
    status("Training three small models on the bundled samples. A first run also compiles, which takes a while...")
    with collecting_notices():  # The jobs would point to reports that nobody gets to see.
        for kind in _DEMO_KINDS.values():
            commands_of(kind).demo(folder)
    return {name: folder / f"{kind}.lxt" for name, kind in _DEMO_KINDS.items()}


@command(commands)
def serve(
    *,
    models: Models = None,
    demo: Demo = False,
    catalog: Catalog = None,
    columns: opt.TextColumns,
    serving: ServerOptions,
    reading: opt.FormatOptions,
    running: opt.Threads,
    as_json: opt.Json = False,
) -> None:
    """Try models in a web page, and call them over HTTP.

    Example: lextally serve tickets.lxt search.lxt keyboard.lxt --catalog products.csv
    """
    if bool(models) == demo:
        raise InputError("Name the models to serve, or use --demo for the bundled samples, but not both.")
    if catalog is None:
        for group in (reading, columns):
            refuse_others(group, taken=(), subject="a server with no --catalog")
    from lextally.relevance.search.index import open_products
    from lextally.samples import FOLDER
    from lextally.web import create_app

    with closing(serving.claim()) as server, ExitStack() as stack:
        table = None if catalog is None else open_products(catalog, reading.value())
        serve_models = partial(create_app, text=columns.text, hosts=server.hosts)
        if demo:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="lextally-", ignore_cleanup_errors=True))
            products = FOLDER / "catalog.csv" if table is None else table
            app = serve_models(_demo_models(Path(folder)), products, examples=_DEMO_EXAMPLES)
        else:
            app = serve_models(models or [], table)
        names = list(app.state.services)
        doing = f"Serving {', '.join(names)}"
        run_server(server, app, doing=doing, summary={"models": names}, browser=serving.browser, as_json=as_json)
