"""Commands of the serve job."""

import typer

commands = typer.Typer()
train = typer.Typer()
