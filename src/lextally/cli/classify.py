"""Commands of the classify job."""

import time
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lextally.cli import options as opt
from lextally.cli.command import Only, command
from lextally.cli.output import emit, one_line, save_report, say, table
from lextally.runtime.errors import InputError
from lextally.runtime.sizes import format_size

if TYPE_CHECKING:
    from lextally.api.models import Predictor
    from lextally.classify.columns import ColumnNames
    from lextally.classify.comparison import Comparison
    from lextally.classify.evaluation import Evaluation
    from lextally.classify.explanation import Explanation, StrongestWords
    from lextally.classify.model import TextClassifier
    from lextally.io.reading import Reading
    from lextally.io.table import Table

commands = typer.Typer()
train = typer.Typer()

Method = Annotated[str, typer.Option("--method", metavar="M", help="auto, nb, svm, logistic or nbsvm.")]
ClassWeight = Annotated[str | None, opt.flag("Features", "--class-weight", "balanced", "Weigh rare classes up.")]
TrainingColumns = Annotated[opt.ColumnOptions, Only("text", "label", "category", "weight", "label_separator")]
Compared = Annotated[
    list[str], opt.INPUT, typer.Argument(metavar="MODEL MODEL... DATA", help="Classifiers, then the data.")
]
Differences = Annotated[
    Path | None,
    opt.TABLE_OUTPUT,
    typer.Option("-o", "--output", metavar="OUT.csv", help="Write the rows where they differ."),
]

SHARED_OPTIONS = frozenset({"text", "label", "top_k", "min_confidence"})

_SHOWN_CLASSES, _SHOWN_MATRIX, _SHOWN_ROWS = 30, 12, 12


@command(train, "classifier")
def train_classifier(
    *,
    data: opt.Data,
    output: opt.ModelOutput,
    method: Method = "auto",
    max_size: opt.MaxSize = None,
    report: opt.Report = None,
    columns: TrainingColumns,
    reading: opt.ReadingOptions,
    cleaning: opt.CleaningOptions,
    features: opt.FeatureOptions,
    class_weight: ClassWeight = None,
    embedding: opt.EmbeddingOptions,
    validation: opt.ValidationOptions,
    out_of_fold: opt.OutOfFold = None,
    running: opt.RunningOptions,
    as_json: opt.Json = False,
) -> None:
    """Learn to label texts, and print a held-out score.

    Example: lextally train classifier tickets.csv --text text --label label -o tickets.lxt
    """
    started = time.perf_counter()
    from lextally.classify.examples import Examples
    from lextally.classify.job import Job
    from lextally.classify.recipe import Recipe
    from lextally.classify.training import train
    from lextally.io.writing import with_columns, write_table
    from lextally.text.tokenizer import Tokenizer

    job = Job(
        recipe=Recipe(method=method, class_weight=class_weight, max_size=max_size, **features.given()),
        tokenizer=Tokenizer.of(cleaning.value()),
        validation=validation.value(),
        columns=column_names(columns),
        encoder=embedding.encoder,
        vectors=embedding.vectors,
        out_of_fold=out_of_fold is not None,
        report=report is not None,
        memory=running.memory,
        scheduler=running.scheduler,
    )
    rows = job.read(data, reading.value())
    trained = train(job, rows)
    trained.model.save(output)
    if out_of_fold and isinstance(rows, Examples) and rows.table is not None:
        write_table(with_columns(rows.table, trained.out_of_fold(rows)), out_of_fold)
    if report and trained.evaluation is None:
        raise InputError(f"Saved {output}, but no report: the rows are too few or too alike to hold any out.")
    save_report(trained.evaluation, report)
    saved = {"model": output, "size_bytes": output.stat().st_size, "seconds": time.perf_counter() - started}
    accuracy = trained.evaluation and trained.evaluation.accuracy
    emit(trained.model.info() | saved | {"accuracy": accuracy}, as_json, _show_training)


def column_names(columns: opt.ColumnOptions) -> "ColumnNames":
    from lextally.classify.columns import ColumnNames

    return ColumnNames(**{field.name: getattr(columns, field.name) for field in fields(ColumnNames)})


def _accuracy(accuracy: float, interval: Any, several: bool = False) -> str:
    return f"{accuracy:.2%}{' exactly right' * several} (95% interval {interval[0]:.1%} to {interval[1]:.1%})"


def _show_training(summary: dict[str, Any]) -> None:
    say(f"Learned {len(summary['classes']):,} classes from {summary['rows']:,} rows.")
    if held := summary["held_out"]:
        accuracy = _accuracy(held["accuracy"], held["accuracy_interval"], bool(summary["label_separator"]))
        say(
            f"Held-out accuracy: {accuracy} on {held['rows']:,} rows; the commonest answer gets {held['baseline']:.1%}."
        )
        say(f"Held-out macro-F1: {held['macro_f1']:.3f}.")
        if held["min_confidence_for_95"]:
            say(f"With --min-confidence {held['min_confidence_for_95']:g}, 95% of its answers were right.")
    else:
        say("No score: the rows are too few or too alike to hold any out.")
    say(f"Saved {summary['model']} ({format_size(summary['size_bytes'])}) in {summary['seconds']:.1f} s.")


@command(commands)
def compare(
    *,
    paths: Compared,
    output: Differences = None,
    columns: Annotated[opt.ColumnOptions, Only("text", "label")],
    reading: opt.ReadingOptions,
    running: opt.Threads,
    as_json: opt.Json = False,
) -> None:
    """Show where classifiers differ and, given labels, whether one is really better.

    Example: lextally compare old.lxt new.lxt test.csv
    """
    from lextally.api.models import open_model
    from lextally.classify import comparison
    from lextally.classify.model import TextClassifier
    from lextally.io.reading import read_table
    from lextally.io.writing import with_columns, write_table

    *files, data = paths
    if len(files) < 2:
        raise InputError("Give two models or more, and then the data: lextally compare MODEL MODEL DATA")
    names = [file if files.count(file) == 1 else f"{file} ({place})" for place, file in enumerate(files, 1)]
    rows = read_table(data, reading.value())
    models = [open_model(file, TextClassifier).reading(rows, columns.text) for file in files]
    result = comparison.compare(dict(zip(names, models, strict=True)), rows, columns.label)
    if output:
        said = {name: [row.predictions[at] for row in result.differences] for at, name in enumerate(names)}
        write_table(with_columns(rows.take([row.row for row in result.differences]), said), output)
    emit(result, as_json, _show_comparison)


def _show_comparison(result: "Comparison") -> None:
    say(f"The models agree on {result.agreement:.2%} of {result.rows:,} rows.")
    for model in result.models:
        if model.accuracy is not None:
            say(f"{model.model}: accuracy {_accuracy(model.accuracy, model.accuracy_interval)}")
    for pair in result.pairs:
        line = f"{pair.first} and {pair.second} agree on {pair.agreement:.2%}."
        if pair.p_value is not None:
            wins = pair.only_first_right or 0, pair.only_second_right or 0
            better = pair.first if wins[0] > wins[1] else pair.second
            verdict = f"{better} is better" if pair.p_value < 0.05 else "the difference may be chance"
            line += f" Each alone is right on {wins[0]:,} and {wins[1]:,} rows: {verdict} (p = {pair.p_value:.2g})."
        if pair.p_value is not None or len(result.pairs) > 1:
            say(line)
    if shown := result.differences[:_SHOWN_ROWS]:
        say(f"\nThe first {len(shown)} of {len(result.differences):,} rows where they differ (-o writes them all):")
        labelled = bool(result.labelled_rows)
        table(
            ["row", *["label"] * labelled, *(model.model for model in result.models), "text"],
            [[row.row + 1, *[row.label] * labelled, *row.predictions, one_line(row.text, 50)] for row in shown],
        )


def evaluate(
    model: "TextClassifier", data: str, reading: "Reading", columns: opt.ColumnOptions, memory: str | None = None
) -> "Evaluation":
    from lextally.classify.evaluation import evaluate_chunks
    from lextally.io.chunks import Chunks

    return evaluate_chunks(model, Chunks(data, reading, memory), columns.text, columns.label)


def predictor(
    model: "TextClassifier", head: "Table", columns: opt.ColumnOptions, answers: opt.AnswerOptions
) -> "Predictor":
    model = model.reading(head, columns.text)
    return partial(model.predict_table, top_k=answers.top_k, min_confidence=answers.min_confidence)


def show_evaluation(result: "Evaluation") -> None:
    accuracy = _accuracy(result.accuracy, result.accuracy_interval, result.calibration_error is None)
    say(f"Accuracy: {accuracy} on {result.rows:,} rows; the commonest answer gets {result.baseline:.1%}.")
    figures = [f"Macro-F1 {result.macro_f1:.3f}"]
    figures += [f"top-3 accuracy {result.top_3_accuracy:.1%}"] if result.top_3_accuracy is not None else []
    error = result.calibration_error
    say(
        ", ".join([*figures, f"micro-F1 {result.micro_f1:.3f}" if error is None else f"calibration error {error:.3f}"])
        + "."
    )
    if result.rows_in_training:
        seen = f"{'About ' * result.rows_in_training_estimated}{result.rows_in_training:,}"
        say(f"{seen} of these rows were in the training data, which may flatter the score.")
    if result.no_known_words:
        say(f"{result.no_known_words:,} rows have no known word, and got the class priors.")
    scores = result.per_class
    say()
    if len(scores) > _SHOWN_CLASSES:
        say(f"The {_SHOWN_ROWS} weakest of {len(scores):,} classes (--json and --report have them all):")
        scores = sorted(scores, key=lambda score: score.f1)[:_SHOWN_ROWS]
    rows = [
        [one_line(s.label, 50), f"{s.rows:,}", *(f"{x:.3f}" for x in (s.precision, s.recall, s.f1))] for s in scores
    ]
    table(["class", "rows", "precision", "recall", "F1"], rows)
    if result.confusion:
        say()
        _show_confusion(result.labels, result.confusion)
    say()
    rows = [
        [f"{point.min_confidence:.2f}", f"{point.coverage:.1%}", f"{point.accuracy:.1%}"] for point in result.coverage
    ]
    table(["--min-confidence", "answered", "right"], rows)
    if (sure := result.min_confidence_for_95) and sure.min_confidence:
        say(f"For 95% right, use --min-confidence {sure.min_confidence:g}, which answers {sure.coverage:.1%} of rows.")


def _show_confusion(labels: list[str], matrix: list[list[int]]) -> None:
    if len(labels) <= _SHOWN_MATRIX:
        rows = [
            [one_line(name, 24), *(f"{count:,}" for count in row)] for name, row in zip(labels, matrix, strict=True)
        ]
        return table(["true \\ predicted", *(one_line(name, max(80 // len(labels), 6)) for name in labels)], rows)
    cells = [
        (count, a, b)
        for a, row in zip(labels, matrix, strict=True)
        for b, count in zip(labels, row, strict=True)
        if count and a != b
    ]
    worst = sorted(cells, key=lambda cell: -cell[0])[:_SHOWN_ROWS]
    table(["true", "mistaken for", "rows"], [(one_line(a, 45), one_line(b, 45), f"{count:,}") for count, a, b in worst])


def explain(model: "TextClassifier", texts: list[str], label: str | None = None) -> "Explanation | StrongestWords":
    from lextally.classify import explanation
    from lextally.classify.columns import Inputs

    if not texts:
        explanation.check_class(model, label)
        classes = explanation.strongest_words(model).classes
        return explanation.StrongestWords([words for words in classes if label in (None, words.label)])
    names, fields = [*model.columns.text, *model.columns.category], len(model.columns.text)
    if len(texts) > len(names) > 1:
        raise InputError(f"Give one quoted value for each of the model's columns: {', '.join(names)}.")
    cells = [[cell] for cell in ([" ".join(texts)] if len(names) == 1 else texts + [""] * (len(names) - len(texts)))]
    return explanation.explain(model, Inputs(cells[:fields], [[cell.strip()] for (cell,) in cells[fields:]]), label)


def show_explanation(result: Any) -> None:
    if hasattr(result, "classes"):
        for words in result.classes:
            say(words.label)
            say("  for:     " + ", ".join(word.word for word in words.strongest_for))
            say("  against: " + ", ".join(word.word for word in words.strongest_against))
        return
    say(f"Prediction: {result.prediction or '(no label)'} ({result.confidence:.1%})")
    say("Likeliest: " + ", ".join(f"{name} {share:.1%}" for name, share in list(result.probabilities.items())[:3]))
    if result.no_known_words:
        return say("The model knows none of these words, so these are the classes' shares of the training rows.")
    shown, rest = result.words[:_SHOWN_ROWS], result.words[_SHOWN_ROWS:]
    rows = [(one_line(word.word, 40), word.weight) for word in shown]
    rows += [(f"({len(rest):,} other words)", sum(word.weight for word in rest))] if rest else []
    say()
    rows += [("(bias)", result.bias), ("(score)", result.score)]
    table(["word", f"for {result.label}"], [(word, f"{weight:+.3f}") for word, weight in rows])


def demo(folder: Path) -> list[Path]:
    from lextally.classify.columns import ColumnNames
    from lextally.classify.job import Job
    from lextally.classify.training import train
    from lextally.io.reading import Reading
    from lextally.samples import FOLDER

    job = Job(columns=ColumnNames(text=["text"], label="label"))
    model = train(job, job.read(FOLDER / "tickets.csv", Reading())).model
    model.save(folder / "classifier.lxt")
    result = evaluate(model, str(FOLDER / "new_tickets.csv"), Reading(), opt.ColumnOptions())
    save_report(result, folder / "classifier.html")
    return [folder / "classifier.html"]
