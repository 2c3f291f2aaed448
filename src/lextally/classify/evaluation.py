"""Scoring a classifier. Tallies of chunks add up, so a file of any size is scored in the same memory."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from lextally.classify.columns import Columns, Inputs, as_learned
from lextally.classify.decision import Answers
from lextally.classify.explanation import explain, strongest_words
from lextally.classify.labels import Labels, listed
from lextally.classify.model import TextClassifier
from lextally.counts.hashes import row_hashes
from lextally.io.chunks import Chunks
from lextally.io.table import Table
from lextally.learn.metrics import wilson_interval
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice
from lextally.runtime.results import NOT_IN_JSON, Result, held_out_score

_BINS, _CALIBRATION_BINS = 1500, 15
_MISTAKES = 20
_MOST_CLASSES_IN_MATRIX = 1000
_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_WANTED_ACCURACY, _LEAST_ANSWERED = 0.95, 20


@dataclass(frozen=True)
class ClassScore:
    label: str
    rows: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Band:
    """Rows of like confidence, and how often they are right."""

    confidence: float
    accuracy: float
    rows: int


@dataclass(frozen=True)
class Coverage:
    """Under `--min-confidence`, the share of rows that get an answer, and the share of those that are right."""

    min_confidence: float
    coverage: float
    accuracy: float


@dataclass(frozen=True)
class Mistake:
    row: int
    text: str
    label: str
    prediction: str
    confidence: float
    inputs: Inputs = field(repr=False, compare=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class Evaluation(Result):
    """With several labels to a row, `accuracy` is the share of rows with exactly the right labels."""

    page: ClassVar[str] = "classifier"

    rows: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    baseline: float
    macro_f1: float
    micro_f1: float
    top_3_accuracy: float | None
    calibration_error: float | None
    min_confidence_for_95: Coverage | None
    rows_in_training: int | None
    rows_in_training_estimated: bool
    no_known_words: int
    held_out: bool
    labels: list[str]
    per_class: list[ClassScore] = field(repr=False)
    confusion: list[list[int]] | None = field(repr=False)
    calibration: list[Band] = field(repr=False)
    coverage: list[Coverage] = field(repr=False)
    mistakes: list[Mistake] = field(repr=False)
    learning_curve: list[list[float]] = field(repr=False)
    model: TextClassifier = field(repr=False, compare=False, metadata=NOT_IN_JSON)

    def summary(self, method: str) -> dict[str, Any]:
        """What a model remembers of its held-out score."""
        sure = self.min_confidence_for_95
        return held_out_score(
            metric="accuracy",
            score=self.accuracy,
            interval=self.accuracy_interval,
            baseline=self.baseline,
            rows=self.rows,
            method=method,
            accuracy=self.accuracy,
            macro_f1=self.macro_f1,
            accuracy_interval=self.accuracy_interval,
            min_confidence_for_95=sure and sure.min_confidence,
        )

    def marked(self, mistake: Mistake) -> list[tuple[str, float]]:
        """The start of a mistake's text in pieces, with weights on those that did most to decide the prediction."""
        label = None if self.model.columns.label_separator else mistake.prediction
        whole, pieces, room = explain(self.model, mistake.inputs, label).pieces, [], 500
        least = max((abs(weight) for _, weight in whole), default=0) / 4
        for piece, weight in whole:
            pieces.append((piece if len(piece) <= room else piece[:room] + "…", weight * (abs(weight) >= least)))
            if (room := room - len(piece)) < 0:
                break
        return pieces

    def strongest_words(self) -> Any:
        return strongest_words(self.model, 8).classes


@dataclass(frozen=True, eq=False)
class Tally:
    pairs: Counter[tuple[str, str]]  # True and predicted label. Of several labels, "" stands for the one not there.
    answers: Counter[str]  # Rows by their true label or labels.
    bins: np.ndarray  # By confidence: the rows, those that are right, and their summed confidence.
    counts: Counter[str]
    mistakes: list[Mistake]

    @classmethod
    def of(
        cls, model: TextClassifier, answers: Answers, labels: Labels, inputs: Any = None, places: Any = None
    ) -> "Tally":
        """Given the rows' `inputs` and their `places` in the data, it keeps the most confident mistakes."""
        known, separator = set(model.classes), model.columns.label_separator
        names = [*model.classes, *(name for name in labels.classes if name not in known)]
        labels, confidence = labels.among(names), answers.confidence
        counts = Counter(no_known_words=int(answers.unknown.sum()))
        truth = replace(answers, chosen=labels.targets if separator else labels.codes)
        if separator:
            chosen = np.pad(answers.chosen, ((0, 0), (0, len(names) - len(known))))
            right, pairs = (chosen == labels.targets).all(axis=1), Counter[tuple[str, str]]()
            for name, true, said in zip(names, labels.targets.T, chosen.T, strict=True):
                cells = {(name, name): true & said, (name, ""): true & ~said, ("", name): said & ~true}
                pairs.update({pair: int(rows.sum()) for pair, rows in cells.items()})
            sizes = Counter(truth.names(names, separator))
        else:
            right = answers.chosen == labels.codes
            codes, times = np.unique(labels.codes.astype(np.int64) * len(names) + answers.chosen, return_counts=True)
            found = zip(*(part.tolist() for part in (*np.divmod(codes, len(names)), times)), strict=True)
            pairs = Counter({(names[true], names[said]): rows for true, said, rows in found})
            sizes = Counter(dict(zip(names, labels.sizes().tolist(), strict=True)))
            own = answers.probabilities[np.arange(len(labels)), labels.codes.clip(max=len(known) - 1)]
            above = (answers.probabilities > own[:, None]).sum(axis=1)
            counts["top_3"] = int(((above < 3) & (labels.codes < len(known))).sum())
        band = (confidence * _BINS).astype(np.intp).clip(max=_BINS - 1)
        # Whole millionths add up alike, however the rows are cut into chunks.
        bins = np.array([np.bincount(band, part, _BINS) for part in (None, right, np.rint(confidence * 1e6))])
        mistakes = []
        if inputs is not None:
            wrong = np.flatnonzero(~right)
            rows = wrong[np.argsort(-confidence[wrong], kind="stable")[:_MISTAKES]]
            true = replace(truth, chosen=truth.chosen[rows]).names(names, separator)
            said = replace(answers, chosen=answers.chosen[rows]).names(model.classes, separator)
            for at, row in enumerate(rows.tolist()):
                one = inputs.take(slice(row, row + 1))
                one = Inputs([[column[0]] for column in one.texts], [[column[0]] for column in one.categories])
                mistakes.append(
                    Mistake(int(places[row]), one.joined()[0], true[at], said[at], float(confidence[row]), one)
                )
        return cls(pairs, sizes, bins, counts, mistakes)

    def __add__(self, other: "Tally") -> "Tally":
        later = [replace(mistake, row=mistake.row + self.counts["read"]) for mistake in other.mistakes]
        mistakes = sorted(self.mistakes + later, key=lambda mistake: -mistake.confidence)[:_MISTAKES]
        sums = self.pairs + other.pairs, self.answers + other.answers, self.bins + other.bins
        return Tally(*sums, self.counts + other.counts, mistakes)

    def evaluation(self, model: TextClassifier, *, held_out: bool = False) -> Evaluation:
        rows, right = int(self.bins[0].sum()), int(self.bins[1].sum())
        true, said = Counter[str](), Counter[str]()
        for (label, prediction), count in self.pairs.items():
            true[label] += count
            said[prediction] += count
        names = [*model.classes, *sorted(set(+true) - {"", *model.classes})]
        hits = {name: self.pairs[name, name] for name in names}
        per_class = [
            ClassScore(
                name,
                true[name],
                _share(hit, said[name]),
                _share(hit, true[name]),
                _share(2 * hit, true[name] + said[name]),
            )
            for name, hit in hits.items()
            if true[name] or said[name]
        ]
        single = not model.columns.label_separator
        bands = self.bins.reshape(3, _CALIBRATION_BINS, -1).sum(axis=2) * [[1], [1], [1e-6]]
        answered, correct = np.cumsum(self.bins[:2, ::-1], axis=1)[:, ::-1]

        def coverage(threshold: float) -> Coverage:
            at = round(threshold * _BINS)
            return Coverage(threshold, float(answered[at] / rows), _share(correct[at], answered[at]))

        hundredths = slice(None, None, _BINS // 100)
        sure = np.flatnonzero(((correct >= _WANTED_ACCURACY * answered) & (answered >= _LEAST_ANSWERED))[hundredths])
        return Evaluation(
            rows=rows,
            accuracy=right / rows,
            accuracy_interval=wilson_interval(right, rows),
            baseline=max(self.answers.values()) / rows,
            macro_f1=sum(score.f1 for score in per_class) / max(len(per_class), 1),
            micro_f1=_share(2 * sum(hits.values()), sum(true[name] + said[name] for name in names)),
            top_3_accuracy=self.counts["top_3"] / rows if single and len(model.classes) > 3 else None,
            calibration_error=float(np.abs(bands[1] - bands[2]).sum() / rows) if single else None,
            min_confidence_for_95=coverage(int(sure[0]) / 100) if len(sure) else None,
            rows_in_training=None if held_out else min(round(self.counts["seen"] / model.fingerprints.share), rows),
            rows_in_training_estimated=model.fingerprints.share < 1 and not held_out,
            no_known_words=self.counts["no_known_words"],
            held_out=held_out,
            labels=names,
            per_class=per_class,
            confusion=self._matrix(names) if single and len(names) <= _MOST_CLASSES_IN_MATRIX else None,
            calibration=[Band(c / n, r / n, int(n)) for n, r, c in bands.T.tolist() if n] if single else [],
            coverage=[point for point in map(coverage, _THRESHOLDS) if point.coverage],
            mistakes=self.mistakes,
            learning_curve=model.about.get("learning_curve", []),
            model=model,
        )

    def _matrix(self, names: list[str]) -> list[list[int]]:
        numbers = {name: number for number, name in enumerate(names)}
        matrix = [[0] * len(names) for _ in names]
        for (label, prediction), count in self.pairs.items():
            matrix[numbers[label]][numbers[prediction]] = count
        return matrix


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def evaluate_chunks(
    model: TextClassifier, chunks: Chunks, text: Sequence[str] | None = None, label: str | None = None
) -> Evaluation:
    columns = model.columns.labelled_in(chunks.head, model.classes, text, label)
    return evaluate(model, chunks.map("Scoring", _tally_table, model, columns))


def _tally_table(table: Table, model: TextClassifier, columns: Columns) -> Tally:
    return tally_rows(model, columns.inputs(table), table.labels(columns.label))


def tally_rows(model: TextClassifier, inputs: Inputs, names: pl.Series) -> Tally:
    """Rows without a label are left out, unless a row may have several."""
    tallies, start, names = [], 0, as_learned(names, model.classes)
    for batch in model.batches(inputs):
        read, separator = len(batch), model.columns.label_separator
        labels, places = Labels.read(names.slice(start, read), model.columns), np.arange(read)
        if not separator and len(labels.rows) < read:
            places = labels.rows
            batch, labels = batch.take(places), labels.take(np.isin(np.arange(read), places))
        tokens = model.tokenise(batch)
        tallies.append(Tally.of(model, model.answer(batch, tokens), labels, batch, places))
        tallies[-1].counts.update(read=read, seen=model.fingerprints.count_in(row_hashes(tokens)))
        start += read
    return sum(tallies[1:], tallies[0])


def evaluate(model: TextClassifier, tallies: Iterable[Tally]) -> Evaluation:
    chunks = iter(tallies)
    total = sum(chunks, next(chunks))
    rows = int(total.bins[0].sum())
    if not any(+total.answers):
        raise InputError("No row has a label to score against. To label rows, use `lextally predict`.")
    if rows < total.counts["read"]:
        notice(f"Left out {total.counts['read'] - rows:,} of {total.counts['read']:,} rows: no label.")
    evaluation = total.evaluation(model)
    if new := evaluation.labels[len(model.classes) :]:
        notice(f"The model never learned {listed(new)}. Those rows count as mistakes.")
    return evaluation
