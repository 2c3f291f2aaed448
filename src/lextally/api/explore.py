"""What is in a text data set, and what is wrong with it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lextally.explore import outputs
from lextally.explore.roles import Roles
from lextally.explore.scan import NEEDS_EVERY_ROW
from lextally.explore.summary import Summary, summarise
from lextally.explore.words import WordCutter
from lextally.io.containers import as_table, as_texts
from lextally.io.grades import parse_names
from lextally.io.guard import check_outputs
from lextally.io.reading import Reading, read_table
from lextally.io.table import Table
from lextally.io.writing import with_columns
from lextally.runtime.errors import InputError
from lextally.runtime.memory import memory_budget
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning


class Profile(Summary):
    """The findings and figures of `lextally explore`, as attributes. `lt.Report(profile)` is its page.

    `data` is a table (pandas, Polars, Arrow, a dict), a list of texts, a path, or a list of `Path` objects. `label`
    names a column, or is the labels themselves. `scheduler` is the address of a Dask scheduler, or a client.
    `every_row` refuses at once data that is too large to check whole, which `write_clean` needs.
    """

    def __init__(
        self,
        data: Any,
        text: str | Sequence[str] | None = None,
        label: Any = None,
        *,
        query: str | None = None,
        grade: str | None = None,
        label_separator: str | None = None,
        grades: str | Sequence[str] | None = None,
        test: Any = None,
        topics: int | None = None,
        inspect: str | Sequence[str] = (),
        cleaning: Cleaning | str | None = None,
        encoding: str | None = None,
        no_header: bool = False,
        sample: float | None = None,
        memory: str | int | None = None,
        scheduler: Any = None,
        threads: int | None = None,
        seed: int = 0,
        every_row: bool = False,
    ) -> None:
        reading, paths, test_paths = Reading(encoding, no_header, sample, seed), _paths(data), _paths(test)
        source: list[str] | Table = paths or as_table(data)
        if isinstance(source, Table) and len(_several(text)) == len(source) > len(source.columns) == 1:
            raise InputError("The second argument names the text columns. Pass labels as Profile(texts, label=labels).")
        if label is not None and not isinstance(label, str | int):
            source, label = _with_labels(source, label)
        if len(test_paths) > 1:
            raise InputError(f"test is one file or table, not {len(test_paths):,}. Join them into one table.")
        if test is not None:
            test = read_table(test_paths[0], replace(reading, sample=None)) if test_paths else as_table(test)
        label = None if label is None else str(label)
        roles = Roles(_several(text), label, query, grade, label_separator or None, parse_names(grades))
        with use_threads(threads):
            summary = summarise(
                source,
                roles,
                WordCutter.of(cleaning),
                reading,
                test=test,
                topics=topics,
                inspect=_several(inspect),
                budget=memory_budget(memory),
                scheduler=scheduler,
                every_row=every_row,
            )
        vars(self).update(vars(summary), _inputs=paths + test_paths, _sample=sample)

    _inputs: list[str]
    _sample: float | None

    def write_clean(self, path: str | Path) -> list[outputs.Change]:
        """Write a copy without empty rows and duplicates, and with repeated fragments collapsed.

        The changes are returned, and listed beside the copy: for clean.csv, in clean.changes.csv.
        """
        outputs.check_clean(Path(path), self._sample, self._inputs)
        if self.checked_rows < self.rows:
            raise InputError(NEEDS_EVERY_ROW)
        return outputs.write_clean(self.kept, self.repeated_fragments, Path(path))

    def write_review(self, path: str | Path) -> None:
        """Write the suspect labels as an Excel sheet: the rows' own columns, then the suggested label."""
        check_outputs([path], self._inputs)
        outputs.write_review(self.kept, self.suspect_labels, path)

    def _repr_html_(self) -> str:
        from lextally.report.page import Report

        return Report(self)._repr_html_()


def _paths(data: Any) -> list[str]:
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    # Path.is_file would raise for a long text.
    if isinstance(data, list | tuple) and data and all(isinstance(s, str) and os.path.isfile(s) for s in data):  # noqa: PTH113
        raise InputError("A list of strings is read as texts, but these name files. Pass them as pathlib.Path objects.")
    are_paths = isinstance(data, list | tuple) and all(isinstance(item, os.PathLike) for item in data)
    return list(map(os.fspath, data)) if are_paths else []


def _several(values: Any) -> tuple[str, ...]:
    return () if values is None else tuple(map(str, [values] if isinstance(values, str | int) else values))


def _with_labels(source: list[str] | Table, labels: Any) -> tuple[Table, str]:
    """The table and its column of labels. If they are taken from the table, a second copy would seem to be a leak."""
    if not isinstance(source, Table):
        raise InputError("With a file, label is the name of one of its columns.")
    name, labels = str(getattr(labels, "name", "")), as_texts(labels)
    if len(labels) != len(source):
        raise InputError(f"There are {len(source):,} texts but {len(labels):,} labels. Give one label for each text.")
    table = as_table(with_columns(source, {"label": labels}))
    added = table.frame[:, -1]
    if same := [column.name for column in source.frame if column.name == name and column.equals(added)]:
        return source, same[0]
    return table, added.name
