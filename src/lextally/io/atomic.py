"""Output files that appear whole or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lextally.runtime.errors import InputError


def _is_stream(path: Path) -> bool:
    """A device, a pipe, or a name for a file that the shell has opened."""
    named = str(path.absolute()).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))
    return named or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path to write to. It takes the real name on success and is removed on any failure."""
    path = Path(path)
    check_outputs([path], [])
    stream = _is_stream(path)
    target = path if stream else path.resolve()  # Write through a link, rather than over it.
    folder = Path(tempfile.gettempdir()) if stream else target.parent
    temporary = folder / f".{target.name[:40]}.{os.urandom(6).hex()}.tmp"
    try:
        temporary.touch(0o600 if stream else 0o666, exist_ok=False)
        if target.is_file() and not stream:
            shutil.copymode(target, temporary)
        mode = temporary.stat().st_mode
        yield temporary
        with temporary.open("r+b") as written:
            if stream:
                sys.stdout.flush()
                with target.open("ab") as device:
                    shutil.copyfileobj(written, device)
                return
            os.fsync(written.fileno())
        temporary.chmod(mode)  # Some writers put a private file in its place.
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would destroy something."""
    sources = [Path("/dev/stdin" if str(source) == "-" else source) for source in inputs if source is not None]
    seen: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None and str(output) != "-"):
        if _is_stream(path):
            continue
        target = path.resolve()
        if target.is_dir():
            raise InputError(f"{path} is a folder. Give the output a file name.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")
        if target.exists() and any(source.exists() and target.samefile(source) for source in sources):
            raise InputError(f"{path} is also an input, and would be overwritten. Give the output another name.")
        if target.exists() and any(
            target.is_relative_to(s.resolve()) and target.parent != s.resolve() for s in sources
        ):
            raise InputError(f"{path} is one of the input folder's texts. Give the output another name.")
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise InputError(f"Cannot write {path}: permission denied. Choose another place.")
        if target in seen:
            raise InputError(f"{path} is named for two outputs. Give each its own name.")
        seen.add(target)
