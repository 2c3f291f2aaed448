"""`lt.tune`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lextally.api.classifier import Classifier
from lextally.api.labelled import read_examples
from lextally.classify import tuning
from lextally.classify.grid import Grid
from lextally.counts.features import check_ngrams
from lextally.io.reading import Reading
from lextally.runtime.threads import use_threads
from lextally.text.cleaning import Cleaning


def tune(
    data: Any,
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
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    **fixed: Any,
) -> tuning.Tuning:
    """Cross-validate a grid of classifier settings. The result's `model` is the best one, as a fitted `Classifier`.

    `data` and `y` are as for `Classifier.fit`. `grid` is a TOML file, or a dict like
    `{"ngrams": ["1", "1-2"], "svm": {"C": [0.1, 1]}}`. A keyword such as `method="svm"` or `min_df=2` fixes that axis.
    """
    settings = Grid.of(grid, fixed, Cleaning.of(cleaning))
    columns: dict[str, Any] = {"text": text, "category": category, "weight": weight}
    validation: dict[str, Any] = {"holdout": holdout, "group": group, "latest": latest, "seed": seed}
    estimator = Classifier(cleaning=cleaning, threads=threads, memory=memory, **columns, **validation)
    by_name = y is None or isinstance(y, str)
    job = replace(estimator._job(y if by_name else None), scheduler=scheduler)
    with use_threads(threads):
        if isinstance(data, str | os.PathLike) and by_name:
            result = tuning.tune_file(job, settings, os.fspath(data), Reading())
        else:
            result = tuning.tune(job, settings, partial(read_examples, data=data, y=y))
    best = result.best.setting
    estimator.set_params(
        cleaning=settings.cleaning_for(best),
        ngram_range=check_ngrams(best["ngrams"]),
        **{axis: value for axis, value in best.items() if axis not in ("clean", "stop_words", "ngrams")},
    )
    estimator._adopt(result.model)
    return replace(result, model=estimator)
