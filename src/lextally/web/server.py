"""Running the app on a port."""

import errno
import gc
import ipaddress
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import ASGIApp

from lextally.runtime.errors import InputError, import_extra, option
from lextally.web.guard import LOOPBACK

uvicorn = import_extra("uvicorn", "web")

_BACKLOG = 2048
_SWITCH_SECONDS = 0.0005


class Server:
    """Claims its port at once, to report a taken one before any model loads, but opens it only on `listen`."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        # asyncio turns off Nagle's delay only for a socket whose protocol is named.
        self._socket = socket.socket(family, proto=socket.IPPROTO_TCP)
        with self._plain_errors():
            if not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):  # On Windows this option would share a taken port.
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._socket.bind((host, port))
        address, self._port = self._socket.getsockname()[:2]
        self._address = ipaddress.ip_address(address)

    @property
    def private(self) -> bool:
        return self._address.is_loopback

    @property
    def hosts(self) -> list[str]:
        """The Host headers to accept. Beyond loopback, the names by which others know this machine are unknown."""
        return [*LOOPBACK, self._host, str(self._address)] if self.private else ["*"]

    @property
    def url(self) -> str:
        host = "localhost" if self._address.is_unspecified else self._host
        return f"http://{f'[{host}]' if ':' in host else host}:{self._port}/"

    def listen(self) -> None:
        with self._plain_errors():
            self._socket.listen(_BACKLOG)

    def show(self) -> None:
        """Open the page in a browser. Without a desktop, a text browser would take over the terminal."""
        if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
            threading.Thread(target=webbrowser.open, args=[self.url], daemon=True).start()

    def run(self, app: ASGIApp) -> None:
        gc.freeze()  # Each full collection would otherwise pause to walk the compiler's many objects.
        # A request gives up the GIL many times. Beside a busy thread, each would cost Python's default 5 ms.
        sys.setswitchinterval(_SWITCH_SECONDS)
        options = {"access_log": False, "server_header": False, "proxy_headers": False, "ws": "none"}
        config = uvicorn.Config(app, log_level="error", backlog=_BACKLOG, timeout_graceful_shutdown=10, **options)
        uvicorn.Server(config).run([self._socket])

    def close(self) -> None:
        self._socket.close()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, TypeError, UnicodeError) as error:
            self.close()
            if getattr(error, "errno", None) == errno.EADDRINUSE:
                remedy = f"Choose another with {option('port')}, or any free one with {option('port', 0)}."
                message = f"Port {self._port} is taken. {remedy}"
            else:
                cause = getattr(error, "strerror", error)
                remedy = f"Check {option('host')} and {option('port')}."
                message = f"Cannot serve on {self._host} port {self._port} ({cause}). {remedy}"
            raise InputError(message) from None
