"""Commands of the classify job."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lextally.cli import options as opt
from lextally.cli.command import Only, command
from lextally.cli.output import emit, one_line, save_report, say, table
from lextally.runtime.errors import InputError
from lextally.runtime.sizes import format_size
from lextally.runtime.wording import counted

if TYPE_CHECKING:
    from lextally.api.models import Predictor
    from lextally.classify.evaluation.figures import Evaluation
    from lextally.classify.model.classifier import TextClassifier
    from lextally.classify.model.columns import ColumnNames, Inputs
    from lextally.classify.model.explanation import Explanation, StrongestWords
    from lextally.io.chunks import Chunks
    from lextally.io.reading import Reading
    from lextally.io.tables.table import Table
    from lextally.label.pool.step import PoolOptions

commands = typer.Typer()
train = typer.Typer()

Method = Annotated[str, typer.Option("--method", metavar="M", help="auto, nb, svm, logistic or nbsvm.")]
TestData = Annotated[
    str | None,
    opt.INPUT,
    opt.flag("Validation", "--test", "DATA", "Score and calibrate on these rows; never learn them."),
]
TrainingColumns = Annotated[
    opt.LabelledColumnOptions, Only("text", "label", "category", "embedding", "weight", "label_separator")
]

SHARED_OPTIONS = frozenset({"text", "label", "embedding", "top_k", "min_confidence"})

_SHOWN_CLASSES, _SHOWN_MATRIX, _SHOWN_ROWS = 30, 12, 12
_ROWS_FOR_SCRIPT = 1000
ENGLISH_ENCODER = "intfloat/e5-small-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_NO_COLUMNS = opt.ColumnOptions()


@dataclass(frozen=True)
class DecisionOptions:
    """These options move the thresholds between classes."""

    precision: Annotated[
        float | None, opt.flag("Decisions", "--precision", "P", "Of two classes, the precision to reach.")
    ] = None
    recall: Annotated[float | None, opt.flag("Decisions", "--recall", "R", "Of two classes, the recall to reach.")] = (
        None
    )
    positive: Annotated[
        str | None, opt.flag("Decisions", "--positive", "LABEL", "The class that they are for. Default: the rare one.")
    ] = None
    macro_f1: Annotated[
        bool, opt.flag("Decisions", "--macro-f1", None, "Trade accuracy for the smaller classes, by thresholds.")
    ] = False
    class_weight: Annotated[
        str | None, opt.flag("Decisions", "--class-weight", "balanced", "Weigh rare classes up.")
    ] = None


@dataclass(frozen=True)
class ScoringOptions:
    """These options name other rows to score on, or a file for each row's held-out answer."""

    test: TestData = None
    out_of_fold: opt.OutOfFold = None


@dataclass(frozen=True)
class FewLabelsOptions:
    unlabelled: Annotated[
        str | None, opt.INPUT, opt.flag("Few labels", "--unlabelled", "DATA", "Also learn from these rows' texts.")
    ] = None
    classes: opt.Classes = None
    distil: Annotated[
        bool, opt.flag("Few labels", "--distil", None, "Let the encoder teach a model that runs without it.")
    ] = False

    def value(self, data: list[str], reading: "Reading") -> "PoolOptions":
        from lextally.io.reading import read_table
        from lextally.label.classes import as_classes
        from lextally.label.pool.step import PoolOptions
        from lextally.label.sheet.sheet_file import vectors_file

        return PoolOptions(
            unlabelled=None if self.unlabelled is None else read_table(self.unlabelled, reading),
            classes=as_classes(self.classes),
            distil=self.distil,
            cache=vectors_file(Path(data[0])),
        )


@command(train, "classifier")
def train_classifier(
    *,
    data: opt.ManyData,
    output: opt.ModelOutput,
    method: Method = "auto",
    max_size: opt.MaxSize = None,
    report: opt.Report = None,
    columns: TrainingColumns,
    reading: opt.ReadingOptions,
    cleaning: opt.CleaningOptions,
    features: opt.FeatureOptions,
    decisions: DecisionOptions,
    pretrained: opt.EmbeddingOptions,
    few_labels: FewLabelsOptions,
    validation: opt.ValidationOptions,
    scoring: ScoringOptions,
    running: opt.RunningOptions,
    as_json: opt.Json = False,
) -> None:
    """Learn to label texts, and print a held-out score.

    Example: lextally train classifier tickets.csv --text text --label label -o tickets.lxt
    """
    started = time.perf_counter()
    from lextally.classify.data.examples import Examples
    from lextally.classify.evaluation.scoring import LabelledRows
    from lextally.classify.training.goal import Goal
    from lextally.classify.training.job import Job
    from lextally.classify.training.pipeline import train
    from lextally.classify.training.recipe import Recipe
    from lextally.io.names import name_source
    from lextally.io.writing import with_columns, write_table
    from lextally.label.pool.step import set_pool_apart
    from lextally.label.rows import read_rows
    from lextally.text.tokenizer import Tokenizer

    test, out_of_fold = scoring.test, scoring.out_of_fold
    job = Job(
        recipe=Recipe(method=method, class_weight=decisions.class_weight, max_size=max_size, **features.given()),
        tokenizer=Tokenizer.of(cleaning.value()),
        validation=validation.value(),
        columns=column_names(columns),
        goal=Goal(**{field.name: getattr(decisions, field.name) for field in fields(Goal)}),
        test=None if test is None else partial(LabelledRows.of_file, test, replace(reading, sample=None).value()),
        encoder=pretrained.encoder,
        vectors=pretrained.vectors,
        out_of_fold=out_of_fold is not None,
        report=report is not None,
        memory=running.memory,
        scheduler=running.scheduler,
    )
    options = few_labels.value(data, reading.value())
    job, rows, pool = set_pool_apart(job, read_rows(job, data, reading.value(), options.classes), options)
    trained = train(job, rows, pool)
    trained.model.save(output)
    if out_of_fold and isinstance(rows, Examples) and rows.table is not None:
        write_table(with_columns(rows.table, trained.out_of_fold(rows)), out_of_fold, like=rows.table)
    if (result := trained.evaluation) is not None:
        source = name_source([test]) if test else name_source(data, reading.sample)
        save_report(replace(result, source=source), report, output)
    elif report:
        raise InputError(f"Saved {output}, but no report: the rows are too few or too alike to hold any out.")
    saved = {"model": output, "size_bytes": output.stat().st_size, "seconds": time.perf_counter() - started}
    figures = {
        "accuracy": result and result.accuracy,
        "rare_classes": result.rare_classes if result else [],
        "missed_classes": result.missed_classes if result else [],
        "trade_off": result and result.trade_off,
        "positive_class": result and result.score_of(result.positive),
    }
    advice = None
    if method == "auto" and isinstance(rows, Examples) and not (trained.model.has_vectors or options.distil):
        advice = _encoder_advice(rows.inputs, job.tokenizer.language)
    emit(trained.model.info() | saved | figures, as_json, partial(_show_training, result, advice))


def _encoder_advice(inputs: "Inputs", language: str) -> str:
    """Name the recommended encoder. Texts in the Latin script are taken for English, unless `language` says not."""
    import polars as pl

    texts = pl.Series(inputs.take(slice(None, None, len(inputs) // _ROWS_FOR_SCRIPT + 1)).joined()).str.head(200)
    latin, letters = (int(texts.str.count_matches(pattern).sum()) for pattern in (r"\p{Latin}", r"\p{L}"))
    if language == "en" and latin >= 0.7 * letters:
        return f"An encoder often adds accuracy. For English: --encoder {ENGLISH_ENCODER}"
    return f"An encoder often adds accuracy. For many languages: --encoder {MULTILINGUAL_ENCODER}"


def column_names(columns: opt.ColumnOptions) -> "ColumnNames":
    from lextally.classify.model.columns import ColumnNames

    return ColumnNames(**{field.name: getattr(columns, field.name) for field in fields(ColumnNames)})


def accuracy_with_interval(accuracy: float, interval: Sequence[float], several: bool = False) -> str:
    what = " exactly right" if several else ""
    return f"{accuracy:.2%}{what} (95% interval {_span(interval)})"


def _span(interval: Sequence[float]) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}"


def _accuracy_line(result: "Evaluation") -> str:
    accuracy = accuracy_with_interval(result.accuracy, result.accuracy_interval, result.model.columns.multi_label)
    return f"{accuracy} on {result.rows:,} rows; the commonest answer gets {result.baseline:.1%}."


def _show_training(result: "Evaluation | None", advice: str | None, summary: dict[str, Any]) -> None:
    from lextally.classify.evaluation.missed import describe_missed

    say(f"Learned {len(summary['classes']):,} classes from {summary['rows']:,} rows.")
    if (pool := summary.get("pool")) and pool["used"]:
        say(f"Also learned from {pool['rows']:,} unlabelled texts.")
    elif pool:
        say(f"Left out {pool['rows']:,} unlabelled texts: with them, fewer held-out rows were right.")
    if result is None:
        say("No score: the rows, or those of each class, are too few or too alike to hold any out.")
    else:
        rows = "Held-out" if result.held_out else "Test"
        _show_leading_classes(result, f"{rows} rows of ")
        say(f"{rows} accuracy: {_accuracy_line(result)}")
        say(f"{rows} macro-F1: {result.macro_f1:.3f}.")
        _show_other_figures(result)
        for sentence in describe_missed(result):
            say(sentence)
        sure = result.min_confidence_for_95
        if sure and sure.min_confidence and result.model.decision.class_thresholds is None:
            say(f"With --min-confidence {sure.min_confidence:g}, 95% of its answers were right.")
    if advice:
        say(advice)
    say(f"Saved {summary['model']} ({format_size(summary['size_bytes'])}) in {summary['seconds']:.1f} s.")


def _show_leading_classes(result: "Evaluation", opening: str) -> None:
    """Print the precision and recall of the classes that accuracy would hide, or that a threshold was set for."""
    scores = result.leading_classes()
    for score in scores[:_SHOWN_ROWS]:
        precision = f"precision {score.precision:.1%} (95% interval {_span(score.precision_interval)})"
        figures = f"{precision}, recall {score.recall:.1%} ({_span(score.recall_interval)}), F1 {score.f1:.3f}"
        say(f"{opening}{one_line(score.label, 50)!r} ({score.rows:,}): {figures}.")
    if scores[_SHOWN_ROWS:]:
        say(f"--json and --report have the other {len(scores) - _SHOWN_ROWS:,} rare classes.")
    if (threshold := result.model.positive_threshold) is not None and result.positive is not None:
        say(f"It answers {one_line(result.positive, 50)!r} from a probability of {threshold:.3g}.")


def _show_other_figures(result: "Evaluation") -> None:
    if result.positive is not None and (score := result.score_of(result.positive)):
        say(
            f"For {one_line(result.positive, 50)!r}: ROC-AUC {result.roc_auc:.3f} (chance 0.5), average precision "
            f"{result.average_precision:.3f} (chance {score.rows / result.rows:.3f})."
        )
    if result.mean_absolute_error is not None:
        kappa = "undefined" if result.kappa is None else f"{result.kappa:.3f}"
        say(
            f"As a scale: quadratic kappa {kappa}, mean absolute error {result.mean_absolute_error:.3f}; "
            f"always the median gets {result.baseline_absolute_error:.3f}."
        )


def _with_embedding(model: "TextClassifier", column: str | None) -> "TextClassifier":
    """Read the vectors from this column, if one is named, and not from the one that the model was trained with."""
    if column and not model.columns.embedding:
        raise InputError("This model was trained without --embedding, so it reads no vectors. Leave that option out.")
    return replace(model, columns=replace(model.columns, embedding=column)) if column else model


def evaluate(
    model: "TextClassifier", data: str, reading: "Reading", columns: opt.ColumnOptions, memory: str | None = None
) -> "Evaluation":
    from lextally.classify.evaluation.scoring import evaluate_chunks
    from lextally.io.chunks import Chunks

    model = _with_embedding(model, columns.embedding)
    return evaluate_chunks(model, Chunks(data, reading, memory), columns.text, columns.label)


def predictor(
    model: "TextClassifier", chunks: "Chunks", columns: opt.ColumnOptions, answers: opt.AnswerOptions
) -> "Predictor":
    from lextally.classify.model.predictor import TablePredictor

    model = _with_embedding(model, columns.embedding)
    return TablePredictor(model.reading(chunks.head, columns.text), answers.top_k, answers.min_confidence)


def show_evaluation(result: "Evaluation") -> None:
    _show_leading_classes(result, "Rows of ")
    say(f"Accuracy: {_accuracy_line(result)}")
    figures = [f"Macro-F1 {result.macro_f1:.3f}"]
    if result.top_3_accuracy is not None:
        figures.append(f"top-3 accuracy {result.top_3_accuracy:.1%}")
    if (error := result.calibration_error) is None:
        figures.append(f"micro-F1 {result.micro_f1:.3f}")
    else:
        figures.append(f"calibration error {error:.3f} (chance alone gives {result.chance_calibration_error:.3f})")
    say(", ".join(figures) + ".")
    _show_other_figures(result)
    if result.no_known_words:
        say(f"{counted(result.no_known_words, 'row has', 'rows have')} no known word, and got the class priors.")
    scores = [score for score in result.per_class if score.rows]
    say()
    if len(scores) > _SHOWN_CLASSES:
        say(f"The {_SHOWN_ROWS} weakest of {len(scores):,} classes (--json and --report have them all):")
        scores = sorted(scores, key=lambda score: score.f1)[:_SHOWN_ROWS]
    rows = [
        [one_line(s.label, 50), f"{s.rows:,}", f"{s.precision:.3f}", f"{s.recall:.3f}", f"{s.f1:.3f}"] for s in scores
    ]
    table(["class", "rows", "precision", "recall", "F1"], rows)
    _show_confusion(result)
    say()
    rows = [
        [f"{point.min_confidence:.2f}", f"{point.coverage:.1%}", f"{point.accuracy:.1%}"] for point in result.coverage
    ]
    table(["--min-confidence", "answered", "right"], rows)
    if (sure := result.min_confidence_for_95) and sure.min_confidence:
        say(f"For 95% right, use --min-confidence {sure.min_confidence:g}, which answers {sure.coverage:.1%} of rows.")


def _show_confusion(result: "Evaluation") -> None:
    labels = result.labels
    if result.confusion and len(labels) <= _SHOWN_MATRIX:
        say()
        names = heads = [one_line(name, 50) for name in labels]
        if sum(map(len, names)) > 70:  # The names would not fit as headings, so the columns go by number.
            heads = [str(number) for number in range(1, len(names) + 1)]
            names = [f"{number}. {name}" for number, name in zip(heads, names, strict=True)]
        rows = zip(names, result.confusion, strict=True)
        table(["true \\ predicted", *heads], [[name, *(f"{count:,}" for count in row)] for name, row in rows])
    elif pairs := result.most_confused[:_SHOWN_ROWS]:
        say()
        table(
            ["true", "mistaken for", "rows"],
            [(one_line(pair.label, 45), one_line(pair.prediction, 45), f"{pair.rows:,}") for pair in pairs],
        )


def explain(
    model: "TextClassifier",
    texts: list[str],
    label: str | None = None,
    data: "Table | None" = None,
    columns: opt.ColumnOptions = _NO_COLUMNS,
) -> "Explanation | StrongestWords":
    from lextally.classify.model import explanation

    if not texts:
        if data is not None:
            raise InputError("--data lists the rows that are most like a text. Give the text too.")
        explanation.check_class(model, label)
        classes = explanation.strongest_words(model).classes
        return explanation.StrongestWords([words for words in classes if label in (None, words.label)])
    names = model.columns.names
    if len(texts) > len(names) > 1:
        raise InputError(f"Give one quoted value for each of the model's columns: {', '.join(names)}.")
    cells = [" ".join(texts)] if len(names) == 1 else texts + [""] * (len(names) - len(texts))
    inputs = model.columns.typed_inputs([[cell] for cell in cells])
    if data is None:
        return explanation.explain(model, inputs, label)
    from lextally.classify.evaluation.scoring import LabelledRows
    from lextally.classify.evaluation.similar import explain_with_rows

    found = model.columns.labelled_in(data, model.classes, columns.text, columns.label)
    return explain_with_rows(model, inputs, label, LabelledRows.of_table(data, found))


def show_explanation(result: "Explanation | StrongestWords") -> None:
    from lextally.classify.evaluation.similar import ExplanationWithRows
    from lextally.classify.model.explanation import StrongestWords

    if isinstance(result, StrongestWords):
        for words in result.classes:
            say(words.label)
            say("  for:     " + ", ".join(word.word for word in words.strongest_for))
            say("  against: " + ", ".join(word.word for word in words.strongest_against))
        return
    _show_words(result)
    if isinstance(result, ExplanationWithRows):
        say("\nThe most similar rows:" if result.similar_rows else "\nNo row shares a known word with this text.")
        rows = [(r.place, f"{r.similarity:.2f}", one_line(r.label, 40), one_line(r.text)) for r in result.similar_rows]
        if rows:
            table(["where", "similarity", "label", "text"], rows)


def _show_words(result: "Explanation") -> None:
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
    from lextally.classify.model.columns import ColumnNames
    from lextally.classify.training.job import Job
    from lextally.classify.training.pipeline import train
    from lextally.io.reading import Reading, read_table
    from lextally.samples import FOLDER

    job = Job(columns=ColumnNames(text=["text"], label="label"))
    model = train(job, job.examples(read_table(FOLDER / "tickets.csv"))).model
    model.save(folder / "classifier.lxt")
    result = evaluate(model, str(FOLDER / "new_tickets.csv"), Reading(), opt.ColumnOptions())
    save_report(result, folder / "classifier.html")
    return [folder / "classifier.html"]
