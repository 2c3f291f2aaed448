"""Use the library, then make each call again in a forked child, and print how it ended."""

import multiprocessing
import sys
from pathlib import Path

import lextally as lt
from lextally.samples import FOLDER

released = Path(__file__).parents[1] / "released" / "format-1"
tickets, ratings = lt.read(FOLDER / "tickets.csv"), lt.read(FOLDER / "ratings.csv")
texts, labels, pairs = tickets["text"].to_list(), tickets["label"].to_list(), ratings.to_dicts()
classifier = lt.Classifier("svm").fit(texts, labels)
grader, keyboard = lt.load(released / "relevance.lxt"), lt.load(released / "nextword.lxt")
CALLS = {
    "read": lambda: len(lt.read(FOLDER / "tickets.csv")),
    "fit": lambda: lt.Classifier("svm").fit(texts, labels).held_out_.accuracy,
    "predict": lambda: list(classifier.predict(texts)),
    "predict a column": lambda: list(classifier.predict(tickets["text"])),
    "predict_proba": lambda: classifier.predict_proba(texts).tolist(),
    "evaluate": lambda: classifier.evaluate(texts, labels).accuracy,
    "explain": lambda: classifier.explain(texts[0]).prediction,
    "vectorise": lambda: lt.Vectorizer().fit_transform(texts).nnz,
    "explore": lambda: lt.Profile(texts).rows,
    "grade": lambda: list(grader.predict(pairs)),
    "explain a grade": lambda: grader.explain("mouse", "a mouse").score,
    "load": lambda: lt.load(released / "relevance.lxt").fitted.kind,
    "load and suggest": lambda: lt.load(released / "nextword.lxt").suggest("my "),
    "suggest": lambda: keyboard.suggest("thanks for the "),
    "score lines": lambda: keyboard.score_samples(texts).tolist(),
    "learn": lambda: lt.load(released / "nextword.lxt").learn(texts).suggest("my "),
    "fit next word": lambda: lt.NextWordModel().fit(texts).suggest("my "),
}


def call(name):
    return CALLS[name]()


for name, expected in {name: call(name) for name in CALLS}.items():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            ending = "same" if pool.apply_async(call, [name]).get(float(sys.argv[1])) == expected else "different"
        except multiprocessing.TimeoutError:
            ending = "hung"
        except RuntimeError as error:
            ending = "refused" if "spawn" in str(error) else repr(error)
    print(f"{name}: {ending}", flush=True)
