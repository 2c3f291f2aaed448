"""Counting right and wrong answers. Tallies of chunks add up, so a file of any size is scored in the same memory."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from lextally.classify.data.labels import Labels
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import Inputs
from lextally.classify.model.decision import Answers, class_names, log_odds
from lextally.runtime.results import NOT_IN_JSON

BINS = 1500  # Hundredths and fifteenths both fall on the edges of this many bins of confidence.
_MISTAKES = 20

# This is kept for each row. The last two fields are filled only if there are two classes.
OUTCOME = np.dtype([("right", bool), ("positive", bool), ("log_odds", float)])


@dataclass(frozen=True, kw_only=True)
class Mistake:
    row: int  # This counts from 0, among the rows that were read.
    place: str  # This says where a person finds the row in the file.
    text: str
    label: str
    prediction: str
    confidence: float
    inputs: Inputs = field(repr=False, compare=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True, eq=False)
class Quotable:
    """The scored rows as they came in, from which mistakes are quoted."""

    inputs: Inputs
    rows: np.ndarray  # These are their numbers among all rows that were read.
    row_name: Callable[[int], str] | None = None


def _histogram(confidence: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Bin rows by confidence. The three rows of the result count rows, count right answers and sum the confidence.

    The confidence is in whole millionths, which add up alike however a file is split into chunks.
    """
    bins = (confidence * BINS).astype(np.intp).clip(max=BINS - 1)
    return np.array([np.bincount(bins, weights, BINS) for weights in (None, right, np.rint(confidence * 1e6))])


@dataclass(frozen=True, eq=False, kw_only=True)
class AnswerTally:
    pairs: Counter[tuple[str, str]]  # A key is (true, predicted). With several labels, "" stands for an absent one.
    truths: Counter[str]  # This counts rows by their true label or labels.
    by_confidence: np.ndarray
    by_trust: np.ndarray  # This histogram has very unfamiliar rows at 0, as `min_confidence` sees them.
    counts: Counter[str]  # This counts rows "read", "seen" in training, right in the "top_3" or with "no_known_words".
    mistakes: list[Mistake]
    outcomes: np.ndarray

    @classmethod
    def of(
        cls, model: TextClassifier, answers: Answers, labels: Labels, quotable: Quotable | None = None
    ) -> "AnswerTally":
        labels = labels.after(model.classes)
        counts = Counter(no_known_words=int(answers.unknown.sum()))
        outcomes = np.zeros(len(labels), OUTCOME)
        if labels.multi_label:
            chosen = np.pad(answers.chosen, ((0, 0), (0, len(labels.classes) - len(model.classes))))
            outcomes["right"], pairs = (chosen == labels.targets).all(axis=1), _pairs_of_several(labels, chosen)
            truths = Counter(class_names(labels.targets, labels.classes, model.columns.label_separator))
        else:
            outcomes["right"], pairs = answers.chosen == labels.codes, count_pairs(labels, answers.chosen)
            truths = Counter(dict(zip(labels.classes, labels.sizes().tolist(), strict=True)))
            counts["top_3"] = _in_top_3(answers.probabilities, labels.codes)
        if (positive := model.positive) is not None:
            outcomes["positive"] = labels.codes == positive
            outcomes["log_odds"] = log_odds(answers.probabilities, positive, 1 - positive)
        right = outcomes["right"]
        return cls(
            pairs=pairs,
            truths=truths,
            by_confidence=_histogram(answers.confidence, right),
            by_trust=_histogram(answers.trust, right),
            counts=counts,
            mistakes=_worst_mistakes(model, answers, labels, right, quotable) if quotable else [],
            outcomes=outcomes,
        )

    @property
    def rows(self) -> int:
        return int(self.by_confidence[0].sum())

    def __add__(self, other: "AnswerTally") -> "AnswerTally":
        later = [replace(mistake, row=mistake.row + self.counts["read"]) for mistake in other.mistakes]
        return AnswerTally(
            pairs=self.pairs + other.pairs,
            truths=self.truths + other.truths,
            by_confidence=self.by_confidence + other.by_confidence,
            by_trust=self.by_trust + other.by_trust,
            counts=self.counts + other.counts,
            mistakes=sorted(self.mistakes + later, key=lambda mistake: -mistake.confidence)[:_MISTAKES],
            outcomes=np.concatenate([self.outcomes, other.outcomes]),
        )


def count_pairs(labels: Labels, chosen: np.ndarray) -> Counter[tuple[str, str]]:
    """Count the rows for each pair of true and predicted label."""
    names = labels.classes
    cells, rows = np.unique(labels.codes.astype(np.int64) * len(names) + chosen, return_counts=True)
    pairs = [(names[cell // len(names)], names[cell % len(names)]) for cell in cells.tolist()]
    return Counter(dict(zip(pairs, rows.tolist(), strict=True)))


def _pairs_of_several(labels: Labels, chosen: np.ndarray) -> Counter[tuple[str, str]]:
    pairs = Counter[tuple[str, str]]()
    for name, true, said in zip(labels.classes, labels.targets.T, chosen.T, strict=True):
        pairs[name, name] = int((true & said).sum())
        pairs[name, ""] = int((true & ~said).sum())
        pairs["", name] = int((said & ~true).sum())
    return pairs


def _in_top_3(probabilities: np.ndarray, codes: np.ndarray) -> int:
    learned = codes < probabilities.shape[1]
    own = probabilities[np.arange(len(codes)), np.where(learned, codes, 0)]
    return int(np.count_nonzero(learned & ((probabilities > own[:, None]).sum(axis=1) < 3)))


def _worst_mistakes(
    model: TextClassifier, answers: Answers, labels: Labels, right: np.ndarray, quotable: Quotable
) -> list[Mistake]:
    confidence, separator, wrong = answers.confidence, model.columns.label_separator, np.flatnonzero(~right)
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")[:_MISTAKES]]
    truths = class_names(labels.targets[worst] if separator else labels.codes[worst], labels.classes, separator)
    predictions = class_names(answers.chosen[worst], model.classes, separator)
    quoted = [(int(quotable.rows[at]), quotable.inputs.row(at)) for at in worst.tolist()]
    return [
        Mistake(
            row=row,
            place=quotable.row_name(row) if quotable.row_name else f"row {row + 1}",
            text=inputs.joined()[0],
            label=truths[rank],
            prediction=predictions[rank],
            confidence=float(confidence[worst[rank]]),
            inputs=inputs,
        )
        for rank, (row, inputs) in enumerate(quoted)
    ]
