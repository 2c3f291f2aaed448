"""The explore command."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from lextally.cli import options as opt
from lextally.cli.command import Only, command
from lextally.cli.output import emit, one_line, save_report, say, table
from lextally.runtime.errors import InputError
from lextally.runtime.wording import counted, short_names

if TYPE_CHECKING:
    from lextally.explore.summary import DataSummary

commands = typer.Typer()

_SHOWN = 6  # A list shows so many rows, so that the summary fits one screen.

Test = Annotated[
    str | None,
    opt.INPUT,
    Option("--test", metavar="DATA", help="A test file to check for overlap, drift and new topics."),
]
Topics = Annotated[int | None, Option("--topics", metavar="N", help="Also find N topics.")]
Inspect = Annotated[
    list[str] | None, Option("--inspect", metavar="TEXT", help="Show which tokens of this text are kept. Repeatable.")
]
Review = Annotated[
    Path | None, opt.TABLE_OUTPUT, Option("--review", metavar="OUT.xlsx", help="Write the suspect labels as a sheet.")
]
Corrections = Annotated[
    str | None,
    opt.INPUT,
    Option("--corrections", metavar="SHEET", help="A reviewed sheet, whose labels the clean copy gets."),
]
WriteTopics = Annotated[
    Path | None, opt.TABLE_OUTPUT, Option("--write-topics", metavar="OUT", help="Write each row with its topic.")
]
WriteClean = Annotated[
    Path | None,
    opt.TABLE_OUTPUT,
    Option("--write-clean", metavar="OUT", help="Write a copy without empty rows, duplicates and repeated fragments."),
]


@command(commands)
def explore(
    *,
    data: opt.ManyData,
    test: Test = None,
    report: opt.Report = None,
    review: Review = None,
    corrections: Corrections = None,
    write_clean: WriteClean = None,
    topics: Topics = None,
    write_topics: WriteTopics = None,
    inspect: Inspect = None,
    columns: Annotated[opt.LabelledColumnOptions, Only("text", "label", "query", "grade", "label_separator", "grades")],
    reading: opt.ReadingOptions,
    cleaning: opt.CleaningOptions,
    running: opt.RunningOptions,
    as_json: opt.Json = False,
) -> None:
    """Show what is in a text data set and what is wrong with it.

    Example: lextally explore tickets.csv --report tickets.html
    """
    from lextally.api.explore import Profile
    from lextally.explore import outputs
    from lextally.explore.review import check_review
    from lextally.runtime.notices import status

    if write_clean:
        # The list of changes beside the copy is an output too.
        inputs = [*data, *filter(None, [test, corrections, cleaning.replace])]
        outputs.check_clean(write_clean, reading.sample, inputs)
    if review:
        check_review(review, columns.label_separator)
    if corrections and not write_clean:
        raise InputError("--corrections needs --write-clean: name the copy that gets the corrected labels.")
    if write_topics and not topics:
        raise InputError("--write-topics needs --topics: say how many to find.")
    profile = Profile(
        data[0] if len(data) == 1 else list(map(Path, data)),
        text=columns.text,
        label=columns.label,
        query=columns.query,
        grade=columns.grade,
        label_separator=columns.label_separator,
        grades=columns.grades,
        every_row=bool(write_clean or write_topics),
        test=test,
        topics=topics,
        inspect=inspect or (),
        cleaning=cleaning.value(),
        **asdict(reading),
        **asdict(running),
    )
    extra: dict[str, Any] = {}
    if write_clean:  # It comes first, so that nothing is written if the corrections are refused.
        extra["changes"] = profile.write_clean(write_clean, corrections)
        made = Counter(change.change for change in extra["changes"])
        corrected = f"Labels corrected: {made['label']:,}. " if corrections else ""
        status(
            f"Wrote {write_clean}. {corrected}Empty rows removed: {made['empty']:,}. "
            f"Duplicates removed: {made['duplicate']:,}. Fragments collapsed: {made['fragment']:,}. "
            f"Each change is in {outputs.changes_path(write_clean)}."
        )
    save_report(profile, report)
    if review:
        profile.write_review(review)
        status(f"Wrote the suspect labels to {review}: {len(profile.suspect_labels):,} in all.")
    if write_topics:
        profile.write_topics(write_topics)
        status(f"Wrote each row's topic to {write_topics}.")
    emit(profile.to_dict() | extra if as_json and extra else profile, as_json, lambda _: show(profile, bool(report)))


def show(summary: "DataSummary", has_report: bool) -> None:
    words, length = summary.vocabulary, summary.lengths["words"].spread
    say(
        f"{counted(summary.rows, 'row', 'rows')}, {counted(words.words, 'word', 'words')}, {words.size:,} distinct. "
        f"Words in a text: median {length.quartiles[1]:,g}, most {length.most:,}."
    )
    if top := summary.ngrams[0].top_content:
        say(one_line("Top words: " + ", ".join(word.text for word in top[:10]), 100))
    if len(summary.files) > 1:
        names = short_names([file.name for file in summary.files])
        files = [(name, f.lines, f.words, f.longest_line) for name, f in zip(names, summary.files, strict=True)]
        _list(["File", "Lines", "Words", "Longest line"], [(n, *(f"{v:,}" for v in rest)) for n, *rest in files])
    _show_classes(summary)
    if summary.topics:
        topics = [(f"{t.share:.0%}", one_line(", ".join(word.text for word in t.words))) for t in summary.topics]
        _list(["Texts", "Topic"], topics, len(topics))
    new = [
        (f"{t.share:.1%}", one_line(", ".join(t.phrases), 40), one_line(t.examples[0].text, 48))
        for t in summary.new_topics
    ]
    _list(["Test rows", "New topic", "Example"], new)
    for trace in summary.traces:
        if trace.row is None:
            fates = [(one_line(fate.token, 40), fate.kept_as or "", fate.dropped or "") for fate in trace.tokens]
            _list(["Token", "Kept as", "Dropped as"], fates, len(fates))
    _list(["Level", "Rows", "Finding"], [(f.level, f"{f.rows:,}", f.title) for f in summary.findings], 10)
    if not has_report:
        say("\nAdd --report out.html for examples, advice and charts.")


def _show_classes(summary: "DataSummary") -> None:
    total = summary.labelled_rows
    sizes = [(one_line(name, 32), f"{rows:,}", f"{rows / total:.1%}") for name, rows in summary.label_counts.items()]
    if summary.classes:
        telling = [one_line(", ".join(word.text for word in each.distinctive[:5]), 48) for each in summary.classes.each]
        rows = [(*size, words) for size, words in zip(sizes, telling, strict=True)]
        _list(["Class", "Rows", "Share", "Distinctive words"], rows)
    elif summary.relevance:
        queries, usual = summary.relevance.queries, summary.relevance.rows_per_query.quartiles[1]
        say(f"Queries: {queries:,}. Rows for a query: median {usual:,g}.")
        _list(["Grade", "Rows", "Share"], sizes)


def _list(header: list[str], rows: list[Any], limit: int = _SHOWN) -> None:
    if rows:
        say()
        table(header, rows[:limit])
    if len(rows) > limit:
        say(f"and {len(rows) - limit:,} more")


def demo(folder: Path) -> list[Path]:
    from lextally.api.explore import Profile
    from lextally.report.page import Report
    from lextally.samples import FOLDER

    page = folder / "explore.html"
    Report(Profile(FOLDER / "tickets.csv", "text", "label", test=FOLDER / "new_tickets.csv")).save(page)
    return [page]
