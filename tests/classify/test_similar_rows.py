"""`explain --data` lists the labelled rows that are most like the text."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import lextally as lt
from lextally.samples import FOLDER

TICKETS = FOLDER / "tickets.csv"


@pytest.mark.parametrize("method", ["svm", "nb"])
def test_the_rows_are_the_nearest_by_tfidf(method, topics):
    (texts, labels), text = topics(300), topics(1, seed=1)[0][0]
    model = lt.Classifier(method, ngram_range=(1, 2)).fit(texts, labels)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    cosines = (vectorizer.fit_transform(texts) @ vectorizer.transform([text]).T).toarray()[:, 0]
    nearest, why = np.argsort(-cosines)[:5], model.explain(text, data=(texts, labels))
    assert [(row.text, row.label) for row in why.similar_rows] == [(texts[at], labels[at]) for at in nearest]
    assert [row.similarity for row in why.similar_rows] == pytest.approx(cosines[nearest], abs=1e-4)
    assert why.words == model.explain(text).words


def test_rows_have_their_lines_and_copies_are_listed_once(cli, ticket_file, tmp_path):
    data = tmp_path / "train.csv"
    data.write_text('text,label\n"two\nlines",account\n' + "charged twice,billing\n" * 9 + "charged twice,\n")
    data.write_text(data.read_text() + "charged twice,account\n")
    rows = cli("explain", ticket_file, "Charged twice", "--data", data, "--json").json["similar_rows"]
    found = [(row["row"], row["place"], row["label"]) for row in rows if row["similarity"] == 1]
    assert found == [(1, "line 4", "billing"), (11, "line 14", "account")]
    assert "line 14" in cli("explain", ticket_file, "Charged twice", "--data", data).out
    assert "No row shares" in cli("explain", ticket_file, "ŋŋŋ", "--data", data).out


def test_the_library_and_the_command_agree(cli, ticket_file):
    printed = cli("explain", ticket_file, "my parcel is late", "--data", TICKETS, "--json").json
    found = lt.load(ticket_file).explain("my parcel is late", data=TICKETS).to_dict()
    assert len(found["similar_rows"]) == 5
    assert printed["similar_rows"] == found["similar_rows"]


def test_options_without_effect_are_refused(cli, ticket_file):
    assert "Give the text too" in cli("explain", ticket_file, "--data", TICKETS, code=2).err
    assert "without --data" in cli("explain", ticket_file, "hello", "--encoding", "latin-1", code=2).err
