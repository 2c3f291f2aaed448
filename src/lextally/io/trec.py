"""TREC's two formats, which have no header and separate their fields with any spaces or tabs.

qrels:  QUERY  ITERATION  DOCUMENT  GRADE
run:    QUERY  Q0  DOCUMENT  RANK  SCORE  NAME

A line that starts with # is a comment. Files of queries often lack a header too, and have an id, a tab and the text.
"""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lextally.io.containers import as_table
from lextally.io.formats.lines import plain_tables
from lextally.io.formats.stream import LineStream, open_lines
from lextally.io.names import ARCHIVES, COLUMNAR, JSON, WORKBOOKS, format_suffix
from lextally.io.reading import Reading, joint_name, read_table, whole_parts
from lextally.io.tables.joining import from_file, join_files
from lextally.io.tables.table import Table, concat_tables
from lextally.io.writing import write_lines
from lextally.runtime.errors import InputError

RUN_SUFFIXES = (".trec", ".run")
_NO_RESULTS = "NO_RESULTS"  # A run can list a query only beside a document, so this id stands for none.
_INFINITY = r"(?i:inf(?:inity)?)"
_NEVER_TREC = (".csv", *JSON, *COLUMNAR, *WORKBOOKS, *ARCHIVES)
_QUERY_LINE = r'[^\s"]*\d[^\s"]*\t[^\t]*'
_HEAD_BYTES = 200_000  # This reaches past the settings that an engine may write as comments.
_BLOCK_BYTES = 8_000_000


@dataclass(frozen=True)
class _TrecFormat:
    name: str
    fields: tuple[str, ...]
    line: re.Pattern[str]


_QRELS = _TrecFormat("qrels", ("query_id", "iteration", "doc_id", "grade"), re.compile(r"\S+ Q?[\d.]+ \S+ -?[\d.]+"))
_RUN = _TrecFormat(
    "run",
    ("query_id", "Q0", "doc_id", "rank", "score", "name"),
    re.compile(rf"\S+ \S+ \S+ \d+ (\S*\d|[-+]?{_INFINITY}) \S+"),
)


def read_trec_or_table(source: Any, reading: Reading | None = None) -> Table:
    """Read a TREC file, or any other table.

    Qrels have the columns `query_id`, `doc_id` and `grade`. A run has `query_id`, `doc_id` and `position`.
    """
    return _read(source, reading or Reading(), _as_trec)


def read_judgement_files(sources: Sequence[str], reading: Reading) -> Table:
    """Read one file, or join several with the same columns. Each may be a table or a TREC file."""
    parts = whole_parts(sources, reading)
    tables = [read_trec_or_table(part.source, reading) for part in parts]
    if len(tables) == 1:
        return tables[0]
    named = ([from_file(table, str(part.file), {})] for table, part in zip(tables, parts, strict=True))
    return concat_tables(list(join_files(named, joint_name(sources), _BLOCK_BYTES)))


def read_queries(source: Any, reading: Reading | None = None) -> Table:
    """Read a table of queries. Lines of an id with a digit, a tab and a text become `query_id` and `query`."""
    return _read(source, reading or Reading(), _as_queries)


def _read(source: Any, reading: Reading, parse: Callable[[LineStream, list[str]], Table | None]) -> Table:
    """Try `parse` on a text file and its first lines. If it returns None, read the file as an ordinary table."""
    if not isinstance(source, str | os.PathLike):
        return as_table(source)
    if Path(source).is_file() and format_suffix(os.fspath(source)) not in _NEVER_TREC:
        with open_lines(os.fspath(source), reading.encoding) as stream:
            head = [line for line in stream.decode(stream.peek(_HEAD_BYTES)).splitlines() if line.strip()]
            if head and (table := parse(stream, head)) is not None:
                return table
    return read_table(os.fspath(source), reading)


def _as_trec(stream: LineStream, head: list[str]) -> Table | None:
    """Read the format that most lines follow, so that one ragged line is reported and does not hide the format."""
    lines = [" ".join(line.split()) for line in head if not line.lstrip().startswith("#")]
    if not lines or not any(map(str.isdigit, lines[0])):  # A first line without a digit is a table's header.
        return None
    for found in (_QRELS, _RUN):
        if sum(bool(found.line.fullmatch(line)) for line in lines) >= len(lines) / 2:
            table = _parse(stream, found)
            return _in_order(table) if found is _RUN else replace(table, frame=table.frame.drop("iteration"))
    return None


def _as_queries(stream: LineStream, head: list[str]) -> Table | None:
    matches = [bool(re.fullmatch(_QUERY_LINE, line)) for line in head]
    if not matches[0] or sum(matches) <= len(head) / 2:
        return None
    lines = _lines(stream)
    filled = lines.str.contains(r"[^\s\x1a]")
    fields = lines.filter(filled).str.splitn("\t", 2).struct.rename_fields(["query_id", "query"]).struct.unnest()
    table = Table(fields, stream.name, np.flatnonzero(filled) + 1, "line")
    if (untabbed := fields["query"].is_null()).any():
        raise InputError(f"The text on {table.place(untabbed.arg_true()[0])} has no tab after an id.")
    return table


def _lines(stream: LineStream) -> pl.Series:
    return pl.concat([table.column("text") for table in plain_tables(stream, _BLOCK_BYTES)])


def _parse(stream: LineStream, expected: _TrecFormat) -> Table:
    fields = _lines(stream).str.replace(r"^\s*#.*", "").str.extract_all(r"[^\s\x1a]+")
    counts = fields.list.len().to_numpy()
    if len(ragged := np.flatnonzero((counts > 0) & (counts != len(expected.fields)))):
        raise InputError(
            f"Line {ragged[0] + 1} of {stream.name} has {counts[ragged[0]]} fields, and a line of a TREC "
            f"{expected.name} file has {len(expected.fields)}: {' '.join(expected.fields)}."
        )
    fields = fields.filter(counts > 0)
    frame = pl.DataFrame({name: fields.list.get(at) for at, name in enumerate(expected.fields)})
    return Table(frame, stream.name, np.flatnonzero(counts) + 1, "line")


def _in_order(run: Table) -> Table:
    """Order a run as trec_eval does: by falling score, then by falling document id. The stated rank is ignored."""
    position = pl.struct("score", "doc_id").rank("ordinal", descending=True).over("query_id").cast(pl.String)
    scores = run.with_text(run.column("score").str.replace(f"{_INFINITY}$", "1e308")).numbers("score")
    doc_id = pl.col("doc_id").replace(_NO_RESULTS, "")
    return replace(run, frame=run.frame.with_columns(score=scores).select("query_id", doc_id, position=position))


def write_run(results: pl.DataFrame, target: str | Path) -> None:
    """Write a TREC run from `query_id`, `doc_id`, `position` and `score`, with each query's rows together, best first.

    A query that found nothing has one row, which is null but for `query_id`.
    """
    results = results.with_columns(
        pl.col("doc_id").fill_null(_NO_RESULTS), pl.col("position").fill_null(1), pl.col("score").fill_null(0)
    )
    for name in ("query_id", "doc_id"):
        if len(unfit := results.filter(~pl.col(name).str.contains(r"^\S+$"))):
            raise InputError(
                f"The id {unfit[name][0]!r} is empty or has a space, which a TREC run cannot hold. "
                "Write a table instead, such as run.csv."
            )
    results = results.unique(["query_id", "doc_id"], keep="first", maintain_order=True)  # ESCI's ids repeat by locale.
    # Readers sort by score alone, so each is set a little below the one before it.
    score = (pl.col("score").cast(pl.Float64).round(4) - pl.col("position") * 1e-5).round(5)
    lines = results.select("query_id", pl.lit("Q0").alias("Q0"), "doc_id", "position", score, name=pl.lit("lextally"))
    write_lines(lines.select(pl.concat_str(pl.all(), separator=" ")).to_series(), target)
