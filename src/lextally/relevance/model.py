"""The trained relevance grader."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lextally.io.containers import as_table
from lextally.io.modelfile import SavedModel, save_model, saved_size
from lextally.io.table import Table
from lextally.relevance.features import Features, Featurizer
from lextally.relevance.ratings import Columns
from lextally.relevance.scale import Scale
from lextally.relevance.stack import Stack
from lextally.relevance.terms import find_keys
from lextally.runtime.errors import InputError
from lextally.runtime.threads import map_threads

_BLOCK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Graded:
    scores: np.ndarray
    steps: np.ndarray
    query_keys: np.ndarray
    keys: np.ndarray
    seen: np.ndarray  # Whether the training rows had the query...
    trained: np.ndarray  # ...or the very row.

    @classmethod
    def concatenate(cls, parts: Sequence["Graded"]) -> "Graded":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True, eq=False)
class Grader:
    kind: ClassVar[str] = "relevance"

    columns: Columns
    scale: Scale
    featurizer: Featurizer
    unseen: Stack
    seen: Stack | None  # None if hardly any training query had several rows.
    about: dict[str, Any]  # How it was trained, and how it scored then.

    def table(self, query: str, fields: Sequence[str]) -> Table:
        """One pair as a table. Fields left off the end are empty."""
        if len(fields) > len(self.columns.text):
            raise InputError(
                f"This model takes a query and then {', '.join(self.columns.text)}, but {len(fields)} fields were "
                "given. Put each in quotes."
            )
        cells = [query, *fields, *[""] * len(self.columns.text)]
        names = self.columns.query, *self.columns.text
        return as_table({name: [cell] for name, cell in zip(names, cells, strict=False)})

    def renamed(self, table: Table, query: str | None, text: Sequence[str] | None) -> Table:
        """A table whose columns go by other names, under the model's names."""
        if text and len(text) != len(self.columns.text):
            raise InputError(f"This model needs a --text for each of: {', '.join(self.columns.text)}.")
        ours, theirs = (
            [self.columns.query, *self.columns.text],
            [query or self.columns.query, *(text or self.columns.text)],
        )
        cells = {our: table.column(their) for our, their in zip(ours, theirs, strict=True)}
        return replace(table, frame=as_table(cells).frame)

    def stacks(self, features: Features) -> list[tuple[Stack, np.ndarray]]:
        """Each expert that is needed, with its rows."""
        if self.seen is None:
            return [(self.unseen, np.arange(len(features.measures)))]
        known = self._knows(features) if features.similarity is None else features.similarity.has_neighbours
        return [
            (stack, np.flatnonzero(rows)) for stack, rows in ((self.seen, known), (self.unseen, ~known)) if rows.any()
        ]

    def _knows(self, features: Features) -> np.ndarray:
        return find_keys(self.featurizer.queries, features.batch.pairs.query_keys) >= 0

    def grade_features(self, features: Features) -> Graded:
        pairs = features.batch.pairs
        scores, steps = np.zeros(len(pairs)), np.zeros(len(pairs), int)
        for stack, rows in self.stacks(features):
            scores[rows] = stack.scores(features, rows, self.scale)
            steps[rows] = stack.blend.steps(scores[rows])
        trained = find_keys(self.featurizer.trained, pairs.keys) >= 0
        return Graded(scores, steps, pairs.query_keys, pairs.keys, self._knows(features), trained)

    def grade(self, table: Table) -> Graded:
        def grade_block(start: int) -> Graded:
            return self.grade_features(self.featurizer(table.take(slice(start, start + _BLOCK_ROWS))))

        return Graded.concatenate(map_threads(grade_block, range(0, max(len(table), 1), _BLOCK_ROWS)))

    def predict_table(
        self, table: Table, query: str | None = None, text: Sequence[str] | None = None
    ) -> dict[str, np.ndarray]:
        graded = self.grade(self.renamed(table, query, text) if query or text else table)
        return {"prediction": self.scale.predictions(graded.scores, graded.steps), "score": graded.scores.round(6)}

    def info(self) -> dict[str, Any]:
        embedding = self.featurizer.embedding
        return {
            "kind": self.kind,
            **asdict(self.columns),
            "grades": self.scale.names,
            "continuous": self.scale.continuous,
            "cleaning": list(self.featurizer.tokenizer.steps),
            "embedding": embedding.to_saved()[0]["source"] if embedding else None,
            "queries": len(self.featurizer.queries),
            **self.about,
        }

    def _to_saved(self) -> tuple[str, dict[str, Any], dict[str, np.ndarray]]:
        meta, arrays = self.featurizer.to_saved()
        meta |= {"columns": asdict(self.columns), "scale": asdict(self.scale), "about": self.about}
        arrays |= self.unseen.to_saved("unseen") | (self.seen.to_saved("seen") if self.seen else {})
        return self.kind, meta, arrays

    def size(self) -> int:
        return saved_size(*self._to_saved())

    def save(self, path: str | Path) -> None:
        save_model(path, *self._to_saved())

    @classmethod
    def from_saved(cls, saved: SavedModel) -> "Grader":
        with saved.checking():
            featurizer, scale, named = (
                Featurizer.from_saved(saved),
                Scale.from_meta(saved.meta["scale"]),
                saved.meta["columns"],
            )
            columns = Columns(named["query"], tuple(named["text"]), named["grade"])
            saved.require(sorted([columns.query, *columns.text]) == sorted(featurizer.names), "its columns differ")
            layout, neighbours = featurizer.layout(), len(featurizer.neighbours or ())
            unseen = Stack.from_saved(saved, "unseen", layout, neighbours, scale)
            seen = Stack.from_saved(saved, "seen", layout, neighbours, scale) if saved.has("seen.ridge") else None
            return cls(columns, scale, featurizer, unseen, seen, dict(saved.meta["about"]))
