"""The labelling page's number keys. People learn them, so a class keeps its key in every tab and after a restart."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from lextally.io.safety.atomic import atomic_path

_DIGITS = list("1234567890")


class ClassKeys:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._keys: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._keys = json.loads(path.read_bytes())
        self._classes = set(self._keys)
        self._former: dict[str, str] = {}  # A class that an undo brings back asks for its old key.

    def follow(self, classes: Collection[str]) -> dict[str, str]:
        """Return each class's key. Call it after every change, as one class in place of another means a renaming."""
        gone, new = self._classes.difference(classes), set(classes) - self._classes
        if gone or new:
            self._classes = set(classes)
            self._former |= self._keys
            if len(gone) == len(new) == 1 and (key := self._keys.get(min(gone))):
                self._former[min(new)] = key
            self._keys = self._assigned()
            # On a full disk the keys still hold for this run, and the page reports the disk when an answer fails.
            with suppress(OSError), atomic_path(self._path) as temporary:
                temporary.write_text(json.dumps(self._keys))
        return self._keys

    def _assigned(self) -> dict[str, str]:
        # A class that is named by a digit always has that digit, or pressing 1 could record 0.
        keys = {digit: digit for digit in _DIGITS if digit in self._classes}
        if len(self._classes) > len(_DIGITS) and not keys and not self._keys:
            return {}  # With this many classes from the start, the page gives the keys to each text's likeliest.
        others = sorted(self._classes - set(keys), key=str.casefold)
        for wishes in (self._keys, self._former):
            for name in others:
                if name in wishes and name not in keys and wishes[name] not in keys.values():
                    keys[name] = wishes[name]
        free = [digit for digit in _DIGITS if digit not in keys.values()]
        return keys | dict(zip([name for name in others if name not in keys], free, strict=False))
