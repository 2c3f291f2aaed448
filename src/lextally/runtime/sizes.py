"""Sizes in bytes, as people write and read them."""

import re

from lextally.runtime.errors import InputError

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


def parse_size(size: str | int) -> int:
    """`2MB` is 2,000,000 bytes, and `2MiB` is 2,097,152."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]?)(i?)b?\s*", str(size).lower())
    if not match:
        raise InputError(f"{size!r} is not a size. Write it like 500KB, 2MB or 4GB.")
    number, unit, binary = match.groups()
    return round(float(number) * (1024 ** list(_UNITS).index(unit) if binary else _UNITS[unit]))


def format_size(size: float) -> str:
    unit = max((unit for unit in _UNITS if size >= _UNITS[unit]), key=_UNITS.__getitem__, default="")
    return f"{size / _UNITS[unit]:.1f} {unit.upper()}B" if unit else f"{size:.0f} bytes"
