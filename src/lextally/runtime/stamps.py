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
    digests = [_read(path)[0] for path in sorted(source_files(module))]
    return hashlib.sha256(b"".join(digests)).digest()


def source_files(module: str) -> set[Path]:
    own = Path(getattr(sys.modules[module], "__file__", ""))
    found, waiting = {own}, [own]
    while waiting:
        for name in _read(waiting.pop())[1]:
            if name.partition(".")[0] in ("lextally", module.partition(".")[0]):
                path = _file_of(name)
                if path and path not in found:
                    found.add(path)
                    waiting.append(path)
    return found


@cache
def _read(path: Path) -> tuple[bytes, list[str]]:
    """A file's digest, and the names that it imports, any of which may be a module."""
    source = path.read_bytes()
    names = []
    for plain, origin, members in _IMPORT.findall("\n" + source.decode()):
        names.append(plain or origin)
        names += [f"{origin}.{member}" for member in re.findall(r"\w+", members)]
    return hashlib.sha256(source).digest(), names


@cache
def _file_of(name: str) -> Path | None:
    package, *parts = name.split(".")
    for folder in getattr(sys.modules[package], "__path__", ()):
        path = Path(folder, *parts)
        for candidate in (path.with_suffix(".py"), path / "__init__.py"):
            if candidate.is_file():
                return candidate
    return None
