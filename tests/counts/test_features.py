import contextlib
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lextally.counts.features import Features
from lextally.counts.pairs import rank_pairs
from lextally.io.modelfile import SavedModel
from lextally.runtime.errors import InputError
from lextally.runtime.threads import use_threads
from lextally.text.tokenizer import Tokenizer

tokenize = Tokenizer()
documents = st.lists(st.lists(st.sampled_from(["a", "ab", "b", "é", "c1"]), max_size=8), min_size=1, max_size=8)


def named(features, counts):
    names = features.names()
    rows = [slice(start, stop) for start, stop in zip(counts.indptr, counts.indptr[1:], strict=False)]
    return [{names[c]: n for c, n in zip(counts.indices[row], counts.values[row], strict=True)} for row in rows]


def ngrams(words, low, high):
    return Counter(" ".join(words[at : at + n]) for n in range(low, high + 1) for at in range(len(words) - n + 1))


def tokens_of(lists):
    return tokenize([" ".join(words) for words in lists])


@given(documents, documents, st.integers(1, 3), st.integers(0, 2))
def test_counts_equal_a_counter(train, new, low, more):
    features, counts = Features.fit(tokens_of(train), (low, low + more))
    assert named(features, counts) == [ngrams(words, low, low + more) for words in train]
    known = features.names()
    assert known == sorted(set(known))
    expected = [{k: n for k, n in ngrams(words, low, low + more).items() if k in known} for words in new]
    assert named(features, features.count(tokens_of(new))) == expected


def test_fitting_leaves_the_tokens_as_they_were():
    tokens = tokenize(["b a b b", "c c a"])
    Features.fit(tokens)
    assert [tokens.document(0), tokens.document(1)] == [list("babb"), list("cca")]


@given(documents, documents, st.sampled_from(["word", "char_wb"]), st.integers(1, 3))
def test_the_union_of_parts_is_the_fit_of_the_whole(first, second, unit, order):
    parts = [Features.fit(tokens_of(part), (1, order), unit)[0] for part in (first, second)]
    merged, columns = Features.union(parts)
    assert merged.names() == Features.fit(tokens_of(first + second), (1, order), unit)[0].names()
    assert [merged.names(moved) for moved in columns] == [part.names() for part in parts]


@given(documents, st.randoms())
def test_kept_features_count_as_before(train, generator):
    features, counts = Features.fit(tokens_of(train), (1, 3))
    keep = np.array([generator.random() < 0.4 for _ in range(features.width)], bool)
    kept = features.keep(keep)
    assert kept.names() == features.names(np.flatnonzero(keep))
    assert named(kept, kept.count(tokens_of(train))) == named(kept, counts.keep_columns(keep))


@pytest.mark.parametrize("largest", [3, 2**31 - 1])
def test_pairs_are_ranked_as_numpy_ranks_them(largest):
    first, second = np.random.default_rng(0).integers(-1, largest, (2, 450_000), np.int32)
    valid = (first >= 0) & (second >= 0)
    distinct, expected = np.unique(first[valid].astype(np.int64) << 32 | second[valid], return_inverse=True)
    with use_threads(2):
        ranks, firsts, seconds = rank_pairs(first, second, 7)
    assert np.array_equal(ranks[valid], expected + 7)
    assert (ranks[~valid] == -1).all()
    assert np.array_equal(firsts.astype(np.int64) << 32 | seconds, distinct)


TEXTS = ["a b c a b", "c é b a", "b b"]


def reopen(meta, arrays):
    saved = SavedModel("m.lxt", "test", meta, 0, arrays)
    with saved.checking():
        return Features.from_saved(saved, "f", meta)


@pytest.mark.parametrize("unit", ["word", "char_wb"])
def test_saved_features_count_alike(unit):
    features, counts = Features.fit(tokenize(TEXTS), (2, 3), unit)
    again = reopen(*features.to_saved("f"))
    assert named(again, again.count(tokenize(TEXTS))) == named(features, counts)


@given(st.data())
def test_altered_features_are_refused_or_stay_in_bounds(choices):
    meta, arrays = Features.fit(tokenize(TEXTS), (1, 3))[0].to_saved("f")
    arrays = {name: array.copy() for name, array in arrays.items()}
    target = choices.draw(st.sampled_from([meta["levels"], *arrays.values()]))
    value = choices.draw(st.sampled_from([0, 1, 2, 5, 100, 255]))
    target[choices.draw(st.integers(0, len(target) - 1))] = value
    with contextlib.suppress(InputError):
        features = reopen(meta, arrays)
        assert len(features.names()) == features.width
        assert all(0 <= column < features.width for column in features.count(tokenize(TEXTS)).indices)
