"""The tune command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lextally.cli import options as opt
from lextally.cli.classify import accuracy_with_interval, column_names
from lextally.cli.command import Only, command
from lextally.cli.output import emit, one_line, save_report, say, table
from lextally.io.safety.guard import check_outputs
from lextally.runtime.sizes import format_size

if TYPE_CHECKING:
    from lextally.classify.tuning.search import Tuning

commands = typer.Typer()

GridFile = Annotated[Path | None, opt.INPUT, typer.Option("--grid", metavar="GRID.toml", help="The values to try.")]
Output = Annotated[
    Path | None, opt.MODEL_OUTPUT, typer.Option("-o", "--output", metavar="MODEL", help="Where to save the best model.")
]
Learner = Annotated[str | None, typer.Option("--method", metavar="M", help="Try only nb, svm, logistic or nbsvm.")]

_SHOWN_TRIALS, _SHOWN_FAILURES = 15, 5


@command(commands)
def tune(
    *,
    data: opt.Data,
    grid: GridFile = None,
    output: Output = None,
    report: opt.Report = None,
    method: Learner = None,
    columns: Annotated[opt.LabelledColumnOptions, Only("text", "label", "category", "weight")],
    reading: opt.ReadingOptions,
    cleaning: opt.CleaningOptions,
    features: opt.FeatureOptions,
    validation: opt.ValidationOptions,
    running: opt.RunningOptions,
    as_json: opt.Json = False,
) -> None:
    """Cross-validate a grid of classifier settings, rank them and refit the best. An option fixes its axis.

    Example: lextally tune tickets.csv --grid grid.toml -o best.lxt --report tuning.html
    """
    from lextally.classify.training.job import Job
    from lextally.classify.tuning.grid import Grid
    from lextally.classify.tuning.search import tune_file
    from lextally.text.tokenizer import Tokenizer

    settings = Grid.of(grid, {"method": method, **features.given()}, cleaning.value())
    check_outputs([output, report], settings.files())  # Only the grid knows the word lists that it names.
    job = Job(
        tokenizer=Tokenizer.of(settings.cleaning),
        validation=validation.value(),
        columns=column_names(columns),
        memory=running.memory,
        scheduler=running.scheduler,
    )
    result = tune_file(job, settings, data, reading.value())
    if output:
        result.model.save(output)
    save_report(result, report, output)
    saved = {"model": output, "size_bytes": output and output.stat().st_size}
    emit(result.to_dict() | saved if as_json else {}, as_json, lambda _: _show(result, output))


def _show(result: "Tuning", output: Path | None) -> None:
    folds, held = len(result.best.scores), result.held_out
    how = f"{folds} folds" if folds > 1 else "one hold-out"
    say(f"Tried {len(result.trials):,} settings on {result.rows:,} rows ({how}) in {result.seconds:.1f} s.\n")
    _show_ranking(result)
    for error, trials in list(result.failures().items())[:_SHOWN_FAILURES]:
        say(f"{trials:,} of them failed: {error}")
    say(f"\n{result.verdict()}")
    say(f"Best: {result.winner.options}")
    if advice := result.advice():
        say(advice)
    say(f"Held-out accuracy: {accuracy_with_interval(result.accuracy, held['interval'])} on {held['rows']:,} rows.")
    say("Quote this figure: those rows had no say in the choice, whereas the top of a table is partly luck.")
    if output:
        say(f"Saved {output} ({format_size(output.stat().st_size)}), refitted on all rows.")


def _show_ranking(result: "Tuning") -> None:
    leaders = result.leaders(_SHOWN_TRIALS)
    axes = [axis for axis in result.axes if any(axis in trial.setting for _, trial in leaders)]
    rows = []
    for rank, trial in leaders:
        figures = {"rank": str(rank), "accuracy": f"{trial.mean:.2%}"}
        if trial.spread is not None:
            figures["spread"] = f"{trial.spread:.2%}"
        figures["time"] = f"{1000 * trial.seconds:,.1f} ms"
        remarks = {"plain training": trial is result.default, "winner": trial is result.winner}
        remark = ", ".join(name for name, applies in remarks.items() if applies)
        rows.append(figures | {axis: one_line(trial.shown(axis), 30) for axis in axes} | {"": remark})
    table(list(rows[0]), [list(row.values()) for row in rows])
    if len(result.ranking()) > len(leaders):
        say("--json and --report have them all.")
