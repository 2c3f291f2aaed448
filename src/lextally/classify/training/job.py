"""Everything that the user asks of one training, as the command line and the library both put it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from lextally.classify.data.examples import Examples
from lextally.classify.evaluation.scoring import LabelledRows
from lextally.classify.model.columns import ColumnNames, Columns
from lextally.classify.training.goal import Goal
from lextally.classify.training.methods import METHODS
from lextally.classify.training.recipe import AUTO, Recipe
from lextally.io.columns.embeddings import check_one_source
from lextally.io.tables.table import Table
from lextally.learn.folds import Validation
from lextally.learn.pretrained.embedding import Source, source_settings
from lextally.runtime.errors import InputError, option
from lextally.runtime.results import to_plain
from lextally.text.tokenizer import Tokenizer


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    recipe: Recipe = field(default_factory=Recipe)
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    validation: Validation = field(default_factory=Validation)
    columns: ColumnNames = field(default_factory=ColumnNames)
    goal: Goal = field(default_factory=Goal)
    test: Callable[[Columns, list[str]], LabelledRows] | None = None  # This reads the test rows for a model.
    encoder: Source = None
    vectors: Source = None
    out_of_fold: bool = False  # Hold out every row once, however many there are.
    report: bool = False  # Also quote the held-out mistakes, and measure a learning curve.
    memory: str | int | None = None
    scheduler: Any = None  # This is an address or a Dask client.

    def __post_init__(self) -> None:
        method, column = self.recipe.method, self.columns.embedding
        if not isinstance(column, str | None):
            raise InputError(f"{option('embedding')} names a column. Put the vectors in a table, beside the texts.")
        if column:
            check_one_source(encoder=self.encoder, vectors=self.vectors)
        if self.has_embedding and method != AUTO and not METHODS[method].takes_vectors:
            others = ", ".join(name for name, other in METHODS.items() if other.takes_vectors)
            raise InputError(f"Method {method} counts words and cannot use vectors. Use one of: {AUTO}, {others}.")
        splits = {"holdout": self.validation.holdout, "latest": self.validation.latest, "out_of_fold": self.out_of_fold}
        if self.test is not None and (given := [name for name, value in splits.items() if value]):
            raise InputError(
                f"The score comes from {option('test')} or from {option(given[0])}. Leave out one of them."
            )

    @property
    def has_embedding(self) -> bool:
        return self.encoder is not None or self.vectors is not None or bool(self.columns.embedding)

    @property
    def own_split(self) -> bool:
        """This is true if the user said which rows to hold out."""
        return self.out_of_fold or self.validation != Validation(seed=self.validation.seed)

    @property
    def streams(self) -> bool:
        """Only plain Naive Bayes can learn from sums. Everything else needs each row at hand."""
        recipe = self.recipe
        plain = recipe.term_weighting == "counts" and recipe.class_weight is None and recipe.max_size is None
        return recipe.method == "nb" and plain and not (self.columns.label_separator or self.own_split or self.report)

    def choose_columns(self, table: Table, outside_label: str | None = None) -> Columns:
        return self.columns.choose(table, [self.validation.group, self.validation.latest], outside_label)

    def examples(self, table: Table) -> Examples:
        return Examples.of_table(table, self.choose_columns(table), self.tokenizer)

    def check_local(self) -> None:
        if self.scheduler is not None:
            raise InputError(
                f"Only plain Naive Bayes ({option('method', 'nb')}), from a file, trains on a cluster. "
                f"Leave out {option('scheduler')}."
            )

    def settings(self) -> dict[str, Any]:
        """Return the parameters of a `Classifier` that trains the same model, except those at their default.

        The cleaning is not among them, as the model holds its tokeniser with the word lists themselves.
        """
        settings: dict[str, Any] = {"method": self.recipe.method}
        for group in (self.recipe, self.validation, self.columns, self.goal):
            for setting in fields(group):
                value = getattr(group, setting.name)
                # The reprs are compared because max_df=1 is one row, but max_df=1.0 is all of them.
                if setting.name != "label" and repr(value) != repr(setting.default):
                    settings[setting.name] = value
        settings |= source_settings(encoder=self.encoder, vectors=self.vectors)
        if self.out_of_fold:
            settings["out_of_fold"] = True
        return to_plain(settings)
