"""What the numbers mean, in plain words, the most serious first, and then those that touch most rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lextally.counts.copies import STRICT
from lextally.explore.checks.damage import GARBLED
from lextally.explore.checks.drift import EXPECTED_SHARE
from lextally.explore.checks.duplicates import conflict_examples
from lextally.explore.checks.suspects import LEAST_CLASS
from lextally.explore.scanning.roles import is_blank
from lextally.explore.scanning.rows import EXAMPLES, KeptRows
from lextally.explore.scanning.words import HTML_TAG
from lextally.explore.summary import DataSummary, Finding
from lextally.io.columns.labels import alike_labels
from lextally.runtime.wording import counted, shorten

LEVELS = ("serious", "warning", "note", "good")
_NEVER = 2.0  # No finding reaches this share.
_CLEAN = "--write-clean OUT writes a copy"


def list_findings(summary: DataSummary) -> list[Finding]:
    checks = (_leaks, _overlap, _drift, _new, _classes, _grades, _fillers, _labels, _gaps, _copies, _damage, _markup)
    findings = [finding for check in checks for finding in check(summary)]
    findings.sort(key=lambda finding: (LEVELS.index(finding.level), -finding.rows))
    checked = "The checks for empty rows, duplicates, damaged texts and faulty labels found nothing."
    return findings or [Finding("none", "good", 0, "No problems found", checked, "")]


def _level(count: int, total: int, warning: float, serious: float) -> str:
    return "serious" if count >= serious * total else "warning" if count >= warning * total else "note"


def _share(count: int, total: int) -> str:
    return f"{count / total:.1%}" if count * 1000 >= total else "under 0.1%"


def _among(summary: DataSummary) -> str:
    return f" in a sample of {summary.checked_rows:,}" if summary.checked_rows < summary.rows else ""


def _names(names: list[str]) -> str:
    shown = ", ".join(f"“{shorten(name)}”" for name in names[:5])
    return f"{shown} and {len(names) - 5:,} more" if len(names) > 5 else shown


def _rows_under(rows: KeptRows, labels: list[str]) -> np.ndarray:
    """Find the numbers of the rows that have any of these labels."""
    cells = rows.labels.unique()
    cells = cells.filter(rows.roles.split(cells).list.eval(pl.element().is_in(labels)).list.any())
    return rows.numbers[rows.labels.is_in(cells.implode()).to_numpy() & rows.filled]


def variants(summary: DataSummary) -> list[tuple[int, int, int]]:
    """Give two rows that differ, and the size, of each group of near duplicates that are not all exact copies."""
    originals = np.zeros(summary.kept.numbers.max(initial=0) + 1, np.int64)
    originals[summary.kept.numbers] = summary.kept.originals
    found = []
    for first, *others in summary.near_duplicates:
        different = next((row for row in others if originals[row] != originals[first]), None)
        if different is not None:
            found.append((first, different, 1 + len(others)))
    return found


def _leaks(summary: DataSummary) -> Iterator[Finding]:
    rows, target = summary.kept, "grade" if summary.roles.grade else "label"
    for leak in summary.leaks[:5]:
        at = np.flatnonzero(rows.labelled)
        at = at[np.unique(rows.classes[at], return_index=True)[1]][:EXAMPLES].tolist()
        yield Finding(
            "leak",
            "serious",
            summary.labelled_rows,
            f"The column {_names([leak.column])} gives the {target} away",
            f"From its {leak.through} alone, the {target} is right in {leak.accuracy:.1%} of rows. Always guessing the "
            f"commonest gets {leak.baseline:.1%}.",
            "Keep it out of the features, unless it will be known for new texts. A score that uses it is inflated.",
            rows.examples(rows.numbers[at], [shorten(rows.frame[leak.column][position]) for position in at]),
        )


def _overlap(summary: DataSummary) -> Iterator[Finding]:
    if not (overlap := summary.test_overlap) or summary.test is None:
        return
    exact, near = len(overlap.exact_rows), len(overlap.near_rows)
    if exact + near:
        yield Finding(
            "test_overlap",
            _level(exact + near, overlap.rows, 0, 0.01),
            exact + near,
            f"{counted(exact + near, 'test row is', 'test rows are')} also in the data{_among(summary)}",
            f"That is {_share(exact + near, overlap.rows)} of the test file: {exact:,} exact and {near:,} near copies. "
            "A model can score on them from memory.",
            "Remove them from the test file before you report a score. --json lists them under test_overlap.",
            overlap.examples,
        )
    if unseen := overlap.unseen_labels:
        title = f"{counted(len(unseen), 'label is', 'labels are')} only in the test file"
        numbers, advice = _rows_under(summary.test, unseen), "Check the spelling, or add examples."
        examples = summary.test.examples(numbers)
        yield Finding("unseen_labels", "warning", len(numbers), title, f"{_names(unseen)}.", advice, examples)


def _drift(summary: DataSummary) -> Iterator[Finding]:
    if (drift := summary.test_drift) and drift.drifted:
        unfamiliar, words = len(drift.unfamiliar_rows), [word.text for word in drift.new_words]
        new_words = f" Its commonest new words are {_names(words)}." if words else ""
        yield Finding(
            "test_drift",
            _level(unfamiliar, drift.rows, 0, 0.5),
            unfamiliar,
            "The test file is worded unlike the data",
            f"{_share(unfamiliar, drift.rows)} of its rows are unfamiliar, where a file from the same source would "
            f"have about {EXPECTED_SHARE:.0%}.{new_words}",
            "Expect a lower score on it than on held-out rows. Label some of these rows, and train on them too.",
            drift.examples,
        )


def _new(summary: DataSummary) -> Iterator[Finding]:
    for topic in summary.new_topics[:3]:
        yield Finding(
            "new_topic",
            "warning",
            len(topic.rows),
            f"The test file has a new topic: {_names(topic.phrases[:2])}",
            f"It makes up about {topic.share:.1%} of the test file, against {topic.share_in_data:.1%} of the data.",
            "Label its rows, perhaps as a new class, and train on them too. --json lists them under new_topics.",
            topic.examples,
        )


def _fillers(summary: DataSummary) -> Iterator[Finding]:
    rows, target = summary.kept, "grades" if summary.roles.grade else "labels"
    for filler in summary.fillers[:5]:
        yield Finding(
            "filler",
            _level(len(filler.rows), len(rows), 0, 0.05),
            len(filler.rows),
            f"One filler text stands in {len(filler.rows):,} rows{_among(summary)}",
            f"That is {_share(len(filler.rows), len(rows))} of the rows, under {len(set(filler.labels)):,} different "
            f"{target}. It tells a model nothing, so its rows are not counted as conflicts or suspects.",
            "It probably took the place of missing texts. Restore them, or remove these rows.",
            rows.examples(filler.rows, limit=1),
        )


def _classes(summary: DataSummary) -> Iterator[Finding]:
    counts, balance, rows = summary.label_counts, summary.balance, summary.kept
    if not summary.roles.label or not counts:
        return

    def finding(kind: str, level: str, labels: list[str], title: str, detail: str, advice: str) -> Finding:
        """Make a finding that touches the rows of these classes."""
        touched = min(sum(counts[label] for label in labels), summary.labelled_rows)  # A row may have several.
        return Finding(kind, level, touched, title, detail, advice, rows.examples(_rows_under(rows, labels)))

    small = [label for label, count in counts.items() if count < LEAST_CLASS]
    if len(counts) == 1 and balance:
        detail = f"Every labelled row is {_names(list(counts))}, so there is nothing to tell apart."
        advice = "Check --label, or add other classes."
        yield finding("one_class", "serious", list(counts), "There is only one class", detail, advice)
    elif len(counts) > max(20, sum(counts.values()) / 2):
        title = f"The label column has {len(counts):,} different values"
        advice = "It looks like an id or free text. Name the real label with --label."
        yield finding("too_many_classes", "serious", small, title, "Most occur once.", advice)
    elif small:
        title = f"{counted(len(small), 'class has', 'classes have')} fewer than {LEAST_CLASS} rows"
        detail = f"{_names(small)}. So few rows can be neither learned nor checked."
        advice = "Look for typing mistakes. Merge the others into larger classes, or add examples."
        yield finding("small_classes", "warning", small, title, detail, advice)
    if len(counts) > 1 and balance and not balance.accuracy_is_fair:
        yield finding(
            "imbalance",
            "warning",
            list(counts)[-1:],
            "The classes are uneven, so accuracy will mislead",
            f"Always answering {_names(list(counts)[:1])} scores {balance.majority_share:.1%}. That class is "
            f"{balance.imbalance:,.1f} times the size of the smallest, {_names(list(counts)[-1:])}.",
            "Judge models by macro F1 and by each class's recall.",
        )
    if groups := alike_labels(counts):
        title, advice = "Some labels are spelt almost alike", "If they mean the same, give them one spelling."
        detail = f"{_names([label for group in groups for label in group])} count as different classes."
        rarer = [label for group in groups for label in sorted(group, key=counts.__getitem__)[:-1]]
        yield finding("label_spelling", "warning", rarer, title, detail, advice)


def _grades(summary: DataSummary) -> Iterator[Finding]:
    rows, names, found = summary.kept, summary.roles.grades, list(summary.label_counts)
    if not summary.roles.grade:
        return
    numbers = pl.Series(found, dtype=pl.String).cast(pl.Float64, strict=False)
    if odd := [grade for grade, n in zip(found, numbers, strict=True) if (grade not in names if names else n is None)]:
        yield Finding(
            "unknown_grades",
            "warning",
            sum(summary.label_counts[grade] for grade in odd),
            f"{counted(len(odd), 'grade has', 'grades have')} no place on the scale",
            f"{_names(odd)}. A grade is a number, or one of the names given with --grades.",
            "Correct any typing mistakes, and list named grades with --grades, worst first.",
            rows.examples(_rows_under(rows, odd)),
        )


def _labels(summary: DataSummary) -> Iterator[Finding]:
    rows, target = summary.kept, "grades" if summary.roles.grade else "labels"
    if conflicts := [conflict for conflict in summary.conflicts if conflict not in summary.fillers]:
        involved = sum(len(conflict.rows) for conflict in conflicts)
        yield Finding(
            "conflicts",
            _level(involved, len(rows), 0, 0.05),
            involved,
            f"{counted(len(conflicts), 'text has', 'texts have')} conflicting {target}{_among(summary)}",
            f"In {involved:,} rows, the same text, byte for byte, stands under different {target}. No model can get "
            "all of them right.",
            "Decide which is right. If both are, the classes overlap and need a clearer definition.",
            conflict_examples(rows, conflicts[:EXAMPLES]),
        )
    if (suspects := summary.suspect_labels) and (check := summary.label_check):
        yield Finding(
            "suspect_labels",
            _level(len(suspects), check.rows, 0.005, 0.1 if check.accuracy > 0.5 else _NEVER),
            len(suspects),
            f"{counted(len(suspects), 'label looks', 'labels look')} wrong{_among(summary)}",
            f"For {_share(len(suspects), check.rows)} of rows, a model that never saw the row finds another label far "
            f"likelier. It agrees with {check.accuracy:.0%} of all labels, so some of these are its own mistakes.",
            "Read them from the top and stop when they turn right. --review OUT.xlsx writes them as a sheet, "
            "and --corrections applies it.",
            rows.examples((s.row for s in suspects), (f"Suggested: {shorten(s.suggested)}" for s in suspects)),
        )


def _gaps(summary: DataSummary) -> Iterator[Finding]:
    rows, total, roles = summary.kept, summary.rows, summary.roles
    if not total:
        yield Finding("no_rows", "serious", 0, "There are no rows", "", "Check the file, and --sample if you gave it.")
    if empty := summary.empty_texts:
        title = f"{counted(empty, 'row has', 'rows have')} no text"
        detail = f"That is {_share(empty, total)} of the rows. They are left out of the class counts and lengths."
        advice = f"Find out whether the export lost them. {_CLEAN} without them."
        examples = rows.examples(summary.empty_rows, limit=3)
        yield Finding("empty", _level(empty, total, 0.005, 0.2), empty, title, detail, advice, examples)
    if (bare := summary.unlabelled_rows) and not roles.label_separator:  # There, having none is an answer.
        title = f"{counted(bare, 'text has', 'texts have')} no {'grade' if roles.grade else 'label'}"
        detail, advice = f"That is {_share(bare, total)} of the rows.", "Fill them in, or predict them with a model."
        examples = rows.examples(summary.rows_without_label)
        yield Finding("unlabelled", _level(bare, total, 0.005, 0.5), bare, title, detail, advice, examples)
    for column in summary.columns:
        if len(roles.fields) > 1 and column.name in roles.fields and column.missing > empty:
            yield Finding(
                "missing_field",
                _level(column.missing, total, 0.05, _NEVER),
                column.missing,
                f"{_names([column.name])} is empty in {counted(column.missing, 'row', 'rows')}",
                f"That is {_share(column.missing, total)} of the rows.",
                "Keep the rows: the other fields still speak. Check that new data lacks it about as often.",
                rows.examples(rows.numbers[rows.filled & is_blank(rows.frame[column.name])], limit=3),
            )


def _copies(summary: DataSummary) -> Iterator[Finding]:
    rows = summary.kept
    split = "A random split puts copies on both sides and inflates the score."
    if repeated := summary.repeated_rows:
        groups = summary.exact_duplicates
        yield Finding(
            "duplicates",
            _level(repeated, len(rows), 0.005, 0.2),
            repeated,
            f"{counted(repeated, 'row repeats', 'rows repeat')} an earlier text{_among(summary)}",
            f"That is {_share(repeated, len(rows))} of the rows, comparing byte for byte, and one text occurs "
            f"{len(groups[0]):,} times. {split}",
            f"{_CLEAN} without them. lextally's own validation keeps copies in one fold.",
            rows.examples((group[0] for group in groups), (f"{len(group):,} copies" for group in groups)),
        )
    if near := variants(summary):
        notes = (note for _, _, size in near for note in (f"Group of {size:,}", ""))
        involved = sum(size for _, _, size in near)
        yield Finding(
            "near_duplicates",
            _level(involved, len(rows), 0.02, 0.4),
            involved,
            f"{counted(len(near), 'group of texts is', 'groups of texts are')} nearly the same{_among(summary)}",
            f"They hold {involved:,} rows, each with the same words as another or {STRICT.similarity:.0%} of its "
            f"trigrams. {split}",
            "Keep each group on one side of any split. --json lists the groups under near_duplicates.",
            rows.examples((row for pair in near for row in pair[:2]), notes),
        )


def _damage(summary: DataSummary) -> Iterator[Finding]:
    rows = summary.kept
    if repeats := summary.repeated_fragments:
        damaged = len({repeat.row for repeat in repeats})
        yield Finding(
            "repeated_fragments",
            _level(damaged, len(rows), 0, 0.05),
            damaged,
            f"{counted(damaged, 'text is', 'texts are')} stuck on a repeated fragment{_among(summary)}",
            f"The worst repeats it {repeats[0].times:,} times in a row, which distorts word counts and lengths.",
            f"{_CLEAN} with each fragment kept once.",
            rows.examples((r.row for r in repeats), (f"{_names([r.fragment])} {r.times:,} times" for r in repeats)),
        )
    if garbled := summary.garbled_rows:
        yield Finding(
            "garbled",
            _level(len(garbled), len(rows), 0.001, 0.2),
            len(garbled),
            f"{counted(len(garbled), 'text has', 'texts have')} garbled characters{_among(summary)}",
            "Marks such as Ã©, â€™ or \ufffd are left when text is read in the wrong encoding and saved again.",
            "Export the data again as UTF-8, or repair it with a tool such as ftfy. Check --encoding if you gave it.",
            rows.examples(garbled, around=GARBLED),
        )
    if outliers := summary.outliers:
        usual = summary.lengths["characters"].spread.quartiles[1]
        sizes = rows.characters[rows.locate(outliers[:EXAMPLES])].tolist()
        yield Finding(
            "outliers",
            "note",
            len(outliers),
            f"{counted(len(outliers), 'text is', 'texts are')} far longer than the rest{_among(summary)}",
            f"The longest has {sizes[0]:,} characters, and the median is {usual:,.0f}.",
            "Check that they are single texts, and not several that were run together.",
            rows.examples(outliers, [f"{size:,} characters" for size in sizes]),
        )


def _markup(summary: DataSummary) -> Iterator[Finding]:
    rows = summary.kept
    for column in summary.columns:
        if column.html and column.name in summary.roles.fields:
            where = f" in {_names([column.name])}" if len(summary.columns) > 1 else ""
            yield Finding(
                "html",
                _level(column.html, summary.rows, 0.05, _NEVER),
                column.html,
                f"{counted(column.html, 'row has', 'rows have')} HTML{where}",
                "Tags and styles would count as words.",
                "Train with --clean html, which keeps only the visible text.",
                rows.examples(rows.numbers[rows.frame[column.name].str.contains(HTML_TAG).to_numpy()], around=HTML_TAG),
            )
