import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.samples import FOLDER


@pytest.fixture(scope="session")
def tickets():
    return pl.read_csv(FOLDER / "tickets.csv", infer_schema=False).drop_nulls(["text", "label"])


@pytest.fixture(scope="session")
def new_tickets():
    return pl.read_csv(FOLDER / "new_tickets.csv", infer_schema=False)


@pytest.fixture(scope="session")
def ticket_model(tickets):
    return lt.Classifier().fit(tickets["text"].to_list(), tickets["label"].to_list())


@pytest.fixture(scope="session")
def ticket_file(ticket_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("classifier") / "tickets.lxt"
    ticket_model.save(path)
    return path


@pytest.fixture(scope="session")
def topics():
    """Make texts of eight words, each of which comes from its class's own words with the chance `signal`."""

    def make(rows, classes=4, signal=0.2, seed=0):
        random = np.random.default_rng(seed)
        labels = random.integers(classes, size=rows)
        common, own = random.zipf(1.3, (rows, 8)) % 3000, labels[:, None] * 40 + random.integers(40, size=(rows, 8))
        words = np.where(random.random((rows, 8)) < signal, own + 3000, common)
        return [" ".join(f"w{word}" for word in row) for row in words], [f"class {label}" for label in labels]

    return make
