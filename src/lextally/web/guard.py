"""Keeping other web sites away from a server on the user's own machine."""

import re
from collections.abc import Iterable

from starlette.datastructures import Headers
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
_FOREIGN_PAGE = (
    "Pages from other sites may not use this server, unless its CORSMiddleware allows them and they send "
    "application/json or application/octet-stream."
)
# A browser sends these types to another site only after a CORS preflight, which fails unless a deployer allows it.
_PREFLIGHTED_TYPES = ("application/json", "application/octet-stream")


class Guard:
    """Refuses unknown hosts, which defeats DNS rebinding, and requests forged by other sites' pages (CSRF)."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        self._app = app
        self._hosts = re.compile(rf"({'|'.join(map(_host_pattern, hosts))})(:\d+)?", re.IGNORECASE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        headers = Headers(scope=scope)
        respond = self._app
        if not self._hosts.fullmatch(headers.get("host", "")):
            respond = JSONResponse({"detail": _FOREIGN_HOST}, 400)
        elif scope["method"] not in ("GET", "HEAD") and _from_another_site(headers) and not _preflighted(headers):
            respond = JSONResponse({"detail": _FOREIGN_PAGE}, 403)
        await respond(scope, receive, send_with_policy)


def _host_pattern(host: str) -> str:
    if host == "*":
        return ".*"
    return re.escape(f"[{host}]" if ":" in host else host)  # An IPv6 address stands in brackets.


def _from_another_site(headers: Headers) -> bool:
    """The browser's own verdict comes first, as it stays true behind a proxy that rewrites the Host header."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _preflighted(headers: Headers) -> bool:
    media_type = headers.get("content-type", "").partition(";")[0]
    return media_type.strip().lower() in _PREFLIGHTED_TYPES
