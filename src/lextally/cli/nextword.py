"""Commands of the nextword job."""

import typer

commands = typer.Typer()
train = typer.Typer()
