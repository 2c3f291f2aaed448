"""Time and memory of next-word training against the size of the corpus, on synthetic text."""

import tempfile
from pathlib import Path

from benchmarks.harness import Table, megabytes, ratio, seconds
from benchmarks.nextword_speed import PLAIN, PRUNED, SAME_PRUNING, build_kenlm, build_ours, compile_kernels
from benchmarks.synthetic import write_corpus
from lextally.api.models import open_model

SIZES = 10_000_000, 100_000_000


def run(data: Path) -> list[Table]:
    rows, times = [], []
    with tempfile.TemporaryDirectory() as name:
        corpus, model, binary = (Path(name, file) for file in ("corpus.txt", "model.lxt", "model.bin"))
        compile_kernels(Path(name))
        for words in SIZES:
            taken, peak = build_ours(write_corpus(corpus, words), model, *PLAIN, *SAME_PRUNING, "--memory", "2GB")
            times.append(taken)
            facts = open_model(model).info()
            kept = f"{facts['vocabulary']:,}", f"{sum(facts['ngrams']):,}", megabytes(facts["size_bytes"])
            rows.append(("lextally", f"{words:,}", seconds(taken), megabytes(peak), *kept))
        taken, peak = build_kenlm(corpus, binary, "2G", *PRUNED)
        rows.append(("KenLM", f"{words:,}", seconds(taken), megabytes(peak), "", "", megabytes(binary.stat().st_size)))
    method = (
        "Plain Kneser-Ney of order 5 on synthetic text, as whole processes with 2 GB of memory, dropping n-grams of "
        f"three words or more that occur once. Ten times the text takes {ratio(times[1], times[0])} the time, and "
        f"`lmplz` with `build_binary` takes {ratio(taken, times[1])} as long."
    )
    header = ["Tool", "Words", "Time", "Peak memory", "Vocabulary", "N-grams kept", "Size"]
    return [Table("Next-word training against size", method, header, rows)]
