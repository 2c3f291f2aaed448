import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.samples import FOLDER


@pytest.fixture(scope="session")
def ratings():
    return pl.read_csv(FOLDER / "ratings.csv").fill_null("")


@pytest.fixture(scope="session")
def grader(ratings):
    return lt.RelevanceModel("query", ["title", "description"]).fit(ratings, "grade")


@pytest.fixture(scope="session")
def grader_file(grader, tmp_path_factory):
    path = tmp_path_factory.mktemp("relevance") / "search.lxt"
    grader.save(path)
    return path


@pytest.fixture(scope="session")
def searches():
    """Make rows whose grade is 1 plus the number of the query's three words that the title has."""

    def make(rows, queries=20, seed=0):
        random = np.random.default_rng(seed)
        words = np.array(["".join(letters) for letters in random.choice(list("bcdfgklmnprtvz"), (400, 7))])
        asked = np.array([random.choice(words[:200], 3, replace=False) for _ in range(queries)])
        asked, kept = asked[random.integers(queries, size=rows)], random.random((rows, 3)) < 0.6
        titles = np.hstack([np.where(kept, asked, ""), random.choice(words[200:], (rows, 4))])
        columns = {"query": list(map(" ".join, asked)), "title": list(map(" ".join, titles)), "grade": kept.sum(1) + 1}
        return pl.DataFrame(columns)

    return make
