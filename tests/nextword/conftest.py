import numpy as np
import pytest

from lextally import NextWordModel
from lextally.nextword.model.mixture import predicted
from lextally.samples import FOLDER


def _lines(count, seed=0):
    """Sentences of a small grammar: each kind of word tends to follow one other, and each line keeps to a topic."""
    random = np.random.default_rng(seed)
    kinds = [[f"{first}{vowel}{last}" for vowel in "aeiouy" for last in "klmnrst"] for first in "bcdfgš"]
    chances = 1 / np.arange(1, 43) ** 1.3
    lines = []
    for _ in range(count):
        kind, topic, words = 0, random.integers(42), []
        for rank in random.choice(42, random.integers(1, 16), p=chances / chances.sum()):
            words.append(kinds[kind][topic if random.random() < 0.2 else rank])
            kind = (kind + 1) % 6 if random.random() < 0.8 else random.integers(6)
        lines.append(" ".join(words) + random.choice(["", " .", " !"]))
    return lines


@pytest.fixture(scope="session")
def lines():
    return _lines(3000)


@pytest.fixture(scope="session")
def unseen():
    return _lines(300, seed=1)


@pytest.fixture(scope="session")
def corpus(lines, tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text("\n".join(line.capitalize() for line in lines) + "\n", encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def messages():
    return FOLDER / "messages.txt"


@pytest.fixture(scope="session")
def full(lines):
    """A plain model with word classes and a fitted gate."""
    return NextWordModel().fit(lines).model_


@pytest.fixture(scope="session")
def distribution():
    """The probability of every id after a text, one id at a time and without the search."""

    def after(model, text):
        typed = model.suggester.read(text)
        size = len(model.learned) + len(typed.unknown_words)
        ids = np.tile(typed.ids, (size, 1))
        ids[:, -1] = np.arange(size)
        origins = np.arange(size) * len(typed.ids)
        chances = model.predictor.probabilities(ids.ravel(), origins + len(typed.ids) - 1, origins)
        # Any other token is scored as the unknown word, which has its own id here.
        recalled = np.isin(ids[:, -1], typed.ids[:-1]) & model.mixture.mixed
        return chances * (recalled | (ids[:, -1] < len(model.learned)))

    return after


@pytest.fixture(scope="session")
def perplexity():
    def on(model, texts):
        stream = model.stream(model.tokenise(texts))
        return np.exp(-np.log(model.predictor.probabilities(stream, *predicted(stream, model.mixture.start))).mean())

    return on


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The bytes of a model's file."""

    def save(model):
        path = tmp_path_factory.getbasetemp() / "bytes.lxt"
        model.save(path)
        return path.read_bytes()

    return save
