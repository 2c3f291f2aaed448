"""A file in, and the same file back with predictions. The request holds its bytes and never its name."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from lextally.api.models import Predictor, write_predictions
from lextally.io.chunks import Chunks
from lextally.io.formats.workbook import sheet_names
from lextally.io.names import WORKBOOKS
from lextally.io.reading import Reading, unpacks_beyond
from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError, spelling_controls
from lextally.runtime.notices import collecting_notices
from lextally.runtime.wording import shorten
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
_TAKES_FILE = {"requestBody": {"required": True, "content": _BYTES}}
_CONTROLS = {"encoding": "Encoding", "separator": "Separator", "no_header": "No header", "sheet": "Sheet"}

router = APIRouter(prefix=PREFIX, tags=["Files"], responses=PROBLEMS)


class FileOptions(BaseModel):
    format: Format = Field("csv", description="The kind of file. A text file may be compressed.")
    text: list[str] = Field([], description="The text columns, if not those of training. An empty name is no text.")
    query: str | None = Field(None, description="For a grader, the query column, if not that of training.")
    encoding: str | None = Field(None, description="The file's encoding, if it is not UTF-8.")
    no_header: bool = False
    separator: str | None = Field(None, description="The sign between columns, if the guess is wrong.")
    sheet: str | None = Field(None, description="A workbook's sheet, if not the first that holds a table.")
    page: bool = Field(False, description="Whether messages name the page's controls instead of these parameters.")

    def reading(self) -> Reading:
        return Reading(encoding=self.encoding, no_header=self.no_header, separator=self.separator, sheet=self.sheet)


@dataclass(frozen=True)
class Contents:
    columns: list[str]
    questions: dict[str, str]  # A survey export gives each column a question beside its name.
    sheets: list[str]
    problem: str | None  # Why the columns cannot be read. A workbook's sheets are listed all the same.


async def _file_service(service: Annotated[Service, Depends(Service.named)]) -> Service:
    if not service.takes_files:
        raise HTTPException(404, f"A {service.kind} model takes no file. This call needs a classifier or a grader.")
    return service


Named = Annotated[Service, Depends(_file_service)]
Options = Annotated[FileOptions, Query()]


@router.post("/columns", openapi_extra=_TAKES_FILE)
async def columns(request: Request, service: Named, options: Options) -> Contents:
    """The body is a file. The answer lists the columns and sheets that `predict` can be given."""
    with tempfile.TemporaryDirectory(prefix="lextally-") as folder:
        source = await _receive(request, Path(folder, f"upload.{options.format}"))
        async with large_job(request):
            return await to_thread.run_sync(_contents, service, options, source)


@router.post("/predict", response_class=Response, responses={200: {"content": _BYTES}}, openapi_extra=_TAKES_FILE)
async def predict(request: Request, service: Named, options: Options) -> Response:
    """The body is a file. It comes back with the columns that `lextally predict` adds.

    The header `Lextally-Summary` is JSON: the rows, the columns that were read, the format of the answer, and notices.
    `Lextally-Columns` lists as many of the file's columns as fit, also when they are the reason for a refusal.
    """
    written = _WRITTEN_AS.get(options.format, options.format)
    folder = tempfile.TemporaryDirectory(prefix="lextally-")
    target = Path(folder.name, f"predictions.{written}")
    try:
        source = await _receive(request, Path(folder.name, f"upload.{options.format}"))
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


async def _receive(request: Request, path: Path) -> Path:
    with path.open("wb") as file:
        async for piece in limited_body(request, FILE_BYTES):
            file.write(piece)
    return path


@contextmanager
def _reading_upload(service: Service, options: FileOptions, source: Path) -> Iterator[list[str]]:
    """Gives the notices of the block. They can quote the file, so they must not reach the log."""
    if unpacks_beyond(source, UNPACKED_BYTES):
        raise too_large("Once unpacked, the file", UNPACKED_BYTES)
    controls = _CONTROLS | {"text": f"Column for {service.info()['text'][0]}"} if options.page else {}
    with spelling_controls(controls), collecting_notices() as notices:
        yield notices


def _contents(service: Service, options: FileOptions, source: Path) -> Contents:
    sheets: list[str] = []
    try:
        with _reading_upload(service, options, source):
            if source.suffix in WORKBOOKS:
                sheets = sheet_names(source)
            head = Chunks(source, options.reading()).head
            return Contents(head.columns, dict(head.aliases), sheets, None)
    except InputError as error:
        return Contents([], {}, sheets, _reworded(str(error), source))


def _predict(service: Service, options: FileOptions, source: Path, target: Path) -> dict[str, str]:
    """Write the predictions, and return the headers that describe them."""
    headers: dict[str, str] = {}
    try:
        with _reading_upload(service, options, source) as notices:
            chunks = Chunks(source, options.reading())
            names = [name for name in chunks.head.columns if len(name) <= _LONGEST_NAME]
            headers["Lextally-Columns"] = json.dumps(names[:_MOST_COLUMNS])
            predictor, used = _predictor(service, chunks.head, options)
            rows = write_predictions(predictor, chunks, target)
    except InputError as error:
        raise HTTPException(422, _reworded(str(error), source), headers) from None
    shown = [_reworded(notice, source)[:_LONGEST_NOTICE] for notice in dict.fromkeys(notices)]
    summary = {
        "rows": rows,
        "columns": [shorten(name, _LONGEST_NOTICE) for name in used],
        "notices": shown[:_MOST_NOTICES],
        "format": target.suffix.removeprefix("."),
    }
    return headers | {"Lextally-Summary": json.dumps(summary)}


def _predictor(service: Service, head: Table, options: FileOptions) -> tuple[Predictor, list[str]]:
    """A text column that the file lacks, such as a description, is supplied empty."""
    text = [name or f"(no text {place})" for place, name in enumerate(options.text, 1)]
    blanks = [pl.lit("").alias(name) for name in text if name not in options.text]

    def padded(table: Table) -> Table:
        return replace(table, frame=table.frame.with_columns(blanks))

    predict_table, used = service.predictor(padded(head), options.query, text)
    return lambda table: predict_table(padded(table)), [name for name in used if name in head.columns]


def _reworded(message: str, source: Path) -> str:
    """Without the server's own name for the file."""
    return message.replace(str(source), "The file" if message.startswith(str(source)) else "the file")
