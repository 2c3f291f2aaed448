"""Keeping other web sites away from a server on the user's own machine."""

import re
from collections.abc import Iterable

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("localhost", "127.0.0.1", "::1")

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_FOREIGN_HOST = (
    "This server does not answer to that host name. Open it as localhost, or name the host with "
    "`lextally serve --host` or `create_app(hosts=...)`."
)
_FOREIGN_PAGE = "Pages from other sites may not use this server."


class Guard:
    """Refuses unknown hosts, which defeats DNS rebinding, and requests sent by other sites' pages."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        names = (".*" if host == "*" else re.escape(f"[{host}]" if ":" in host else host) for host in hosts)
        self._app, self._hosts = app, re.compile(rf"({'|'.join(names)})(:\d+)?".encode(), re.IGNORECASE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        headers, app = dict(scope["headers"]), self._app
        if not self._hosts.fullmatch(headers.get(b"host", b"")):
            app = JSONResponse({"detail": _FOREIGN_HOST}, 400)
        elif scope["method"] not in ("GET", "HEAD") and _from_another_site(headers):
            app = JSONResponse({"detail": _FOREIGN_PAGE}, 403)
        await app(scope, receive, send_with_policy)


def _from_another_site(headers: dict[bytes, bytes]) -> bool:
    """The browser's own verdict comes first, as it stays true behind a proxy that rewrites the Host header."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    return b"origin" in headers and headers[b"origin"].partition(b"://")[2] != headers.get(b"host")
