"""The library's labeller, which adds a scikit-learn estimator to the active learner."""

from dataclasses import replace
from typing import TYPE_CHECKING

from lextally.classify.data.asked import ASKED
from lextally.classify.evaluation.figures import Evaluation
from lextally.label.choosing import labeller

if TYPE_CHECKING:
    from lextally.api.classifier import Classifier


class Labeller(labeller.ActiveLearner):
    __doc__ = labeller.ActiveLearner.__doc__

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

        classifier = Classifier(
            encoder=self.embedding, classes=self.descriptions or None, distil=distil, text="text", seed=self.seed
        )
        classifier.fit({"text": self.texts, ASKED: self.asked}, self.labels)
        if self.embedding and not distil:  # The model is to carry the encoder, and not the pool's vectors.
            classifier.model_ = replace(classifier.model_, embedding=self.embedding.embedding)
        if isinstance(classifier.held_out_, Evaluation):
            classifier.held_out_ = replace(classifier.held_out_, model=classifier.model_)
        return classifier.set_params(encoder=self.encoder, text=None)
