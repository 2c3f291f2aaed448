"""Grid search for the library."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lextally.api.base import carries_warnings
from lextally.api.classifier import Classifier
from lextally.api.labelled import is_labelled_file, read_examples
from lextally.classify.tuning import search as tuning
from lextally.classify.tuning.grid import Grid
from lextally.io.reading import Reading
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning


@carries_warnings
def tune(
    X: Any,
    y: Any = None,
    grid: Mapping[str, Any] | str | Path | None = None,
    *,
    cleaning: Cleaning | str | None = None,
    text: str | Sequence[str] | None = None,
    category: str | Sequence[str] | None = None,
    weight: str | None = None,
    holdout: float | None = None,
    group: str | None = None,
    latest: str | None = None,
    dates: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    **fixed: Any,
) -> tuning.Tuning:
    """Cross-validate a grid of classifier settings beside plain training, and refit the winner.

    Parameters
    ----------
    X, y : texts and labels, a table or a file
        The training rows, as for `Classifier.fit`. Each row has one label.
    grid : dict, str or Path, optional
        A TOML file, or a dict like `{"ngrams": ["1", "1-2"], "svm": {"C": [0.1, 1]}}`. The default tries every method.
    cleaning : Cleaning or str, optional
        The cleaning that every setting starts from.
    text, category, weight : str, optional
        The columns of a table, as for `Classifier`. `text` and `category` may be lists.
    holdout, group, latest, dates : optional
        The rows to hold out, as for `Classifier`. The default is five stratified folds.
    seed : int, default=0
        The seed of the folds.
    threads, memory, scheduler : optional
        The most threads and memory to use, and a Dask address or client, as for `Classifier`.
    **fixed
        A keyword such as `method="svm"` or `min_df=2` fixes that axis.

    Returns
    -------
    Tuning
        Every trial and the held-out score. Its `model` is the winner, as a fitted `Classifier`.
    """
    settings = Grid.of(grid, fixed, Cleaning.of(cleaning))
    columns: dict[str, Any] = {"text": text, "category": category, "weight": weight}
    validation: dict[str, Any] = {"holdout": holdout, "group": group, "latest": latest, "dates": dates, "seed": seed}
    estimator = Classifier(cleaning=cleaning, threads=threads, memory=memory, **columns, **validation)
    job = replace(estimator._job(y if isinstance(y, str) else None), scheduler=scheduler)
    with use_threads(threads):
        if is_labelled_file(X, y):
            result = tuning.tune_file(job, settings, os.fspath(X), Reading())
        else:
            result = tuning.tune(job, settings, partial(read_examples, data=X, y=y))
    winner = Classifier.from_model(result.model).set_params(threads=threads, memory=memory)
    return replace(result, model=winner.set_params(cleaning=result.winner.cleaning))
