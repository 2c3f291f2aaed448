import numpy as np
import pytest

import lextally as lt
from lextally.samples import FOLDER


@pytest.fixture(scope="session")
def tickets():
    return lt.Profile(FOLDER / "tickets.csv", test=FOLDER / "new_tickets.csv")


@pytest.fixture(scope="session")
def corpus():
    """Seeded lines whose words follow Zipf's law."""

    def make(lines, size=500, seed=0):
        random = np.random.default_rng(seed)
        words = ["the", "of", "and", *(f"w{number}" for number in range(size - 3))]
        chances = 1 / np.arange(1, size + 1)
        lengths = random.integers(0, 15, lines)
        drawn = random.choice(words, lengths.sum(), p=chances / chances.sum())
        return [" ".join(line) for line in np.split(drawn, np.cumsum(lengths)[:-1])]

    return make
