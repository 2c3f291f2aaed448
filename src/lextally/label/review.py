"""The review list: the answers, by class or by search, with the newest or the most suspect first."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.explore.checks.suspects import judge_labels
from lextally.label.sheet.answers import names_in
from lextally.label.sheet.merging import Answer
from lextally.text.tokenizer import Tokenizer

_MEMORY = 2**31  # This has room to check 200,000 rows of 80 classes. Beyond that, a sample is checked.


@dataclass(frozen=True)
class ReviewedRow:
    row: int
    text: str
    labels: list[str]
    skipped: bool
    by: str
    suggested: str | None  # A model that has not learned from the row gives it this class, which it lacks.

    @classmethod
    def of(cls, row: int, text: str, answer: Answer, separator: str | None, likeliest: str | None) -> "ReviewedRow":
        labels = names_in(answer.label, separator)
        return cls(row, text, labels, not answer.label, answer.by, None if likeliest in labels else likeliest)


def rank_suspects(texts: pl.Series, answers: Mapping[int, Answer], separator: str | None, seed: int) -> dict[int, str]:
    """Map each row that can be checked to its likeliest class, beginning with the labels that are likeliest wrong.

    The check is that of `explore`, and takes one label for each row. Of several, it takes the rarest.
    """
    rows = np.array(sorted(row for row, answer in answers.items() if answer.label), np.intp)
    labels = [names_in(answers[row].label, separator) or [""] for row in rows.tolist()]
    sizes = dict(pl.Series([name for names in labels for name in names], dtype=pl.String).value_counts().iter_rows())
    classes, codes = np.unique([min(names, key=sizes.__getitem__) for names in labels], return_inverse=True)
    if len(classes) < 2:
        return {}
    tokens = Tokenizer()(texts.gather(rows).to_list())
    if (verdicts := judge_labels(tokens, codes, np.flatnonzero(tokens.lengths > 0), seed, _MEMORY)) is None:
        return {}
    checked, likeliest = rows[verdicts.rows].tolist(), classes[verdicts.best].tolist()
    # A row that has its likeliest class is no suspect, however rare its other labels are.
    agrees = [name in labels[at] for at, name in zip(verdicts.rows.tolist(), likeliest, strict=True)]
    return {checked[at]: likeliest[at] for at in np.lexsort((verdicts.fit, np.array(agrees))).tolist()}


def find_rows(
    texts: pl.Series,
    answers: dict[int, Answer],
    separator: str | None,
    *,
    label: str | None = None,
    skipped: bool = False,
    search: str = "",
    suspects: Mapping[int, str],
) -> list[int]:
    """List the labelled rows, or else the `skipped` ones. The `suspects` lead, and the rest follow, newest first.

    `label` keeps one class, and "" the rows that have none. `search` keeps the texts that hold all its words, in any
    case, and the answers by a person of that name.
    """
    cells = {answer.label for answer in answers.values()} - {""}
    if label is not None:
        cells = {cell for cell in cells if label in (names_in(cell, separator) or [""])}
    wanted = {""} if skipped else cells
    rows = [row for row, answer in reversed(answers.items()) if answer.label in wanted]
    if words := search.split():
        holds = [texts.gather(rows).str.contains(f"(?i){pl.escape_regex(word)}") for word in words]
        found, person = pl.select(pl.all_horizontal(holds)).to_series().to_list(), " ".join(words)
        rows = [row for row, is_found in zip(rows, found, strict=True) if is_found or answers[row].by == person]
    listed = np.array(rows, np.intp)
    ranks = np.full(len(texts), len(suspects))
    ranks[np.fromiter(suspects, np.intp)] = np.arange(len(suspects))
    return listed[np.argsort(ranks[listed], kind="stable")].tolist()
