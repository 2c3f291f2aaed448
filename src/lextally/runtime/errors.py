"""The one exception that means "the input is wrong", and helpers that word it."""

from collections.abc import Collection
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A user's mistake. The message names the cause and the remedy; the command line prints it and exits 2."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{name} cannot be {value!r}. Choose from: {', '.join(map(str, choices))}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'This needs the {extra} extra ({error}). In lextally\'s source folder, run: pip install ".[{extra}]"'
        ) from error
