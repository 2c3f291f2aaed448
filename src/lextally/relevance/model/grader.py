"""The trained relevance grader: a featurizer, and a stack of regressors for seen queries and for new ones."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from lextally.io.containers import as_table
from lextally.io.modelfile import SavedModel, save_model, saved_size
from lextally.io.tables.table import Table
from lextally.relevance.model.features import FeatureBatch, Featurizer
from lextally.relevance.model.pairs import PairColumns
from lextally.relevance.model.ranker import SearchRanker
from lextally.relevance.model.scale import Scale
from lextally.relevance.model.segments import find_keys
from lextally.relevance.model.stack import Stack, discount_spelling
from lextally.runtime.errors import InputError
from lextally.runtime.results import held_out_score
from lextally.runtime.threads import map_threads

_BLOCK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Graded:
    """Each array has a value for each graded row."""

    scores: np.ndarray
    steps: np.ndarray  # This is the grade's place on the scale.
    query_keys: np.ndarray
    keys: np.ndarray
    seen: np.ndarray  # The training rows had this query.
    trained: np.ndarray  # They had this very row.

    @classmethod
    def concatenate(cls, parts: Sequence["Graded"]) -> "Graded":
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])})


@dataclass(frozen=True, eq=False)
class Grader:
    kind: ClassVar[str] = "relevance"

    columns: PairColumns
    scale: Scale
    featurizer: Featurizer
    unseen: Stack
    seen: Stack | None  # This is None if hardly any training query had several rows.
    about: dict[str, Any]  # This tells how it was trained, and how it scored then.
    ranker: SearchRanker = field(default_factory=SearchRanker)

    def table(self, query: str, fields: Sequence[str]) -> Table:
        """Make a table of one pair. Fields that are left off the end are empty."""
        if len(fields) > len(self.columns.text):
            raise InputError(
                f"This model takes a query and then {', '.join(self.columns.text)}, but {len(fields)} fields were "
                "given. Put each in quotes."
            )
        return as_table(
            {name: [cell] for name, cell in zip_longest(self.columns.names, [query, *fields], fillvalue="")}
        )

    def renamed(self, table: Table, query: str | None, text: Sequence[str] | None) -> Table:
        """Give the model's names to a table's columns, where they go by other names."""
        theirs = self.columns.renamed(query, text).names
        cells = {our: table.column(their) for our, their in zip(self.columns.names, theirs, strict=True)}
        return replace(table, frame=pl.DataFrame(cells))

    def stacks(self, features: FeatureBatch) -> list[tuple[Stack, np.ndarray]]:
        """Return each stack that the batch needs, with the numbers of its rows."""
        if self.seen is None:
            return [(self.unseen, np.arange(len(features.measures)))]
        known = features.similarities.has_neighbours if features.similarities else self._has_query(features)
        shares = [(self.seen, known.nonzero()[0]), (self.unseen, (~known).nonzero()[0])]
        return [(stack, rows) for stack, rows in shares if len(rows)]

    def _has_query(self, features: FeatureBatch) -> np.ndarray:
        return find_keys(self.featurizer.queries, features.batch.pairs.query_keys) >= 0

    def grade_features(self, features: FeatureBatch) -> Graded:
        pairs = features.batch.pairs
        scores, steps = np.zeros(len(pairs)), np.zeros(len(pairs), int)
        for stack, rows in self.stacks(features):
            undiscounted, constants = stack.scores(features, rows, self.scale), self.featurizer.constants
            scores[rows] = discount_spelling(undiscounted, features.unconfirmed[rows], self.scale, constants)
            steps[rows] = stack.thresholds.searchsorted(scores[rows])
        return Graded(
            scores=scores,
            steps=steps,
            query_keys=pairs.query_keys,
            keys=pairs.keys,
            seen=self._has_query(features),
            trained=find_keys(self.featurizer.trained, pairs.keys) >= 0,
        )

    def grade(self, table: Table, main: np.ndarray | None = None) -> Graded:
        """`main` has the vectors of the main fields, if an index holds them already."""
        if len(table) <= _BLOCK_ROWS:
            return self.grade_features(self.featurizer(table, main))
        blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, len(table), _BLOCK_ROWS)]
        parts = map_threads(lambda rows: self.grade(table.take(rows), None if main is None else main[rows]), blocks)
        return Graded.concatenate(parts)

    def predict_table(
        self, table: Table, query: str | None = None, text: Sequence[str] | None = None, main: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        graded = self.grade(self.renamed(table, query, text) if query or text else table, main)
        return {"prediction": self.scale.predictions(graded.scores, graded.steps), "score": graded.scores.round(6)}

    def describe(self) -> str:
        """Describe the grader in a few words, for a report."""
        kind = "a baseline grader" if self.about["method"] == "baseline" else "a grader"
        words = f"{kind} of {' and '.join(self.columns.text)}, trained on {self.about['rows']:,} rows"
        return f"{words} with {self.featurizer.embedding_source}" if self.featurizer.embedding else words

    def info(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            **asdict(self.columns),
            "grades": self.scale.names,
            "continuous": self.scale.continuous,
            "cleaning": list(self.featurizer.tokenizer.steps),
            "embedding": self.featurizer.embedding_source,
            "queries": len(self.featurizer.queries),
            **self.about,
        }

    def _to_saved(self) -> tuple[str, dict[str, Any], dict[str, np.ndarray]]:
        meta, arrays = self.featurizer.to_saved()
        meta |= {"columns": asdict(self.columns), "scale": asdict(self.scale), "about": self.about}
        arrays |= self.unseen.to_saved("unseen") | (self.seen.to_saved("seen") if self.seen else {})
        ranker, judged = self.ranker.to_saved()
        return self.kind, meta | ranker, arrays | judged

    def size(self) -> int:
        return saved_size(*self._to_saved())

    def save(self, path: str | Path) -> None:
        save_model(path, *self._to_saved())

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Grader":
        with saved.checking():
            featurizer, scale = Featurizer.from_saved(saved), Scale.from_meta(saved.meta["scale"])
            named = saved.meta["columns"]
            columns = PairColumns(query=named["query"], text=tuple(named["text"]), grade=named["grade"])
            saved.require(sorted(columns.names) == sorted(featurizer.names), "its columns differ")
            layout, neighbours = featurizer.layout(), len(featurizer.neighbours or ())
            return cls(
                columns=columns,
                scale=scale,
                featurizer=featurizer,
                unseen=Stack.from_saved(saved, "unseen", layout, neighbours, scale),
                seen=Stack.from_saved(saved, "seen", layout, neighbours, scale) if saved.has("seen.ridge") else None,
                about=_in_present_shape(saved.meta["about"], featurizer),
                ranker=SearchRanker.from_saved(saved),
            )


def _in_present_shape(about: dict[str, Any], featurizer: Featurizer) -> dict[str, Any]:
    """Convert the facts of format 1, whose `held_out` is a sentence with the scores beside it, and has no settings."""
    if not isinstance(about["held_out"], str):
        return dict(about)
    kappas = {name: about[name] for name in ("kappa_seen", "kappa_unseen") if name in about}
    method = about["held_out"]
    held_out = held_out_score(
        metric="kappa",
        score=next(iter(kappas.values()), None),
        interval=None,
        baseline=0.0,
        rows=about["rows"] if "fold" in method else int(method.split()[0].replace(",", "")),
        method=method,
        **kappas,
    )
    settings = {"method": about["method"]}
    if featurizer.embedding:
        meta = featurizer.embedding.to_saved()[0]
        parts = [meta["encoder"], meta["vectors"]] if meta["kind"] == "both" else [meta]
        settings |= {part["kind"]: part["source"] for part in parts}
    return {"method": about["method"], "rows": about["rows"], "held_out": held_out, "settings": settings}
