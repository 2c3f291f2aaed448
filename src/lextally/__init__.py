"""Explore text, classify it, grade search relevance and suggest the next word."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lextally.api.classifier import Classifier as Classifier
    from lextally.api.comparison import compare as compare
    from lextally.api.explore import Profile as Profile
    from lextally.api.labeller import Labeller as Labeller
    from lextally.api.learners import LinearSVM as LinearSVM
    from lextally.api.learners import LogisticRegression as LogisticRegression
    from lextally.api.learners import NaiveBayes as NaiveBayes
    from lextally.api.models import load as load
    from lextally.api.nextword import NextWordModel as NextWordModel
    from lextally.api.pair_features import PairFeatures as PairFeatures
    from lextally.api.reading import read as read
    from lextally.api.relevance import RelevanceModel as RelevanceModel
    from lextally.api.tuning import tune as tune
    from lextally.api.vectorizer import Vectorizer as Vectorizer
    from lextally.learn.ranking import quadratic_kappa as quadratic_kappa
    from lextally.report.page import Report as Report
    from lextally.runtime.errors import InputError as InputError
    from lextally.text.cleaning import Cleaning as Cleaning

__version__ = "0.3.0"

# Names load on first use: importing scikit-learn takes as long as a small job.
_HOMES = {
    "Classifier": "api.classifier",
    "Cleaning": "text.cleaning",
    "InputError": "runtime.errors",
    "Labeller": "api.labeller",
    "LinearSVM": "api.learners",
    "LogisticRegression": "api.learners",
    "NaiveBayes": "api.learners",
    "NextWordModel": "api.nextword",
    "PairFeatures": "api.pair_features",
    "Profile": "api.explore",
    "RelevanceModel": "api.relevance",
    "Report": "report.page",
    "Vectorizer": "api.vectorizer",
    "compare": "api.comparison",
    "load": "api.models",
    "quadratic_kappa": "learn.ranking",
    "read": "api.reading",
    "tune": "api.tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lextally' has no attribute {name!r}")
    return getattr(import_module(f"lextally.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
