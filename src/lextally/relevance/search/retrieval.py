"""Finding a query's candidates in an index, and measuring each one.

Candidates come from BM25, from the words nearest to the query in the latent space, from the encoder, and from the
judgements of similar queries. Each has these signals, mostly from 0 to 1:

    bm25, main_bm25             BM25 over all fields and over the main one, divided by the idf of the query
    coverage, main_coverage     the share of the query's idf that is found there
    phrase                      the share of the query's pairs of neighbouring words that is found
    latent                      the cosine in the latent space
    meaning, main_meaning       the encoder's cosine with all fields, and with the main one
    feedback, latent_feedback   similarity to the best few candidates (Rocchio's pseudo-relevance feedback)
    similar_queries             the gain that it had for judged queries with the same words
    shared_results              the same, where their judged products are also among this query's best
    same_query                  its own grade, from -1 to 1, if this very query was judged
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lextally.counts.features import word_counts
from lextally.counts.weighting import BINARY, weigh
from lextally.learn.matrix import Matrix
from lextally.learn.similarity import unit_rows
from lextally.relevance.model.pairs import correct_queries, readable, split_words, stem_words
from lextally.relevance.model.ranker import JudgedQueries, SearchRanker
from lextally.relevance.model.segments import Segments, find_first, find_keys, running_total
from lextally.relevance.search.index import Index, Terms, sum_postings
from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Query:
    text: str
    corrected_text: str
    typed: np.ndarray  # These are its terms in the index, with -1 for any that no product has.
    corrected: np.ndarray
    stems: list[str]  # These come from the corrected text.
    vector: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Candidates:
    rows: np.ndarray  # These are rows of the catalogue. Those that BM25 found come first, in its order.
    found_by_bm25: int
    bm25: np.ndarray
    signals: dict[str, np.ndarray]


class Retriever:
    """A retriever joins an index to the judged queries of one model. Any number of threads may use it."""

    def __init__(self, index: Index, judged: JudgedQueries | None = None) -> None:
        self.index = index
        self._history = _History(index, judged) if judged else None

    def parse(self, texts: pl.Series) -> list[Query]:
        index = self.index
        typed, corrected, stems = _read(index, texts)
        ids = np.split(index.terms.products.vocabulary.find(stems.vocabulary)[stems.ids], stems.offsets[1:-1])
        vectors = index.vectors.embedding(readable(texts, index.tokenizer), "query") if index.vectors else None
        return [
            Query(
                text=text,
                corrected_text=" ".join(corrected.document(row)),
                typed=ids[row],
                corrected=ids[len(typed) + row],
                stems=stems.document(len(typed) + row),
                vector=None if vectors is None else vectors[row],
            )
            for row, text in enumerate(texts)
        ]

    def candidates(
        self, query: Query, k: int = 0, hidden: np.ndarray | None = None, given: np.ndarray | None = None
    ) -> Candidates:
        """Find and measure a query's candidates, with enough of them for `k` results.

        `hidden` marks the judged queries that must not be consulted, because in training a query must not help itself.
        `given` has the rows that another engine found, which are then the only candidates.
        """
        index, history, constants = self.index, self._history, self.index.terms.constants
        depth = max(constants.depth, k)
        terms, weights = _weighted_terms(index.terms, query)
        bm25, latent = index.terms.bm25(terms, weights), _latent_vector(index, terms, weights)
        meaning = index.vectors.cosines(query.vector) if index.vectors and query.vector is not None else None
        similar = history.similar(query, hidden) if history else None
        if given is None:
            found = [best_rows(bm25, depth), best_rows(index.terms.bm25(*_related_terms(index, latent)), depth // 2)]
            if meaning is not None and query.stems:
                found.append(best_rows(meaning, depth // 2))
            if similar:
                found.append(similar.best_products(depth // 2))
        else:
            found = [given[best_rows(bm25[given], len(given))], given]
        rows = _first_occurrences(np.concatenate(found))
        if not len(rows):
            return Candidates(rows, 0, bm25[rows], {})

        products = index.terms.products.take(rows)
        tfidf = index.terms.tfidf(products)
        vectors = unit_rows(index.latent.project(tfidf))
        signals = _word_signals(index.terms, query, products, index.terms.main_lengths[rows])
        signals["latent"] = vectors @ unit_rows(latent)
        if index.vectors and meaning is not None:
            signals["meaning"] = meaning[rows]
            signals["main_meaning"] = index.vectors.main[rows].astype(np.float32) @ query.vector
        first_pass = np.argsort(-SearchRanker(constants.first_pass).scores(signals), kind="stable")
        signals |= _feedback(tfidf, vectors, first_pass[: constants.feedback_hits])
        if similar:
            signals |= similar.signals(rows, first_pass[: constants.shared_hits])
        return Candidates(rows, len(found[0]), bm25[rows], signals)


def best_rows(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the rows with the highest scores above 0, best first. Of equal ones the earlier comes first."""
    rows = np.flatnonzero(scores > 0)
    if len(rows) > count:
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def _first_occurrences(rows: np.ndarray) -> np.ndarray:
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def _read(index: Index, texts: pl.Series) -> tuple[Tokens, Tokens, Tokens]:
    """Return the words as typed, the words as corrected, and the stems of both, one after the other."""
    typed = split_words(index.tokenizer, [texts])
    corrected = correct_queries(index.speller, typed)
    return typed, corrected, stem_words(index.tokenizer, Tokens.concatenate([typed, corrected]))


def _term_weights(terms: Terms, query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the query's distinct known terms and their weights.

    A paragraph repeats the words that it is about, so each occurrence counts. A word counts once if it is the only one
    that is repeated, or is repeated far more than any other.
    """
    known, counts = np.unique(query[query >= 0], return_counts=True)
    is_stop = terms.is_stop[known]
    runner_up = max(np.sort(counts[~is_stop])[:-1], default=1)
    most = terms.constants.max_repeat_ratio * runner_up if runner_up > 1 else 1
    return known, np.where(counts > most, 1, counts) * np.where(is_stop, terms.constants.stop_word_weight, 1.0)


def _weighted_terms(terms: Terms, query: Query) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct terms of the typed and the corrected query, and their weights."""
    only_corrected = query.corrected[~np.isin(query.corrected, query.typed)]
    known, weights = _term_weights(terms, np.concatenate([query.typed, only_corrected]))
    return known, weights * np.where(np.isin(known, query.typed), 1, terms.constants.corrected_word_weight)


def _latent_vector(index: Index, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    values = unit_rows(weights * index.terms.content_idf[terms]).astype(np.float32)
    rows = index.latent.row_of_term[terms]
    return values[rows >= 0] @ index.latent.axes[rows[rows >= 0]]


def _related_terms(index: Index, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn a latent vector into a weighted query. The inverted index answers that, so no product needs a vector."""
    weights, constants = index.latent.axes @ vector, index.terms.constants
    best = best_rows(weights, constants.related_terms)
    best = best[weights[best] >= constants.min_related_share * weights.max(initial=0)]
    return index.latent.terms[best], weights[best]


def _word_signals(terms: Terms, query: Query, products: Tokens, main_lengths: np.ndarray) -> dict[str, np.ndarray]:
    """Each product is measured by the spelling that suits it better."""
    signals = _matches(terms, query.typed, products, main_lengths)
    if np.array_equal(query.typed, query.corrected):
        return signals
    corrected = _matches(terms, query.corrected, products, main_lengths)
    return {
        name: np.maximum(values, terms.constants.corrected_word_weight * corrected[name])
        for name, values in signals.items()
    }


def _matches(terms: Terms, query: np.ndarray, products: Tokens, main_lengths: np.ndarray) -> dict[str, np.ndarray]:
    (known, weights), owner = _term_weights(terms, query), Segments(products.offsets).rows
    idf = terms.idf[known] * weights
    shares = idf / max(idf.sum() + terms.idf[-1] * np.count_nonzero(query < 0), 1e-9)
    which = find_keys(known, products.ids)
    in_main = np.arange(len(owner)) - products.offsets[owner] < main_lengths[owner]

    def count(chosen: np.ndarray) -> np.ndarray:
        cells = owner[chosen] * len(known) + which[chosen]
        return np.bincount(cells, minlength=len(products) * len(known)).reshape(len(products), len(known))

    counts, main_counts = count(which >= 0), count((which >= 0) & in_main)
    return {
        "bm25": terms.tf(counts, products.lengths[:, None], terms.mean_length) @ shares,
        "main_bm25": terms.tf(main_counts, main_lengths[:, None], terms.mean_main_length) @ shares,
        "coverage": (counts > 0) @ shares,
        "main_coverage": (main_counts > 0) @ shares,
        "phrase": _phrase(terms, query, products, owner),
    }


def _phrase(terms: Terms, query: np.ndarray, products: Tokens, owner: np.ndarray) -> np.ndarray:
    """Return the share of the query's bigrams that each product has. Stop words are passed over on both sides."""

    def bigrams(ids: np.ndarray) -> np.ndarray:
        return ids[:-1].astype(np.int64) * len(terms.idf) + ids[1:]

    wanted = np.unique(bigrams(query[terms.content_idf[query] > 0]))
    content = ~terms.is_stop[products.ids]
    which, owner = find_keys(wanted, bigrams(products.ids[content])), owner[content]
    matched = (which >= 0) & (owner[:-1] == owner[1:])
    found = np.zeros((len(products), len(wanted)), bool)
    found[owner[1:][matched], which[matched]] = True
    return found.sum(axis=1) / max(len(wanted), 1)


def _place_shares(count: int) -> np.ndarray:
    """Return nDCG's discounts of the first places, scaled to sum to 1."""
    discounts = 1 / np.log2(np.arange(count) + 2)
    return discounts / discounts.sum()


def _feedback(tfidf: Matrix, vectors: np.ndarray, best: np.ndarray) -> dict[str, np.ndarray]:
    shares, owner = np.zeros(len(tfidf)), tfidf.entry_rows()
    shares[best] = _place_shares(len(best))
    centroid = np.bincount(tfidf.indices, tfidf.values * shares[owner])
    # Each of the best is compared with the others alone, or a wrong one would confirm itself.
    others = centroid[tfidf.indices] - tfidf.values * shares[owner]
    return {
        "feedback": np.bincount(owner, tfidf.values * others, len(tfidf)) / np.maximum(1 - shares, 0.1),
        "latent_feedback": vectors @ (shares @ vectors),
    }


@dataclass(frozen=True, eq=False)
class _SimilarQueries:
    cosines: np.ndarray
    is_same: np.ndarray
    judgements: Matrix  # This holds the gains, with a row for each of these queries and a column for each product.

    def best_products(self, count: int) -> np.ndarray:
        gains = self.judgements.values * self.cosines[self.judgements.entry_rows()]
        return _first_occurrences(self.judgements.indices[best_rows(gains, count)])

    def signals(self, rows: np.ndarray, best: np.ndarray) -> dict[str, np.ndarray]:
        found, owner = find_first(rows, self.judgements.indices), self.judgements.entry_rows()
        gains, among = np.full((len(self.cosines), len(rows)), np.nan), found >= 0
        gains[owner[among], found[among]] = self.judgements.values[among]
        shared = ~np.isnan(gains[:, best]) @ _place_shares(len(best))
        own, gains = np.nan_to_num(2 * gains[self.is_same] - 1), np.nan_to_num(gains)
        # The signals are bounded, or a product that many queries agree on would outweigh every other signal.
        return {
            "similar_queries": np.tanh(self.cosines**2 @ gains),
            "shared_results": np.tanh((np.sqrt(self.cosines) * shared) @ gains),
            "same_query": own.sum(axis=0).clip(-1, 1),
        }


class _History:
    """The judged queries are indexed by their own words, which the catalogue's products may lack."""

    def __init__(self, index: Index, judged: JudgedQueries) -> None:
        count = len(judged.texts)
        stems = _read(index, pl.Series(judged.texts))[2].take(np.arange(count, 2 * count))
        self._terms, self._ids = index.terms, {word: at for at, word in enumerate(stems.vocabulary.words)}
        self._stems, idf = stems, self._idf_of(stems.vocabulary.words)
        self._postings = weigh(word_counts(stems), idf, BINARY, "l2").transposed()
        rows = index.locate(judged.products, pl.Series(judged.ids) if judged.ids else None)
        stocked = rows >= 0
        indptr, products = running_total(stocked)[judged.offsets], rows[stocked].astype(np.int32)
        self._judgements = Matrix(indptr, products, judged.gains[stocked], len(index))

    def _idf_of(self, stems: Sequence[str]) -> np.ndarray:
        return self._terms.content_idf[self._terms.products.vocabulary.find(Vocabulary.of(stems))]

    def similar(self, query: Query, hidden: np.ndarray | None) -> _SimilarQueries:
        stems = sorted(set(query.stems))
        terms = np.array([self._ids.get(stem, -1) for stem in stems], int)
        cosines = sum_postings(self._postings, terms[terms >= 0], unit_rows(self._idf_of(stems))[terms >= 0])
        if hidden is not None:
            cosines[hidden] = 0
        nearest = best_rows(cosines, self._terms.constants.similar_queries)
        is_same = np.array([self._stems.document(judged) == query.stems for judged in nearest], bool)
        return _SimilarQueries(cosines[nearest], is_same, self._judgements.take(nearest))
