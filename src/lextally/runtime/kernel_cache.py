"""Machine code on disk, in place of Numba's own cache.

One file holds one signature of one kernel, with no index that could point at another. It starts with a checksum of its
contents, of what they were compiled for, and of the source. A file that is stale, damaged or misplaced fails that one
check, and is compiled again. Folders that cannot be written are still read, so a warmed image may be read-only.

Numba's own cache does none of this, and its one public hook only chooses a folder, for the whole process. So this
module stands in for it through three private names: a dispatcher's `_cache`, and `_reduce` and `_rebuild`.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from lextally.runtime.notices import status
from lextally.runtime.stamps import source_stamp

_CONFIG: Any = numba.config  # Its names are made at run time.
_CHECKSUM_BYTES = 32
_VERSIONS = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__)

unsaved: list[str] = []  # This lists why each kernel that this process compiled could not be saved.


class KernelCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._home = Path(function.__code__.co_filename).parent
        # The source is read now, as an upgrade may replace the files of a running server.
        self._stamp = source_stamp(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba would import its whole compiler here, which takes half a second.
        name = self._file_name(signature, context)
        for folder in self._folders():
            with suppress(OSError, ImportError, AttributeError):  # A stored class may have moved since.
                stored = (folder / name).read_bytes()
                checksum, contents = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if checksum == self._checksum(name, contents):
                    stored_signature, parts = pickle.loads(contents)
                    if stored_signature == signature:
                        return CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            raise TypeError(f"{self._name} holds an address, such as a large global array's. Pass it as an argument.")
        name = self._file_name(signature, compiled.target_context)
        contents = serialize.dumps((signature, compiled._replace(type_annotation=None)._reduce()))
        reasons = []
        for folder in self._folders():
            try:
                _write(folder / name, self._checksum(name, contents) + contents)
                return
            except OSError as error:
                reasons.append(f"{folder}: {error.strerror}")
        reason = "; ".join(reasons)
        if not unsaved:
            status(
                f"The compiled code cannot be saved ({reason}), so the next run will compile it again. "
                "Set NUMBA_CACHE_DIR to a folder that can be written."
            )
        unsaved.append(reason)

    def _folders(self) -> list[Path]:
        if _CONFIG.CACHE_DIR:
            return [Path(_CONFIG.CACHE_DIR)]
        install = hashlib.sha256(os.fsencode(self._home)).hexdigest()[:16]
        return [self._home / "__pycache__", Path(user_cache_dir("lextally", appauthor=False), install)]

    def _file_name(self, signature: Any, context: Any) -> str:
        """The name leaves out the source's stamp, so that new code takes the place of old."""
        processor = context.codegen().magic_tuple()
        key = (str(signature), processor, _VERSIONS, _CONFIG.BOUNDSCHECK, int(_CONFIG.OPT))
        return f"{self._name}.{hashlib.sha256(repr(key).encode()).hexdigest()[:20]}.kernel"

    def _checksum(self, name: str, contents: bytes) -> bytes:
        return hashlib.sha256(self._stamp + name.encode() + contents).digest()


def _write(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_suffix(f".{os.urandom(6).hex()}.tmp")
    try:
        temporary.write_bytes(contents)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
