import json
import os
import signal
import subprocess
import sys

import openpyxl
import polars as pl
import pytest

from lextally.io.containers import as_table
from lextally.io.formats.workbook_editing import edit_workbook
from lextally.io.reading import read_table
from lextally.io.safety.atomic import atomic_path
from lextally.io.safety.guard import check_outputs
from lextally.io.writing import table_writer, with_columns, write_table
from lextally.runtime.errors import InputError

TEXTS = ["-3.5", "<script>", "001", "NA", "", 'two\nlines, "quoted"\tand more', " padded ", "東京🙂"]
FRAME = pl.DataFrame({"text": TEXTS, "label": [str(row) for row in range(len(TEXTS))]})
SUFFIXES = ["csv", "tsv", "csv.gz", "tsv.zst", "jsonl", "json", "parquet", "arrow", "xlsx"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_values_written_in_chunks_come_back_unchanged(tmp_path, suffix):
    with table_writer(path := tmp_path / f"out.{suffix}") as write:
        write(FRAME[:3])
        write(FRAME[3:])
    assert read_table(path).frame.rows() == FRAME.rows()
    assert list(tmp_path.iterdir()) == [path]


def test_a_sheet_holds_strings_and_never_formulas(tmp_path):
    write_table(pl.DataFrame({"text": ["=1+1"]}), tmp_path / "out.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_a_cell_too_long_for_excel_is_refused_rather_than_cut(tmp_path):
    with pytest.raises(InputError, match=r"Row 2 of column 'text'.*\.csv"):
        write_table(pl.DataFrame({"text": ["a", "a" * 200_000]}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_new_columns_never_replace_the_input_and_keep_their_types(tmp_path):
    write_table(
        with_columns(as_table({"Prediction": ["old"]}), {"prediction": ["new"], "p": [0.5]}), tmp_path / "a.jsonl"
    )
    assert json.loads((tmp_path / "a.jsonl").read_text()) == {"Prediction": "old", "prediction_2": "new", "p": 0.5}


def test_no_target_is_csv_on_standard_output(capfd):
    write_table(FRAME[1:2], None)
    assert capfd.readouterr().out == "text,label\n<script>,1\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_ctrl_c_leaves_the_old_file_and_nothing_else(tmp_path, suffix):
    (path := tmp_path / f"out.{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt), table_writer(path) as write:
        write(FRAME)
        signal.raise_signal(signal.SIGINT)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


HALF_WRITTEN = """
import sys
from lextally.io.safety.atomic import atomic_path
with atomic_path(sys.argv[1]) as path:
    path.write_text("half")
    print(flush=True)
    input()
"""


def test_a_kill_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with subprocess.Popen(
        [sys.executable, "-c", HALF_WRITTEN, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        assert child.stdout.readline()
        child.kill()
    assert path.read_text() == "old"
    assert [other.name for other in tmp_path.iterdir() if not other.name.startswith(".")] == ["out.csv"]


# A cap on file size fails a write part of the way through, as a full disk does.
FULL_DISK = """
import os, resource, sys
import numpy as np, polars as pl, xlsxwriter
from lextally.io.modelfile import save_model
from lextally.io.writing import table_writer
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
for path in sys.argv[1:]:
    try:
        if path.endswith("lxt"):
            save_model(path, "test", {}, {"a": np.zeros(50_000)})
        else:
            with table_writer(path) as write:
                for chunk in range(10):
                    write(pl.DataFrame({"text": [os.urandom(50).hex() for _ in range(200)]}))
    except OSError as error:
        print(os.path.basename(path), "too large" in str(error))
"""


def test_a_full_disk_is_an_os_error_and_leaves_the_old_files(tmp_path):
    paths = [tmp_path / f"out.{suffix}" for suffix in [*SUFFIXES, "lxt"]]
    for path in paths:
        path.write_text("old")
    done = subprocess.run([sys.executable, "-B", "-c", FULL_DISK, *paths], capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == ([f"{path.name} True" for path in paths], "")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "old")


def test_replacing_a_file_keeps_its_mode_and_the_links_to_it(tmp_path):
    (path := tmp_path / "real").write_text("old")
    path.chmod(0o640)
    (link := tmp_path / "link").symlink_to(path)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o640)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["in.csv"], "also an input"),
        (["same.csv"], "also an input"),
        (["texts/a/1.txt"], "input folder's files"),
        (["parts/1.csv"], "input folder's files"),
        (["texts"], "is a folder"),
        (["absent/out.csv"], "does not exist"),
        (["out.csv", "./out.csv"], "two outputs"),
    ],
)
def test_an_output_that_would_do_harm_is_refused(tmp_path, monkeypatch, outputs, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "texts/a").mkdir(parents=True)
    (tmp_path / "texts/a/1.txt").touch()
    (tmp_path / "in.csv").touch()
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/1.csv").touch()
    os.link("in.csv", "same.csv")
    with pytest.raises(InputError, match=message):
        check_outputs(outputs, ["in.csv", "texts", "parts"])


def test_a_filter_grows_with_the_rows_and_columns_that_are_added(tmp_path):
    book = openpyxl.Workbook()
    for row in (["text", "label"], ["late", "post"]):
        book.active.append(row)
    book.active.auto_filter.ref = "A1:B2"
    book.save(tmp_path / "a.xlsx")
    edit_workbook(tmp_path / "a.xlsx", tmp_path / "b.xlsx", {"text": {3: "lost"}, "note": {2: "check"}})
    assert openpyxl.load_workbook(tmp_path / "b.xlsx").active.auto_filter.ref == "A1:C3"
