"""`lt.compare`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from lextally.api.base import carries_warnings
from lextally.api.classifier import Classifier
from lextally.api.labelled import label_series
from lextally.api.models import open_model
from lextally.classify.evaluation import comparison
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import Columns
from lextally.io.containers import as_table
from lextally.runtime.errors import InputError


@carries_warnings
def compare(models: Sequence[Any] | Mapping[str, Any], data: Any, labels: Any = None) -> comparison.Comparison:
    """Compare classifiers on the same texts.

    Parameters
    ----------
    models : list or dict
        Two or more fitted classifiers or their files. A dict gives them names.
    data : list of str, table or path
        The texts.
    labels : array-like of shape (n_rows,) or str, optional
        The true labels, or their column's name. By default, the models' label column is read if it is there.

    Returns
    -------
    Comparison
        Where the models differ and, given labels, whether one is really better. Its `worse` is true if the last
        model is worse than the first, overall or for any class.
    """
    if isinstance(models, Classifier | str | os.PathLike):
        raise InputError("compare takes a list of two models or more, and then the data.")
    named = models if isinstance(models, Mapping) else {f"model {n}": model for n, model in enumerate(models, 1)}
    table, plain = as_table(data), {}
    for name, model in named.items():
        if not isinstance(model, Classifier | str | os.PathLike):
            raise InputError(f"compare takes classifiers or their files, not a {type(model).__name__}.")
        opened = model.fitted if isinstance(model, Classifier) else open_model(os.fspath(model), TextClassifier)
        plain[name] = opened.reading(table)
    if labels is None or isinstance(labels, str):
        return comparison.compare(plain, table, labels)
    first = next((model.columns for model in plain.values()), Columns())
    return comparison.compare(plain, table, label_series(labels, len(table), first.label_separator, first.positions)[0])
