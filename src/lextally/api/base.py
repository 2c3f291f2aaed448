"""What the estimators share."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from pathlib import Path
from typing import Any, Generic, ParamSpec, Self, TypeVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from lextally.api.models import Model
from lextally.runtime.notices import keeping_warnings
from lextally.runtime.results import HeldOutScore, Result

M = TypeVar("M", bound=Model)
P = ParamSpec("P")
R = TypeVar("R")


def carries_warnings(call: Callable[P, R]) -> Callable[P, R]:
    """Put the notices that a call raises in the `warnings` of its result or, after `fit`, of `held_out_`."""

    @wraps(call)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        with keeping_warnings() as warnings:
            made: Any = call(*args, **kwargs)
        if isinstance(made, Result):
            made = made.noting(warnings=warnings, model_file=getattr(args[0], "_file", None) if args else None)
        elif made.held_out_ is not None:
            made.held_out_ = made.held_out_.noting(warnings=warnings)
        return made

    return run


class TakesText(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


class ModelEstimator(TakesText, Generic[M]):
    """A scikit-learn shell around a job's plain model, which `fit` leaves in `model_`."""

    model_: M
    held_out_: Result | None
    _file: str | Path | None = None  # Reports name the file that the model was loaded from.

    def _adopt(self, model: M) -> None:
        """Become this model's estimator, with the score that it remembers. `fit` may have a fuller one to put there."""
        remembered = model.about["held_out"]
        self.model_, self._file = model, None
        self.held_out_ = HeldOutScore(**remembered) if remembered else None

    @property
    def fitted(self) -> M:
        if "model_" not in self.__dict__:  # scikit-learn's own check takes longer than a prediction.
            check_is_fitted(self, "model_")
        return self.model_

    def save(self, path: str | Path) -> None:
        """Write the model as one file, which `lt.load` and every command can open.

        Parameters
        ----------
        path : str or Path
            The file, by custom named `.lxt`. It appears whole or not at all.
        """
        self.fitted.save(path)

    def __sklearn_clone__(self) -> Self:
        """Clones share a Dask client, which cannot be copied."""
        clone = BaseEstimator.__sklearn_clone__(copy(self))  # The copy has only the client's address.
        if hasattr(self, "scheduler"):
            clone.scheduler = self.scheduler
        return clone

    def __getstate__(self) -> dict[str, Any]:
        """A Dask client holds sockets, so a pickle has its scheduler's address instead."""
        state = dict(super().__getstate__())
        if not isinstance(state.get("scheduler"), str | None):
            state["scheduler"] = state["scheduler"].scheduler.address
        return state
