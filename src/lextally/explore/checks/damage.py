"""Texts that something has gone wrong with: garbled by a wrong encoding, stuck on a fragment, or far too long."""

from dataclasses import dataclass

import numpy as np

from lextally.explore.scanning.rows import KeptRows
from lextally.explore.scanning.words import HTML_TAG
from lextally.runtime.intrinsics import load_eight
from lextally.runtime.kernels import bare_kernel
from lextally.text.hashing import MULTIPLIER

LEAST_REPEATS, _LEAST_BYTES = 30, 200  # These spare a ruler of dashes or a long laugh.

# The later bytes of a UTF-8 character look like this when they are read as Windows-1252 or Latin-1.
_TAIL = r"[\x{80}-\x{bf}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
GARBLED = (
    rf"\x{{fffd}}|[\x{{80}}-\x{{84}}\x{{86}}-\x{{9f}}]|â€|â„¢|ï»¿|ï¿½|ðŸ|‚Ä[ôúùìî]|Â[\x{{a0}}-\x{{bf}}]|Ã[\x{{a0}}-\x{{ba}}¼½¾¿]"
    rf"|Ã{_TAIL}\w|\p{{Ll}}[ÄÅ]{_TAIL}|(?:[ÎÏÐÑ×ØÙ]{_TAIL}){{2}}|(?:[à-í]{_TAIL}{{2}}){{2}}"
)


@dataclass(frozen=True)
class Repeat:
    row: int
    column: str
    fragment: str
    times: int


def find_garbled(rows: KeptRows) -> list[int]:
    return rows.numbers[rows.keys.str.contains(GARBLED).to_numpy()].tolist()


def find_html(rows: KeptRows) -> list[int]:
    has_tag = [rows.frame[name].str.contains(HTML_TAG).to_numpy() for name in rows.roles.fields]
    return rows.numbers[np.any(has_tag, axis=0)].tolist()


def find_outliers(rows: KeptRows, quartiles: list[float]) -> list[int]:
    """List the rows beyond Tukey's outer fence on the logarithm of their characters, the longest first."""
    low, _, high = quartiles
    lengths = rows.characters
    beyond = np.flatnonzero(rows.filled & (lengths > high * np.clip((high / max(low, 1)) ** 3, 5, 30)))
    return rows.numbers[beyond[np.argsort(-lengths[beyond], kind="stable")]].tolist()


@bare_kernel
def _next_run(text: np.ndarray, start: int, seen: np.ndarray) -> tuple[int, int, int]:
    """Find the start, end and period of the next long repetition, or zeros. The text ends in eight spare bytes.

    The distance back to the last sighting of the same eight bytes proposes a period.
    """
    size, checked, checked_period = len(text) - 8, 0, 0
    for slot in range(len(seen)):
        seen[slot] = -1
    for at in range(start, size - 8):
        eight = load_eight(text, at)
        slot = eight * MULTIPLIER >> np.uint64(52)
        previous = seen[slot]
        seen[slot] = at
        period = at - previous
        far = at + period * (LEAST_REPEATS // 2)
        if previous < 0 or far >= size or load_eight(text, far) != eight or (at < checked and period == checked_period):
            continue
        first, end = previous, at
        while end < size and text[end] == text[end - period]:
            end += 1
        while first > start and text[first - 1] == text[first - 1 + period]:
            first -= 1
        if end - first >= max(period * LEAST_REPEATS - period // 2, _LEAST_BYTES):
            return first, end, period
        checked, checked_period = end, period
    return 0, 0, 0


def collapse(text: str) -> tuple[str, list[tuple[str, int]]]:
    """Keep one copy of each much-repeated fragment. Return the text, and the fragments with their counts."""
    data = text.encode()
    padded, seen = np.frombuffer(data + bytes(8), np.uint8), np.empty(4096, np.int32)
    pieces, found, done, end = [], [], 0, 0
    while (run := _next_run(padded, end, seen))[2]:
        start, end, period = run
        while data[start] & 0xC0 == 0x80:  # The run may begin inside a character.
            start += 1
        fragment = data[start : start + period]
        fragment = fragment[: (fragment * 2).find(fragment, 1)]
        times, rest = divmod(end - start, len(fragment))
        # In "ha, ha, ha" the last copy lacks only the separator.
        times += rest > 0 and not fragment[rest:].strip(b" \t\r\n,;")
        if fragment.strip():
            pieces.append(data[done:start])
            done = start + (times - 1) * len(fragment)
            found.append((fragment.decode(errors="ignore").strip(), times))
    return (b"".join([*pieces, data[done:]]).decode() if found else text), found


def find_repeats(rows: KeptRows) -> list[Repeat]:
    repeats = []
    for name in rows.roles.text:
        cells = rows.frame[name]
        long = cells.str.len_bytes() >= _LEAST_BYTES
        for row, text in zip(rows.numbers[long.to_numpy()].tolist(), cells.filter(long), strict=True):
            repeats += [Repeat(row, name, fragment, times) for fragment, times in collapse(text)[1]]
    return sorted(repeats, key=lambda repeat: (-repeat.times, repeat.row))
