"""Input columns come back as they went in, and never run in a spreadsheet."""

import bz2
import csv
import datetime as dt
import gzip
import json
import lzma
import pickle
from decimal import Decimal

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lextally.io.containers import as_table
from lextally.io.reading import read_chunks, read_table
from lextally.io.writing import table_writer, with_columns, write_table
from lextally.runtime.errors import InputError


def copy(source, target, chunk_bytes=1_000_000):
    """As `predict` does on a cluster, with no column added."""
    tables = list(read_chunks(source, chunk_bytes=chunk_bytes))
    with table_writer(target, like=tables[0]) as write:
        for table in tables:
            write(pickle.loads(pickle.dumps(with_columns(table, {}))))
    return target


def json_rows(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def sheet_rows(path):
    return list(openpyxl.load_workbook(path).active.iter_rows(values_only=True))


TYPED = pa.table(
    {
        "text": ["001", None],
        "id": [2**60, None],
        "share": [0.123456789012, 1.234e-12],
        "paid": [True, None],
        "day": [dt.date(2024, 1, 2), None],
        "at": pa.array([dt.datetime(2024, 1, 2, 3, tzinfo=dt.UTC), None], pa.timestamp("us", "+05:30")),
        "fee": [Decimal("10.50"), None],
        "tags": [["a", "b"], []],
        "picture": [{"bytes": b"\xff\x00"}, None],
        "raw": [b"\xff", b"ok"],
    }
)


@pytest.fixture
def parquet(tmp_path):
    pq.write_table(TYPED, tmp_path / "in.parquet")
    return tmp_path / "in.parquet"


@pytest.mark.parametrize("chunk_bytes", [1, 1_000_000])
@pytest.mark.parametrize(("suffix", "read"), [("parquet", pq.read_table), ("arrow", pyarrow.feather.read_table)])
def test_parquet_keeps_every_type(parquet, suffix, read, chunk_bytes):
    found = read(copy(parquet, parquet.with_name(f"out.{suffix}"), chunk_bytes))
    assert (found.to_pylist(), found.schema.field("at")) == (TYPED.to_pylist(), TYPED.schema.field("at"))


def test_parquet_to_json_lines(parquet):
    assert json_rows(copy(parquet, parquet.with_name("out.jsonl")))[0] == {
        "text": "001", "id": 2**60, "share": 0.123456789012, "paid": True, "day": "2024-01-02",
        "at": "2024-01-02T08:30:00+05:30", "fee": 10.5, "tags": ["a", "b"], "picture": {"bytes": "/wA="}, "raw": "/w==",
    }  # fmt: skip


def test_what_a_sheet_has_no_type_for_becomes_text_without_loss(parquet):
    assert sheet_rows(copy(parquet, parquet.with_name("out.xlsx")))[1] == (
        "001", str(2**60), 0.123456789012, True, dt.datetime(2024, 1, 2), "2024-01-02 08:30:00+05:30", 10.5, "a|b",
        '{"bytes": "/wA="}', "/w==",
    )  # fmt: skip


def test_each_cell_of_a_workbook_keeps_its_own_type(tmp_path):
    rows = [
        ("text", "mixed", "when", "count"),
        ("a", 1.5, dt.datetime(2024, 1, 2, 3, 4), 1),
        ("b", "007", dt.datetime(2024, 1, 3), None),
        ("c", dt.time(13, 30), None, 3),
        ("d", True, None, 4),
        ("e", "#N/A", None, 5),
        ("f", dt.timedelta(hours=30), None, 6),
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(source := tmp_path / "in.xlsx")
    assert sheet_rows(copy(source, tmp_path / "out.xlsx")) == rows
    assert [row["mixed"] for row in json_rows(copy(source, tmp_path / "out.jsonl"))[:3]] == [1.5, "007", "13:30:00"]
    stored = pq.read_table(copy(source, tmp_path / "out.parquet")).to_pydict()
    assert (stored["when"], stored["count"]) == ([row[2] for row in rows[1:]], [1, None, 3, 4, 5, 6])


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text("ab"), inner), max_leaves=4)


@given(st.lists(VALUES, min_size=2, max_size=5), st.sampled_from([1, 10_000]))
def test_any_json_value_comes_back_and_can_be_written_in_any_format(tmp_path_factory, values, chunk_bytes):
    folder, records = tmp_path_factory.mktemp("json"), [{"text": "a", "value": value} for value in values]
    (source := folder / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert json.dumps(json_rows(copy(source, folder / "out.jsonl", chunk_bytes))) == json.dumps(records)
    with table_writer(folder / "whole.json") as write:
        write(with_columns(read_table(source), {}))
    assert json.loads((folder / "whole.json").read_text()) == records
    for suffix in ("parquet", "csv"):
        assert len(read_table(copy(source, folder / f"out.{suffix}", chunk_bytes))) == len(records)


@pytest.mark.parametrize("chunk_bytes", [1, 10_000])
def test_json_lines_to_parquet(tmp_path, chunk_bytes):
    records = [{"n": 1, "tags": [], "odd": 1, "meta": {"a": 1}}, {"n": 2.5, "tags": ["x"], "odd": [1], "meta": None}]
    (source := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    found = pq.read_table(copy(source, tmp_path / "out.parquet", chunk_bytes)).to_pylist()
    assert found == [records[0] | {"odd": "1"}, records[1] | {"odd": "[1]"}]


@pytest.mark.parametrize(
    "content",
    [
        b"text,note,label\na,,b\n",
        "\ufefftext;label\ncafé, noir;b\n".encode(),
        b"sep=;\ntext;label\na;b\n",
        "\ufefftext\tlabel\ncafé\tb\n".encode("utf-16-le"),
    ],
)
def test_a_csv_comes_back_as_it_was_saved(tmp_path, content):
    (tmp_path / "in.csv").write_bytes(content)
    assert copy(tmp_path / "in.csv", tmp_path / "out.csv").read_bytes() == content


def test_the_suffix_still_chooses_between_commas_and_tabs(tmp_path):
    (tmp_path / "in.tsv").write_text("text\tlabel\na\tb\n")
    (tmp_path / "in.csv").write_text("text;label\na;b\n")
    assert copy(tmp_path / "in.tsv", tmp_path / "out.csv").read_text() == "text,label\na,b\n"
    assert copy(tmp_path / "in.csv", tmp_path / "out.tsv").read_text() == "text\tlabel\na\tb\n"


RUNS = ["=1+1", '=HYPERLINK("a")', "@SUM(1+1)", "+cmd|' /C calc'!A0", "-2+3+cmd|'/c calc'!A1", "\t=1", "-1+abs(2)"]
HARMLESS = ["-3.5", "- late parcel (again)", "@sam thanks", "+44 20 7946", "a=1", "-a | b, wow!", "'=1"]


@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("tsv", "\t")])
def test_only_cells_that_would_run_get_an_apostrophe(tmp_path, caplog, suffix, separator):
    write_table(pl.DataFrame({"=name": RUNS + HARMLESS}), path := tmp_path / f"a.{suffix}")
    with path.open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file, delimiter=separator)]
    assert cells == ["'=name", *("'" + cell for cell in RUNS), *HARMLESS]
    assert f"apostrophe: {len(RUNS) + 1}." in caplog.text


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "xlsx"])
def test_typed_formats_carry_the_exact_text(tmp_path, suffix):
    write_table(pl.DataFrame({"text": RUNS}), tmp_path / f"a.{suffix}")
    assert read_table(tmp_path / f"a.{suffix}").column("text").to_list() == RUNS


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_a_compressed_name_gives_a_compressed_file(tmp_path, suffix, module):
    write_table(pl.DataFrame({"text": ["a"]}), path := tmp_path / f"a.csv.{suffix}")
    assert module.decompress(path.read_bytes()) == b"text\na\n"


@pytest.mark.parametrize("name", ["a.csv.zip", "a.npy", "a.xls", "a.html", "a.parquet.gz", "a.tar.gz"])
def test_any_other_suffix_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write a table as"):
        write_table(pl.DataFrame({"text": ["a"]}), tmp_path / name)


UNHELD = {
    "wide decimal": pa.array([Decimal("1" * 45), None], pa.decimal256(76, 10)),
    "list of them": pa.array([[Decimal(1)], None], pa.list_(pa.decimal256(40, 10))),
    "infinite date": pa.array([2**31 - 1, None], pa.date32()),
    "unknown zone": pa.array([0, None], pa.timestamp("ms", "Nowhere/Land")),
    "latin-1 string": pa.array([b"caf\xe9", None]).view(pa.string()),
}


@pytest.mark.parametrize("kind", UNHELD)
def test_a_column_that_cannot_be_held_stops_only_a_job_that_uses_it(kind, tmp_path, caplog):
    pq.write_table(pa.table({"text": ["a", "b"], "odd": UNHELD[kind], "n": [1, None]}), tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert table.column("text").to_list() == ["a", "b"]
    with pytest.raises(InputError, match=r"column 'odd' of .* cannot be read"):
        table.column("odd")
    rows = json_rows(copy(tmp_path / "a.parquet", tmp_path / "b.jsonl"))
    assert rows == [{"text": "a", "odd": "", "n": 1}, {"text": "b", "odd": "", "n": None}]
    assert "It is written empty" in caplog.text


def test_a_wide_decimal_in_memory_keeps_its_digits():
    assert as_table(pa.table({"odd": UNHELD["wide decimal"]})).column("odd").to_list() == ["1" * 45, ""]
