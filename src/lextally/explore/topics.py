"""Topics, by non-negative factorisation of TF-IDF."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.counts.features import Features
from lextally.counts.weighting import LOG, Limits, idf, weigh
from lextally.explore.ngrams import Phrase
from lextally.explore.rows import Example, Rows
from lextally.runtime.threads import thread_count

MAX_TOPICS, TOPIC_ROWS = 100, 20_000
_WORDS = 10


@dataclass(frozen=True)
class Topic:
    share: float  # Of the texts, those in which it is the strongest topic.
    words: list[Phrase]
    examples: list[Example]


def find_topics(rows: Rows, wanted: int, unspaced: bool, seed: int) -> list[Topic]:
    """Fewer than wanted, if the data has too few texts or words."""
    from sklearn.decomposition import NMF
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    at = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(rows.distinct))[:TOPIC_ROWS])
    words = rows.tokens.vocabulary.words
    stop = rows.cutter.is_stop(pl.Series(words, dtype=pl.String)).tolist()
    content = ["" if dropped or word.isdecimal() else word for word, dropped in zip(words, stop, strict=True)]
    features, counts = Features.fit(rows.tokens.take(at).rewrite(content), (2, 2) if unspaced else (1, 1))
    frequency = counts.document_frequency()
    keep = Limits(2, 0.5, 5000).keep(frequency, len(at))
    if not (wanted := min(wanted, len(at), int(keep.sum()))):
        return []
    counts, names = counts.keep_columns(keep), list(map(rows.cutter.as_written, features.names(np.flatnonzero(keep))))
    matrix = weigh(counts, idf(frequency[keep], len(at)), LOG, "l2").to_scipy()
    model = NMF(wanted, init="nndsvda", tol=1e-3, random_state=seed)
    with threadpool_limits(thread_count()), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        strengths = model.fit_transform(matrix) * np.linalg.norm(model.components_, axis=1)
    strongest, totals = np.where(strengths.any(axis=1), strengths.argmax(axis=1), -1), counts.column_totals()
    # By strength alone, the best examples would be texts of a word or two.
    fullness = np.sqrt(np.minimum(np.diff(counts.indptr), 8))
    topics = []
    for topic, weights in enumerate(model.components_):
        members = np.flatnonzero(strongest == topic)
        if len(members):
            best = [word for word in np.argsort(-weights, kind="stable")[:_WORDS] if weights[word] > 0]
            listed = [Phrase(names[w], int(totals[w]), float(weights[w] / weights.sum())) for w in best]
            typical = members[np.argsort(-strengths[members, topic] * fullness[members], kind="stable")]
            topics.append(Topic(len(members) / len(at), listed, rows.examples(rows.numbers[at[typical]], limit=3)))
    return sorted(topics, key=lambda topic: -topic.share)
