import numpy as np
import pytest

TOPICS = ["billing", "delivery", "login"]


@pytest.fixture(scope="session")
def make_texts():
    """Texts of a few words from their topic's large vocabulary, so that a few labelled rows show little of it."""

    def make(rows, seed=0):
        random = np.random.default_rng(0)
        words = ["".join(letters) for letters in random.choice(list("abcdefghijklmnopqrstuvwxyz"), (500, 5))]
        random = np.random.default_rng(seed + 1)
        topics = random.integers(len(TOPICS), size=rows)
        numbers = np.hstack(
            [topics[:, None] * 150 + random.integers(150, size=(rows, 5)), random.integers(450, 500, (rows, 2))]
        )
        return [" ".join(words[number] for number in row) for row in numbers], [TOPICS[topic] for topic in topics]

    return make


@pytest.fixture(scope="session")
def encoder(missing):
    from lextally import InputError
    from lextally.learn.pretrained.encoder import SentenceEncoder

    try:
        return SentenceEncoder.open("Xenova/all-MiniLM-L6-v2").source
    except InputError as error:
        missing(str(error))
