"""Estimating engines' nDCG when people have rated all of their results, some, a random sample or none.

A grader shares the biases of some engines, so its scores alone prove nothing. A rated sample measures its errors and
takes them out: prediction-powered inference (Angelopoulos et al., 2023), in the form that surveys know as the
generalised regression estimator. The sample is drawn by sequential Poisson sampling (Ohlsson, 1998), so the first rows
of a draw are a fair draw too, and a second draw continues the first.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from lextally.learn.ranking import dcg, discounts, t_interval

MIN_SAMPLED = 20  # Fewer ratings cannot measure the grader's errors.
_SHARED_PLACE_WEIGHT = 0.1  # A place that both engines fill alike is this likely to be drawn, beside one that differs.
_IMPUTATIONS = 16
_MIN_IDEAL = 0.5  # A query's ideal DCG counts as at least this share of the mean, when an error is divided by it.


class Basis(StrEnum):
    """An estimate rests on one of these kinds of evidence."""

    UNCHECKED = "unchecked"  # Only the model has graded the results.
    PARTLY_RATED = "partly rated"  # Some results have ratings that were not drawn at random.
    SAMPLE = "sample"  # A random sample of ratings corrects the model.
    RATED = "rated"  # Every result that counts is rated.


@dataclass(frozen=True, eq=False)
class ResultPool:
    """The pool holds every distinct pair of a query and a product that an engine listed or a person rated."""

    queries: np.ndarray  # The queries are numbered from 0.
    discounts: np.ndarray  # Each engine has a row, with 0 for a pair that it lacks or has below the depth.
    listed: np.ndarray  # Some engine has the pair, at any depth.
    predicted: np.ndarray  # These are the model's gains.
    rated: np.ndarray  # These are people's gains, or NaN.
    sampled: np.ndarray  # The pair was rated because `draw` chose it.
    top_gain: float
    depth: int

    @property
    def unrated(self) -> np.ndarray:
        return np.isnan(self.rated)

    @property
    def counts(self) -> np.ndarray:
        """Mark the pairs that some engine has within the depth."""
        return self.discounts.sum(axis=0) > 0

    @property
    def basis(self) -> Basis:
        if not (self.counts & self.unrated).any():
            return Basis.RATED
        if self.sampled.sum() >= MIN_SAMPLED:
            return Basis.SAMPLE
        return Basis.UNCHECKED if self.unrated[self.counts].all() else Basis.PARTLY_RATED

    def sizes(self) -> np.ndarray:
        """Return each pair's chance of being drawn, up to a factor. It is 0 for one that was rated otherwise."""
        sizes = np.ptp(self.discounts, axis=0) + _SHARED_PLACE_WEIGHT * self.discounts.mean(axis=0)
        return np.where(self.unrated | self.sampled, sizes, 0)

    def draw(self, count: int, seed: int) -> np.ndarray:
        """Draw up to `count` unrated pairs, most often those that one engine places far above the other."""
        sizes, uniform = self.sizes(), np.random.default_rng(seed).random(len(self.queries))
        candidates = np.flatnonzero((sizes > 0) & self.unrated)
        return candidates[np.argsort(uniform[candidates] / sizes[candidates])[:count]]

    def reached(self, gains: np.ndarray) -> np.ndarray:
        """Return the DCG, with a row for each engine and a column for each query."""
        return np.array([np.bincount(self.queries, discount * gains) for discount in self.discounts])

    def ideal(self, gains: np.ndarray) -> np.ndarray:
        """Return the DCG of each query's best order, which is kept above 0."""
        return np.maximum(dcg(self.queries, gains, -gains, self.queries.max() + 1, self.depth), 1e-12)

    def filled(self, unrated_gains: np.ndarray | float) -> np.ndarray:
        return np.where(self.unrated, unrated_gains, self.rated)

    def ndcg(self, unrated_gains: np.ndarray | float) -> np.ndarray:
        """Return the nDCG, with a row for each engine and a column for each query."""
        gains = self.filled(unrated_gains)
        return self.reached(gains) / self.ideal(gains)

    def by_chance(self, gains: np.ndarray, ideal: np.ndarray) -> float:
        """Return the mean nDCG of a random order, without the unrated results below the depth."""
        shuffled = self.counts | (self.listed & ~self.unrated)
        queries = self.queries[shuffled]
        discount = discounts(queries, np.zeros(len(queries)), self.depth)
        return float(np.mean(np.bincount(queries, discount * gains[shuffled], len(ideal)) / ideal))


@dataclass(frozen=True, eq=False)
class NdcgEstimate:
    by_query: np.ndarray  # This has a row for each engine and a column for each query.
    means: np.ndarray
    baseline: float
    difference: float  # This is the first engine's mean less the second's, or a lone engine's mean.
    interval: tuple[float, float]  # This is the difference's 95% interval.


def estimate(pool: ResultPool) -> NdcgEstimate:
    if pool.basis is Basis.SAMPLE:
        return _corrected(pool)
    # As in trec_eval, an unrated pair below the depth is no part of the ideal list once all above it are rated.
    gains = pool.filled(0 if pool.basis is Basis.RATED else pool.predicted)
    ndcg, side = pool.ndcg(gains), np.sign(_contrast(pool.discounts))
    # Nothing is known of the model's errors on any unrated pairs, so the interval allows for the worst on each side.
    lowest = pool.ndcg(np.select([side < 0, side > 0], [pool.top_gain, 0], gains))
    highest = pool.ndcg(np.select([side < 0, side > 0], [0, pool.top_gain], gains))
    return NdcgEstimate(
        by_query=ndcg,
        means=ndcg.mean(axis=1),
        baseline=pool.by_chance(gains, pool.ideal(gains)),
        difference=float(_contrast(ndcg).mean()),
        interval=(t_interval(_contrast(lowest))[0], t_interval(_contrast(highest))[1]),
    )


def _contrast(by_engine: np.ndarray) -> np.ndarray:
    return by_engine[0] - by_engine[1] if len(by_engine) == 2 else by_engine[0]


def _corrected(pool: ResultPool) -> NdcgEstimate:
    """Each sampled pair's error also stands for those of the pairs that were not drawn.

    That makes a query's figure noisy but unbiased, so their spread covers both the choice of queries and the sampling.
    """
    sampled = np.flatnonzero(pool.sampled)
    fit = _Regression.fit(pool, sampled)
    gains, corrections = pool.filled(fit.expected.clip(0, pool.top_gain)), np.zeros(len(fit.expected))
    # Real grades vary more than expected ones, so their best order is worth more.
    random = np.random.default_rng(0)
    imputed = [pool.ideal(pool.filled(fit.impute(pool, random))) for _ in range(_IMPUTATIONS)]
    ideal = np.maximum(np.mean(imputed, axis=0), pool.ideal(gains))
    corrections[sampled] = fit.errors * (1 / _inclusion_probabilities(pool.sizes(), len(sampled))[sampled] - 1)
    # An error stands for other queries too, so a query with next to nothing relevant must not magnify it.
    divisor = np.maximum(ideal, _MIN_IDEAL * ideal.mean())
    corrected = pool.reached(gains) / ideal + pool.reached(corrections) / divisor
    return NdcgEstimate(
        by_query=pool.reached(gains) / ideal,
        means=corrected.mean(axis=1).clip(0, 1),
        baseline=float(np.clip(pool.by_chance(gains, ideal) + pool.by_chance(corrections, divisor), 0, 1)),
        difference=float(_contrast(corrected).mean()),
        interval=t_interval(_contrast(corrected)),
    )


@dataclass(frozen=True, eq=False)
class _Regression:
    """This regresses the sampled ratings on the model's score and the engines' placings, with an intercept per query.

    So the ratings themselves say how far to trust the model, and what an engine knows that it does not.
    """

    expected: np.ndarray  # This is each pair's expected gain.
    errors: np.ndarray  # Each sampled pair was predicted without its own rating.
    query_error: np.ndarray  # This is the standard error of each query's intercept.
    noise: float  # This is the standard deviation of ratings within a query.

    @classmethod
    def fit(cls, pool: ResultPool, sampled: np.ndarray) -> "_Regression":
        design = np.column_stack([np.ones(len(pool.queries)), pool.predicted, *np.sqrt(pool.discounts)])
        known, gains, queries = design[sampled], pool.rated[sampled], pool.queries[sampled]
        solver = np.linalg.pinv(known, rtol=1e-6)
        linear = (design @ (solver @ gains)).clip(0, pool.top_gain)
        leverage = np.einsum("ij,ji->i", known, solver)
        residuals = (gains - linear[sampled]) / np.maximum(1 - leverage, 0.1)

        counts = np.bincount(queries, minlength=pool.queries.max() + 1)
        totals, variance = np.bincount(queries, residuals, len(counts)), np.mean(residuals**2) + 1e-12
        covariance = (totals @ totals - residuals @ residuals) / max(counts @ (counts - 1), 1)
        shared = np.clip(covariance / variance, 0.01, 0.8)  # A query's pairs share this part of their error.
        prior_ratings, noise = (1 - shared) / shared, math.sqrt(variance * (1 - shared))
        from_others = (totals[queries] - residuals) / (counts[queries] - 1 + prior_ratings)
        return cls(
            expected=linear + (totals / (counts + prior_ratings))[pool.queries],
            errors=gains - (gains - residuals + from_others).clip(0, pool.top_gain),
            query_error=noise / np.sqrt(counts + prior_ratings),
            noise=noise,
        )

    def impute(self, pool: ResultPool, random: np.random.Generator) -> np.ndarray:
        """Draw gains that people might have given."""
        errors = random.choice(self.errors, len(self.expected))
        within = errors * self.noise / math.sqrt(np.mean(self.errors**2) + 1e-12)
        return (self.expected + random.normal(0, self.query_error)[pool.queries] + within).clip(0, pool.top_gain)


def _inclusion_probabilities(sizes: np.ndarray, count: int) -> np.ndarray:
    """Return probabilities in proportion to the sizes that sum to `count`, with none above 1."""
    ranked = np.sort(sizes)[::-1]
    # If the k largest are certain, this factor shares the other draws among the rest. The right k gives the greatest.
    factors = (count - np.arange(count)) / np.cumsum(ranked[::-1])[::-1][:count]
    return np.minimum(sizes * factors.max(), 1)
