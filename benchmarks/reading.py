"""Reading each format as text, beside pandas."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

import lextally as lt
from benchmarks.harness import Table, ratio, seconds, timed
from lextally.io.writing import write_table

COPIES = {"csv": 10, "csv.gz": 10, "jsonl": 10, "parquet": 10, "xlsx": 1}
AS_TEXT = {"dtype": str, "keep_default_na": False}
PANDAS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "csv": partial(pd.read_csv, **AS_TEXT),
    "csv.gz": partial(pd.read_csv, **AS_TEXT),
    "jsonl": partial(pd.read_json, lines=True, engine="pyarrow"),
    "parquet": pd.read_parquet,
    "xlsx": partial(pd.read_excel, engine="calamine", **AS_TEXT),
}


def write_files(data: Path, folder: Path) -> dict[str, Path]:
    jobs = lt.read(data / "classify/jobs/train.csv.gz")
    paths = {suffix: folder / f"jobs.{suffix}" for suffix in COPIES}
    for suffix, path in paths.items():
        write_table(pl.concat([jobs] * COPIES[suffix]).with_row_index("id"), path)
    return paths


def run(data: Path) -> list[Table]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for suffix, path in write_files(data, Path(folder)).items():
            ours, frame = timed(partial(lt.read, path))
            peer, _ = timed(partial(PANDAS[suffix], path))
            rows.append([f"`.{suffix}`", f"{frame.height:,}", seconds(ours), seconds(peer), ratio(peer, ours)])
    method = (
        "The jobs training file with an id column, repeated. `lt.read` also finds the header, checks every row and "
        "notes its line. pandas uses its C parser for CSV, Arrow for JSON Lines and Parquet, and calamine for Excel."
    )
    return [Table("Reading files", method, ["format", "rows", "lextally", "pandas", "faster by"], rows)]
