"""Commands of the relevance job."""

import dataclasses
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lextally.cli import judge
from lextally.cli import options as opt
from lextally.cli.command import Only, command
from lextally.cli.output import emit, figure, one_line, save_report, say, table
from lextally.runtime.errors import InputError
from lextally.runtime.sizes import format_size

if TYPE_CHECKING:
    from lextally.api.models import Predictor
    from lextally.io.chunks import Chunks
    from lextally.io.reading import Reading
    from lextally.io.tables.table import Table
    from lextally.relevance.evaluation.agreement import Agreement, GraderEvaluation
    from lextally.relevance.model.explaining import GradeExplanation
    from lextally.relevance.model.grader import Grader
    from lextally.relevance.training.pipeline import GraderTraining

commands = judge.commands
train = typer.Typer()

_SHOWN_QUERIES = 5
SHARED_OPTIONS = frozenset({"query", "text", "grade"})


@command(train, "relevance")
def train_relevance(
    *,
    data: opt.ManyData,
    output: opt.ModelOutput,
    method: Annotated[str, typer.Option(metavar="M", help="auto, or baseline for TF-IDF and a linear model.")] = "auto",
    report: opt.Report = None,
    columns: Annotated[opt.ColumnOptions, Only("query", "text", "grade", "grades", "weight", "variance")],
    collection: opt.CollectionOptions,
    save_index: Annotated[
        Path | None,
        opt.INDEX_OUTPUT,
        opt.flag("Collection", "--save-index", "INDEX", "Also save the catalogue's index."),
    ] = None,
    reading: opt.ReadingOptions,
    cleaning: opt.CleaningOptions,
    embedding: opt.EmbeddingOptions,
    validation: opt.ValidationOptions,
    out_of_fold: opt.OutOfFold = None,
    running: opt.LocalRunning,
    as_json: opt.Json = False,
) -> None:
    """Learn to grade (query, product) pairs from rated ones. With --catalog, also learn to search it.

    Example: lextally train relevance ratings.csv --text title --text description --grade grade -o search.lxt
    """
    from lextally.io.trec import read_judgement_files
    from lextally.io.writing import write_table
    from lextally.relevance.data.ratings import RatingColumns
    from lextally.relevance.search.sources import Collection
    from lextally.relevance.training import pipeline as training
    from lextally.relevance.training.judgements import read_ratings

    if save_index and collection.catalog is None:
        raise InputError("--save-index needs a catalogue to index. Give --catalog too.")
    if method != "baseline":
        _import_lightgbm_alone()
    settings = training.GraderSettings(
        method=method,
        cleaning=cleaning.value(),
        encoder=embedding.encoder,
        vectors=embedding.vectors,
        validation=validation.value(),
        memory=running.memory,
    )
    whole = dataclasses.replace(reading.value(), sample=None)  # Only the judgements are sampled.
    sources = Collection.open(collection.queries, collection.catalog, collection.id, whole)
    given = RatingColumns(
        query=columns.query,
        text=columns.text,
        grade=columns.grade,
        grades=columns.grades,
        weight=columns.weight,
        variance=columns.variance,
        apart=[validation.group, validation.latest],
    )
    judgements = read_judgement_files(data, reading.value())
    ratings = read_ratings(judgements, sources, given, settings.tokenizer, validation.seed)
    grader, result = training.train(ratings, settings, sources.products, sources.id_column)
    result = dataclasses.replace(result, sample=reading.sample)
    grader.save(output)
    if save_index and result.index:
        result.index.save(save_index)
    if out_of_fold:
        write_table(result.out_of_fold, out_of_fold, like=ratings.table)
    save_report(result, report, output)
    emit(grader.info() | result.to_dict() | {"model": output}, as_json, lambda _: _show_training(result, output))


def _import_lightgbm_alone() -> None:
    """LightGBM imports its optional partners if it finds them, which takes longer than training on a small file."""
    hidden = [name for name in ("sklearn", "pandas", "joblib") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail.
    try:
        with suppress(OSError):  # Training says what the system lacks.
            import_module("lightgbm")
    finally:
        for name in hidden:
            del sys.modules[name]


def evaluate(
    model: "Grader", data: str, reading: "Reading", columns: opt.ColumnOptions, memory: str | None = None
) -> "GraderEvaluation":
    from lextally.io.chunks import Chunks
    from lextally.relevance.evaluation import agreement as evaluation

    chunks = Chunks(data, reading, memory).map("Evaluating", lambda table: table)  # The budget sets their size.
    result = evaluation.evaluate(model, chunks, query=columns.query, text=columns.text, grade=columns.grade)
    return dataclasses.replace(result, sample=reading.sample)


def predictor(model: "Grader", chunks: "Chunks", columns: opt.ColumnOptions, answers: opt.AnswerOptions) -> "Predictor":
    return partial(model.predict_table, query=columns.query, text=columns.text)


def explain(model: "Grader", texts: list[str]) -> "GradeExplanation":
    from lextally.relevance.model import explaining

    if len(texts) < 2:
        raise InputError(f"Give the query and then {', '.join(model.columns.text)}, each in quotes.")
    return explaining.explain(model, texts[0], texts[1:])


def demo(folder: Path) -> list[Path]:
    from lextally.io.reading import read_table
    from lextally.relevance.data.ratings import RatingColumns, Ratings
    from lextally.relevance.judging import verdict as judging
    from lextally.relevance.training import pipeline as training
    from lextally.report.page import Report
    from lextally.samples import FOLDER

    def sample(name: str) -> "Table":
        return dataclasses.replace(read_table(FOLDER / name), name=name)

    columns = RatingColumns(query="query", text=["title", "description"], grade="grade")
    ratings = Ratings.of(sample("ratings.csv"), columns)
    grader, result = training.train(ratings, training.GraderSettings())
    grader.save(folder / "relevance.lxt")
    reports = [folder / "relevance.html", folder / "judgement.html"]
    Report(result).save(reports[0])
    engines = [sample("results_a.csv"), sample("results_b.csv")]
    Report(judging.judge(grader, engines, qrels=[sample("results_rated.csv")])).save(reports[1])
    return reports


def _agreement_rows(name: str, part: "Agreement") -> list[list[str]]:
    """Make a row of the model's figures, and under it one of the baseline's."""
    base, interval = part.baseline, " to ".join(figure(end, 2) for end in part.interval or ()) or "-"
    ours = [f"{part.accuracy:.1%}", figure(part.rmse), figure(part.ndcg), figure(part.correlation)]
    theirs = [f"{base.accuracy:.1%}", figure(base.rmse), figure(base.ndcg), figure(0)]
    return [
        [name, f"{part.confusion.sum():,}", figure(part.kappa), interval, *ours],
        ["  baseline", "", figure(base.kappa), "", *theirs],
    ]


def show_evaluation(result: "GraderEvaluation") -> None:
    cases = result.cases()
    is_whole = any(part.rows == result.scored_rows for part in cases.values())
    parts = cases if is_whole else {"all": result, **cases}
    if result.rated_only:
        parts = parts | {"rated rows only": result.rated_only}
    header = ["queries", "rows", "kappa", "95% interval", "accuracy", "RMSE", "nDCG@10", "correlation"]
    table(header, (row for name, part in parts.items() for row in _agreement_rows(name, part)))
    say("The baseline answers the commonest grade, or the mean for RMSE, and orders at random.")
    if result.seen and "fold" in getattr(result, "held_out", {}).get("method", ""):
        say("Seen queries are ranked in shorter lists, so compare each nDCG with its own baseline.")
    truth = "rated or assumed" if result.assumed_rows else "rated"
    for name, part in cases.items():
        say(f"\nGrades for {name} queries ({truth} down, predicted across):")
        table(["", *result.grades], ([grade, *row] for grade, row in zip(result.grades, part.confusion, strict=True)))
    say("\nWorst queries:")
    table(
        ["rows", "RMSE", "mean grade", "mean score", "query"],
        (
            [q.rows, figure(q.rmse), figure(q.mean_grade, 2), figure(q.mean_score, 2), one_line(q.query, 120)]
            for q in result.worst_queries[:_SHOWN_QUERIES]
        ),
    )


def _show_training(result: "GraderTraining", output: Path) -> None:
    say(f"Trained on {result.rows:,} rows in {result.seconds:.1f} s. Scores from {result.held_out['method']}:\n")
    show_evaluation(result)
    if ranking := result.ranking:
        low, high = ranking.interval
        say(
            f"\nSearching the whole catalogue for {ranking.queries:,} held-out queries: {ranking.metric} "
            f"{ranking.score:.3f} (95% interval {low:.3f} to {high:.3f}). BM25 alone: {ranking.baseline:.3f}."
        )
    say(f"\nSaved {output} ({format_size(result.size_bytes)}).")


def show_explanation(result: "GradeExplanation") -> None:
    known = "has rated rows in the training data" if result.seen_query else "is new to the model"
    say(f"Grade {result.prediction} (score {result.score:.2f}). The query, read as {result.mended_query!r}, {known}.\n")
    rows = ([field.name, ", ".join(field.matched) or "-", ", ".join(field.missing) or "-"] for field in result.fields)
    table(["field", "matched", "missing"], rows)
    say("")
    reasons = [[reason.feature, f"{reason.effect:+.2f}"] for reason in result.reasons]
    table(["reason", "effect"], [["an average pair", f"{result.base:.2f}"], *reasons, ["score", f"{result.score:.2f}"]])
