"""Ordering another engine's results, and following a product by its id."""

import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.io.trec import read_trec_or_table
from lextally.runtime.errors import InputError
from lextally.samples import FOLDER

CATALOG = FOLDER / "catalog.csv"
PRODUCTS = pl.read_csv(CATALOG, infer_schema=False).fill_null("")
IDS = PRODUCTS[:, 0].to_list()


def test_just_the_candidates_are_ranked_and_all_of_them(grader):
    found = grader.rank("desk lamp", CATALOG, k=3).hits
    given = list(dict.fromkeys([*IDS[-15:], found[0].id]))
    ranking = grader.rank("desk lamp", CATALOG, candidates=[*given, "gone", given[0]])
    assert sorted(hit.id for hit in ranking.hits) == sorted(given)
    assert (ranking.hits[0].id, ranking.hits[0].score) == (found[0].id, pytest.approx(found[0].score, abs=1e-4))
    assert ranking.unknown_ids == ["gone"]
    assert "'gone'" in ranking.warnings[0]
    assert grader.rank("desk lamp", CATALOG, 2, candidates=given).hits == ranking.hits[:2]
    assert grader.rank("desk lamp", CATALOG, candidates=[]).hits == []
    with pytest.raises(InputError, match="no column"):
        grader.rank("desk lamp", PRODUCTS[:, 1:], candidates=given)


def test_a_trec_run_and_a_table_give_the_librarys_order(cli, grader, grader_file, tmp_path):
    asked, lists = {"q1": "desk lamp", "q2": "tent", "q3": "kettle"}, {"q2": IDS[::3], "q1": IDS[5:30], "q9": IDS[:2]}
    (tmp_path / "queries.tsv").write_text("".join(f"{key}\t{text}\n" for key, text in asked.items()))
    rows = [(key, product, at) for key, ids in lists.items() for at, product in enumerate([*ids, "gone"], 1)]
    (tmp_path / "engine.trec").write_text("".join(f"{key} Q0 {product} {at} {-at} x\n" for key, product, at in rows))
    expected = [hit.id for key in ("q1", "q2") for hit in grader.rank(asked[key], CATALOG, candidates=lists[key]).hits]

    command = "rank", grader_file, CATALOG, "--candidates", tmp_path / "engine.trec"
    outcome = cli(*command, "--queries", tmp_path / "queries.tsv", "-o", tmp_path / "run.trec")
    assert [line.split()[2] for line in (tmp_path / "run.trec").read_text().splitlines()] == [*expected, "NO_RESULTS"]
    assert "'gone'" in outcome.err
    assert "'q9'" in outcome.err
    assert "--queries" in cli(*command, code=2).err
    assert "also an input" in cli(*command, "-o", tmp_path / "engine.trec", code=2).err

    table = pl.DataFrame(
        [(asked[key], product) for key in ("q1", "q2") for product in lists[key]], ["Query", "SKU"], orient="row"
    )
    table.write_csv(tmp_path / "engine.csv")
    results = cli(*command[:4], tmp_path / "engine.csv", "--json").json["results"]
    assert [row["doc_id"] for row in results] == expected
    assert grader.rank_queries(["Desk lamp", "tent"], CATALOG, candidates=table)["doc_id"].to_list() == expected


@pytest.mark.parametrize("ids", [{}, {"query_id": [7, 3, 7]}])
def test_queries_that_differ_in_case_keep_their_own_candidates(grader, ids):
    table = pl.DataFrame({"query": ["lamp", "Lamp", "lamp"], "sku": IDS[:3], "rank": [2, 1, 1]} | ids)
    results = grader.rank_queries(None, CATALOG, candidates=table)
    assert sorted(results["query", "doc_id"].rows()) == sorted(table["query", "sku"].rows())


@pytest.mark.parametrize("query", ["", " ", "?!", "<br>"])
def test_a_query_without_words_leaves_the_engines_order(grader, tmp_path, query):
    given = IDS[::-7]
    assert [hit.id for hit in grader.rank(query, CATALOG, candidates=given).hits] == given
    table = pl.DataFrame({"query": query, "sku": given, "rank": range(len(given))}).reverse()
    results = grader.rank_queries(None, CATALOG, 5, tmp_path / "run.trec", candidates=table)
    assert results["doc_id"].to_list() == given[:5]
    run = read_trec_or_table(tmp_path / "run.trec")
    assert run.frame[np.argsort(run.numbers("position"))]["doc_id"].to_list() == given[:5]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Each query fits twelve products equally well, and only the clicks tell which of them people want."""
    random = np.random.default_rng(0)
    words = ["".join(letters) for letters in random.choice(list("bcdfgklmnprtvz"), (255, 7))]
    titles = [f"{words[at // 12]} {words[15 + at]}" for at in range(180)]
    catalog = pl.DataFrame({"id": [str(at) for at in range(180)], "title": titles})
    clicks = pl.DataFrame({"query": words[:15], "product_id": [str(12 * at + 7) for at in range(15)]})
    path = tmp_path_factory.mktemp("shop") / "search.lxt"
    lt.RelevanceModel(text="title", method="baseline").fit(clicks, catalog=catalog).save(path)
    return lt.load(path), catalog, clicks


def test_what_was_learned_follows_the_id(shop):
    model, catalog, clicks = shop
    is_clicked = pl.col("id").is_in(clicks["product_id"].to_list())
    renamed = catalog.with_columns(
        title=pl.when(is_clicked).then(pl.col("title").str.head(7) + " New").otherwise("title")
    )
    assert model.rank_queries(clicks["query"], renamed.reverse(), 1)["doc_id"].equals(clicks["product_id"])


@pytest.mark.parametrize("ids", ["renumbered", "none"])
def test_without_lasting_ids_it_follows_the_words(shop, ids):
    model, catalog, clicks = shop
    other = catalog.drop("id") if ids == "none" else catalog.with_columns(pl.col("id").shift(1, fill_value="179"))
    expected = catalog["title"].gather(clicks["product_id"].cast(int))
    assert model.rank_queries(clicks["query"], other, 1)["title"].equals(expected)
