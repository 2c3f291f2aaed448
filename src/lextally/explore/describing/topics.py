"""Topics, by non-negative matrix factorisation (NMF) of TF-IDF."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.counts.features import Features
from lextally.counts.weighting import LOG, Limits, idf, weigh
from lextally.explore.scanning.ngrams import Phrase
from lextally.explore.scanning.rows import KeptRows, QuotedRow
from lextally.io.writing import with_columns
from lextally.runtime.threads import thread_count

MAX_TOPICS, TOPIC_ROWS = 100, 20_000
NO_TOPIC = -1
_WORDS, _WORDS_IN_NAME, _EXAMPLES = 10, 3, 3
_TERMS = Limits(min_df=2, max_df=0.5, max_features=5000)
_FULL_TEXT = 8  # Texts of fewer terms are marked down, or the best examples would be a word or two long.


@dataclass(frozen=True)
class FoundTopic:
    name: str  # A topic is named by its first few words.
    share: float  # It is the strongest topic in this share of the texts.
    words: list[Phrase]
    examples: list[QuotedRow]


def find_topics(rows: KeptRows, wanted: int, unspaced: bool, seed: int) -> tuple[list[FoundTopic], np.ndarray]:
    """Learn up to `wanted` topics from a sample, largest first. Also give each row's strongest, or NO_TOPIC."""
    from sklearn.decomposition import NMF
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    sample = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(rows.distinct))[:TOPIC_ROWS])
    features, names = _terms(rows, sample, unspaced)
    if not (wanted := min(wanted, len(sample), len(names))):
        return [], np.full(len(rows), NO_TOPIC)
    counts = features.count(rows.tokens)
    sampled = counts.take(sample)
    matrix = weigh(counts, idf(sampled.document_frequency(), len(sample)), LOG, "l2").to_scipy()
    model = NMF(wanted, init="nndsvda", tol=1e-3, random_state=seed)
    with threadpool_limits(thread_count()), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        loadings = model.fit(matrix[sample]).transform(matrix) * np.linalg.norm(model.components_, axis=1)
    strongest = np.where(loadings.any(axis=1), loadings.argmax(axis=1), NO_TOPIC)

    totals, fullness = sampled.column_totals(), np.sqrt(np.minimum(np.diff(counts.indptr), _FULL_TEXT))
    members = [sample[strongest[sample] == topic] for topic in range(wanted)]
    topics: list[FoundTopic] = []
    of_row = np.full(len(rows), NO_TOPIC)
    for topic in sorted(filter(lambda topic: len(members[topic]), range(wanted)), key=lambda t: -len(members[t])):
        weights, texts = model.components_[topic], members[topic]
        best = [term for term in np.argsort(-weights, kind="stable")[:_WORDS] if weights[term] > 0]
        typical = texts[np.argsort(-loadings[texts, topic] * fullness[texts], kind="stable")]
        of_row[strongest == topic] = len(topics)
        topics.append(
            FoundTopic(
                name=", ".join(names[term] for term in best[:_WORDS_IN_NAME]),
                share=len(texts) / len(sample),
                words=[Phrase(names[term], int(totals[term]), float(weights[term] / weights.sum())) for term in best],
                examples=rows.examples(rows.numbers[typical], limit=_EXAMPLES),
            )
        )
    return topics, of_row


def with_topics(rows: KeptRows, topics: list[FoundTopic], of_row: np.ndarray) -> pl.DataFrame:
    """Give each row the number of its topic, from 1, and its name."""
    places = pl.Series(of_row).replace(NO_TOPIC, None)
    names = pl.Series([topic.name for topic in topics], dtype=pl.String)
    return with_columns(rows.table, {"topic": places + 1, "topic_name": names.gather(places)})


def _terms(rows: KeptRows, sample: np.ndarray, unspaced: bool) -> tuple[Features, list[str]]:
    """Find the content words that recur, with their spellings. Without spaces, a word is taken to be two letters."""
    features, counts = Features.fit(rows.tokens.take(sample), (2, 2) if unspaced else (1, 1))
    terms = pl.Series(features.names(), dtype=pl.String)
    word = pl.element()
    dull = terms.str.split(" ").list.eval(
        word.str.to_lowercase().is_in(rows.tokenizer.stop_words) | word.str.contains(r"^\d+$")
    )
    keep = _TERMS.keep(np.where(dull.list.any().to_numpy(), 0, counts.document_frequency()), len(sample))
    names = list(map(rows.tokenizer.as_written, terms.filter(keep)))
    if unspaced and names:  # Two tokens in a row may have had punctuation between them.
        found = rows.texts.gather(sample).str.extract_many(names, ascii_case_insensitive=True, overlapping=True)
        written = set(found.explode().drop_nulls().str.to_lowercase())
        keep[keep] = [name.lower() in written for name in names]
        names = [name for name in names if name.lower() in written]
    return features.keep(keep), names
