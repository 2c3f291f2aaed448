"""The library's labeller, which adds a review list and a scikit-learn estimator to the active learner."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from lextally.classify.data.asked import ASKED, SKIPPED
from lextally.classify.evaluation.figures import Evaluation
from lextally.io.tables.cells import cell_text
from lextally.label.choosing import labeller
from lextally.label.review import ReviewedRow, find_rows, rank_suspects
from lextally.label.sheet.answers import AnswerLog, cell_of
from lextally.label.sheet.merging import Answer
from lextally.learn.pretrained.embedding import source_settings
from lextally.runtime.errors import check_choice
from lextally.runtime.results import to_plain

if TYPE_CHECKING:
    from lextally.api.classifier import Classifier


class Labeller(labeller.ActiveLearner):
    __doc__ = labeller.ActiveLearner.__doc__

    def review(
        self, label: Any = None, search: str = "", order: str = "newest", *, skipped: bool = False
    ) -> list[ReviewedRow]:
        """List the answers, so that they can be checked. `answer` corrects them.

        Parameters
        ----------
        label : class, default=None
            Lists only this class. With `label_separator`, "" lists the rows that have none.
        search : str, default=""
            Words that a text must hold, in any case, or the name of who answered.
        order : {"newest", "suspect"}, default="newest"
            "suspect" begins with the labels that are likeliest to be wrong.
        skipped : bool, default=False
            Lists the skipped rows instead of the labelled ones.

        Returns
        -------
        list of ReviewedRow
            Each has its `row`, `text`, `labels` as strings, `skipped` and `by`. In the order of suspects,
            `suggested` is the class that the text seems to have, if the row lacks it.
        """
        check_choice("order", order, ("newest", "suspect"))
        texts, answers, separator = pl.Series(self.texts), self._log().rows, self.label_separator
        suspects = rank_suspects(texts, answers, separator, self.seed) if order == "suspect" else {}
        label = None if label is None else cell_text(label)
        rows = find_rows(texts, answers, separator, label=label, skipped=skipped, search=search, suspects=suspects)
        return [ReviewedRow.of(row, self.texts[row], answers[row], separator, suspects.get(row)) for row in rows]

    def progress(self) -> dict[str, Any]:
        """Gather the figures that say when to stop.

        Returns
        -------
        dict
            The counts of rows that are `labelled`, `skipped` and `none_of_these`; the classes that have
            `few_examples` and the `people`, each with their rows; `answers_needed`; and the `estimate` as `held_out`.
        """
        counts = to_plain(self._log().counts(self.descriptions))
        return counts | {"answers_needed": self.answers_needed(), "held_out": self.estimate()}

    def _log(self) -> AnswerLog:
        """Write the answers as a sheet would have them."""
        log, labels = AnswerLog(self.label_separator), self.labels
        for row, reason in self._asked.items():
            if reason == SKIPPED and row not in self._labels:
                log.put(row, Answer(asked=SKIPPED))
        for row in self._labels:
            names = map(cell_text, labels[row] if self.label_separator else [labels[row]])
            log.put(row, Answer(cell_of(names, self.label_separator), by=self._by.get(row) or ""))
        return log

    def model(self, *, distil: bool = False) -> "Classifier":
        """Train a classifier on the answers and the pool.

        Parameters
        ----------
        distil : bool, default=False
            Use the encoder only to label the pool, so that the model needs none to run.

        Returns
        -------
        Classifier
            The fitted model, whose `held_out_` is scored on the rows that were drawn at random.
        """
        from lextally.api.classifier import Classifier  # Importing scikit-learn would delay the first question.

        separator, labels, classes = self.label_separator, self.labels, self.descriptions or None
        if separator:  # In a table with `asked`, the separator alone tells "none of these" from no answer.
            classes = None
            labels = [None if names is None else cell_of(map(cell_text, names), separator) for names in labels]
        classifier = Classifier(
            encoder=self.embedding,
            classes=classes,
            distil=distil,
            text="text",
            seed=self.seed,
            label_separator=separator,
        )
        table: dict[str, Any] = {"text": self.texts, ASKED: self.asked}
        if self._vectors is not None:
            classifier.embedding, table["embedding"] = "embedding", self._vectors
        classifier.fit(table, labels)
        # The model is to name the encoder as it was given, and to carry it without the pool's vectors.
        settings = classifier.model_.about["settings"] | source_settings(encoder=self.encoder)
        classifier.model_ = classifier.model_.noting(settings=settings)
        if self.embedding and not distil:
            classifier.model_ = replace(classifier.model_, embedding=self.embedding.embedding)
        if isinstance(classifier.held_out_, Evaluation):
            classifier.held_out_ = replace(classifier.held_out_, model=classifier.model_)
        return classifier.set_params(encoder=self.encoder, text=None)
