"""Output files that appear whole or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lextally.io.safety.guard import check_outputs, is_stream
from lextally.runtime.wording import printable


def for_terminal(data: bytes) -> bytes:
    """Spell out the control characters of output. A file or a pipe gets the exact bytes instead."""
    return printable(data.decode(errors="backslashreplace")).encode()


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path to write to. It takes the real name on success and is removed on any failure."""
    path = Path(path)
    check_outputs([path], [])
    stream = is_stream(path)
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
                    if device.isatty():
                        device.writelines(map(for_terminal, written))
                    else:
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
