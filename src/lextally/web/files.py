"""A file in, and the same file back with predictions. The request holds its bytes and never its name."""

import json
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from lextally.api.models import Predictor, write_predictions
from lextally.io.chunks import Chunks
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
    problem: str | None  # This says why the columns cannot be read. A workbook's sheets are listed all the same.


@dataclass(frozen=True)
class _Upload:
    """A visitor's file, in a temporary folder of its own."""

    service: Service
    options: FileOptions
    path: Path

    def contents(self) -> Contents:
        sheets: list[str] = []
        try:
            with self._reading():
                if self.path.suffix in WORKBOOKS:
                    from lextally.io.formats.workbook import sheet_names

                    sheets = sheet_names(self.path)
                head = Chunks(self.path, self.options.reading()).head
                return Contents(head.columns, dict(head.aliases), sheets, None)
        except InputError as error:
            return Contents([], {}, sheets, self._reworded(str(error)))

    def predictions(self) -> FileResponse:
        written = _WRITTEN_AS.get(self.options.format, self.options.format)
        target, headers = self.path.with_name(f"predictions.{written}"), {}
        try:
            with self._reading() as notices:
                chunks = Chunks(self.path, self.options.reading())
                names = [name for name in chunks.head.columns if len(name) <= _LONGEST_NAME]
                headers["Lextally-Columns"] = json.dumps(names[:_MOST_COLUMNS])
                predictor, used = self._predictor(chunks.head)
                rows = write_predictions(predictor, chunks, target)
        except InputError as error:
            raise HTTPException(422, self._reworded(str(error)), headers) from None
        used = [shorten(name, _LONGEST_NOTICE) for name in used]
        shown = [self._reworded(notice)[:_LONGEST_NOTICE] for notice in dict.fromkeys(notices)][:_MOST_NOTICES]
        headers["Lextally-Summary"] = json.dumps({"rows": rows, "columns": used, "notices": shown, "format": written})
        return FileResponse(target, headers=headers, media_type="application/octet-stream", filename=target.name)

    @contextmanager
    def _reading(self) -> Iterator[list[str]]:
        """Collect the notices of the block. They can quote the file, so they must not reach the log."""
        if unpacks_beyond(self.path, UNPACKED_BYTES):
            raise too_large("Once unpacked, the file", UNPACKED_BYTES)
        controls = _CONTROLS | {"text": f"Column for {self.service.info()['text'][0]}"} if self.options.page else {}
        with spelling_controls(controls), collecting_notices() as notices:
            yield notices

    def _predictor(self, head: Table) -> tuple[Predictor, list[str]]:
        """Make the service's predictor, and supply empty any text column that the file lacks, such as a description."""
        text = [name or f"(no text {place})" for place, name in enumerate(self.options.text, 1)]
        blanks = [pl.lit("").alias(name) for name in text if name not in self.options.text]

        def padded(table: Table) -> Table:
            return replace(table, frame=table.frame.with_columns(blanks))

        predict_table, used = self.service.predictor(padded(head), self.options.query, text)
        return lambda table: predict_table(padded(table)), [name for name in used if name in head.columns]

    def _reworded(self, message: str) -> str:
        """Take the server's own name for the file out of a message."""
        return message.replace(str(self.path), "The file" if message.startswith(str(self.path)) else "the file")


async def _receive(
    request: Request, service: Annotated[Service, Depends(Service.named)], options: Annotated[FileOptions, Query()]
) -> AsyncIterator[_Upload]:
    """Store the request's body. FastAPI keeps the folder until the response has been sent."""
    if not service.takes_files:
        raise HTTPException(404, f"A {service.kind} model takes no file. This call needs a classifier or a grader.")
    with tempfile.TemporaryDirectory(prefix="lextally-") as folder:
        path = Path(folder, f"upload.{options.format}")
        with path.open("wb") as file:
            async for piece in limited_body(request, FILE_BYTES):
                file.write(piece)
        yield _Upload(service, options, path)


@router.post("/columns", openapi_extra=_TAKES_FILE)
async def columns(request: Request, upload: Annotated[_Upload, Depends(_receive)]) -> Contents:
    """The body is a file. The answer lists the columns and sheets that `predict` can be given."""
    async with large_job(request):
        return await to_thread.run_sync(upload.contents)


@router.post("/predict", response_class=Response, responses={200: {"content": _BYTES}}, openapi_extra=_TAKES_FILE)
async def predict(request: Request, upload: Annotated[_Upload, Depends(_receive)]) -> Response:
    """The body is a file. It comes back with the columns that `lextally predict` adds.

    The header `Lextally-Summary` is JSON: the rows, the columns that were read, the format of the answer, and notices.
    `Lextally-Columns` lists as many of the file's columns as fit, also when they are the reason for a refusal.
    """
    async with large_job(request):
        return await to_thread.run_sync(upload.predictions)
