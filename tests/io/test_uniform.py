import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lextally.io.formats.uniform import read_uniform
from lextally.runtime.threads import use_threads

FLOATS = st.floats(1e-2, 1e15) | st.floats(-1e15, -1)
VALUES = {"text é": st.text(), "n": st.integers(-(10**17), 10**17), "x": FLOATS, "tags": st.lists(st.text())}
FIRST = {"text é": "a", "n": 1, "x": 0.5, "tags": [], "ok": True}


@settings(max_examples=200)
@given(st.lists(st.fixed_dictionaries({key: st.none() | value for key, value in VALUES.items()}), max_size=4))
def test_it_agrees_with_pythons_parser(rows):
    records = [FIRST, *(FIRST | row for row in rows if row["x"] is None or len(str(row["x"]).split(".")[1]) < 18)]
    lines = [json.dumps(record).replace("text \\u00e9", "text é", 1) for record in records]
    assert read_uniform(pl.Series(lines), FIRST).to_dicts() == records


@pytest.mark.parametrize(
    "line",
    [
        '{"a": 1, "b": 2}', '{"a": "1", "b": 2.0}', '{"a": "1"}', '{"a": "1", "b": 2, "c": 3}', '{"b": 2, "a": "1"}',
        '{"a": "\\ud83d", "b": 2}', '{"a": "1", "b": 99999999999999999999}', '{"a": "1", "b": 2} {}',
    ],
)  # fmt: skip
def test_a_record_of_another_shape_is_left_to_python(line):
    assert read_uniform(pl.Series(['{"a": "x", "b": 1}', line]), {"a": "x", "b": 1}) is None


def test_threads_keep_the_order_and_any_of_them_may_refuse():
    lines = [json.dumps({"n": number}) for number in range(10_000)]
    with use_threads(3):
        assert read_uniform(pl.Series(lines), {"n": 0})["n"].to_list() == list(range(10_000))
        assert read_uniform(pl.Series([*lines, '{"n": "1"}']), {"n": 0}) is None
