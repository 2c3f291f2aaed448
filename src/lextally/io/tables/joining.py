"""Several files as one table, in which each row remembers its file."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from lextally.io.names import fold
from lextally.io.tables.table import Table, concat_tables
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice


def from_file(table: Table, file: str, cells: Mapping[str, str]) -> Table:
    """Mark the rows as those of `file`, and add these cells to each, where the table has no such column."""

    def repeated(value: str) -> pl.Series:
        return pl.repeat(value, len(table), dtype=pl.String, eager=True)

    if table.origins is None:
        origins = pl.DataFrame({"file": repeated(file), "unit": repeated(table.unit)})
    else:  # The file is a folder.
        origins = table.origins.with_columns(file=f"{file}/" + pl.col("file"))
    added = [repeated(value).alias(name) for name, value in cells.items() if not table.has_column(name)]
    return replace(table, frame=table.frame.hstack(added), origins=origins)


def join_files(files: Iterable[Iterable[Table]], name: str, chunk_bytes: int) -> Iterator[Table]:
    """Yield each file's tables in turn, with the first file's spelling of the columns. Small ones share a chunk."""
    first: Table | None = None
    waiting, size = list[Table](), 0
    for tables in files:
        for number, table in enumerate(tables):
            if first is None:
                first = table
            elif number == 0:
                _check_columns(table, first)
            waiting.append(replace(_aligned(table, first), name=name))
            size += int(table.frame.estimated_size())
            if size >= chunk_bytes / 2:
                yield concat_tables(waiting)
                waiting, size = [], 0
    if waiting:
        yield concat_tables(waiting)


def _check_columns(table: Table, first: Table) -> None:
    own, expected = ({fold(name) for name in each.columns if name not in each.nested} for each in (table, first))
    if not (own <= expected or own >= expected):
        raise InputError(
            f"{first.name} and {table.name} cannot be read as one table. The first has the columns "
            f"{first.list_columns()}, and the second has {table.list_columns()}. Give them the same, or name one file."
        )
    if own != expected:
        narrow = table if own < expected else first
        notice(f"{narrow.name} lacks the columns {', '.join(sorted(own ^ expected)[:5])}, which are read as empty.")


def _aligned(table: Table, first: Table) -> Table:
    if table.columns == first.columns:
        return table
    table = table.rename({table.resolve(name): name for name in first.columns if table.has_column(name)})
    return concat_tables([first.take(slice(0, 0)), table])
