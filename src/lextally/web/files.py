"""A file in, and the same file back with predictions. The request holds its bytes and never its name."""

import gzip
import json
import logging
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse

from lextally.api.models import write_predictions
from lextally.io.chunks import Chunks
from lextally.io.reading import Reading
from lextally.io.typed import parquet_spans
from lextally.runtime.errors import InputError
from lextally.runtime.notices import logger
from lextally.web.limits import FILE_BYTES, UNPACKED_BYTES, limited_body, too_large
from lextally.web.routing import PREFIX, PROBLEMS
from lextally.web.scheduling import large_job
from lextally.web.service import Service

Format = Literal["csv", "tsv", "txt", "jsonl", "json", "parquet", "xlsx", "xls", "ods"]

_WRITTEN_AS = {"txt": "csv", "json": "jsonl", "xls": "xlsx", "ods": "xlsx"}
_MOST_NOTICES = 5
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

# Notices about a visitor's file can quote it, so they go back to the visitor and never to the log.
_notices: ContextVar[list[str]] = ContextVar("notices")


def _divert(record: logging.LogRecord) -> bool:
    if (notices := _notices.get(None)) is not None:
        notices.append(record.getMessage())
    return notices is None


logger.addFilter(_divert)
router = APIRouter(prefix=PREFIX, tags=["Files"], responses=PROBLEMS)


@router.post(
    "/predict",
    response_class=Response,
    responses={200: {"content": _BYTES}},
    openapi_extra={"requestBody": {"required": True, "content": _BYTES}},
)
async def predict(
    request: Request,
    service: Annotated[Service, Depends(Service.named)],
    format: Annotated[Format, Query(description="The kind of file. A text file may be gzipped.")] = "csv",
    text: Annotated[list[str] | None, Query(description="The text columns, if not those of training.")] = None,
    encoding: Annotated[str | None, Query(description="The file's encoding, if it is not UTF-8.")] = None,
    no_header: bool = False,
) -> Response:
    """The body is a file. It comes back with the columns that `lextally predict` adds.

    The header `Lextally-Summary` is JSON: the rows, the format of the answer, and notices on how the file was read.
    """
    if not hasattr(service.model, "predict_table"):
        raise HTTPException(404, f"A {service.kind} model takes no file. This call needs a classifier or a grader.")
    if text and service.kind != "classifier":
        raise InputError(
            "The text option is for classifiers. Give the file the columns that the grader was trained on."
        )
    written = _WRITTEN_AS.get(format, format)
    folder = tempfile.TemporaryDirectory(prefix="lextally-")
    source, target = Path(folder.name, f"upload.{format}"), Path(folder.name, f"predictions.{written}")
    try:
        with source.open("wb") as file:
            async for piece in limited_body(request, FILE_BYTES):
                file.write(piece)
        async with large_job(request):
            summary = await to_thread.run_sync(_predict, service.model, source, encoding, no_header, text, target)
    except BaseException:
        folder.cleanup()
        raise

    def contents() -> Iterator[bytes]:
        with folder, target.open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")

    headers = {
        "Content-Disposition": f'attachment; filename="{target.name}"',
        "Content-Length": str(target.stat().st_size),
        "Lextally-Summary": json.dumps(summary | {"format": written}),
    }
    return StreamingResponse(contents(), headers=headers, media_type="application/octet-stream")


def _predict(
    model: Any, source: Path, encoding: str | None, no_header: bool, text: list[str] | None, target: Path
) -> dict[str, Any]:
    def reworded(message: str) -> str:
        message = re.sub(r"--(encoding|no-header|text)\b", r"the \1 option", message.replace(str(source), "the file"))
        return message[0].upper() + message[1:]

    notices: list[str] = []
    _notices.set(notices)  # For this thread's copy of the context only.
    try:
        if _unpacks_too_far(source):
            raise too_large("Once unpacked, the file", UNPACKED_BYTES)
        chunks = Chunks(source, Reading(encoding, no_header))
        rows = write_predictions(model, chunks, target, **({"text": text} if text else {}))
    except InputError as error:
        raise InputError(reworded(str(error))) from None
    return {"rows": rows, "notices": [reworded(notice)[:400] for notice in dict.fromkeys(notices)][:_MOST_NOTICES]}


def _unpacks_too_far(source: Path) -> bool:
    """A damaged archive passes, as the reader has the better message for it."""
    if source.suffix == ".parquet":
        return len(parquet_spans(source, UNPACKED_BYTES)) > 1
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(source) as workbook:
        return sum(member.file_size for member in workbook.infolist()) > UNPACKED_BYTES
    with suppress(gzip.BadGzipFile, EOFError, zlib.error), gzip.open(source) as file:
        return file.seek(UNPACKED_BYTES + 1) > UNPACKED_BYTES
    return False
