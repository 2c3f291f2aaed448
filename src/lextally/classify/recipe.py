"""What the user asks of a classifier. None leaves a choice to the method."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lextally.counts.features import check_ngrams
from lextally.counts.weighting import Limits
from lextally.learn.naive_bayes import check_alpha
from lextally.runtime.errors import InputError, check_choice
from lextally.runtime.sizes import parse_size

METHODS = ("auto", "nb", "svm", "logistic", "nbsvm")
WEIGHTINGS = ("counts", "binary", "tfidf")


def check_cost(cost: float) -> None:
    if not 1e-8 <= cost <= 1e8:
        raise InputError(f"C must be from 1e-8 to 1e8, not {cost}. Most texts want between 0.1 and 10.")


@dataclass(frozen=True)
class Recipe:
    method: str = "auto"
    ngrams: Any = None
    min_df: float | None = None
    max_df: float = 1.0
    max_features: int | None = None
    weighting: str | None = None
    alpha: float | None = None
    C: float | None = None
    class_weight: str | Mapping[str, float] | None = None
    length: bool = False
    max_size: Any = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        counting = self.method == "nb"
        ngrams = self.ngrams if self.ngrams is not None else 1 if counting else (1, 2)
        object.__setattr__(self, "ngrams", check_ngrams(ngrams))
        object.__setattr__(self, "weighting", self.weighting or ("counts" if counting else "tfidf"))
        object.__setattr__(self, "max_size", None if self.max_size is None else parse_size(self.max_size))
        check_choice("weighting", self.weighting, WEIGHTINGS)
        self.limits()
        if self.alpha is not None:
            check_alpha(self.alpha)
        if self.C is not None:
            check_cost(self.C)
        if self.class_weight not in (None, "balanced") and not isinstance(self.class_weight, Mapping):
            raise InputError(f"class_weight is 'balanced' or a dict from label to weight, not {self.class_weight!r}.")

    def limits(self, min_df: int = 1) -> Limits:
        """The user's limits, with this `min_df` if they set none."""
        return Limits(min_df if self.min_df is None else self.min_df, self.max_df, self.max_features)

    @property
    def marks_ends(self) -> bool:
        """Whether a text's first and last words are features of their own."""
        return self.method in ("auto", "nbsvm") and self.ngrams[1] > 1
