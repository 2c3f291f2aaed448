"""The labelling page's number keys, as classes come, go and change their names."""

import random

import pytest

from lextally.web.keys import ClassKeys

NAMES = [*"abcdefghijklmn", "2fa", "10"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "keys.json"


@pytest.mark.parametrize("seed", range(5))
def test_no_change_or_restart_moves_a_key(path, seed):
    draw, keys, classes, before = random.Random(seed), ClassKeys(path), set(), {}
    for _ in range(60):
        action, new = draw.choice(["add", "add", "rename", "merge", "restart"]), draw.choice(NAMES)
        old = draw.choice(sorted(classes)) if classes else None
        if action == "restart":
            keys = ClassKeys(path)
        elif action == "add":
            classes.add(new)
        elif action == "merge" and old:
            classes.remove(old)
            before.pop(old, None)
        elif old and new not in classes:
            classes ^= {old, new}
            before = {new if name == old else name: key for name, key in before.items()}
        after = dict(keys.follow(classes))
        assert before.items() <= after.items()
        assert len(set(after.values())) == len(after) == min(len(classes), 10)
        before = after


def test_undone_merges_give_the_old_keys_back(path):
    keys = ClassKeys(path)
    for classes in ("abc", "ac", "a", "ac"):
        last = keys.follow(list(classes))
    assert last == {"a": "1", "c": "3"}


def test_a_class_named_by_a_digit_has_that_digit(path):
    keys = ClassKeys(path)
    assert keys.follow(["unsure", "spam"]) == {"spam": "1", "unsure": "2"}
    assert keys.follow(["unsure", "spam", "1", "0"]) == {"0": "0", "1": "1", "unsure": "2", "spam": "3"}


def test_many_classes_from_the_start_leave_the_keys_to_the_likeliest_unless_they_are_numbers(path):
    assert ClassKeys(path).follow(NAMES) == {}
    assert ClassKeys(path).follow([str(number) for number in range(11)]) == {digit: digit for digit in "0123456789"}
