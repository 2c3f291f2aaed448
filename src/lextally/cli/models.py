"""Commands that take a model of any kind, and the demo. Each job's module has the part that is its own."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from lextally.cli import classify, explore, nextword, relevance
from lextally.cli import options as opt
from lextally.cli.output import emit, say, shorten
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice
from lextally.runtime.sizes import format_size
from lextally.runtime.threads import use_threads

commands = typer.Typer()

_JOBS: dict[str, Any] = {"classifier": classify, "relevance": relevance, "nextword": nextword}

Output = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="OUT.csv", help=".csv, .tsv, .jsonl, .parquet or .xlsx. Default: print CSV."
    ),
]
TopK = Annotated[int, typer.Option("--top-k", "-k", min=1, metavar="N", help="Also write the N likeliest labels.")]
MinConfidence = Annotated[
    float, typer.Option("--min-confidence", min=0, max=1, metavar="P", help="Leave less confident predictions empty.")
]
Words = Annotated[
    list[str] | None,
    typer.Argument(metavar="TEXT...", help="A text; for a model with several columns, one for each, the query first."),
]
ForClass = Annotated[str | None, typer.Option("--class", metavar="LABEL", help="Explain this class's score instead.")]


@commands.command()
def evaluate(
    model: opt.Model,
    data: opt.Data,
    report: opt.Report = None,
    text: opt.Text = None,
    label: opt.Label = None,
    query: opt.Query = None,
    grade: opt.Grade = None,
    encoding: opt.Encoding = None,
    no_header: opt.NoHeader = False,
    sample: opt.Sample = None,
    threads: opt.Threads = None,
    memory: opt.Memory = None,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
) -> None:
    """Score a model on data that it has not learned from.

    Example: lextally evaluate tickets.lxt new_tickets.csv --report report.html
    """
    from lextally.api.models import open_model
    from lextally.io.atomic import check_outputs
    from lextally.io.reading import Reading

    check_outputs([report], [model, data])
    opened, columns = open_model(model), {"text": text, "label": label, "query": query, "grade": grade}
    job = _JOBS[opened.kind]
    with use_threads(threads):
        result = job.evaluate(opened, data, Reading(encoding, no_header, sample, seed), columns, memory=memory)
    emit(result, as_json, job.show_evaluation)
    opt.save_report(result, report)


@commands.command()
def predict(
    model: opt.Model,
    data: opt.Data,
    output: Output = None,
    top_k: TopK = 1,
    min_confidence: MinConfidence = 0.0,
    text: opt.Text = None,
    query: opt.Query = None,
    encoding: opt.Encoding = None,
    no_header: opt.NoHeader = False,
    sample: opt.Sample = None,
    threads: opt.Threads = None,
    memory: opt.Memory = None,
    scheduler: opt.Scheduler = None,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
) -> None:
    """Write each row with its predicted label or grade.

    Example: lextally predict tickets.lxt new_tickets.csv -o labelled.csv
    """
    started = time.perf_counter()
    from lextally.api.models import open_model, write_predictions
    from lextally.io.atomic import check_outputs
    from lextally.io.chunks import Chunks
    from lextally.io.reading import Reading

    check_outputs([output], [model, data])
    opened = open_model(model, ["classifier", "relevance"])
    options: dict[str, Any] = {"text": text, "top_k": top_k, "min_confidence": min_confidence}
    if opened.kind != "classifier":
        if top_k > 1 or min_confidence:
            raise InputError("--top-k and --min-confidence are for classifiers. Leave them out.")
        options = {"text": text, "query": query}
    elif query:
        raise InputError("--query is for relevance models. Leave it out.")
    if as_json and output is None:
        raise InputError("--json prints a summary, so the rows need a file. For rows as JSON, use -o OUT.jsonl.")
    with use_threads(threads):
        chunks = Chunks(data, Reading(encoding, no_header, sample, seed), memory, scheduler)
        rows = write_predictions(opened, chunks, output, **options)
    if output is not None:
        summary = {"rows": rows, "output": output, "seconds": time.perf_counter() - started}
        emit(summary, as_json, lambda summary: notice(f"Wrote {rows:,} rows to {output}."))


@commands.command()
def explain(model: opt.Model, texts: Words = None, label: ForClass = None, as_json: opt.Json = False) -> None:
    """Say why a model answers as it does. Given no text, list each class's strongest words.

    Example: lextally explain tickets.lxt "I was charged twice"
    """
    from lextally.api.models import open_model

    opened = open_model(model) if label is None else open_model(model, ["classifier"])
    job, options = _JOBS[opened.kind], {} if label is None else {"label": label}
    emit(job.explain(opened, texts or [], **options), as_json, job.show_explanation)


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_readable(item)}" for name, item in value.items() if item is not None)
    if isinstance(value, list | tuple):
        return ", ".join(f"({_readable(item)})" if isinstance(item, list) else _readable(item) for item in value)
    return f"{value:.4g}" if isinstance(value, float) else f"{value:,}" if type(value) is int else str(value)


@commands.command()
def info(model: opt.Model, as_json: opt.Json = False) -> None:
    """Describe a saved model: its columns, its cleaning and how it scored.

    Example: lextally info tickets.lxt
    """
    from lextally.api.models import open_model

    def show(facts: dict[str, Any]) -> None:
        facts = facts | {"size": format_size(facts.pop("size_bytes"))}
        facts = {name: value for name, value in facts.items() if name != "size_bytes" and value not in (None, [], "")}
        for name, value in facts.items():
            say(f"{name.replace('_', ' '):{max(map(len, facts))}}  {shorten(_readable(value), 300)}")

    emit(open_model(model).info() | {"size_bytes": model.stat().st_size}, as_json, show)


@commands.command()
def demo(
    folder: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FOLDER", help="Default: a new temporary folder.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Run every job on the bundled samples, and say where the reports are.

    Example: lextally demo -o demo
    """
    import shutil
    import tempfile

    from lextally.samples import FOLDER

    folder = folder or Path(tempfile.mkdtemp(prefix="lextally-demo-"))
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and the demo would overwrite files. Name a new folder.")
    reports = []
    jobs = {"Exploring the tickets": explore, "Training a classifier": classify}
    for work, job in (
        jobs | {"Training a relevance grader": relevance, "Training a next-word model": nextword}
    ).items():
        notice(f"{work}...")
        reports += job.demo(folder)
    for sample in FOLDER.glob("*.[ct][sx][vt]"):
        shutil.copyfile(sample, folder / sample.name)

    def show(result: dict[str, Any]) -> None:
        say("Open these reports in a browser:")
        for report in reports:
            say(f"  {report}")
        say(f"\nThe models and the model-written samples are beside them. Try:\n  cd {folder}")
        say('  lextally explain classifier.lxt "I was charged twice"')
        say('  lextally suggest nextword.lxt "thanks for the "')
        say("  lextally serve classifier.lxt relevance.lxt nextword.lxt")

    emit({"folder": folder, "reports": reports, "models": sorted(folder.glob("*.lxt"))}, as_json, show)
