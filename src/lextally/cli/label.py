"""The command that labels a file, in a page or in a spreadsheet."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lextally.cli import options as opt
from lextally.cli.command import Only, command, refuse_others
from lextally.cli.output import command_line, emit, say
from lextally.cli.serve import ServerOptions, run_server
from lextally.io.safety.guard import is_stream
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice
from lextally.runtime.wording import counted

if TYPE_CHECKING:
    from lextally.label.choosing.labeller import ActiveLearner
    from lextally.label.sheet.answers import LabellingCounts
    from lextally.label.sheet.sheet import Sheet

commands = typer.Typer()

SheetFile = Annotated[
    Path, opt.SHEET_OUTPUT, typer.Option("-o", "--output", metavar="SHEET", help="The labels, new or to resume.")
]
Next = Annotated[
    int | None, typer.Option("--next", min=1, metavar="N", help="Open no page: mark N rows to fill in a spreadsheet.")
]


@dataclass(frozen=True)
class Marked:
    sheet: Path
    rows: int
    labelled: int
    counts: "LabellingCounts"
    held_out: dict[str, Any] | None
    answers_needed: int  # The first estimate needs about this many more.
    marked: list[int]  # These rows are numbered as in the data, from 0.
    places: list[str]  # These say where the sheet shows them.
    conflicts: list[str]  # These rows of the sheet were labelled in two ways.


@command(commands)
def label(
    *,
    data: opt.Data,
    output: SheetFile,
    next_rows: Next = None,
    classes: opt.Classes = None,
    columns: Annotated[opt.ColumnOptions, Only("text", "embedding", "label", "label_separator")],
    pretrained: Annotated[opt.EmbeddingOptions, Only("encoder")],
    serving: ServerOptions,
    reading: opt.FormatOptions,
    running: opt.Threads,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
) -> None:
    """Label a file in a web page, starting with the rows that teach a classifier most.

    Example: lextally label tickets.csv --encoder Xenova/all-MiniLM-L6-v2 -o labels.csv
    """
    if str(output) == "-" or is_stream(output):
        raise InputError("The sheet is read again to resume, so it must be a file. Name one, such as labels.csv.")
    if next_rows is not None:
        refuse_others(serving, taken=(), subject="--next, which opens no page")
    from lextally.io.columns.labels import warn_of_alike_labels
    from lextally.io.reading import read_table
    from lextally.label.choosing.labeller import ActiveLearner
    from lextally.label.classes import as_classes
    from lextally.label.session import Session
    from lextally.label.sheet.sheet import Sheet
    from lextally.label.sheet.sheet_file import vectors_file

    described = as_classes(classes)
    table = read_table(data, reading.value())
    sheet = Sheet(table, output, text=columns.text, label=columns.label, separator=columns.label_separator)
    with closing(sheet):
        warn_of_alike_labels(sheet.counts() | described)
        train = _train_command(sheet, pretrained.encoder, columns.embedding, classes)

        def labeller() -> ActiveLearner:
            return ActiveLearner(
                sheet.texts,
                described,
                pretrained.encoder,
                seed,
                embedding=None if columns.embedding is None else sheet.data.column(columns.embedding),
                cache=vectors_file(output),
                label_separator=sheet.separator,
            )

        if next_rows is not None:
            marked = _mark_next(sheet, labeller(), described, next_rows)
            return emit(marked, as_json, lambda marked: _show_marked(marked, sheet, train))

        from lextally.web.label import create_label_app

        with closing(serving.claim()) as server:
            session = Session(sheet, labeller(), described)
            app = create_label_app(session, train_command=train, hosts=server.hosts)
            doing = f"Labelling {table.name}"
            _save(sheet)
            try:
                with session:
                    run_server(
                        server, app, doing=doing, summary={"sheet": output}, browser=serving.browser, as_json=as_json
                    )
            finally:
                _save(sheet)
        if not as_json:
            say(f"{sheet.log.counts().labelled:,} of {len(sheet.texts):,} rows are labelled in {output}.")
            say(f"To train: {train}")


def _mark_next(sheet: "Sheet", labeller: "ActiveLearner", classes: dict[str, str], count: int) -> Marked:
    from lextally.label.session import Session

    rows = Session(sheet, labeller, classes).mark_next(count)
    _save(sheet)
    counts = sheet.log.counts(labeller.descriptions)
    return Marked(
        sheet=sheet.path,
        rows=len(sheet.texts),
        labelled=counts.labelled,
        counts=counts,
        held_out=labeller.estimate(),
        answers_needed=labeller.answers_needed(),
        marked=rows,
        places=[sheet.place(row) for row in rows],
        conflicts=[sheet.place(row) for row in sheet.conflicts()],
    )


def _save(sheet: "Sheet") -> None:
    try:
        sheet.save()
    except OSError as error:
        raise InputError(
            f"Cannot write {sheet.path}: {error.strerror or error}. Every answer is kept in {sheet.folder}. "
            "Close the sheet in other programs or free some space, and run this again."
        ) from None
    if conflicts := sheet.describe_conflicts():
        notice(conflicts)


def _show_progress(result: Marked) -> None:
    from lextally.classify.data.labels import listed
    from lextally.label.sheet.answers import FEW_EXAMPLES

    skipped = f", and {result.counts.skipped:,} skipped" if result.counts.skipped else ""
    say(f"{result.labelled:,} of {result.rows:,} rows are labelled{skipped}.")
    if held_out := result.held_out:
        low, high = held_out["interval"]
        name = "Estimated accuracy" if held_out["metric"] == "accuracy" else "The likeliest label is right"
        say(
            f"{name}: {held_out['score']:.0%} ({low:.0%} to {high:.0%}), from {held_out['rows']:,} random "
            f"rows; the commonest answer gets {held_out['baseline']:.0%}."
        )
        if gain := held_out["gain"]:
            points, low, high = (round(100 * share) for share in (gain["score"], *gain["interval"]))
            unit = "point" if abs(points) == 1 else "points"
            say(f"The last {gain['answers']} answers changed it by {points:+} {unit} ({low:+} to {high:+}).")
    elif result.answers_needed and result.marked:
        say(f"An estimate of accuracy needs about {counted(result.answers_needed, 'more answer', 'more answers')}.")
    if few := result.counts.few_examples:
        say(f"With fewer than {FEW_EXAMPLES} examples: {listed(list(few))}.")


def _show_marked(result: Marked, sheet: "Sheet", train: str) -> None:
    _show_progress(result)
    if result.marked:
        say(f"Marked {len(result.marked):,} rows in {result.sheet}. Filter on `asked` (random or chosen) to find them.")
        say(f"Fill in each empty `{sheet.label_column}`, or change `asked` to skipped. Then run this again for more.")
        if sheet.separator:
            say(f"Join several labels by {sheet.separator}, and type that sign alone for none of them.")
    else:
        say("No row is left to ask about.")
    if result.labelled:
        say(f"To train: {train}")


def _train_command(sheet: "Sheet", encoder: str | None, embedding: str | None, classes: str | None) -> str:
    options = [
        *(("--text", name) for name in sheet.text_columns if sheet.text_columns != ["text"]),
        ("--label", None if sheet.label_column == "label" else sheet.label_column),
        ("--encoder", encoder),
        ("--embedding", embedding),
        ("--label-separator", sheet.separator),
        ("--classes", None if sheet.separator or sheet.renamed else classes),  # A renamed class is out of date there.
    ]
    words = [word for flag, value in options if value is not None for word in (flag, value)]
    return command_line("train", "classifier", str(sheet.path), *words, "-o", "model.lxt")
