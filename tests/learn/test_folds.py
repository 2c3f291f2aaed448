import numpy as np
import pytest

from lextally.counts.hashes import row_hashes
from lextally.io.containers import as_table
from lextally.learn.folds import ALWAYS_TRAINED, Validation, assign_folds, cross_predict, draws, hold_out, link
from lextally.text.tokenizer import Tokenizer

STRATA = np.repeat([0, 1, 2], [500, 100, 1])


def hashes(*fields):
    return row_hashes([Tokenizer()(texts) for texts in fields])


def test_copies_hash_alike_whatever_their_case_punctuation_and_company():
    found = hashes(["a b", " A, b!", "b a", "ab", "🙂", "🙁", ""]).tolist()
    assert found[0] == found[1] == hashes(["other", "a b"])[1]
    assert len(set(found)) == 6


def test_a_word_belongs_to_its_field():
    assert len(set(hashes(["a b", "a", ""], ["", "b", "a b"]))) == 3


def test_rows_are_linked_through_other_rows():
    assert link(np.array([5, 5, 6, 7]), np.array([1, 2, 2, 3])).tolist() == [0, 0, 0, 1]


def test_folds_are_stratified_and_seeded():
    folds = assign_folds(STRATA, np.arange(601), 5)
    assert [np.bincount(folds[stratum == STRATA]).tolist() for stratum in (0, 1)] == [[100] * 5, [20] * 5]
    assert np.array_equal(folds, assign_folds(STRATA, np.arange(601), 5))
    assert not np.array_equal(folds, assign_folds(STRATA, np.arange(601), 5, seed=1))


def test_large_groups_stay_whole_and_even_out_the_folds():
    groups = np.repeat(np.arange(6), [60, 30, 30, 20, 20, 20])
    folds = assign_folds(np.zeros(180, int), groups, 3)
    assert len(set(zip(groups, folds, strict=True))) == 6
    assert sorted(np.bincount(folds)) == [50, 60, 70]


def test_large_groups_spread_each_class_over_the_folds():
    groups = np.repeat(np.arange(20), np.tile([40, 30, 20, 10], 5) + np.arange(20))
    strata = np.isin(groups, [0, 1, 2, 3, 19]).astype(int)
    assert sorted(set(assign_folds(strata, groups, 5)[strata == 1])) == [0, 1, 2, 3, 4]


def test_a_hold_out_takes_its_share_of_each_class():
    held = hold_out(STRATA, np.arange(601), 0.2) == 0
    assert np.bincount(STRATA[held], minlength=3).tolist() == [100, 20, 0]


@pytest.mark.parametrize("holdout", [None, 0.3])
def test_copies_and_groups_share_a_fold_and_blank_groups_are_no_group(holdout):
    texts = [f"text {row % 100}" for row in range(500)]
    table = as_table({"user": [" ann ", "ann", *[""] * 498]})
    folds = Validation(holdout, "User").folds(table, np.arange(500) % 2, hashes(texts), 5)
    assert (folds.reshape(5, 100) == folds[:100]).all()
    assert folds[0] == folds[1]
    assert len(set(folds)) == (2 if holdout else 5)


def test_the_newest_rows_are_held_out_unless_they_copy_an_older_one():
    table = as_table({"day": ["2024-10-01", "2024-9-30", "2023-12-31", "2024-11-05", "2024-01-01"]})
    folds = Validation(0.4, latest="day").folds(table, np.zeros(5), hashes(["a", "b", "c", "c", "d"]), 5)
    assert folds.tolist() == [0, *[ALWAYS_TRAINED] * 4]


def test_cross_predict_returns_the_held_rows_in_their_own_order():
    folds, values = np.array([2, 0, ALWAYS_TRAINED, 2, 1, 0]), np.arange(12).reshape(6, 2)
    assert cross_predict(lambda held: values[held], folds).tolist() == values[[0, 1, 3, 4, 5]].tolist()


def test_a_draw_is_uniform_and_depends_on_its_key_alone():
    keys = np.arange(10_000)
    assert np.mean(draws(keys, 3) < 0.1) == pytest.approx(0.1, abs=0.01)
    assert draws(keys[::-7], 3).tolist() == draws(keys, 3)[::-7].tolist()
