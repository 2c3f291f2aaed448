import json
import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

from lextally.runtime.errors import InputError, import_extra
from lextally.runtime.results import NOT_IN_JSON, Result
from lextally.runtime.sizes import format_size, parse_size
from lextally.runtime.threads import map_threads, spans, thread_count, use_threads


@pytest.mark.parametrize(
    ("text", "size"), [("2MB", 2_000_000), (" 1.5 g", 1_500_000_000), ("4.1MB", 4_100_000), (700, 700), ("2GiB", 2**31)]
)
def test_sizes_are_read_as_people_write_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "-1MB", "lots", "2XB"])
def test_other_text_is_no_size(text):
    with pytest.raises(InputError, match="like 500KB"):
        parse_size(text)


def test_sizes_are_shown_in_their_largest_unit():
    assert [format_size(size) for size in (0, 999, 1500, 2e9)] == ["0 bytes", "999 bytes", "1.5 KB", "2.0 GB"]


def test_a_missing_extra_gives_its_install_command():
    with pytest.raises(InputError, match=r"-m pip install 'fastapi>=[\d.]+' 'uvicorn>=[\d.]+'$"):
        import_extra("no_such_module", "web")


def test_an_extra_that_the_install_does_not_list_names_its_module(monkeypatch):
    with pytest.raises(InputError, match=r"-m pip install no_such_module$"):
        import_extra("no_such_module", "newer")
    monkeypatch.setattr("importlib.metadata.Distribution.discover", lambda **where: iter([]))
    with pytest.raises(InputError, match=r"-m pip install no_such_module$"):
        import_extra("no_such_module", "web")


def test_a_result_is_strict_json():
    @dataclass(frozen=True)
    class Outcome(Result):
        values: object
        hidden: object = field(metadata=NOT_IN_JSON)

    values = {1: np.array([[0.5, np.nan]], np.float32), "more": (np.int64(2), np.True_, Path("a"), float("inf"))}
    text = json.dumps(Outcome(values, object()).to_dict())
    assert text == '{"values": {"1": [[0.5, null]], "more": [2, true, "a", null]}, "warnings": []}'


def test_tasks_run_together_keep_their_order_and_share_out_the_cap():
    both = threading.Barrier(2, timeout=30)

    def task(item):
        both.wait()
        return item, thread_count()

    before = thread_count()
    with use_threads(5), use_threads(None):
        assert map_threads(task, "ab") == [("a", 2), ("b", 2)]
    assert thread_count() == before


def test_an_error_in_a_thread_reaches_the_caller():
    with use_threads(2), pytest.raises(InputError, match="not a size"):
        map_threads(parse_size, ["1MB", "lots"])


def test_spans_cover_the_range_and_are_never_too_small():
    with use_threads(3):
        assert spans(10, 1) == [slice(0, 3), slice(3, 6), slice(6, 10)]
        assert (spans(10, 5), spans(0, 5)) == ([slice(0, 5), slice(5, 10)], [slice(0, 0)])
