import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lextally.counts.overlap import count_overlap
from lextally.text.tokenizer import Tokenizer

WORDS = st.lists(st.sampled_from("abcde"), max_size=12)


@given(WORDS, WORDS, st.integers(1, 3))
def test_overlap_equals_set_arithmetic(first, second, order):
    tokens = Tokenizer()([" ".join(first), " ".join(second)])
    overlap = count_overlap(tokens, np.array([1, 0]), np.array([1, 1]), order)
    ours, theirs = ([tuple(w[at : at + order]) for at in range(len(w) - order + 1)] for w in (first, second))
    assert {name: counts[1] for name, counts in overlap._asdict().items()} == {
        "first": len(ours),
        "second": len(theirs),
        "first_distinct": len(set(ours)),
        "second_distinct": len(set(theirs)),
        "first_found": sum(gram in theirs for gram in ours),
        "second_found": sum(gram in ours for gram in theirs),
        "shared": len(set(ours) & set(theirs)),
    }
