"""What is in a text data set, and what is wrong with it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lextally.explore import outputs, review
from lextally.explore.describing.topics import with_topics
from lextally.explore.profiling import summarise
from lextally.explore.scanning.roles import Roles
from lextally.explore.scanning.scan import too_large_to_write
from lextally.explore.scanning.words import ContentTokenizer
from lextally.explore.summary import DataSummary
from lextally.io.columns.grades import parse_names
from lextally.io.containers import as_table, as_texts
from lextally.io.reading import Reading, read_table
from lextally.io.safety.guard import check_outputs
from lextally.io.tables.table import Table
from lextally.io.writing import with_columns, write_table
from lextally.runtime.errors import InputError, option
from lextally.runtime.memory import memory_budget
from lextally.runtime.notices import keeping_warnings
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning


class Profile(DataSummary):
    """The findings and figures of `lextally explore`, as attributes. `lt.Report(profile)` is its page.

    Parameters
    ----------
    data : table, list of str, path or list of Path
        A table (pandas, Polars, Arrow or a dict), texts, or one or more files.
    text : str or list of str, default=None
        The column or columns of text. By default, the one that the table makes plain.
    label : str or column, default=None
        The column of labels, or the labels themselves. For a file, a list names a column of 0 and 1 for each label.
    query, grade : str, default=None
        In a relevance table, the columns of queries and of grades.
    label_separator : str, default=None
        What joins a row's several labels.
    grades : str or list of str, default=None
        The names of the grades, worst first.
    test : table or path, default=None
        Other rows, to check for overlap with the data, for drift from it and for `new_topics`.
    topics : int, default=None
        How many topics to find.
    inspect : str or list of str, default=()
        Texts whose tokens to trace through the cleaning.
    cleaning : Cleaning or str, default=None
        A `Cleaning`, or its steps.
    encoding : str, default=None
        The file's encoding, if it is not UTF-8.
    no_header : bool, default=False
        The first row is data.
    separator : str, default=None
        The sign between columns, if the guess is wrong.
    sheet : str, default=None
        The name of the sheet to read, in a workbook.
    sample : float, default=None
        Use this seeded share of the rows.
    memory : str or int, default=None
        The memory budget, such as "4GB". By default, most of what is free.
    scheduler : str or Client, default=None
        A Dask client, or the address of a scheduler.
    threads : int, default=None
        The most threads to use. By default, every core.
    seed : int, default=0
        Seeds samples and folds.
    every_row : bool, default=False
        Refuse at once data too large to hold whole, which `write_clean` and `write_topics` need.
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
        separator: str | None = None,
        sheet: str | None = None,
        sample: float | None = None,
        memory: str | int | None = None,
        scheduler: Any = None,
        threads: int | None = None,
        seed: int = 0,
        every_row: bool = False,
    ) -> None:
        reading = Reading(
            encoding=encoding, no_header=no_header, separator=separator, sheet=sheet, sample=sample, seed=seed
        )
        with use_threads(threads), keeping_warnings() as warnings:
            paths, test_paths = _paths(data), _paths(test)
            source: list[str] | Table = paths or as_table(data)
            if isinstance(source, Table) and len(_several(text)) == len(source) > len(source.columns) == 1:
                raise InputError(
                    "The second argument names the text columns. Pass labels as Profile(texts, label=labels)."
                )
            flags = _several(label) if paths and isinstance(label, list | tuple) else ()
            if flags:
                label = flags[0]
            elif label is not None and not isinstance(label, str | int):
                source, label = _with_labels(source, label)
            if len(test_paths) > 1:
                raise InputError(f"test is one file or table, not {len(test_paths):,}. Join them into one table.")
            if test is not None:
                test = read_table(test_paths[0], replace(reading, sample=None)) if test_paths else as_table(test)
                test = test if test_paths else replace(test, name="the test data")
            label = None if label is None else str(label)
            roles = Roles(_several(text), label, query, grade, label_separator or None, parse_names(grades))
            roles = replace(roles, flags=flags) if len(flags) > 1 else roles
            summary = summarise(
                source,
                roles,
                ContentTokenizer.of(cleaning),
                reading,
                test=test,
                topics=topics,
                inspect=_several(inspect),
                budget=memory_budget(memory),
                scheduler=scheduler,
                every_row=every_row,
            )
        vars(self).update(vars(summary), warnings=warnings, _inputs=paths + test_paths, _reading=reading)

    _inputs: list[str]
    _reading: Reading

    def write_clean(self, path: str | Path, corrections: Any = None) -> list[outputs.RowChange]:
        """Write a copy without empty rows and duplicates, and with repeated fragments collapsed.

        Parameters
        ----------
        path : str or Path
            Where to write the copy. The changes are listed beside it: for clean.csv, in clean.changes.csv.
        corrections : table or path, default=None
            A sheet from `write_review` whose labels someone has corrected. The copy gets those labels.

        Returns
        -------
        list of RowChange
            Each change, with its `row`, `place`, kind of `change` and `detail`.
        """
        sheets = _paths(corrections)
        outputs.check_clean(Path(path), self._reading.sample, self._inputs + sheets)
        if self.checked_rows < self.rows:
            raise too_large_to_write()
        labels = {}
        if corrections is not None:
            # The data's separator and tab are not the sheet's.
            sheet = read_table(sheets[0], Reading(encoding=self._reading.encoding)) if sheets else as_table(corrections)
            labels = review.read_corrections(self.kept, sheet if sheets else replace(sheet, name="the sheet"))
        return outputs.write_clean(self.kept, self.repeated_fragments, labels, Path(path))

    def write_review(self, path: str | Path) -> None:
        """Write the suspect labels as an Excel sheet: the rows' own columns, then the suggested label.

        Parameters
        ----------
        path : str or Path
            The .xlsx file to write.
        """
        check_outputs([path], self._inputs)
        review.write_review(self.kept, self.suspect_labels, path)

    def write_topics(self, path: str | Path) -> None:
        """Write every row with its strongest topic: `topic` is its place in `topics`, from 1, and then its name.

        Parameters
        ----------
        path : str or Path
            The table to write, in the format that its name gives.
        """
        if self.topics is None or self.topic_of_row is None:
            raise InputError(f"There are no topics to write. Ask for some, as with {option('topics', 10)}.")
        check_outputs([path], self._inputs)
        if self.checked_rows < self.rows:
            raise too_large_to_write()
        write_table(with_topics(self.kept, self.topics, self.topic_of_row), path, like=self.kept.table)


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
    """Add the labels as a column, unless they come from the table, where a second copy would seem to be a leak."""
    if not isinstance(source, Table):
        raise InputError("With a file, label is the name of one of its columns.")
    name, labels = str(getattr(labels, "name", "")), as_texts(labels)
    if len(labels) != len(source):
        raise InputError(f"There are {len(source):,} texts but {len(labels):,} labels. Give one label for each text.")
    table = as_table(with_columns(Table(source.frame), {"label": labels}))
    added = table.frame[:, -1]
    if same := [column.name for column in source.frame if column.name == name and column.equals(added)]:
        return source, same[0]
    return table, added.name
