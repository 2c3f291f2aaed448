"""Commands of the tune job."""

import typer

commands = typer.Typer()
train = typer.Typer()
