"""Opening a saved model of any kind, and predicting a whole file with it. Nothing here imports scikit-learn."""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from lextally.io.atomic import check_outputs
from lextally.io.chunks import Chunks
from lextally.io.modelfile import read_model
from lextally.io.table import Table
from lextally.io.writing import table_writer, with_columns
from lextally.runtime.errors import InputError

# For each kind of model: its plain class, and the estimator around it.
_KINDS = {
    "classifier": ("classify.model.TextClassifier", "api.classifier.Classifier"),
    "relevance": ("relevance.model.Grader", "api.relevance.RelevanceModel"),
    "nextword": ("nextword.model.WordModel", "api.nextword.NextWordModel"),
}


def _find(name: str) -> Any:
    module, _, member = name.rpartition(".")
    return getattr(import_module(f"lextally.{module}"), member)


def open_model(path: str | Path, kinds: Collection[str] = _KINDS) -> Any:
    """The plain model in a file, which must be of one of these kinds."""
    saved = read_model(path)
    if saved.kind not in _KINDS:
        raise InputError(f"{path} holds a kind of model that this version lacks: {saved.kind!r}. Upgrade lextally.")
    if saved.kind not in kinds:
        wanted = " or ".join(f"`lextally train {kind}`" for kind in kinds)
        raise InputError(f"{path} is a {saved.kind} model. This needs one from {wanted}.")
    return _find(_KINDS[saved.kind][0]).from_saved(saved)


def load(path: str | Path) -> Any:
    """Open a saved model as a fitted `Classifier`, `RelevanceModel` or `NextWordModel`."""
    model = open_model(path)
    return _find(_KINDS[model.kind][1]).from_model(model)


def _predicted(table: Table, model: Any, options: dict[str, Any]) -> pl.DataFrame:
    return with_columns(table, model.predict_table(table, **options))


def write_predictions(model: Any, chunks: Chunks, output: str | Path | None, **options: Any) -> int:
    """Write each row with its prediction, a chunk at a time, and return the number of rows."""
    check_outputs([output], [chunks.source])
    model, rows = model.reading(chunks.head, options.pop("text", None)) if model.kind == "classifier" else model, 0
    with table_writer(output) as write:
        for frame in chunks.map("Predicting", _predicted, model, options):
            write(frame)
            rows += frame.height
    return rows
