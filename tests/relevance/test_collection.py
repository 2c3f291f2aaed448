import polars as pl
import pytest

from lextally.io.containers import as_table
from lextally.io.trec import read_queries
from lextally.relevance.data.collection import Queries, join, published_grades
from lextally.runtime.errors import InputError

TITLES = ["lamp", "sofa"]
# Judgements, queries and catalogue. Each judges the sofa for "couch", and then the lamp for "light".
LAYOUTS = {
    "TREC": (
        {"query_id": ["2", "1"], "doc_id": ["7", "007"], "grade": [1, 1]},
        {"1": ["1", "2"], "2": ["light", "couch"]},
        {"docno": ["007", "7"], "title": TITLES},
    ),
    "BEIR": (
        {"query-id": ["b", "a"], "corpus-id": ["y", "x"], "score": [1, 1]},
        {"_id": ["a", "b"], "text": ["light", "couch"], "metadata": ["{}", "{}"]},
        {"_id": ["x", "y"], "title": TITLES},
    ),
    "WANDS": (
        {"id": [0, 1], "query_id": [1, 0], "product_id": [1, 0], "label": ["Exact", "Partial"]},
        {"query_id": [0, 1], "query": ["light", "couch"], "query_class": ["Lamps", "Sofas"]},
        {"product_id": [0, 1], "title": TITLES},
    ),
    "ESCI": (
        {"query": ["couch", "light"], "query_id": [5, 6], "product_id": ["B", "B"], "product_locale": ["es", "us"]},
        None,
        {"product_id": ["B", "B"], "title": TITLES, "product_locale": ["us", "es"]},
    ),
    "Quepid": (
        {"query": ["couch", "light"], "docid": ["SKU-2", " SKU-1"], "rating": [3, 2]},
        None,
        {"id": ["SKU-1", "SKU-2"], "title": TITLES},
    ),
}


def joined(judgements, queries, catalog):
    return join(as_table(judgements), queries and Queries.of(as_table(queries)), as_table(catalog))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_published_layouts_join(layout):
    found = joined(*LAYOUTS[layout])
    assert found.frame.select("query", "title").rows() == [("couch", "sofa"), ("light", "lamp")]


def test_lacking_ids_are_counted_and_named(caplog):
    _, queries, catalog = LAYOUTS["BEIR"]
    found = joined({"qid": ["a", "a", "c", "b", "b"], "docid": ["x", "z", "x", "z", "w"]}, queries, catalog)
    assert found.frame.select("query", "title").rows() == [("light", "lamp")]
    assert "lacks: 1 ('c'). Their rows are left out: 1, the first on row 3" in caplog.text
    assert "lacks: 2 ('z', 'w'). Their rows are left out: 3, the first on row 2" in caplog.text
    with pytest.raises(InputError, match=r"none of the ids .* '1'\. Its own are like 'x'"):
        joined({"qid": ["a"], "docid": ["1"]}, queries, catalog)


def test_repeated_ids_name_their_rows():
    judgements, queries, catalog = LAYOUTS["BEIR"]
    with pytest.raises(InputError, match=r"'x' is on row 1 .* again on row 3"):
        joined(judgements, queries, {"_id": ["x", "y", "x"], "title": ["a", "b", "c"]})
    with pytest.raises(InputError, match=r"'a' is on row 1 .* again on row 2"):
        joined(judgements, {"_id": ["a", "a"], "text": ["light", "couch"]}, catalog)


def test_the_grades_of_wands_and_esci_are_known():
    assert published_grades(pl.Series(["exact", "Partial", ""])) == ("Irrelevant", "Partial", "Exact")
    assert published_grades(pl.Series(["E", "I"])) == ("I", "C", "S", "E")
    assert published_grades(pl.Series(["good", "bad"])) is None


@pytest.mark.parametrize(
    ("name", "written", "ids"),
    [
        ("queries.txt", "7\tdesk lamp\n\n3\tred sofa\n", ["7", "3"]),
        ("queries.tsv", "7\tdesk lamp\n3\tred sofa\n", ["7", "3"]),
        ("queries.tsv", "q7\tdesk lamp\nq3\tred sofa\n", ["q7", "q3"]),
        ("queries.txt", "desk lamp\nred sofa\n", ["1", "2"]),
        ("queries.csv", "query\ndesk lamp\nred sofa\n", ["1", "2"]),
    ],
)
def test_files_of_queries(tmp_path, name, written, ids):
    (tmp_path / name).write_text(written)
    queries = Queries.of(read_queries(tmp_path / name))
    assert (queries.ids.to_list(), queries.texts.to_list()) == (ids, ["desk lamp", "red sofa"])
