"""The recipe: what the user asks of a classifier's features and learner."""

from collections.abc import Mapping
from dataclasses import dataclass

from lextally.classify.model.blocks import WEIGHTINGS
from lextally.classify.training.methods import METHODS
from lextally.counts.features import check_ngrams
from lextally.counts.weighting import Limits
from lextally.learn.naive_bayes import check_alpha
from lextally.runtime.errors import InputError, check_choice, option
from lextally.runtime.sizes import parse_size

AUTO = "auto"  # This blends the methods, on the features of NBSVM and on character n-grams.


def check_cost(cost: float) -> None:
    if not 1e-8 <= cost <= 1e8:
        raise InputError(f"C must be from 1e-8 to 1e8, not {cost}. Most texts want between 0.1 and 10.")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The fields are parameters of `Classifier`. None leaves a choice to the method, and the properties make it."""

    method: str = AUTO
    ngram_range: tuple[int, int] | str | int | None = None
    min_df: float | None = None
    max_df: float = 1.0
    max_features: int | None = None
    weighting: str | None = None
    alpha: float | None = None
    C: float | None = None
    class_weight: str | Mapping[str, float] | None = None
    length: bool = False
    max_size: int | str | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, (AUTO, *METHODS))
        check_choice("weighting", self.term_weighting, WEIGHTINGS)
        if self.ngram_range is not None:
            object.__setattr__(self, "ngram_range", check_ngrams(self.ngram_range))
        object.__setattr__(self, "max_size", self.most_bytes)
        self.limits()
        for name, check in (("alpha", check_alpha), ("C", check_cost)):
            if (value := getattr(self, name)) is not None:
                self._check_taken(name)
                check(value)
        if self.class_weight not in (None, "balanced") and not isinstance(self.class_weight, Mapping):
            raise InputError(f"class_weight is 'balanced' or a dict from label to weight, not {self.class_weight!r}.")

    def _check_taken(self, name: str) -> None:
        if self.method != AUTO and name not in METHODS[self.method].parameters:
            raise InputError(
                f"{option(name)} does not apply to {option('method', self.method)}, "
                f"which takes {option(METHODS[self.method].parameter)}."
            )

    @property
    def _features_of(self) -> str:
        return "nbsvm" if self.method == AUTO else self.method

    @property
    def ngrams(self) -> tuple[int, int]:
        return check_ngrams(self.ngram_range or METHODS[self._features_of].ngrams)

    @property
    def term_weighting(self) -> str:
        return self.weighting or METHODS[self._features_of].weighting

    @property
    def marks_ends(self) -> bool:
        return METHODS[self._features_of].marks_ends and self.ngrams[1] > 1

    @property
    def most_bytes(self) -> int | None:
        return None if self.max_size is None else parse_size(self.max_size)

    def limits(self, min_df: float = 1) -> Limits:
        """Return the user's limits, with this `min_df` if they set none."""
        return Limits(min_df if self.min_df is None else self.min_df, self.max_df, self.max_features)
