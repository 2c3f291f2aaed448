"""Commands that take a model of any kind, and the demo. Each kind's module has the part that is its own."""

import shlex
import shutil
import tempfile
import time
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Protocol

import typer

from lextally.api.models import KINDS, Model, Predictor, open_model, write_predictions
from lextally.cli import options as opt
from lextally.cli.command import Only, command, refuse_others
from lextally.cli.output import command_line, emit, one_line, save_report, say
from lextally.io.safety.guard import holds_index
from lextally.runtime.errors import InputError
from lextally.runtime.notices import keeping_warnings, status
from lextally.runtime.results import Result
from lextally.runtime.sizes import format_size
from lextally.runtime.wording import counted

if TYPE_CHECKING:
    from lextally.io.chunks import Chunks
    from lextally.io.reading import Reading

commands = typer.Typer()

Output = Annotated[
    Path | None,
    opt.TABLE_OUTPUT,
    typer.Option(
        "-o", "--output", metavar="OUT.csv", help=".csv, .tsv, .jsonl, .parquet or .xlsx. Default: print CSV."
    ),
]
Words = Annotated[
    list[str] | None,
    typer.Argument(metavar="TEXT...", help="A text; for a model with several columns, one for each, the query first."),
]
ForClass = Annotated[str | None, typer.Option("--class", metavar="LABEL", help="Explain this class's score instead.")]
TrainingData = Annotated[
    list[str] | None,
    opt.INPUT,
    typer.Option("--data", metavar="TRAIN", help="Also list the most similar rows of this labelled data. Repeatable."),
]


class ModelCommands(Protocol):
    """What a kind's module of commands holds. `model` is always a model of that kind."""

    commands: typer.Typer  # These are the commands that only this kind has.
    train: typer.Typer  # This holds its subcommand of `train`.
    SHARED_OPTIONS: frozenset[str]  # It takes these options of the commands below. Any other is refused.

    def evaluate(
        self, model: Model, data: str, reading: "Reading", columns: opt.ColumnOptions, memory: str | None
    ) -> Result: ...

    def show_evaluation(self, result: Result) -> None: ...

    def predictor(
        self, model: Model, chunks: "Chunks", columns: opt.ColumnOptions, answers: opt.AnswerOptions
    ) -> Predictor: ...

    def explain(self, model: Model, texts: list[str], **options: Any) -> Result: ...

    def show_explanation(self, result: Result) -> None: ...

    def demo(self, folder: Path) -> list[Path]:
        """Save a model trained on the bundled samples as `KIND.lxt`, and give the reports written beside it."""


def commands_of(kind: str, *groups: object) -> ModelCommands:
    """Import a kind's commands, and refuse any option given in these groups that does not apply to it."""
    module: ModelCommands = resolve_name(KINDS[kind].commands)
    for group in groups:
        refuse_others(group, module.SHARED_OPTIONS, f"a {kind} model")
    return module


@command(commands)
def evaluate(
    *,
    model: opt.ModelFile,
    data: opt.Data,
    report: opt.Report = None,
    columns: Annotated[opt.LabelledColumnOptions, Only("text", "label", "embedding", "query", "grade")],
    reading: opt.ReadingOptions,
    running: opt.LocalRunning,
    as_json: opt.Json = False,
) -> None:
    """Score a model on data that it has not learned from.

    Example: lextally evaluate tickets.lxt new_tickets.csv --report report.html
    """
    opened = open_model(model)
    job = commands_of(opened.kind, columns)
    result = job.evaluate(opened, data, reading.sampling(), columns, running.memory)
    save_report(result, report, model)
    emit(result, as_json, job.show_evaluation)


@command(commands)
def predict(
    *,
    model: opt.ModelFile,
    data: opt.Data,
    output: Output = None,
    answers: opt.AnswerOptions,
    columns: Annotated[opt.ColumnOptions, Only("text", "embedding", "query")],
    reading: opt.ReadingOptions,
    running: opt.RunningOptions,
    as_json: opt.Json = False,
) -> None:
    """Write each row with its predicted label or grade, or with its probability as text.

    Example: lextally predict tickets.lxt new_tickets.csv -o labelled.csv
    """
    started = time.perf_counter()
    from lextally.io.chunks import Chunks

    if as_json and output is None:
        raise InputError("--json prints a summary, so the rows need a file. For rows as JSON, use -o OUT.jsonl.")
    opened = open_model(model)
    job = commands_of(opened.kind, columns, answers)
    chunks = Chunks(data, reading.sampling(), running.memory, running.scheduler)
    rows = write_predictions(job.predictor(opened, chunks, columns, answers), chunks, output)
    if output is not None:
        summary = {"rows": rows, "output": output, "seconds": time.perf_counter() - started}
        emit(summary, as_json, lambda summary: status(f"Wrote {counted(rows, 'row', 'rows')} to {output}."))


@command(commands)
def explain(
    *,
    model: opt.ModelFile,
    texts: Words = None,
    for_class: ForClass = None,
    data: TrainingData = None,
    columns: Annotated[opt.LabelledColumnOptions, Only("text", "label")],
    reading: opt.ReadingOptions,
    as_json: opt.Json = False,
) -> None:
    """Say why a model answers as it does. Given no text, list each class's strongest words.

    Example: lextally explain tickets.lxt "I was charged twice"
    """
    opened = open_model(model)
    job = commands_of(opened.kind)
    if (for_class is not None or data) and "label" not in job.SHARED_OPTIONS:
        raise InputError(f"{'--data' if data else '--class'} does not apply to a {opened.kind} model. Leave it out.")
    options: dict[str, Any] = {} if for_class is None else {"label": for_class}
    if data:
        from lextally.io.reading import read_table

        options |= {"data": read_table(data, reading.sampling()), "columns": columns}
    else:
        for group in (columns, reading):
            refuse_others(group, (), "`explain` without --data")
    emit(job.explain(opened, texts or [], **options), as_json, job.show_explanation)


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_readable(item)}" for name, item in value.items() if item is not None)
    if isinstance(value, list | tuple):
        return ", ".join(f"({_readable(item)})" if isinstance(item, list) else _readable(item) for item in value)
    return f"{value:.4g}" if isinstance(value, float) else f"{value:,}" if type(value) is int else str(value)


@command(commands)
def info(model: opt.ModelFile, as_json: opt.Json = False) -> None:
    """Describe a saved model: its columns, its cleaning and how it scored.

    Example: lextally info tickets.lxt
    """
    from lextally.cli.search import describe_index

    def show(facts: dict[str, Any]) -> None:
        facts = facts | {"size": format_size(facts.pop("size_bytes"))}
        facts = {name: value for name, value in facts.items() if name != "size_bytes" and value not in (None, [], "")}
        for name, value in facts.items():
            say(f"{name.replace('_', ' '):{max(map(len, facts))}}  {one_line(_readable(value), 300)}")

    facts = describe_index(model) if holds_index(model) else open_model(model).info()
    emit(facts | {"size_bytes": model.stat().st_size}, as_json, show)


@command(commands)
def demo(
    folder: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FOLDER", help="Default: a new temporary folder.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Run every job on the bundled samples, and say where the reports are.

    Example: lextally demo -o demo
    """
    from lextally.cli import explore
    from lextally.io.reading import read_table
    from lextally.io.writing import write_table
    from lextally.samples import FOLDER

    folder = folder or Path(tempfile.mkdtemp(prefix="lextally-demo-"))
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and the demo would overwrite files. Name a new folder.")
    status("Exploring the tickets...")
    reports = explore.demo(folder)
    for kind in KINDS:
        status(f"Training a {kind} model...")
        with keeping_warnings():  # Each report has only those of its own job.
            reports += commands_of(kind).demo(folder)
    for sample in FOLDER.glob("*.[ct][sx][vt]"):
        shutil.copyfile(sample, folder / sample.name)
    write_table(read_table(FOLDER / "tickets.csv").frame.drop("label"), folder / "inbox.csv")  # It is there to label.

    def show(result: dict[str, Any]) -> None:
        say("Open these reports in a browser:")
        for report in reports:
            say(f"  {report}")
        say(f"\nThe models and the model-written samples are beside them. Try:\n  cd {shlex.quote(str(folder))}")
        say("  " + command_line("explain", "classifier.lxt", "I was charged twice"))
        say("  " + command_line("suggest", "nextword.lxt", "thanks for the "))
        say("  " + command_line("serve", "classifier.lxt", "relevance.lxt", "nextword.lxt"))
        say("  " + command_line("label", "inbox.csv", "-o", "labels.csv"))

    emit({"folder": folder, "reports": reports, "models": sorted(folder.glob("*.lxt"))}, as_json, show)
