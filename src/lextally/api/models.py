"""The kinds of model: opening any of them, and predicting a whole file. Nothing here imports scikit-learn."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar, overload, runtime_checkable

from lextally.io.safety.guard import check_outputs
from lextally.runtime.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from lextally.io.chunks import Chunks
    from lextally.io.modelfile import SavedModel
    from lextally.io.tables.table import Table
    from lextally.learn.pretrained.embedding import Source


class Model(Protocol):
    """A job's plain, trained model."""

    kind: ClassVar[str]

    @property
    def about(self) -> dict[str, Any]:
        """How it was trained (`settings`, `rows`) and how it scored (`held_out`)."""

    def info(self) -> dict[str, Any]: ...

    def save(self, path: str | Path) -> None: ...

    @classmethod
    def from_saved(cls, saved: "SavedModel") -> Self: ...


@dataclass(frozen=True)
class Kind:
    """Where a kind of model has its part in each interface. They are names, so that a job imports only what it uses."""

    model: str  # This is the plain `Model`.
    estimator: str  # The library uses this `ModelEstimator`.
    commands: str  # The command line uses this module, which follows `ModelCommands`.
    service: str  # The web app uses this `Service`.


KINDS = {
    "classifier": Kind(
        model="lextally.classify.model.classifier:TextClassifier",
        estimator="lextally.api.classifier:Classifier",
        commands="lextally.cli.classify",
        service="lextally.web.classifier:ClassifierService",
    ),
    "relevance": Kind(
        model="lextally.relevance.model.grader:Grader",
        estimator="lextally.api.relevance:RelevanceModel",
        commands="lextally.cli.relevance",
        service="lextally.web.relevance:RelevanceService",
    ),
    "nextword": Kind(
        model="lextally.nextword.adaptable:AdaptableModel",
        estimator="lextally.api.nextword:NextWordModel",
        commands="lextally.cli.nextword",
        service="lextally.web.nextword:NextWordService",
    ),
}

M = TypeVar("M", bound=Model)
Predictor = Callable[["Table"], Mapping[str, Any]]  # It gives the columns to add. A cluster must pickle it.


@runtime_checkable
class Reviewer(Protocol):
    """A `Predictor` that has something to say of a whole file, from counts that add up over its chunks."""

    def count(self, columns: Mapping[str, Any]) -> Counter[str]: ...

    def review(self, counts: Counter[str]) -> None: ...


@overload
def open_model(path: str | Path, *, share: bool = True) -> Model: ...
@overload
def open_model(path: str | Path, wanted: type[M]) -> M: ...
def open_model(path: str | Path, wanted: type[Model] | None = None, *, share: bool = True) -> Model:
    """The plain model in a file, which must be of the `wanted` class if one is given."""
    from lextally.io.modelfile import read_model

    saved = read_model(path, share)
    if saved.kind == "index":
        raise InputError(f"{path} is the index of a catalogue, and not a model. Give it where a catalogue goes.")
    if saved.kind not in KINDS:
        raise InputError(f"{path} holds a kind of model that this version lacks: {saved.kind!r}. Upgrade lextally.")
    if wanted is not None and saved.kind != wanted.kind:
        raise InputError(f"{path} is a {saved.kind} model. This needs one from `lextally train {wanted.kind}`.")
    return resolve_name(KINDS[saved.kind].model).from_saved(saved)


def load(path: str | Path, encoder: "Source" = None) -> Any:
    """Open a saved model as a fitted `Classifier`, `RelevanceModel` or `NextWordModel`.

    Parameters
    ----------
    path : str or Path
        A model file, from `save` or from `lextally train`.
    encoder : object, str or Path, optional
        The object with `encode(texts)` that the model was trained with, or the folder that its encoder is now in.
        Another encoder is refused.

    Returns
    -------
    Classifier, RelevanceModel or NextWordModel
        The estimator, with the settings that it was trained with.
    """
    model = open_model(path)
    if encoder is not None:
        model = _with_encoder(model, encoder)
    estimator = resolve_name(KINDS[model.kind].estimator).from_model(model)
    if hasattr(encoder, "encode") and not isinstance(encoder, str):
        estimator.encoder = encoder
    estimator._file = path
    return estimator


def _with_encoder(model: Any, encoder: "Source") -> Any:
    from lextally.learn.pretrained.embedding import with_encoder

    if hasattr(model, "featurizer"):
        return replace(model, featurizer=_with_encoder(model.featurizer, encoder))
    return replace(model, embedding=with_encoder(getattr(model, "embedding", None), encoder))


def write_predictions(predict: Predictor, chunks: "Chunks", output: str | Path | None) -> int:
    """Write each row with its prediction, a chunk at a time, and return the number of rows."""
    from lextally.io.writing import table_writer

    check_outputs([output], chunks.sources)
    rows, counts = 0, Counter[str]()
    with table_writer(output, like=chunks.head) as write:
        for frame, chunk_counts in chunks.map("Predicting", _predicted, predict):
            write(frame)
            rows += frame.height
            counts += chunk_counts
    if isinstance(predict, Reviewer):
        predict.review(counts)
    return rows


def _predicted(table: "Table", predict: Predictor) -> tuple["pl.DataFrame", Counter[str]]:
    from lextally.io.writing import with_columns

    columns = predict(table)
    return with_columns(table, columns), predict.count(columns) if isinstance(predict, Reviewer) else Counter()
