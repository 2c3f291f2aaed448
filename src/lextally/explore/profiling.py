"""The path of explore: count the data once, run each check on its rows, then say what the figures mean."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lextally.explore.checks.damage import find_garbled, find_html, find_outliers, find_repeats
from lextally.explore.checks.drift import find_drift
from lextally.explore.checks.duplicates import exact_groups, find_conflicts, find_fillers, find_overlap, near_groups
from lextally.explore.checks.leaks import find_leaks
from lextally.explore.checks.new_topics import find_new_topics
from lextally.explore.checks.suspects import LabelCheck, find_suspects
from lextally.explore.describing import overview
from lextally.explore.describing.classes import describe_classes
from lextally.explore.describing.pairs import describe_pairs, in_grade_order
from lextally.explore.describing.topics import MAX_TOPICS, TOPIC_ROWS, find_topics
from lextally.explore.describing.vocabulary import describe_vocabulary
from lextally.explore.findings import list_findings
from lextally.explore.scanning.roles import Roles
from lextally.explore.scanning.rows import KeptRows
from lextally.explore.scanning.scan import scan
from lextally.explore.scanning.words import ContentTokenizer, Trace
from lextally.explore.summary import DataSummary
from lextally.io.reading import Reading
from lextally.io.tables.joining import from_file
from lextally.io.tables.table import Table
from lextally.runtime.cluster import open_workers
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice, progress
from lextally.runtime.wording import short_names


def summarise(
    data: Sequence[str] | Table,
    roles: Roles,
    tokenizer: ContentTokenizer,
    reading: Reading,
    *,
    test: Table | None,
    topics: int | None,
    inspect: Sequence[str],
    budget: int,
    scheduler: Any,
    every_row: bool,
) -> DataSummary:
    if topics is not None and not 1 <= topics <= MAX_TOPICS:
        raise InputError(f"{option('topics')} is a number from 1 to {MAX_TOPICS}, not {topics}.")
    with open_workers(scheduler, budget) as workers:
        scanned = scan(data, roles, tokenizer, reading, workers, budget, every_row)
    tally, rows, roles, seed = scanned.tally, scanned.rows, scanned.rows.roles, reading.seed
    files = overview.describe_files(tally, rows.sources)
    total, counts = sum(file.lines for file in files), overview.count_labels(tally)
    empty, unlabelled = total - sum(counts.values()), counts.pop("", 0)
    by_label, one_label = tally.by_label(roles), roles.label and not roles.label_separator
    counts = overview.count_labels(by_label) if roles.label_separator else counts
    counts = in_grade_order(counts, roles.grades) if roles.grade else counts
    lengths = overview.describe_lengths(tally, by_label, list(counts) if roles.label else [])
    vocabulary = describe_vocabulary(tally)
    with progress("Looking for problems"):
        test_rows = None if test is None else _test_rows(test, rows)
        copies, conflicts = exact_groups(rows), find_conflicts(rows)
        fillers = find_fillers(conflicts, len(rows))
        unspaced = vocabulary.unspaced_share > 0.5
        found_topics, topic_of_row = find_topics(rows, topics, unspaced, seed) if topics else (None, None)
        suspects, check = find_suspects(rows, fillers, seed, budget) if one_label else ([], None)
        leaks = find_leaks(rows, seed)
        summary = DataSummary(
            rows=total,
            checked_rows=len(rows),
            sampled=_samples_taken(total, rows, check, reading, topics),
            roles=roles,
            cleaning=[step for step in tokenizer.cleaner.steps if step != "stop-words"],
            findings=[],
            empty_texts=empty,
            empty_rows=rows.numbers[~rows.filled].tolist(),
            unlabelled_rows=unlabelled if roles.target else 0,
            rows_without_label=rows.numbers[rows.filled & ~rows.labelled].tolist() if roles.target else [],
            label_counts=counts,
            balance=overview.describe_balance(counts) if one_label else None,
            files=files,
            columns=overview.describe_columns(tally, total),
            missing_together=overview.describe_gaps(tally),
            vocabulary=vocabulary,
            ngrams=scanned.ngrams,
            collocations=scanned.collocations,
            classes=describe_classes(by_label, counts) if roles.label and counts else None,
            lengths=lengths,
            outliers=find_outliers(rows, lengths["characters"].spread.quartiles),
            repeated_fragments=find_repeats(rows),
            traces=[*map(tokenizer.trace, inspect), *_traces(rows)],
            repeated_rows=sum(len(group) - 1 for group in copies),
            exact_duplicates=copies,
            near_duplicates=near_groups(rows),
            conflicts=conflicts,
            fillers=fillers,
            test_overlap=None if test_rows is None else find_overlap(rows, test_rows, counts),
            test_drift=None if test_rows is None else find_drift(rows, test_rows),
            new_topics=[] if test_rows is None else find_new_topics(rows, test_rows, seed),
            label_check=check,
            suspect_labels=suspects,
            leaky_columns=[leak.column for leak in leaks],
            leaks=leaks,
            garbled_rows=find_garbled(rows),
            html_rows=find_html(rows),
            topics=found_topics,
            relevance=describe_pairs(rows, tally, counts) if roles.query else None,
            kept=rows,
            test=test_rows,
            topic_of_row=topic_of_row,
        )
    for sentence in summary.sampled:
        notice(sentence)
    return replace(summary, findings=list_findings(summary))


def _test_rows(table: Table, rows: KeptRows) -> KeptRows:
    """Read the test rows, which need not have labels."""
    roles = rows.roles
    try:
        table = roles.align(table)
    except InputError:
        roles = replace(roles, label=None, flags=(), grade=None, grades=None)
        table = roles.align(table)
    table = from_file(table, short_names([*rows.sources, table.name])[-1], {})  # Its lines are not the data's.
    return KeptRows(table, np.arange(len(table)), [table.name], roles, rows.tokenizer)


def _traces(rows: KeptRows) -> list[Trace]:
    """Trace three rows from across the data that are short enough to read."""
    lengths = rows.characters
    readable = np.flatnonzero(rows.filled & (lengths <= max(300, lengths[rows.filled].min(initial=5000))))
    chosen = readable[np.unique(np.arange(3) * len(readable) // 3)] if len(readable) else readable
    return [rows.tokenizer.trace(rows.texts[at], int(rows.numbers[at])) for at in chosen.tolist()]


def _samples_taken(
    total: int, rows: KeptRows, check: LabelCheck | None, reading: Reading, topics: int | None
) -> list[str]:
    taken = []
    if reading.sample is not None and reading.sample < 1:
        taken.append(
            f"Every figure describes a random {100 * reading.sample:g}% of the rows, as {option('sample')} asked."
        )
    more = f"Raise {option('memory')} to check more."
    if len(rows) < total:
        taken.append(
            f"The counts cover all {total:,} rows. Duplicates, labels, leaks, damage, overlaps and examples come from "
            f"a sample of {len(rows):,} that fits in memory. {more}"
        )
    if check and check.rows < check.eligible_rows:
        taken.append(f"Labels were checked on a sample of {check.rows:,} rows. {more}")
    if topics and len(rows) > TOPIC_ROWS:
        taken.append(f"Topics come from a sample of at most {TOPIC_ROWS:,} texts.")
    return taken
