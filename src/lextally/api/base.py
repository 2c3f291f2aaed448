"""What the estimators share."""

from copy import copy
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from lextally.api.models import Model
from lextally.runtime.results import HeldOutScore, Result

M = TypeVar("M", bound=Model)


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

    def _adopt(self, model: M) -> None:
        """Become this model's estimator, with the score that it remembers. `fit` may have a fuller one to put there."""
        remembered = model.about["held_out"]
        self.model_ = model
        self.held_out_ = HeldOutScore(**remembered) if remembered else None

    @property
    def fitted(self) -> M:
        if "model_" not in self.__dict__:  # Asked first, because scikit-learn's check takes longer than a prediction.
            check_is_fitted(self, "model_")
        return self.model_

    def save(self, path: str | Path) -> None:
        """Write the model as one file, which `lt.load` and every command can open."""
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
