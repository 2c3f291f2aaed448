"""How often `judge` is right about two engines, from a sample of ratings, where every rating is known."""

from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer

import lextally as lt
from benchmarks.harness import Table
from benchmarks.relevance import FIELDS, GRADE, read
from lextally.relevance.judging.estimation import ResultPool, estimate

DRAWS, RATINGS, TEST_QUERIES = 200, 200, 70


@dataclass
class Simulation:
    truth: float
    unchecked: float
    better: float  # The share of draws that name the better engine...
    worse: float  # ...that name the worse...
    covered: float  # ...and whose interval holds the truth.
    width: float
    width_without_model: float  # The same estimator, with the model's scores left out of its regression.


def simulate(rated: ResultPool, ratings: int, draws: int) -> Simulation:
    """Hide the ratings of a pool that has them all, and hand back one sample at a time."""
    truth, hidden = estimate(rated).difference, replace(rated, rated=np.full(len(rated.rated), np.nan))
    intervals, without_model = [], []
    for seed in range(draws):
        sampled = np.isin(np.arange(len(rated.rated)), hidden.draw(ratings, seed))
        sample = replace(rated, rated=np.where(sampled, rated.rated, np.nan), sampled=sampled)
        intervals.append(estimate(sample).interval)
        if seed < draws / 4:  # Widths vary little.
            without_model.append(np.ptp(estimate(replace(sample, predicted=0 * rated.predicted)).interval))
    low, high = np.transpose(intervals)
    first, second = np.mean(low > 0), np.mean(high < 0)
    return Simulation(
        truth=truth,
        unchecked=estimate(hidden).difference,
        better=first if truth > 0 else second,
        worse=second if truth > 0 else first,
        covered=np.mean((low <= truth) & (truth <= high)),
        width=np.mean((high - low)[: len(without_model)]),
        width_without_model=np.mean(without_model),
    )


def _engines(test: pl.DataFrame, model: lt.RelevanceModel) -> dict[str, pl.DataFrame]:
    queries, titles = test["query"].to_list(), test[FIELDS[0]].to_list()
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5)).fit(titles)
    features, random = lt.PairFeatures("query", FIELDS[0]).fit(test), np.random.default_rng(0)
    bm25 = features.get_feature_names_out().tolist().index(f"query in {FIELDS[0]}: BM25")
    scores = {
        "perfect": test[GRADE].cast(float).to_numpy(),
        "TF-IDF": letters.transform(queries).multiply(letters.transform(titles)).sum(axis=1).A1,
        "BM25": features.transform(test)[:, bm25],
        "random": random.random(len(test)),
        "the model": model.decision_function(test),
    }
    # Each engine breaks its ties at random.
    orders = {name: np.lexsort((random.random(len(test)), -score)) for name, score in scores.items()}
    return {name: test[order].with_columns(position=pl.int_range(len(test))) for name, order in orders.items()}


def run(data: Path, split: int = 0) -> list[Table]:
    frame = read(data, "crowdflower")
    held = np.random.default_rng(split).permutation(frame["query"].unique().sort())[:TEST_QUERIES]
    is_test = frame["query"].is_in(held.tolist())
    model = lt.RelevanceModel("query", FIELDS).fit(frame.filter(~is_test), GRADE)
    engines, rows = _engines(frame.filter(is_test), model), []
    for first, second in combinations(engines, 2):
        pool = model.judge(engines[first], engines[second], grade=GRADE).pooled.pool
        result = simulate(pool, RATINGS, DRAWS)
        shares = (f"{share:.1%}" for share in (result.better, result.worse, result.covered))
        widths = f"{result.width:.3f}", f"{result.width_without_model:.3f}"
        rows.append([f"{first}, {second}", f"{result.truth:+.3f}", f"{result.unchecked:+.3f}", *shares, *widths])
    method = (
        f"A grader learns from {frame['query'].n_unique() - TEST_QUERIES} crowdflower queries, and five engines order "
        f"the products of the other {TEST_QUERIES}. The truth is the difference in nDCG@10 by all the human grades. "
        f"Each of {DRAWS} seeded draws reveals {RATINGS} of them. The width is that of the 95% interval. "
        "*Ratings alone* is the width from the same ratings and the same estimator, without the model's scores."
    )
    header = ["engines", "truth", "unchecked", "better named", "worse named", "truth in interval", "width"]
    return [Table("Judging engines", method, [*header, "ratings alone"], rows)]
