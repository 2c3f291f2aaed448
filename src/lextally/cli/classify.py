"""Commands of the classify job."""

import typer

commands = typer.Typer()
train = typer.Typer()
