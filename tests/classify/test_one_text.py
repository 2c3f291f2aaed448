"""One text takes a path of its own, which must give a batch's scores to the last bit."""

import pickle
import random

import numpy as np
import pytest

import lextally as lt
from lextally.classify.model.columns import Inputs
from lextally.classify.model.one_text import LONGEST
from lextally.samples import FOLDER

WORDS = "my parcel is late REFUND I'm C++ a+b 42 x_y internationalisation <s> </s> www.example.com <b>"
UNICODE = "Café cafe\u0301 İSTANBUL ΟΔΟΣ 東京 ｗｉｄｅ don’t 👍🏽 \u200d \u00ad \ud800"
PIECES = [*WORDS.split(), *UNICODE.split(), *"    \n\t\0\x01!?.'#"]
ASCII = [piece for piece in PIECES if piece.isascii()]


def texts_of(pieces, count):
    chance = random.Random(0)
    return [chance.choice(["", " "]).join(chance.choices(pieces, k=chance.randrange(12))) for _ in range(count)]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"method": "nb"},
        {"method": "svm", "ngram_range": (2, 3), "weighting": "binary"},
        {"cleaning": "no-case,punctuation"},
        {"cleaning": "html,urls,stop-words,stems"},
        {"cleaning": lt.Cleaning(tokens="whitespace")},
        {"cleaning": lt.Cleaning(tokens="sklearn")},
        {"cleaning": lt.Cleaning(language="tr")},
        {"max_size": "20KB"},
        {"length": True},
    ],
    ids=str,
)
def test_a_text_alone_scores_as_it_does_in_a_batch(settings):
    tickets = lt.read(FOLDER / "tickets.csv")
    odd = [*texts_of(PIECES, 100), *texts_of(ASCII, 100)]
    labels = [*tickets["label"], *random.Random(0).choices(["odd", "odder"], k=len(odd))]
    estimator = lt.Classifier(**settings).fit([*tickets["text"], *odd], labels)
    texts = [*odd, "", "qqq", "a " * (LONGEST // 2), "late " * LONGEST]

    scores, unknown = estimator.model_.scores(Inputs([texts]))
    alone = [estimator.model_.scores(Inputs([[text]])) for text in texts]
    np.testing.assert_array_equal(np.concatenate([row for row, _ in alone]), scores)
    np.testing.assert_array_equal(np.concatenate([flag for _, flag in alone]), unknown)
    assert [estimator.predict([text])[0] for text in texts] == estimator.predict(texts).tolist()


def test_predicting_one_text_leaves_a_model_that_pickles_and_owns_its_classes(ticket_model):
    before = len(pickle.dumps(ticket_model))
    answer = ticket_model.predict(["Where is my parcel?"])
    pickled = pickle.dumps(ticket_model)
    assert len(pickled) < 1.5 * before
    assert pickle.loads(pickled).predict(["Where is my parcel?"]) == answer
    assert not np.shares_memory(answer, ticket_model.classes_)
