"""Finding topics that a test file has and the data lacks.

The texts of both are pooled and grouped without regard to their file: by each word and word pair, and as the nearest
neighbours of a text. Fisher's exact test finds the groups that have more test rows than chance allows. Such a group
seeds a topic, which then takes in the test rows that resemble it more than the data's rows do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from lextally.counts.features import Features
from lextally.counts.weighting import BINARY, idf, weigh
from lextally.explore.scanning.rows import KeptRows, QuotedRow
from lextally.explore.scanning.words import ContentTokenizer
from lextally.learn.metrics import take_largest
from lextally.text.tokens import Tokens

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_FALSE_ALARMS = 0.05  # At most this share of the files from the data's own source get a topic.
_LEAST_RATIO = 5  # A group that grew by a smaller factor is an old topic that became busier.
_LEAST_ROWS = 3
_CONTENT_WEIGHT = 2  # A word that is no stop word says more of the topic than a pair of words does.
_NEIGHBOURS = np.array([5, 10, 20, 40, 80])
_MOST_OLD_ROWS, _MOST_CENTRES, _MOST_COSINES, _BLOCK = 50_000, 1_000, 100_000_000, 2_000_000
_MOST_TOPICS, _PHRASES = 20, 6
_ROUNDS = 2  # A topic's rows are chosen this many times, each time from the centroid of the last choice.


@dataclass(frozen=True)
class NewTopic:
    phrases: list[str]  # The most telling comes first.
    share: float  # This is the share of the test file's texts that are among `rows`.
    share_in_data: float  # This share of the data's texts resembles the topic as much.
    rows: list[int]  # These are numbered as in the test file, and the most typical comes first.
    examples: list[QuotedRow]


def find_new_topics(rows: KeptRows, test: KeptRows, seed: int = 0) -> list[NewTopic]:
    """Find the new topics, the largest first. Copies of a text count once as evidence."""
    random = np.random.default_rng(seed)
    old, new = _one_copy_each(rows, test, random)
    if min(len(old), len(new)) < _LEAST_ROWS:
        return []
    pool = Tokens.concatenate([test.tokens.take(new), rows.tokens.take(old[:_MOST_OLD_ROWS])])
    features, vectors = _vectorise(pool, rows.tokenizer)
    if not features.width:
        return []
    topics: list[NewTopic] = []
    new_vectors, old_vectors = vectors[: len(new)], vectors[len(new) :]
    free, tried = np.ones(len(new), bool), np.zeros(len(new), bool)
    for seeds in _surprising_groups(vectors, len(new), random):
        if tried[seeds].mean() >= 1 / 3 or len(topics) == _MOST_TOPICS:
            continue
        members, weights, share_in_data = _grow(seeds[free[seeds]], free, new_vectors, old_vectors)
        tried[seeds] = tried[members] = True
        if len(members) < _LEAST_ROWS:
            continue
        free[members] = False
        copies = np.setdiff1d(np.flatnonzero(np.isin(test.originals, test.originals[new[members]])), new[members])
        numbers = test.numbers[np.concatenate([new[members], copies])].tolist()
        share, phrases = len(numbers) / int(test.filled.sum()), _name(features, weights, test.tokenizer)
        topics.append(NewTopic(phrases, share, share_in_data, numbers, test.examples(numbers)))
    return sorted(topics, key=lambda topic: -topic.share)


def _one_copy_each(rows: KeptRows, test: KeptRows, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw one copy of each text from both files together, and give the positions in each, shuffled.

    If each file kept a copy, texts that are often repeated would seem far commoner in the smaller file.
    """
    order = random.permutation(np.flatnonzero(np.append(rows.tokens.lengths, test.tokens.lengths)))
    drawn = order[pl.concat([rows.keys, test.keys]).gather(order).is_first_distinct().to_numpy()]
    return drawn[drawn < len(rows)], drawn[drawn >= len(rows)] - len(rows)


def _vectorise(pool: Tokens, tokenizer: ContentTokenizer) -> tuple[Features, "csr_matrix"]:
    features, counts = Features.fit(pool, (1, 2))
    frequency = counts.document_frequency()
    shared = frequency > 1
    features, counts = features.keep(shared), counts.keep_columns(shared)
    names = pl.Series(features.names(), dtype=pl.String)
    is_content = ~names.str.contains(" ").to_numpy() & ~tokenizer.is_stop(names)
    weights = idf(frequency[shared], len(pool)) * np.where(is_content, _CONTENT_WEIGHT, 1).astype(np.float32)
    return features, weigh(counts, weights, BINARY, "l2").to_scipy()


def _surprising_groups(vectors: "csr_matrix", new: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the test rows of each group that has too many to be chance, the surest first. Test rows are the first."""
    holders, neighbours = vectors[:new].tocsc(), _neighbours(vectors, new, random)
    counts = _NEIGHBOURS[neighbours.shape[1] >= _NEIGHBOURS]
    found = np.append(holders.getnnz(axis=0), np.cumsum(neighbours < new, axis=1)[:, counts - 1])
    sizes = np.append(vectors.getnnz(axis=0), np.tile(counts, len(neighbours)))
    p = corrected_p_values(found, sizes, new, vectors.shape[0])
    for group in np.argsort(p, kind="stable")[: np.count_nonzero(p < _FALSE_ALARMS)]:
        if group < holders.shape[1]:
            yield holders.indices[holders.indptr[group] : holders.indptr[group + 1]]
        else:
            centre, count = divmod(group - holders.shape[1], len(counts))
            members = np.append(centre, neighbours[centre, : counts[count]])
            yield members[members < new]


def _neighbours(vectors: "csr_matrix", new: int, random: np.random.Generator) -> np.ndarray:
    """List the nearest rows of the first test rows. They find a topic whose texts have no one phrase in common."""
    pooled = vectors.shape[0]
    count = min(new, _MOST_CENTRES, max(_MOST_COSINES // pooled, 1))
    order = random.permutation(pooled)  # Ties must not favour either file.
    others, places, nearest = vectors[order].T.tocsr(), np.argsort(order), []
    for centres in np.array_split(np.arange(count), count * pooled // _BLOCK + 1):
        cosines = (vectors[centres] @ others).toarray()
        cosines[np.arange(len(centres)), places[centres]] = -1
        nearest.append(order[take_largest(cosines, min(_NEIGHBOURS[-1], pooled - 1))[0]])
    return np.concatenate(nearest)


def corrected_p_values(found: np.ndarray, sizes: np.ndarray, new: int, pooled: int) -> np.ndarray:
    """Test groups of these sizes with so many test rows: how many groups as extreme would chance make, on average?

    This is Bonferroni's correction for discrete tests, in which a group counts only for the p-values that it can reach.
    """
    from scipy.stats import hypergeom

    distinct, size_of, groups = np.unique(sizes, return_inverse=True, return_counts=True)
    # The table has a cell for each size and each number of test rows that it can hold.
    cells = np.minimum(distinct, new) + 1
    starts, size = np.cumsum(cells) - cells, distinct.repeat(cells)
    hits = np.arange(len(size)) - starts.repeat(cells)
    chances = np.exp(hypergeom.logpmf(hits, pooled, size, new))
    p = np.concatenate([np.cumsum(part[::-1])[::-1] for part in np.split(chances, starts[1:])])
    p[(hits < _LEAST_ROWS) | (hits / new < _LEAST_RATIO * (size - hits) / (pooled - new))] = np.inf
    order = np.argsort(p)
    expected = np.cumsum((chances * groups.repeat(cells))[order])
    observed = p[starts[size_of] + found]
    return np.where(np.isfinite(observed), expected[p[order].searchsorted(observed, "right") - 1], np.inf)


def _grow(
    members: np.ndarray, free: np.ndarray, new: "csr_matrix", old: "csr_matrix"
) -> tuple[np.ndarray, np.ndarray, float]:
    """Choose a topic's rows among the `free` ones. Also give its phrases' weights and the share of old rows like it.

    The old rows show how many new ones would pass a threshold by chance. The chosen threshold has the largest excess
    of the other rows over those.
    """
    background = np.asarray(old.mean(axis=0)).ravel()
    for _ in range(_ROUNDS):
        centroid = np.asarray(new[members].mean(axis=0)).ravel()
        likeness = new @ centroid
        # A member is compared with the others alone, or a wrong one would confirm itself.
        likeness[members] = (likeness[members] * len(members) - 1) / max(len(members) - 1, 1)
        scores, old_scores = likeness - new @ background, np.sort(old @ (centroid - background))
        ranked = np.flatnonzero(free)[np.argsort(-scores[free], kind="stable")]
        old_shares = 1 - old_scores.searchsorted(scores[ranked]) / len(old_scores)
        last = np.argmax(np.arange(len(ranked)) - 2 * len(free) * old_shares)
        members = ranked[: last + 1]
    return members, np.asarray(new[members].mean(axis=0)).ravel() - background, float(old_shares[last])


def _name(features: Features, weights: np.ndarray, tokenizer: ContentTokenizer) -> list[str]:
    """List the heaviest phrases that each add a word other than a stop word. Two such words are better than one."""
    heaviest = np.argsort(-weights, kind="stable")[: 10 * _PHRASES]
    heaviest = heaviest[weights[heaviest] >= weights[heaviest[0]] / 8]
    names, chosen, used = features.names(heaviest), [], set[str]()
    contents = [set(name.split(" ")) - set(tokenizer.stop_words) for name in names]
    for at in np.argsort(
        [-weight * len(words) ** 2 for weight, words in zip(weights[heaviest], contents, strict=True)], kind="stable"
    ):
        if contents[at] - used:
            chosen.append(names[at])
            used |= contents[at]
    return list(map(tokenizer.as_written, (chosen or names)[:_PHRASES]))
