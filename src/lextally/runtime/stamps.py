"""A digest of all the source that can end up in a module's kernels: its own, and all that it imports from its package.

Numba copies helpers and constants into a kernel's machine code, but watches only the kernel's own file.
"""

import hashlib
import re
import sys
from functools import cache
from pathlib import Path

# Parsing every module would slow each start. Imports are absolute here, and a test compares this with a real parser.
_IMPORT = re.compile(r"\n *(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*|.*))")


@cache
def source_stamp(module: str) -> bytes:
    """Raises OSError where the source is not on disk, as for a function typed at a prompt."""
    digests = [_read(file, module.partition(".")[0])[0] for file in sorted(source_files(module))]
    return hashlib.sha256(b"".join(digests)).digest()


def source_files(module: str) -> set[str]:
    found: set[str] = set()
    waiting = {getattr(sys.modules[module], "__file__", "")}
    while waiting:
        found.add(file := waiting.pop())
        waiting |= _read(file, module.partition(".")[0])[1] - found
    return found


@cache
def _read(file: str, package: str) -> tuple[bytes, set[str]]:
    """A file's digest, and the files that it imports from the package."""
    source = Path(file).read_bytes()
    imported: set[str] = set()
    for plain, origin, members in _IMPORT.findall("\n" + source.decode()):
        name = plain or origin
        if name.partition(".")[0] == package and (home := _file_of(name)):
            imported.add(home)
            if home.endswith("__init__.py"):  # Its members may be modules.
                imported.update(filter(None, (_file_of(f"{name}.{word}") for word in re.findall(r"\w+", members))))
    return hashlib.sha256(source).digest(), imported


@cache
def _file_of(name: str) -> str | None:
    package, *parts = name.split(".")
    for folder in getattr(sys.modules[package], "__path__", ()):
        path = Path(folder, *parts)
        for candidate in (path.with_suffix(".py"), path / "__init__.py"):
            if candidate.is_file():
                return str(candidate)
    return None
