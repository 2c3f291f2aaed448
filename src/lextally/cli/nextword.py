"""These are the commands of the next-word job."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lextally.cli import options as opt
from lextally.cli.command import command, refuse_others
from lextally.cli.output import emit, say, table
from lextally.runtime.errors import InputError
from lextally.runtime.sizes import format_size

if TYPE_CHECKING:
    from lextally.api.models import Predictor
    from lextally.io.chunks import Chunks
    from lextally.io.reading import Reading
    from lextally.nextword.adaptable import AdaptableModel
    from lextally.nextword.evaluation.figures import NextWordEvaluation
    from lextally.nextword.model.scoring import NextWordExplanation, TokenReason
    from lextally.nextword.model.word_model import WordModel

commands = typer.Typer()
train = typer.Typer()

Order = Annotated[int, typer.Option("--order", metavar="N", help="The longest n-gram, from 1 to 6.")]
Method = Annotated[
    str,
    typer.Option(
        "--method",
        metavar="M",
        help="mixture (n-grams, word classes and a cache), neural (adds an LSTM), kneser-ney or stupid-backoff.",
    ),
]
MinCount = Annotated[
    str | None,
    typer.Option(
        "--min-count", metavar="1,1,2", help="The least count to keep, by order. Default: 1,1,2 above 2 million tokens."
    ),
]
Quantise = Annotated[bool, typer.Option(help="Round large counts to within 3%, which makes the file smaller.")]
TuneOn = Annotated[
    str | None,
    opt.INPUT,
    typer.Option("--tune-on", metavar="DATA", help="Fit the mixture on this, instead of on held-out lines."),
]

SHARED_OPTIONS = frozenset({"text"})


def _open(path: Path) -> "AdaptableModel":
    from lextally.api.models import open_model
    from lextally.nextword.adaptable import AdaptableModel

    return open_model(path, AdaptableModel)


def _show_training(summary: dict[str, Any]) -> None:
    say(f"Read {summary['tokens']:,} tokens in {summary['rows']:,} lines; kept {sum(summary['ngrams']):,} n-grams.")
    if held := summary["held_out"]:
        low, high = held["interval"]
        say(
            f"Top-3 accuracy: {held['score']:.1%} ({low:.1%} to {high:.1%}) on {held['words']:,} words of "
            f"{held['method']}; the three commonest words get {held['baseline']:.1%}."
        )
    else:
        say("No score: there are too few different lines to hold any out.")
    say(f"Saved {summary['model']} ({format_size(summary['size_bytes'])}) in {summary['seconds']:.1f} s.")


@command(train, "nextword")
def train_nextword(
    *,
    data: opt.ManyData,
    output: opt.ModelOutput,
    order: Order = 5,
    method: Method = "mixture",
    max_size: opt.MaxSize = None,
    min_count: MinCount = None,
    quantise: Quantise = True,
    tune_on: TuneOn = None,
    columns: opt.TextColumns,
    reading: opt.ReadingOptions,
    cleaning: opt.CleaningOptions,
    running: opt.RunningOptions,
    as_json: opt.Json = False,
) -> None:
    """Learn to suggest the next word, from plain text or a table's column.

    Example: lextally train nextword blogs.txt news.txt --max-size 12MB -o keyboard.lxt
    """
    started = time.perf_counter()
    from lextally.nextword.data.sources import Files
    from lextally.nextword.training import pipeline as training

    settings = training.NextWordSettings(
        order=order, method=method, min_count=min_count, max_size=max_size, quantise=quantise, cleaning=cleaning.value()
    )
    # With --tune-on, --text may be meant for that file alone.
    source = Files(data, reading.sampling(), columns.text, strict=not tune_on)
    tuning = Files([tune_on], replace(reading.value(), sample=None), columns.text) if tune_on else None
    model = training.train(source, settings, tune_on=tuning, memory=running.memory, scheduler=running.scheduler)
    model.save(output)
    emit(model.info() | {"model": output, "seconds": time.perf_counter() - started}, as_json, _show_training)


@command(commands)
def suggest(
    model: opt.ModelFile,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="End it with a space to ask for the next word.")],
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many suggestions.")] = 3,
    as_json: opt.Json = False,
) -> None:
    """Suggest the next word, or the rest of the last one.

    Example: lextally suggest keyboard.lxt "thanks for the "
    """

    def show(result: dict[str, Any]) -> None:
        if not result["suggestions"]:
            return say("No word fits.")
        table(["word", "probability"], [(item.word, f"{item.probability:.3g}") for item in result["suggestions"]])
        if (first := result["suggestions"][0]).continuation:
            say(f"Likely to go on: {first.phrase}")

    emit({"text": text, "suggestions": _open(model).suggest(text, k)}, as_json, show)


@command(commands)
def adapt(
    *,
    model: opt.ModelFile,
    output: opt.ModelOutput,
    data: Annotated[
        list[str] | None, opt.INPUT, typer.Argument(metavar="DATA...", help="Tables or text files to learn from.")
    ] = None,
    forget: Annotated[
        list[str] | None, typer.Option("--forget", metavar="WORD", help="Never suggest this word. Repeatable.")
    ] = None,
    columns: opt.TextColumns,
    reading: opt.ReadingOptions,
    as_json: opt.Json = False,
) -> None:
    """Teach a next-word model a domain or a writer. The new model holds the text that it learned.

    Example: lextally adapt keyboard.lxt my_messages.txt -o mine.lxt
    """
    started = time.perf_counter()
    from lextally.nextword.adaptable import LEARNED_BYTES
    from lextally.nextword.data.sources import Files

    if not data and not forget:
        raise InputError("There is nothing to adapt to. Give files to learn from, or a word with --forget.")
    if not data:
        for group in columns, reading:
            refuse_others(group, (), "--forget alone")
    adapted = before = _open(model)
    if data:
        source = Files(data, reading.sampling(), columns.text, before.about["text"], strict=True)
        adapted = before.learn_chunks(source.chunks(LEARNED_BYTES))
        if len(adapted.learned.stream) == len(before.learned.stream):
            raise InputError("The text to learn from holds no words. Give it some lines of text.")
    for word in forget or []:
        adapted = adapted.forget(word)
    adapted.save(output)

    def show(summary: dict[str, Any]) -> None:
        say(f"The model has learned {summary['learned_tokens']:,} tokens and {summary['learned_words']:,} new words.")
        say(f"Saved {summary['model']} ({format_size(summary['size_bytes'])}) in {summary['seconds']:.1f} s.")

    emit(adapted.info() | {"model": output, "seconds": time.perf_counter() - started}, as_json, show)


def evaluate(
    model: "WordModel", data: str, reading: "Reading", columns: opt.ColumnOptions, memory: str | None = None
) -> "NextWordEvaluation":
    from lextally.nextword.data.sources import Files
    from lextally.nextword.evaluation import figures as evaluation

    source = Files([data], reading, columns.text, model.about["text"], strict=True)
    return evaluation.evaluate(model, source, memory=memory)


def predictor(
    model: "WordModel", chunks: "Chunks", columns: opt.ColumnOptions, answers: opt.AnswerOptions
) -> "Predictor":
    from lextally.io.columns.choosing import choose_text
    from lextally.nextword.data.sources import text_columns
    from lextally.nextword.model.scoring import TableScorer

    head = chunks.head
    chosen = choose_text(head, columns.text) if columns.text else text_columns(head, None, model.about["text"])
    return TableScorer(model, chosen, chunks.budget)


def show_evaluation(result: "NextWordEvaluation") -> None:
    tested = f"; suggestions tested on {result.words_tested:,}" if result.words_tested < result.words else ""
    say(f"{result.words:,} words in {result.rows:,} lines{tested}.")
    perplexities = [("perplexity", result.perplexity), ("perplexity, known words", result.perplexity_known)]
    rows = [
        ("top-1 accuracy", f"{result.accuracy:.2%}"),
        ("top-3 accuracy", f"{result.top_3_accuracy:.2%}"),
        ("top-3 of the commonest words", f"{result.baseline:.2%}"),
        ("keystrokes saved", f"{result.keystrokes_saved:.1%}"),
        *((name, f"{value:,.1f}") for name, value in perplexities if value is not None),
        ("unknown words", f"{result.unknown_rate:.2%}"),
        ("latency, median", f"{result.latency_median * 1e6:,.0f} µs"),
        ("latency, 99th percentile", f"{result.latency_p99 * 1e6:,.0f} µs"),
        ("size", format_size(result.size_bytes)),
    ]
    table(["measure", "value"], rows)


def explain(model: "WordModel", texts: list[str]) -> "NextWordExplanation":
    from lextally.nextword.model import scoring

    return scoring.explain(model, texts)


def _show_reasons(title: str, reasons: "list[TokenReason]") -> None:
    rows = []
    for reason in reasons:
        remark = " (unknown)" if not reason.known else " (capped)" if reason.capped else ""
        shares = [f"{share:.0%}" for share in reason.sources.values()]
        rows.append([reason.word + remark, f"{reason.probability:.3g}", reason.ngram, *shares])
    if rows:
        say()
        table([title, "probability", "longest n-gram", *(f"from {name}" for name in reasons[0].sources)], rows)


def show_explanation(result: "NextWordExplanation") -> None:
    for scored in result.texts:
        perplexity = "" if scored.perplexity is None else f", perplexity {scored.perplexity:,.1f}"
        say(f"{scored.text!r}: log10 probability {scored.log10_probability:.2f}{perplexity}")
        _show_reasons("token", scored.tokens)
        _show_reasons("next word", scored.suggestions)
        say()


def demo(folder: Path) -> list[Path]:
    """Score a model on every fifth sample message, then save one that has learned them all."""
    import numpy as np

    from lextally.io.reading import read_table
    from lextally.nextword.data.sources import Texts
    from lextally.nextword.evaluation import figures as evaluation
    from lextally.nextword.training import pipeline as training
    from lextally.report.page import Report
    from lextally.samples import FOLDER

    lines = read_table(FOLDER / "messages.txt").column("text")
    held = np.arange(len(lines)) % 5 == 2
    trial = training.train(Texts(lines.filter(~held)), training.NextWordSettings())
    Report(evaluation.evaluate(trial, Texts(lines.filter(held)))).save(folder / "nextword.html")
    training.train(Texts(lines), training.NextWordSettings()).save(folder / "nextword.lxt")
    return [folder / "nextword.html"]
