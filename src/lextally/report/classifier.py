"""The page for a classifier's evaluation."""

from lextally.classify.evaluation.figures import Evaluation
from lextally.report.page import render_template

_CLASSES_WITH_WORDS = 100


def render(result: Evaluation) -> str:
    words = result.strongest_words() if len(result.labels) <= _CLASSES_WITH_WORDS else []
    return render_template(
        "classifier.html", result=result, words=words, curve=list(zip(*result.learning_curve, strict=True))
    )
