"""A file in, and the same file back with predictions. The request holds its bytes and never its name."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from lextally.api.models import Predictor, write_predictions
from lextally.io.chunks import Chunks
from lextally.io.reading import Reading, unpacks_beyond
from lextally.io.table import Table
from lextally.runtime.errors import InputError
from lextally.runtime.notices import collecting_notices
from lextally.web.limits import FILE_BYTES, UNPACKED_BYTES, limited_body, too_large
from lextally.web.routing import PREFIX, PROBLEMS
from lextally.web.scheduling import large_job
from lextally.web.service import Service

Format = Literal["csv", "tsv", "txt", "jsonl", "json", "parquet", "pq", "arrow", "feather", "xlsx", "xls", "ods"]

_WRITTEN_AS = {"txt": "csv", "json": "jsonl", "xls": "xlsx", "ods": "xlsx"}
# Proxies refuse long headers.
_MOST_NOTICES, _LONGEST_NOTICE = 5, 400
_MOST_COLUMNS, _LONGEST_NAME = 60, 60
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

router = APIRouter(prefix=PREFIX, tags=["Files"], responses=PROBLEMS)


class FileOptions(BaseModel):
    format: Format = Field("csv", description="The kind of file. A text file may be compressed.")
    text: list[str] = Field([], description="The text columns, if not those of training. An empty name is no text.")
    query: str | None = Field(None, description="For a grader, the query column, if not that of training.")
    encoding: str | None = Field(None, description="The file's encoding, if it is not UTF-8.")
    no_header: bool = False
    separator: str | None = Field(None, description="The sign between columns, if the guess is wrong.")


@router.post(
    "/predict",
    response_class=Response,
    responses={200: {"content": _BYTES}},
    openapi_extra={"requestBody": {"required": True, "content": _BYTES}},
)
async def predict(
    request: Request, service: Annotated[Service, Depends(Service.named)], options: Annotated[FileOptions, Query()]
) -> Response:
    """The body is a file. It comes back with the columns that `lextally predict` adds.

    The header `Lextally-Summary` is JSON: the rows, the format of the answer, and notices on how the file was read.
    `Lextally-Columns` lists the file's columns, also when they are the reason for a refusal.
    """
    if not service.takes_files:
        raise HTTPException(404, f"A {service.kind} model takes no file. This call needs a classifier or a grader.")
    written = _WRITTEN_AS.get(options.format, options.format)
    folder = tempfile.TemporaryDirectory(prefix="lextally-")
    source = Path(folder.name, f"upload.{options.format}")
    target = Path(folder.name, f"predictions.{written}")
    try:
        with source.open("wb") as file:
            async for piece in limited_body(request, FILE_BYTES):
                file.write(piece)
        async with large_job(request):
            headers = await to_thread.run_sync(_predict, service, options, source, target)
    except BaseException:
        folder.cleanup()
        raise

    def contents() -> Iterator[bytes]:
        with folder, target.open("rb") as file:
            while piece := file.read(1 << 20):
                yield piece

    headers["Content-Disposition"] = f'attachment; filename="{target.name}"'
    headers["Content-Length"] = str(target.stat().st_size)
    return StreamingResponse(contents(), headers=headers, media_type="application/octet-stream")


def _predict(service: Service, options: FileOptions, source: Path, target: Path) -> dict[str, str]:
    """Write the predictions, and return the headers that describe them."""
    headers: dict[str, str] = {}
    try:
        if unpacks_beyond(source, UNPACKED_BYTES):
            raise too_large("Once unpacked, the file", UNPACKED_BYTES)
        reading = Reading(encoding=options.encoding, no_header=options.no_header, separator=options.separator)
        with collecting_notices() as notices:  # They can quote the file, so they must not reach the log.
            chunks = Chunks(source, reading)
            names = [name for name in chunks.head.columns if len(name) <= _LONGEST_NAME]
            headers["Lextally-Columns"] = json.dumps(names[:_MOST_COLUMNS])
            rows = write_predictions(_predictor(service, chunks.head, options), chunks, target)
    except InputError as error:
        raise HTTPException(422, _reworded(str(error), source), headers) from None
    shown = [_reworded(notice, source)[:_LONGEST_NOTICE] for notice in dict.fromkeys(notices)]
    summary = {"rows": rows, "notices": shown[:_MOST_NOTICES], "format": target.suffix.removeprefix(".")}
    return headers | {"Lextally-Summary": json.dumps(summary)}


def _predictor(service: Service, head: Table, options: FileOptions) -> Predictor:
    """A text column that the file lacks, such as a description, is supplied empty."""
    text = [name or f"(no text {place})" for place, name in enumerate(options.text, 1)]
    blanks = [pl.lit("").alias(name) for name in text if name not in options.text]

    def padded(table: Table) -> Table:
        return replace(table, frame=table.frame.with_columns(blanks))

    predict_table = service.predictor(padded(head), options.query, text)
    return lambda table: predict_table(padded(table))


def _reworded(message: str, source: Path) -> str:
    """Without the server's own name for the file."""
    return message.replace(str(source), "The file" if message.startswith(str(source)) else "the file")
