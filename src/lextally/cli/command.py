"""What the `command` decorator gives every command: options in groups, a guard on its files, threads and warnings.

    @command(commands)
    def evaluate(data: Data, reading: ReadingOptions, running: Annotated[RunningOptions, Only("threads")]) -> None: ...

A group is a dataclass whose fields are annotated as Typer's parameters are. Typer sees the fields, and the command
receives the group whole. A field that two groups share, such as `seed`, is one option.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from typer.core import TyperCommand

from lextally.io.safety.guard import check_outputs
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import keeping_warnings
from lextally.runtime.threads import use_threads

Command = Callable[..., None]


class Only:
    """Marks a group of which a command takes some options. The others keep their defaults."""

    def __init__(self, *names: str) -> None:
        self.names = names


@dataclass(frozen=True)
class Reads:
    """Marks a parameter that may name input files."""


@dataclass(frozen=True)
class Writes:
    """Marks a parameter that names an output file."""

    check: Callable[[Path], None]  # Refuses a name that this kind of file must not take.


class _SingleUse(TyperCommand):
    """Refuses an option that is given twice and takes one value. Typer would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for parameter, times in Counter(given).items():
            if times > 1 and not parameter.multiple:
                raise InputError(f"{parameter.opts[-1]} takes one value, and is given {times} times. Keep one.")
        return super().parse_args(ctx, args)


def command(app: typer.Typer, name: str | None = None) -> Callable[[Command], Command]:
    def register(function: Command) -> Command:
        declared = inspect.signature(function).parameters.values()
        flat = {member.name: member for parameter in declared for member in _members(parameter)}

        def run(**values: Any) -> None:
            _guard_files(flat.values(), values)
            with use_threads(values.get("threads")), keeping_warnings():
                function(**{parameter.name: _value(parameter, values) for parameter in declared})

        run.__doc__ = function.__doc__
        run.__signature__ = inspect.Signature(list(flat.values()))  # type: ignore[attr-defined]
        app.command(name or function.__name__, cls=_SingleUse)(run)
        return function

    return register


def refuse_others(group: Any, taken: Collection[str], subject: str) -> None:
    """Refuse an option of this group that was given and would have no effect on `subject`."""
    for field in fields(group):
        if field.name not in taken and getattr(group, field.name) != field.default:
            raise InputError(f"{option(field.name)} does not apply to {subject}. Leave it out.")


def _unpack(parameter: inspect.Parameter) -> tuple[Any, tuple[Any, ...]]:
    """A parameter's type, and what `Annotated` adds to it."""
    if get_origin(parameter.annotation) is Annotated:
        kind, *marks = get_args(parameter.annotation)
        return kind, tuple(marks)
    return parameter.annotation, ()


def _is_group(kind: type) -> bool:
    return is_dataclass(kind)


def _members(parameter: inspect.Parameter) -> list[inspect.Parameter]:
    """The parameters that Typer sees in the place of this one."""
    kind, marks = _unpack(parameter)
    members = list(inspect.signature(kind).parameters.values()) if _is_group(kind) else [parameter]
    for mark in marks:
        if isinstance(mark, Only):
            members = [member for member in members if member.name in mark.names]
    return [member.replace(kind=inspect.Parameter.KEYWORD_ONLY) for member in members]


def _value(parameter: inspect.Parameter, values: dict[str, Any]) -> Any:
    kind, _ = _unpack(parameter)
    if not _is_group(kind):
        return values[parameter.name]
    return kind(**{member.name: values[member.name] for member in _members(parameter)})


def _guard_files(parameters: Collection[inspect.Parameter], values: dict[str, Any]) -> None:
    inputs: list[str] = []
    outputs: list[tuple[Path, Writes]] = []
    for parameter in parameters:
        if (value := values[parameter.name]) is None:
            continue
        for mark in _unpack(parameter)[1]:
            if isinstance(mark, Reads):
                inputs += _file_names(value)
            elif isinstance(mark, Writes):
                outputs.append((value, mark))
    check_outputs([path for path, _ in outputs], inputs)
    for path, mark in outputs:
        mark.check(path)


def _file_names(value: Any) -> Iterator[str]:
    for name in value if isinstance(value, list) else [value]:
        yield str(name)
        yield from filter(None, str(name).split("+"))  # Word lists are joined, as in english+stop.txt.
