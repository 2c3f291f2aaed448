"""Time and memory against size, on synthetic text."""

import sys
import tempfile
import zlib
from pathlib import Path

from benchmarks import scaling_nextword, synthetic
from benchmarks.harness import Table, command, isolated, megabytes, seconds

WORDS_IN_ROW, CLASSES = 12, 6


def _write_rows(path: Path, rows: int) -> None:
    """Short texts. The label follows from a text's first long word, so it can be learned, but not by heart."""
    with path.open("wb") as file:
        file.write(b"text,label\n")
        for block in synthetic.blocks(rows * WORDS_IN_ROW):
            words = block.split()
            for start in range(0, len(words) - WORDS_IN_ROW + 1, WORDS_IN_ROW):
                row = words[start : start + WORDS_IN_ROW]
                key = next((word for word in row if len(word) > 3), b"")
                file.write(b"%b,class %d\n" % (b" ".join(row), zlib.crc32(key) % CLASSES))


def _classifier() -> Table:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder, lextally = Path(name), [sys.executable, "-m", "lextally"]

        def measure(work: str, count: int, *arguments: object) -> None:
            time, memory = command(*lextally, *arguments)
            rows.append([work, f"{count:,}", seconds(time), megabytes(memory)])

        def data(count: int) -> Path:
            if not (path := folder / f"{count}.csv").exists():
                isolated(_write_rows, path, count)
            return path

        for method in ("nb", "auto"):  # Compiles the kernels.
            command(*lextally, "train", "classifier", data(10_000), "--method", method, "-o", folder / method)
        for method, sizes in (("nb", (500_000, 5_000_000)), ("auto", (100_000, 1_000_000))):
            for count in sizes:
                options = "--method", method, "-o", folder / f"{method}{count}"
                measure(f"`train classifier --method {method}`", count, "train", "classifier", data(count), *options)
        for count in (500_000, 5_000_000):
            measure("`predict`", count, "predict", folder / "auto1000000", data(count), "-o", folder / "out.csv")
        for count in (500_000, 5_000_000):
            measure("`evaluate`", count, "evaluate", folder / "auto1000000", data(count))
    method = (
        f"Whole processes on synthetic rows of {WORDS_IN_ROW} words in {CLASSES} classes. The vocabulary keeps "
        "growing, and Naive Bayes holds a count for each word and class. `predict` and `evaluate` use the default "
        "model of 1,000,000 rows."
    )
    return Table("Classifying many rows", method, ["command", "rows", "time", "peak memory"], rows)


def run(data: Path) -> list[Table]:
    return [*scaling_nextword.run(data), _classifier()]
