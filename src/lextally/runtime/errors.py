"""The one exception that means "the input is wrong", and helpers that word it."""

import shlex
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """A user's mistake. The message names the cause and the remedy; the command line prints it and exits 2."""


# This is a global and not a context variable, since messages are also worded on the threads of a pool.
_spell_flags = False
_FLAGS = {"ngram_range": "--ngrams", "cleaning": "--clean", "k": "-k", "output": "-o"}
_controls: ContextVar[Mapping[str, str] | None] = ContextVar("controls", default=None)


@contextmanager
def spelling_flags(wanted: bool = True) -> Iterator[None]:
    """Inside the block, messages name command-line flags instead of Python parameters."""
    global _spell_flags
    before, _spell_flags = _spell_flags, wanted
    try:
        yield
    finally:
        _spell_flags = before


@contextmanager
def spelling_controls(labels: Mapping[str, str]) -> Iterator[None]:
    """Inside the block, this thread's messages call the given options by the labels that a page gives them."""
    token = _controls.set(labels)
    try:
        yield
    finally:
        _controls.reset(token)


def option(name: str, value: object = None) -> str:
    """An option as the user would type it: `--method nb` on the command line, and `method="nb"` in Python."""
    if label := (_controls.get() or {}).get(name):
        return f"“{label}”" if value is None or value is True else f"“{label}: {value}”"
    if _spell_flags:
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        return flag if value is None or value is True else f"{flag} {shlex.quote(str(value))}"
    if value is None:
        return name
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{name} cannot be {value!r}. Choose from: {', '.join(map(str, choices))}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"This needs the {extra} extra ({error}). Run: {_install_command(module, extra)}") from error


def _install_command(module: str, extra: str) -> str:
    """Name the extra's own packages, which works whether lextally came from a clone, a wheel or a git URL."""
    from importlib.metadata import PackageNotFoundError, requires

    try:
        lines = requires("lextally") or []
    except PackageNotFoundError:
        lines = []
    packages = [line.partition(";")[0] for line in lines if line.endswith(f"extra == '{extra}'")]
    # A clone may have gained the extra since it was installed, or may never have been installed.
    return shlex.join([sys.executable, "-m", "pip", "install", *(packages or [module])])
