"""How much one request may bring."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import HTTPException, Request
from pydantic import Field

from lextally.runtime.sizes import format_size

BODY_BYTES = 20_000_000
FILE_BYTES = 100_000_000
UNPACKED_BYTES = 500_000_000  # A compressed file may grow to this size.
BATCH_ROWS = 100_000
TEXT_CHARACTERS = 1_000_000
QUERY_CHARACTERS = 10_000
LEARNED_CHARACTERS = 20_000
SUGGEST_BATCH_ROWS = 10_000
ANSWERS = 100

Text = Annotated[str, Field(max_length=TEXT_CHARACTERS)]
Count = Annotated[int, Field(ge=1, le=ANSWERS)]


def too_large(what: str, limit: int) -> HTTPException:
    remedy = "Send it in parts, or use `lextally predict`, which has no limit."
    return HTTPException(413, f"{what} is over the limit of {format_size(limit)}. {remedy}")


async def limited_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    """Yield the body as it arrives. A chunked one declares no length, so the bytes are counted as well."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large("The request", limit)
    size = 0
    async for piece in request.stream():
        size += len(piece)
        if size > limit:
            raise too_large("The request", limit)
        yield piece
