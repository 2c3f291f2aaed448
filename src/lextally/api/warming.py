"""Every job, on just enough data to reach each of its kernels with each type of argument."""

import random
from pathlib import Path

import numpy as np
import polars as pl

from lextally.api.classifier import Classifier
from lextally.api.explore import Profile
from lextally.api.labeller import Labeller
from lextally.api.learners import LinearSVM, LogisticRegression, NaiveBayes
from lextally.api.models import load
from lextally.api.nextword import NextWordModel
from lextally.api.pair_features import PairFeatures
from lextally.api.relevance import RelevanceModel
from lextally.api.tuning import tune
from lextally.api.vectorizer import Vectorizer
from lextally.counts.copies import clause_keys
from lextally.counts.hashes import row_hashes
from lextally.nextword.model.network import Layer
from lextally.report.page import Report
from lextally.samples import FOLDER
from lextally.text.tokenizer import Tokenizer

_ODD_TEXT = "<b>Café</b> &amp; 東京 www.example.com, card 4111 1111 1111 1111. Thansk for the updte"
_TICKETS = pl.read_csv(FOLDER / "tickets.csv").drop_nulls(["text", "label"])
_TEXTS, _LABELS = _TICKETS["text"].to_list(), _TICKETS["label"].to_list()


def run_every_job(folder: Path) -> list[Path]:
    """Run them in this folder, and give the path of a saved model of each kind."""
    vectors = folder / "vectors.txt"
    vectors.write_text("the 1 0\nmy 0 1\nmouse 1 1\n")
    _explore(folder)
    _count_and_learn()
    return [_classify(folder, vectors), _grade(folder, vectors), _suggest(folder)]


def _explore(folder: Path) -> None:
    Report(Profile(FOLDER / "tickets.csv", test=FOLDER / "new_tickets.csv", topics=3)).save(folder / "explore.html")
    Profile(FOLDER / "ratings.csv")


def _count_and_learn() -> None:
    fields = [Tokenizer()(_TEXTS)]
    clause_keys(fields, row_hashes(fields))  # Training needs it only for a very large file.
    for weighting in ("counts", "tfidf"):
        vectorizer = Vectorizer(ngram_range=(1, 2), min_df=2, weighting=weighting)
        counts = vectorizer.fit_transform(_TEXTS)
        vectorizer.transform([_ODD_TEXT])
        vectorizer.get_feature_names_out()
        for learner in (NaiveBayes(), LinearSVM(), LogisticRegression()):
            learner.fit(counts, _LABELS).predict(counts)
    for classes in (2, 4, 8, 16):  # Each has its own length of vector.
        LinearSVM().fit(counts, np.arange(len(_TEXTS)) % classes)


def _classify(folder: Path, vectors: Path) -> Path:
    path = folder / "classifier.lxt"
    tune(_TEXTS, _LABELS, grid={"method": ["nb", "svm"]})
    labeller = Labeller(_TEXTS)
    labeller.answer(range(40), _LABELS[:40])
    labeller.next()
    labeller.model()
    Classifier(method="nb").fit(FOLDER / "tickets.csv")  # From a file, it learns in chunks.
    many_classes = [f"class {row // 2}" for row in range(2 * len(_TEXTS))]
    for model, texts, labels in [
        (Classifier(), [f"{text} {word}" for text in _TEXTS for word in ("today", "again")], many_classes),
        (Classifier(method="nb"), _TEXTS, _LABELS),
        (Classifier(vectors=vectors), _TEXTS, _LABELS),
        (Classifier(max_size="50KB"), _TEXTS, _LABELS),
        (Classifier(), _TEXTS, _LABELS),
    ]:
        model.fit(texts, labels).save(path)
        for fitted in (model, load(path)):
            fitted.evaluate(texts, labels)
            fitted.explain(_ODD_TEXT)
            fitted.predict([_ODD_TEXT])
    return path


def _grade(folder: Path, vectors: Path) -> Path:
    path = folder / "relevance.lxt"
    ratings = pl.read_csv(FOLDER / "ratings.csv")
    pairs, grades = ratings.drop("grade"), ratings["grade"]
    PairFeatures().fit_transform(pairs, grades)
    # Beyond 65,536 different words, their ids take more bytes.
    padding = [" ".join(f"w{word}" for word in words) for words in np.array_split(np.arange(70_000), len(pairs))]
    RelevanceModel().fit(pairs.with_columns(pl.col("description") + " " + pl.Series(padding)), grades).predict(pairs)
    RelevanceModel(method="baseline").fit(pairs, grades).predict(pairs)
    for model in (RelevanceModel(vectors=vectors), RelevanceModel()):
        model.fit(FOLDER / "qrels.txt", queries=FOLDER / "queries.csv", catalog=FOLDER / "catalog.csv").save(path)
        load(path).rank("wireles mouse", FOLDER / "catalog.csv")
    return path


def _suggest(folder: Path) -> Path:
    path = folder / "nextword.lxt"
    ones = np.ones((2, 2), np.float32)
    Layer.quantised(ones, ones[0])(ones[0])  # Training a whole network would need PyTorch.
    words, chance = " ".join([*_TEXTS, _ODD_TEXT]).split(), random.Random(0)
    lines = [" ".join(chance.choices(words, k=10)) for _ in range(4_000)]  # Word classes need this many.
    plain = NextWordModel(method="kneser-ney").fit(lines)
    plain.score_samples(lines * 3)  # This many are scored in bulk.
    plain.export(folder / "nextword.arpa")
    NextWordModel(max_size="100KB").fit(lines).save(path)
    model = load(path).learn([_ODD_TEXT])
    model.evaluate(_TEXTS[:20])
    model.explain(_ODD_TEXT)
    model.model_.suggester.warm()
    return path
