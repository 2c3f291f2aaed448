"""Commands of the explore job."""

import typer

commands = typer.Typer()
train = typer.Typer()
