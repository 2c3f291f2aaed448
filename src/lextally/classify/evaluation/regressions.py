"""What a new classifier does worse than an old one on the same labelled rows."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.io.columns.labels import split_labels
from lextally.learn.metrics import bonferroni_factor, mcnemar, precision_recall_f1

# The tests are two-sided and only a fall counts, so the overall test and the classes' tests each risk half of this.
LEVEL = 0.05

# With several labels to a row, every retraining moves each label's threshold, which trades recall for precision.
# So the F1 must also fall by more than these shares of itself, which is more than retraining costs it.
_LABEL_TOLERANCE, _OVERALL_TOLERANCE = 0.25, 0.05


@dataclass(frozen=True)
class WorseClass:
    """A class of which the second model finds fewer rows. `p_value` allows for the number of classes."""

    label: str
    rows: int
    first_recall: float
    second_recall: float
    p_value: float
    missing: bool  # The second model lacks the class altogether, so it counts as worse whatever the p-value.


def one_row_per_label(cells: pl.Series, separator: str | None) -> pl.DataFrame:
    """List each label in these cells with the number of its `row`."""
    labels = split_labels(cells, separator) if separator else cells
    frame = labels.to_frame("label").with_row_index("row")
    return frame.explode("label", empty_as_null=False) if separator else frame


@dataclass(frozen=True, eq=False)
class MarkedAnswers:
    """One model's answers, marked against the true labels. Both frames come from `one_row_per_label`."""

    classes: list[str]
    said: pl.DataFrame
    truth: pl.DataFrame
    found: np.ndarray  # This marks the true labels that the model gave.

    @classmethod
    def of(cls, classes: list[str], said: pl.DataFrame, truth: pl.DataFrame) -> "MarkedAnswers":
        joined = truth.join(said.with_columns(found=True), on=["row", "label"], how="left", maintain_order="left")
        return cls(classes, said, truth, joined["found"].is_not_null().to_numpy())

    @property
    def micro_f1(self) -> float:
        return precision_recall_f1(int(self.found.sum()), len(self.truth), len(self.said))[2]

    def row_scores(self, f1: float, rows: int) -> np.ndarray:
        """Give each row's part in a micro-F1 near `f1`, to first order: a right label adds and a wrong one costs."""
        hits = np.bincount(self.truth["row"].to_numpy()[self.found], minlength=rows)
        return 2 * hits - f1 * np.bincount(self.said["row"].to_numpy(), minlength=rows)


def is_worse_overall(old: MarkedAnswers, new: MarkedAnswers, groups: np.ndarray, multi_label: bool) -> bool:
    """Tell whether micro-F1 fell beyond chance. With one label to a row, that is the accuracy."""
    if new.micro_f1 >= old.micro_f1 * (1 - _OVERALL_TOLERANCE * multi_label):
        return False
    f1 = (old.micro_f1 + new.micro_f1) / 2
    return mcnemar(old.row_scores(f1, len(groups)), new.row_scores(f1, len(groups)), groups) < LEVEL


def worse_classes(old: MarkedAnswers, new: MarkedAnswers, groups: np.ndarray, multi_label: bool) -> list[WorseClass]:
    """List the classes whose recall fell beyond chance, the largest fall first."""
    frame = old.truth.with_columns(old=old.found, new=new.found, group=groups[old.truth["row"].to_numpy()])
    classes = {
        label: [part[name].to_numpy() for name in ("old", "new", "group")] for (label,), part in frame.group_by("label")
    }
    # A class's p-value would be least if the old model had won every row on which the two differ.
    least = [mcnemar(before | after, before & after, keys) for before, after, keys in classes.values()]
    factor = bonferroni_factor(np.array(least), LEVEL)
    old_answers, new_answers = Counter(old.said["label"]), Counter(new.said["label"])
    known, worse = set(new.classes), []
    for label, (before, after, keys) in classes.items():
        _, old_recall, old_f1 = precision_recall_f1(int(before.sum()), len(keys), old_answers[label])
        _, new_recall, new_f1 = precision_recall_f1(int(after.sum()), len(keys), new_answers[label])
        if new_recall >= old_recall or (multi_label and new_f1 >= old_f1 * (1 - _LABEL_TOLERANCE)):
            continue
        p_value = min(factor * mcnemar(before, after, keys), 1.0)
        if (missing := label not in known) or p_value < LEVEL:
            worse.append(WorseClass(label, len(keys), old_recall, new_recall, p_value, missing))
    return sorted(worse, key=lambda each: (each.second_recall - each.first_recall, each.label))
