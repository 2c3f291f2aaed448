"""A kernel and the types of its arguments as one line of JSON, which another process can compile.

["lextally.text.tokens._remap", "int32[:]", "int32[:]", "int32[:]"]
"""

import json
from pkgutil import resolve_name
from typing import Any

import numba

types: Any = numba.types  # Its stubs lack what is needed here.


def describe(kernel: str, signature: Any) -> str:
    return json.dumps([kernel, *map(_plain, signature)])


def compile_described(line: str) -> None:
    kernel, *arguments = json.loads(line)
    resolve_name(kernel).compile(tuple(map(_numba_type, arguments)))


def _plain(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        home = kind.instance_class
        return {f"{home.__module__}:{home.__qualname__}": [_plain(member) for member in kind]}
    if isinstance(kind, types.BaseTuple):
        return [_plain(member) for member in kind]
    if isinstance(kind, types.Array):
        traits = ([] if kind.layout == "C" else [kind.layout]) + ([] if kind.mutable else ["readonly"])
        return " ".join([f"{kind.dtype}[{','.join(':' * kind.ndim)}]", *traits])
    return "bytes" if isinstance(kind, types.Bytes) else str(kind)


def _numba_type(plain: Any) -> Any:
    if isinstance(plain, dict):
        [(home, members)] = plain.items()
        return types.BaseTuple.from_types([_numba_type(member) for member in members], resolve_name(home))
    if isinstance(plain, list):
        return types.BaseTuple.from_types([_numba_type(member) for member in plain])
    if plain == "bytes":
        return numba.typeof(b"")
    name, *traits = plain.split()
    name, _, axes = name.partition("[")
    scalar = types.boolean if name == "bool" else getattr(types, name)
    if not axes:
        return scalar
    layout = "F" if "F" in traits else "A" if "A" in traits else "C"
    return types.Array(scalar, axes.count(":"), layout, readonly="readonly" in traits)
