"""Every figure that the relevance job prints as an estimate, against fresh rows of public data.

The grader: kappa and its interval, kappa of rounded scores, accuracy, RMSE, correlation and nDCG, for seen and unseen
queries. The ranker: nDCG, its interval and BM25's. Judging: each engine's nDCG, the baseline, and the interval.
"""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import lextally as lt
from benchmarks import search
from lextally.relevance.judging.estimation import estimate

# The file, its query, title and grade, and a number of queries that gives some hundreds of rows.
RATINGS = {
    "crowdflower": ("crowdflower.csv.gz", "query", "product_title", "median_relevance", 20),
    "chorus": ("chorus.csv.gz", "query", "name", "final_rating", 30),
    "homedepot": ("homedepot/train.csv.gz", "search_term", "product_title", "relevance", 250),
}
FIGURES = "kappa", "kappa_rounded", "accuracy", "rmse", "correlation"


def read(data, name):
    file, query, title, grade, queries = RATINGS[name]
    rows = pl.read_csv(data / "relevance" / file).select(query=query, title=title, grade=grade)
    return rows.drop_nulls().unique(["query", "title"], keep="first", maintain_order=True), queries


def split(rows, count, seed):
    """The rows of `count` random queries, and the rest."""
    chosen = pl.col("query").is_in(rows["query"].unique().sort().sample(count, seed=seed).implode())
    return rows.filter(chosen), rows.filter(~chosen)


def assert_unbiased(printed, fresh, slack):
    """Each figure's mean error over the draws is within the slack, beyond two standard errors."""
    errors = np.array(printed) - np.array(fresh)
    np.testing.assert_array_less(abs(errors.mean(axis=0)) - 2 * errors.std(axis=0, ddof=1) / len(errors) ** 0.5, slack)


@pytest.mark.parametrize("name", RATINGS)
def test_the_graders_held_out_figures(data, name):
    (rows, queries), printed, fresh = read(data, name), [], []
    for seed in range(6):
        own, others = split(rows, queries, seed)
        held = np.random.default_rng(seed).random(len(own)) < 0.2
        model = lt.RelevanceModel("query", "title").fit(own.filter(~held), "grade")
        printed.append([model.held_out_.seen, model.held_out_.unseen])
        fresh.append([model.evaluate(own.filter(held)).seen, model.evaluate(split(others, 3 * queries, 0)[0]).unseen])

    def figures(draws, names):
        return [[[getattr(case, name) for name in names] for case in draw] for draw in draws]

    def gains(draws):
        """nDCG follows the length of the lists, so what must carry over is its gain on a random order."""
        return [[case.ndcg - case.baseline.ndcg for case in draw] for draw in draws]

    assert_unbiased(figures(printed, FIGURES), figures(fresh, FIGURES), 0.05)
    assert_unbiased(gains(printed), gains(fresh), 0.01)
    low, high = np.array([unseen.interval for _, unseen in printed]).T
    truths = np.array([unseen.kappa for _, unseen in fresh])
    assert np.count_nonzero((low < truths) & (truths < high)) >= 4


def test_a_querys_rows_are_not_ranked_by_each_others_grades():
    """Queries differ in their mean grade, and nothing tells one row of a query from another."""
    random, query = np.random.default_rng(0), np.arange(1200) // 8 + np.where(np.arange(1200) % 8 < 2, 150, 0)
    words = ["".join(letters) for letters in random.choice(list("bcdfgklmnprtvz"), (1500, 7))]
    grades = random.integers(1, 4, 300)[query] + random.integers(0, 3, 1200)
    rows = {"query": [words[1200 + at] for at in query], "title": words[:1200]}
    seen = lt.RelevanceModel("query", "title").fit(rows, grades).held_out_.seen
    assert seen.kappa > 0.3
    assert seen.ndcg == pytest.approx(seen.baseline.ndcg, abs=0.015)


@pytest.mark.parametrize("opened", [search.cranfield, search.crowdflower])
def test_the_rankers_held_out_figures(data, opened):
    collection, printed, fresh = opened(data), [], []
    catalog = collection.catalog.select("id", "title")
    for seed in range(4):
        queries = collection.queries.sample(70, seed=seed, shuffle=True)
        (known, judged), (new, qrels) = (
            (part, collection.qrels.join(part, on="query_id", how="semi")) for part in (queries[:20], queries[20:])
        )
        model = lt.RelevanceModel(text="title").fit(judged, queries=known, catalog=catalog)
        catalog, test = model.catalog_, replace(collection, queries=new, qrels=qrels)
        runs = model.rank_queries(new, catalog).drop_nulls("doc_id"), search.own_bm25_run(test, model, new)
        printed.append(model.held_out_.ranking)
        fresh.append([test.scores(run)[0] for run in runs])
    assert_unbiased([[ranking.score, ranking.baseline] for ranking in printed], fresh, 0.02)
    assert sum(r.interval[0] < score < r.interval[1] for r, (score, _) in zip(printed, fresh, strict=True)) >= 3


@pytest.mark.parametrize("name", ["crowdflower", "chorus"])
def test_the_figures_of_judge_from_all_ratings_and_from_a_sample(data, name):
    """Some of chorus's queries have nothing relevant, and so an ideal DCG of 0."""
    own, rows = split(read(data, name)[0], 20, 0)
    model, noise = (
        lt.RelevanceModel("query", "title").fit(own, "grade"),
        np.random.default_rng(0).normal(size=len(rows)),
    )
    engines = [rows.with_columns(position=-by) for by in (rows["grade"] + noise, model.decision_function(rows))]
    truth, printed, fresh, covered = model.judge(*engines, grade="grade").verdict.difference, [], [], []
    for seed in range(16):
        pool = model.judge(*(split(engine, 30, seed)[0] for engine in engines), grade="grade").pooled.pool
        drawn = np.isin(np.arange(len(pool.rated)), replace(pool, rated=pool.rated * np.nan).draw(150, seed))
        sample = estimate(replace(pool, rated=np.where(drawn, pool.rated, np.nan), sampled=drawn))
        rated = estimate(replace(pool, listed=pool.counts))
        printed.append([*sample.means, sample.baseline, sample.difference])
        fresh.append([*rated.means, rated.baseline, rated.difference])
        covered.append([each.interval[0] < truth < each.interval[1] for each in (sample, rated)])
    assert_unbiased(printed, fresh, 0.02)
    assert np.std(np.subtract(printed, fresh), axis=0).max() < 0.15
    assert np.mean(covered, axis=0).min() > 0.8


def test_bm25_keeps_up_with_bm25s_when_the_queries_are_paragraphs(data, grader):
    """A relevant abstract is the query, and the other relevant abstracts of its topic are the answers."""
    collection = search.cranfield(data)
    relevant, texts = collection.qrels.filter(pl.col("grade") > 0), collection.catalog
    first = pl.col("query_id").is_first_distinct()
    queries = relevant.filter(first).join(texts, left_on="doc_id", right_on="id", maintain_order="left")
    test = replace(collection, queries=queries.rename({"text": "query"}), qrels=relevant.filter(~first))
    model = lt.RelevanceModel.from_model(grader.model_)
    model.catalog_ = model.index(texts, text=["title", "text"])
    ours, theirs = (
        test.scores(run.join(queries, on=["query_id", "doc_id"], how="anti"))[0]
        for run in (search.own_bm25_run(test, model, test.queries), search.peer_run(test))
    )
    assert ours > theirs - 0.003


def test_a_worst_querys_ndcg_ranks_all_of_its_rows(ratings):
    """Within a fold a query has one or two rows, whose order says next to nothing."""
    result = lt.RelevanceModel("query", ["title", "description"]).fit(ratings.head(56))
    queries = result.held_out_.worst_queries
    assert len(queries) == result.held_out_.unseen.queries
    assert np.nanmean([query.ndcg for query in queries]) == pytest.approx(result.held_out_.unseen.ndcg)
