"""Commands of the relevance job."""

import typer

commands = typer.Typer()
train = typer.Typer()
