"""The page for a classifier's evaluation."""

from functools import partial

from lextally.classify.evaluation.figures import Evaluation
from lextally.classify.evaluation.missed import describe_missed
from lextally.classify.evaluation.tally import Mistake
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.explanation import explain, strongest_words
from lextally.report.page import render_template

_CLASSES_WITH_WORDS = 100
_QUOTED_CHARACTERS = 500


def render(result: Evaluation) -> str:
    words = strongest_words(result.model, 8).classes if len(result.labels) <= _CLASSES_WITH_WORDS else []
    curve = list(zip(*result.learning_curve, strict=True))
    missed, quote = describe_missed(result), partial(_quote, result.model)
    return render_template("classifier.html", result=result, words=words, curve=curve, missed=missed, quote=quote)


def _quote(model: TextClassifier, mistake: Mistake) -> list[tuple[str, float]]:
    """Return the start of a mistake's text in pieces, with weights on those that did most to decide the prediction."""
    label = None if model.columns.multi_label else mistake.prediction
    whole, pieces, room = explain(model, mistake.inputs, label).pieces, [], _QUOTED_CHARACTERS
    least = max((abs(weight) for _, weight in whole), default=0) / 4
    for piece, weight in whole:
        pieces.append((piece if len(piece) <= room else piece[:room] + "…", weight if abs(weight) >= least else 0))
        if (room := room - len(piece)) < 0:
            break
    return pieces
