"""The command that compares classifiers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lextally.cli import options as opt
from lextally.cli.classify import accuracy_with_interval
from lextally.cli.command import Only, command
from lextally.cli.output import emit, one_line, say, table
from lextally.runtime.errors import InputError
from lextally.runtime.notices import status
from lextally.runtime.wording import counted

if TYPE_CHECKING:
    from lextally.classify.evaluation.comparison import Comparison, ModelPair

commands = typer.Typer()

Compared = Annotated[
    list[str], opt.INPUT, typer.Argument(metavar="MODEL MODEL... DATA", help="Classifiers, then the data.")
]
Differences = Annotated[
    Path | None,
    opt.TABLE_OUTPUT,
    typer.Option("-o", "--output", metavar="OUT.csv", help="Write the rows where they differ."),
]
Gate = Annotated[
    bool, typer.Option("--gate", help="Exit 1 if the last model is worse than the first, overall or for any class.")
]

_SHOWN_ROWS = 12


@command(commands)
def compare(
    *,
    paths: Compared,
    output: Differences = None,
    gate: Gate = False,
    columns: Annotated[opt.LabelledColumnOptions, Only("text", "label")],
    reading: opt.ReadingOptions,
    running: opt.Threads,
    as_json: opt.Json = False,
) -> None:
    """Show where classifiers differ and, given labels, whether one is really better.

    Example: lextally compare old.lxt new.lxt test.csv
    """
    from lextally.api.models import open_model
    from lextally.classify.evaluation import comparison
    from lextally.classify.model.classifier import TextClassifier
    from lextally.io.reading import read_table
    from lextally.io.writing import with_columns, write_table

    *files, data = paths
    if len(files) < 2:
        raise InputError("Give two models or more, and then the data: lextally compare MODEL MODEL DATA")
    names = [file if files.count(file) == 1 else f"{file} ({place})" for place, file in enumerate(files, 1)]
    rows = read_table(data, reading.value())
    models = [open_model(file, TextClassifier).reading(rows, columns.text) for file in files]
    result = comparison.compare(dict(zip(names, models, strict=True)), rows, columns.label)
    if gate and result.worse is None:
        raise InputError(f"--gate needs labelled rows, and {rows.name} has none. Name their column with --label.")
    if output:
        said = {name: [row.predictions[at] for row in result.differences] for at, name in enumerate(names)}
        write_table(with_columns(rows.take([row.row for row in result.differences]), said), output, like=rows)
    emit(result, as_json, _show_comparison)
    if gate:
        if result.worse:
            status(f"The gate fails: {names[-1]} is worse than {names[0]}.")
            raise typer.Exit(1)
        status(f"The gate passes: these rows do not show {names[-1]} to be worse than {names[0]}.")


def _show_comparison(result: "Comparison") -> None:
    say(f"The models agree on {result.agreement:.2%} of {result.rows:,} rows.")
    for model in result.models:
        if model.accuracy is not None and model.accuracy_interval is not None:
            several = model.micro_f1 is not None
            accuracy = accuracy_with_interval(model.accuracy, model.accuracy_interval, several)
            say(f"{model.model}: accuracy {accuracy}" + (f", micro-F1 {model.micro_f1:.3f}" if several else ""))
    for pair in result.pairs:
        line = f"{pair.first} and {pair.second} agree on {pair.agreement:.2%}."
        if pair.p_value is not None:
            wins = pair.only_first_right or 0, pair.only_second_right or 0
            better = pair.first if wins[0] > wins[1] else pair.second
            verdict = f"{better} is better" if pair.p_value < 0.05 else "the difference may be chance"
            line += f" Only the first is right on {counted(wins[0], 'row', 'rows')}, and only the second on {wins[1]:,}"
            line += f": {verdict} (p = {pair.p_value:.2g})."
        if pair.p_value is not None or len(result.pairs) > 1:
            say(line)
        _show_change(pair, multi_label=result.models[0].micro_f1 is not None)
    if shown := result.differences[:_SHOWN_ROWS]:
        say(f"\nThe first {len(shown)} of {len(result.differences):,} rows where they differ (-o writes them all):")
        rows = []
        for row in shown:
            label = [row.label] if result.labelled_rows else []
            rows.append([row.place, *label, *row.predictions, one_line(row.text, 50)])
        header = ["where", "label"] if result.labelled_rows else ["where"]
        table([*header, *(model.model for model in result.models), "text"], rows)


def _show_change(pair: "ModelPair", multi_label: bool) -> None:
    if pair.difference is None or pair.difference_interval is None:
        return
    change, low, high = (f"{100 * share:+z.2f}" for share in (pair.difference, *pair.difference_interval))
    say(f"From {pair.first} to {pair.second}, accuracy changes by {change} points (95% interval {low} to {high}).")
    if multi_label and pair.worse_overall:
        say("Micro-F1 falls beyond chance.")
    if not (worse := pair.worse_classes):
        return say("No class gets worse beyond chance.")
    say(f"\n{counted(len(worse), 'class gets', 'classes get')} worse beyond chance:")
    rows = []
    for each in worse[:_SHOWN_ROWS]:
        evidence = f"not in {pair.second}" if each.missing else f"p = {each.p_value:.2g}"
        recalls = f"{each.first_recall:.1%}", f"{each.second_recall:.1%}"
        rows.append([one_line(each.label, 50), f"{each.rows:,}", *recalls, evidence])
    table(["class", "rows", "recall before", "after", "evidence"], rows)
    if worse[_SHOWN_ROWS:]:
        say(f"--json has the other {len(worse) - _SHOWN_ROWS:,}.")
