"""The web app and HTTP API. `create_app` builds it for any ASGI server."""

from lextally.runtime.errors import import_extra

import_extra("fastapi", "web")

from lextally.web.app import create_app  # noqa: E402

__all__ = ["create_app"]
