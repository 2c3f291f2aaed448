"""Small pieces of the sentences that people read, in messages, terminals and pages."""

import re
from collections.abc import Sequence
from pathlib import PurePath

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot move the cursor or recolour the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, width: int = 40) -> str:
    """At most `width` characters of a text."""
    return text if len(text) <= width else text[: width - 1] + "…"


def counted(count: int, one: str, many: str) -> str:
    """`1 row` or `1,200 rows`."""
    return f"{count:,} {one if count == 1 else many}"


def short_names(paths: Sequence[str]) -> list[str]:
    """Each file's name, with as many of its folders as it takes to tell it from the others."""
    parts = [PurePath(path).parts for path in paths]
    depth = 1
    while len({each[-depth:] for each in parts}) < len(set(parts)):
        depth += 1
    return [PurePath(*each[-depth:]).as_posix() for each in parts]
