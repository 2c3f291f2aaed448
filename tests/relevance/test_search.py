import zlib

import bm25s
import ir_measures
import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.relevance.model.constants import DEFAULT_WEIGHTS
from lextally.relevance.model.ranker import SearchRanker
from lextally.relevance.training.listnet import TOPICAL_WEIGHTS, RankingExample, fit_weights, ideal_dcg
from lextally.samples import FOLDER

CATALOG, QUERIES, QRELS = FOLDER / "catalog.csv", FOLDER / "queries.csv", FOLDER / "qrels.txt"
COLLECTION = "--queries", QUERIES, "--catalog", CATALOG


def products(titles):
    return {"title": titles, "description": [""] * len(titles)}


@pytest.fixture(scope="module")
def searcher():
    return lt.RelevanceModel().fit(QRELS, queries=QUERIES, catalog=CATALOG)


@pytest.fixture(scope="module")
def searcher_file(searcher, tmp_path_factory):
    searcher.save(path := tmp_path_factory.mktemp("search") / "search.lxt")
    return path


class Thesaurus:
    """An embedding for which a couch is a sofa. It notes what it is asked to encode."""

    def __init__(self):
        self.texts = []

    def __call__(self, texts, role="text"):
        self.texts += texts
        rows = np.zeros((len(texts), 64), np.float32)
        for row, text in zip(rows, texts, strict=True):
            for word in text.lower().replace("couch", "sofa").split():
                row += np.random.default_rng(zlib.crc32(word.encode())).normal(size=64)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)

    def fit(self, texts):
        return self

    def to_saved(self):
        return {"kind": "test", "source": "thesaurus"}, {}


def test_rank_puts_the_product_before_its_accessories(cli, grader, grader_file):
    hits = cli("rank", grader_file, CATALOG, "yoga mat", "-k", 4, "--json").json["hits"]
    assert all(hit["fields"]["title"].startswith("Calmora") and "Mat" in hit["fields"]["title"] for hit in hits[:2])
    assert all(hit["id"] == hit["fields"]["sku"] and hit["place"] == f"line {hit['row'] + 2}" for hit in hits)
    pairs = [{"query": "yoga mat"} | hit["fields"] for hit in hits]
    assert [hit["score"] for hit in hits] == grader.decision_function(pairs).tolist()
    assert hits == sorted(hits, key=lambda hit: -hit["ranking_score"])
    assert hits[0]["id"] in cli("rank", grader_file, CATALOG, "yoga", "mat").out
    assert "No product" in cli("rank", grader_file, CATALOG, "zzzz").out


@pytest.mark.parametrize("length", [3, 60])
def test_bm25_is_that_of_bm25s(grader, length):
    random = np.random.default_rng(0)
    words = [f"{a}{b}k" for a in "bcdfg" for b in ("ar", "on", "ul", "im")]
    titles = [random.choice(words, random.integers(1, 12)).tolist() for _ in range(90)]
    peer = bm25s.BM25()
    peer.index(titles, show_progress=False)
    query = random.choice(words, length, replace=length > len(words)).tolist()
    expected = peer.get_scores(query) * (peer.k1 + 1)  # Lucene leaves out the constant factor k1 + 1.
    hits = grader.rank(" ".join(query), products(list(map(" ".join, titles))), k=90).hits
    assert [hit.bm25 for hit in hits] == pytest.approx(expected[[hit.row for hit in hits]], rel=1e-5)
    by_rank = sorted((hit.bm25_rank, hit.bm25) for hit in hits if hit.bm25_rank)
    assert [score for _, score in by_rank] == pytest.approx(np.sort(expected[expected > 0])[::-1], rel=1e-5)


@pytest.mark.parametrize("query", ["wireless mouse", "mouse", "a quiet wireless mouse for a laptop, with a long life"])
def test_an_absurdly_repeated_word_counts_once(searcher, query):
    plain, stuck = (searcher.rank(text, searcher.catalog_, k=100).hits for text in (query, query + " mouse" * 300))
    assert {hit.id: hit.bm25 for hit in stuck if hit.bm25} == {hit.id: hit.bm25 for hit in plain if hit.bm25}


def test_a_catalogue_with_other_column_names(cli, searcher, searcher_file, tmp_path):
    catalog, saved = tmp_path / "shop.csv", tmp_path / "shop.lxi"
    pl.read_csv(CATALOG).rename({"title": "Name", "description": "Body (HTML)"}).write_csv(catalog)
    assert "--text" in cli("rank", searcher_file, catalog, "tent", code=2).err
    assert (
        "for each of: title, description" in cli("rank", searcher_file, catalog, "tent", "--text", "Name", code=2).err
    )
    text = "--text", "name", "--text", "Body (HTML)"
    cli("index", searcher_file, catalog, *text, "-o", saved)
    expected = [(hit.id, hit.ranking_score) for hit in searcher.rank("tent", CATALOG).hits]
    for source in ([catalog, *text], [saved]):
        hits = cli("rank", searcher_file, *source, "tent", "--json").json["hits"]
        assert [(hit["id"], hit["ranking_score"]) for hit in hits] == expected
    run = searcher.rank_queries(["tent"], catalog, text=["Name", "Body (HTML)"])
    assert run.select("doc_id", "ranking_score").rows() == expected
    assert run.columns[7:9] == ["Name", "Body (HTML)"]


def test_an_index_finds_words_that_training_lacked(grader):
    index = grader.index(products([f"lamp {number}" for number in range(300)] + ["xylophone", "toy xylophone lamp"]))
    assert {hit.row for hit in grader.rank("xylofhone", index, k=2).hits} == {300, 301}
    assert len(grader.rank("lamp", index, k=200).hits) == 200
    assert grader.rank("", index).hits == []


def test_a_corrected_word_is_weaker_evidence_than_a_typed_one(grader):
    index = grader.index(products(["steel refrigerator", "oak table", "desk lamp"]))
    typed, corrected = (grader.rank(query, index).hits[0] for query in ("refrigerator", "refrigirator"))
    assert typed.row == corrected.row == 0
    assert corrected.ranking_score < typed.ranking_score


def test_the_latent_space_finds_a_product_that_shares_no_word(grader):
    titles = (
        ["sofa couch"] * 4 + ["sofa"] + [f"{thing} {thing}ware" for thing in ("tin", "glass", "stone", "silver")] * 2
    )
    hits = grader.rank("couch", products(titles)).hits
    assert [(hit.row, hit.bm25_rank) for hit in hits if hit.row >= 4] == [(4, None)]


def test_an_encoder_finds_a_sofa_for_couch_and_encodes_no_product_twice(ratings):
    encoder = Thesaurus()
    model = lt.RelevanceModel(encoder=encoder).fit(ratings, "grade")
    titles = ["oak table", "velvet sofa", "desk lamp", "garden hose"]
    index = model.index(products(titles))
    encoder.texts.clear()
    hit = model.rank("couch", index).hits[0]
    assert (hit.row, hit.bm25_rank) == (1, None)
    assert set(encoder.texts) == {"couch"}
    assert hit.score == model.decision_function([{"query": "couch"} | hit.fields])[0]


@pytest.mark.parametrize("titles", [[""], ["the", "of the"], ["?!", ""], ["lamp"], ["灯", "台灯"]])
def test_a_catalogue_with_next_to_no_words(searcher, titles):
    index = searcher.index(products(titles))
    for query in ("", "the", "lamp", "灯"):
        hits = searcher.rank(query, index).hits
        assert {hit.row for hit in hits} == {row for row, title in enumerate(titles) if query and query in title}
        assert np.isfinite([hit.ranking_score for hit in hits]).all()


def test_ids_train_the_grader_that_the_joined_table_trains(searcher, ratings):
    joined = lt.RelevanceModel().fit(ratings, ratings["grade"] - 1)
    assert searcher.decision_function(ratings).tolist() == joined.decision_function(ratings).tolist()
    assert joined.held_out_.ranking is None


def test_the_command_trains_the_librarys_model_on_any_number_of_threads(cli, searcher_file, tmp_path):
    for threads in (1, 2):
        result = cli("train", "relevance", QRELS, *COLLECTION, "-o", tmp_path / "m.lxt", "--threads", threads, "--json")
        assert (tmp_path / "m.lxt").read_bytes() == searcher_file.read_bytes()
    assert result.json["ranking"]["queries"] == len(pl.read_csv(QUERIES))


def test_the_held_out_baseline_is_trec_evals_ndcg_of_bm25(searcher):
    run = {}
    for query_id, query in pl.read_csv(QUERIES).iter_rows():
        run[str(query_id)] = {hit.id: hit.bm25 for hit in searcher.rank(query, searcher.catalog_, k=100).hits}
    expected = (ir_measures.nDCG @ 10).calc_aggregate(ir_measures.read_trec_qrels(str(QRELS)), run)
    assert searcher.held_out_.ranking.baseline == pytest.approx(expected, abs=0.01)  # They break ties differently.


def test_a_query_never_learns_from_its_own_judgements():
    """Judgements drawn at random can be recalled, but not predicted."""
    random = np.random.default_rng(0)
    words = ["".join(letters) for letters in random.choice(list("bcdfgklmnprtvz"), (340, 7))]
    catalog = {"sku": range(300), "title": [f"thing {word}" for word in words[:300]]}
    clicks = {"query": np.repeat([f"thing {word}" for word in words[300:]], 3), "sku": random.permutation(300)[:120]}
    model = lt.RelevanceModel().fit(clicks, catalog=catalog)
    assert model.held_out_.ranking.score < 0.1
    recalled = model.rank(clicks["query"][0], model.catalog_, k=3).hits
    assert {int(hit.id) for hit in recalled} == set(clicks["sku"][:3])


def test_positive_judgements_alone_train_a_grader_that_knows_a_miss(cli, tmp_path):
    positives = [line[:-1] + "1" for line in QRELS.read_text().splitlines() if line[-1] in "23"]
    (qrels := tmp_path / "qrels.txt").write_text("\n".join(positives))
    model, disputed = tmp_path / "m.lxt", tmp_path / "disputed.csv"
    assert "unjudged" in cli("train", "relevance", qrels, *COLLECTION, "-o", model, "--out-of-fold", disputed).err
    pairs = {"query": ["yoga mat"] * 2, **products(["Purple yoga mat", "Garden hose"])}
    assert lt.load(model).predict(pairs).tolist() == [1, 0]
    rows = pl.read_csv(disputed)
    assert rows.filter(grade=1).height == len(positives) < rows.filter(grade=0).height
    assert rows["doc_id"].equals(rows["sku"]) and not rows.select("query_id", "doc_id").is_duplicated().any()


def test_assumed_negatives_do_not_pass_for_ratings():
    qrels = pl.read_csv(QRELS, separator=" ", has_header=False, new_columns=["query_id", "zero", "sku", "grade"])
    clicks = qrels.filter(pl.col("grade") > 1).select("query_id", "sku")
    model = lt.RelevanceModel().fit(clicks, queries=QUERIES, catalog=CATALOG)
    result = model.held_out_
    rated = result.out_of_fold.filter(drawn_negative="false")
    assert result.assumed_rows == result.rows - len(clicks) == result.rows - result.rated_only.rows > 0
    assert result.rated_only.accuracy == pytest.approx(rated["prediction"].mean())
    assert "Agreement with the raters" not in lt.Report(result).html
    assert "assumed irrelevant" in model.model_.info()["held_out"]["method"]


def published(layout):
    """The samples as judgements, queries and catalogue, with the columns and grades of a public collection."""
    catalog, queries = pl.read_csv(CATALOG), pl.read_csv(QUERIES)
    qrels = pl.read_csv(QRELS, separator=" ", has_header=False, new_columns=["query_id", "zero", "sku", "grade"])
    qrels, grade = qrels.join(queries, on="query_id", maintain_order="left"), pl.col("grade")
    if layout == "BEIR":
        return (
            qrels.select(pl.col("query_id").alias("query-id"), pl.col("sku").alias("corpus-id"), score=grade),
            queries.select(_id="query_id", text="query"),
            catalog.select(_id="sku", title="title", text="description"),
        )
    if layout == "WANDS":
        label = grade.replace_strict({0: "Irrelevant", 1: "Partial", 2: "Partial", 3: "Exact"})
        return (
            qrels.with_row_index("id").select("id", "query_id", product_id="sku", label=label),
            queries.with_columns(query_class=pl.lit("Home")),
            catalog.select(product_id="sku", product_name="title", product_description="description", average_rating=4),
        )
    if layout == "ESCI":
        label, locale = grade.replace_strict(dict(enumerate("ICSE"))), pl.lit("us").alias("product_locale")
        return (
            qrels.select("query", "query_id", locale, product_id="sku", esci_label=label, split=pl.lit("train")),
            None,
            catalog.select(locale, product_id="sku", product_title="title", product_description="description"),
        )
    return qrels.select("query", docid="sku", rating=grade), None, catalog.rename({"sku": "id"})


@pytest.mark.parametrize(("layout", "best"), [("BEIR", 3), ("WANDS", "Exact"), ("ESCI", "E"), ("Quepid", 3)])
def test_published_layouts_train_with_no_option(layout, best):
    judgements, queries, catalog = published(layout)
    model = lt.RelevanceModel().fit(judgements, queries=queries, catalog=catalog)
    assert (model.held_out_.rows, len(model.model_.columns.text)) == (len(judgements), 2)
    hit = model.rank("wireless mouse", catalog).hits[0]
    assert hit.prediction == best
    assert f"1 0 {hit.id} 3" in QRELS.read_text()


def test_rated_pairs_with_their_own_texts_take_a_catalogue_too(ratings, searcher):
    model = lt.RelevanceModel().fit(ratings, "grade", catalog=CATALOG)
    assert model.held_out_.ranking.score == pytest.approx(searcher.held_out_.ranking.score, abs=0.02)


def test_too_few_queries_train_no_ranker_and_claim_no_score(ratings, caplog):
    few = ratings.filter(pl.col("query").is_in(["yoga mat", "wireless mouse", "coffee maker", "floor lamp"]))
    model = lt.RelevanceModel().fit(few, "grade", catalog=CATALOG)
    assert model.held_out_.ranking is None and "Too few queries" in caplog.text
    assert "Tent" in model.rank("tent", model.catalog_).hits[0].fields["title"]


def test_ids_without_their_tables_are_refused(cli, tmp_path):
    train = "train", "relevance", QRELS, "-o", tmp_path / "m.lxt"
    assert "with --queries" in cli(*train, code=2).err
    assert "with --catalog" in cli(*train, "--queries", QUERIES, code=2).err
    assert "--catalog too" in cli(*train, "--save-index", tmp_path / "c.lxi", code=2).err


def test_a_run_a_table_and_single_searches_agree(cli, searcher, searcher_file, tmp_path):
    for name in ("run.trec", "run.parquet"):
        cli("rank", searcher_file, CATALOG, "--queries", QUERIES, "-k", 5, "-o", tmp_path / name)
    table, run = pl.read_parquet(tmp_path / "run.parquet"), list(ir_measures.read_trec_run(str(tmp_path / "run.trec")))
    for query_id, query in pl.read_csv(QUERIES, infer_schema=False).iter_rows():
        hits = searcher.rank(query, searcher.catalog_, k=5).hits
        expected = [(hit.id, hit.score, hit.fields["title"]) for hit in hits]
        assert table.filter(query_id=query_id).select("doc_id", "score", "title").rows() == expected
        by_score = sorted((line for line in run if line.query_id == query_id), key=lambda line: -line.score)
        assert [line.doc_id for line in by_score] == [hit.id for hit in hits]
    assert cli("rank", searcher_file, CATALOG, "--queries", QUERIES).out.startswith("query_id,query,doc_id,position,")


def test_a_run_names_what_has_no_id_and_refuses_repeated_ids(grader):
    catalog = products(["desk lamp", "tent"]) | {"score": ["a", "b"], "code": ["x", "x"]}
    run = grader.rank_queries(["", "tent"], catalog)
    (tent,) = grader.rank_queries(["tent"], products(["tent"]))["doc_id"]
    assert run.select("query_id", "doc_id", "product_score").rows() == [("1", None, None), ("2", tent, "b")]
    with pytest.raises(lt.InputError, match=r"'x' is on row 1 .* again on row 2"):
        grader.rank_queries(["tent"], grader.index(catalog, id="code"))


def test_rank_takes_a_query_or_a_file_of_them(cli, grader_file):
    assert "not both" in cli("rank", grader_file, CATALOG, code=2).err
    assert "not both" in cli("rank", grader_file, CATALOG, "tent", "--queries", QUERIES, code=2).err


def example(random, telling):
    """Random signals, of which these decide what is relevant."""
    signals = {name: random.random(30) for name in DEFAULT_WEIGHTS | TOPICAL_WEIGHTS}
    gains = (np.argsort(np.argsort(-SearchRanker(telling).scores(signals))) < 3).astype(float)
    return RankingExample(signals, gains, ideal_dcg(gains), bm25=np.zeros(len(gains)), fold=0)


def test_weights_are_fitted_only_where_that_beats_the_untrained_ones():
    random = np.random.default_rng(0)
    weights = fit_weights([example(random, {"phrase": 1}) for _ in range(40)], DEFAULT_WEIGHTS)
    assert weights["phrase"] > 10 * max(weight for name, weight in weights.items() if name != "phrase") >= 0
    for untrained in (DEFAULT_WEIGHTS, TOPICAL_WEIGHTS):
        assert fit_weights([example(random, untrained) for _ in range(10)], DEFAULT_WEIGHTS) == untrained
