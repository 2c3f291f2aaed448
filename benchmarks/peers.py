"""The classifiers that people use today, set up as an expert would."""

import re
import tempfile
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks.harness import labelled

SETS = ("jobs", "exams", "banking77", "newsgroups", "sst2", "news_zh")
_WORD_OR_PUNCTUATION = r"\w+|[^\w\s]"
_HAN_WORD_OR_PUNCTUATION = r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+|[^\w\s]"  # One token to a Chinese character.


def split(data: Path, name: str):
    """Training texts and labels, then test texts and labels."""
    folder = data / ("multilabel" if name == "emotions" else "classify") / name
    return (*labelled(folder / "train.csv.gz"), *labelled(folder / "test.csv.gz"))


def naive_bayes():
    return make_pipeline(CountVectorizer(), MultinomialNB())


def plain_svm(chinese: bool = False):
    vectorizer = TfidfVectorizer(analyzer="char" if chinese else "word", ngram_range=(1, 2), sublinear_tf=True)
    return make_pipeline(vectorizer, LinearSVC())


def tuned_svm(chinese: bool = False):
    words = TfidfVectorizer(
        token_pattern=_HAN_WORD_OR_PUNCTUATION if chinese else _WORD_OR_PUNCTUATION,
        ngram_range=(1, 2),
        sublinear_tf=True,
    )
    characters = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(1, 3) if chinese else (2, 5), min_df=2, sublinear_tf=True
    )
    return make_pipeline(
        make_union(words, characters), GridSearchCV(LinearSVC(), {"C": [0.05, 0.2, 1]}, cv=3, n_jobs=2)
    )


class FastText:
    """Five epochs on lower-cased words and punctuation. Preparing its input is part of the job, so it is timed."""

    @staticmethod
    def _prepared(text: str) -> str:
        return " ".join(re.findall(_WORD_OR_PUNCTUATION, text.lower()))

    def fit(self, texts, labels):
        import fasttext

        self.classes = sorted(set(labels))
        numbers = {label: number for number, label in enumerate(self.classes)}
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(f"__label__{numbers[y]} {self._prepared(x)}\n" for x, y in zip(texts, labels, strict=True))
            file.flush()
            settings = {"epoch": 5, "lr": 0.5, "wordNgrams": 2, "dim": 50, "bucket": 1_000_000, "thread": 2}
            self.model = fasttext.train_supervised(file.name, verbose=0, **settings)
        return self

    def predict(self, texts):
        found = self.model.predict(list(map(self._prepared, texts)))[0]
        return [self.classes[int(labels[0].removeprefix("__label__"))] for labels in found]

    def save(self, path: Path) -> None:
        self.model.save_model(str(path))
