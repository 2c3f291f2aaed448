"""Building and querying next-word models, beside KenLM. Its `lmplz` and `build_binary` must be on the PATH."""

import heapq
import random
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import kenlm
import numpy as np

import lextally as lt
from benchmarks.harness import Table, command, lines, megabytes, ratio, seconds
from benchmarks.nextword import WORD, targets
from lextally.samples import FOLDER

TOKEN = re.compile(rf"{WORD.pattern}|[.,!?:;]")
PLAIN = "--method", "kneser-ney"
PRUNED, SAME_PRUNING = ("--prune", 0, 0, 1), ("--min-count", "1,1,2")


def tokens(text: str) -> list[str]:
    return TOKEN.findall(text.lower().replace("’", "'"))


def build_kenlm(corpus: Path, binary: Path, memory: str, *options: object) -> tuple[float, int]:
    """Wall time and peak memory, from tokenised text to an 8-bit trie."""
    if not shutil.which("lmplz") or not shutil.which("build_binary"):
        raise SystemExit("Build lmplz and build_binary from the kenlm source package, and put them on the PATH.")
    arpa, room = binary.with_suffix(".arpa"), ("-S", memory, "-T", f"{binary.parent}/")
    counting = command("lmplz", "-o", 5, *room, *options, "--text", corpus, "--arpa", arpa)
    packing = command("build_binary", *room, "-q", 8, "-b", 8, "-a", 255, "trie", arpa, binary)
    arpa.unlink()
    return counting[0] + packing[0], max(counting[1], packing[1])


def build_ours(corpus: Path, model: Path, *options: object) -> tuple[float, int]:
    return command(sys.executable, "-m", "lextally", "train", "nextword", corpus, *options, "-o", model)


def compile_kernels(folder: Path) -> None:
    (folder / "small.txt").write_text(
        "".join(f"{n} {line}é\n" for n in range(12) for line in (FOLDER / "messages.txt").read_text().splitlines()),
        encoding="utf-8",
    )
    build_ours(folder / "small.txt", folder / "small.lxt")


def _building(texts: list[str], folder: Path) -> Table:
    raw, tokenised = folder / "raw.txt", folder / "tokenised.txt"
    raw.write_text("\n".join(texts) + "\n", encoding="utf-8")
    tokenised.write_text("".join(" ".join(tokens(text)) + "\n" for text in texts), encoding="utf-8")
    compile_kernels(folder)
    runs = [
        ("KenLM, unpruned", "unpruned.bin", None, ()),
        ("KenLM, `--prune 0 0 1`", "pruned.bin", None, PRUNED),
        ("Kneser-Ney, unpruned", "unpruned.lxt", "unpruned.bin", (*PLAIN, "--min-count", 1)),
        ("Kneser-Ney, the same pruning", "pruned.lxt", "pruned.bin", (*PLAIN, *SAME_PRUNING)),
        ("default", "default.lxt", "pruned.bin", ()),
    ]
    rows, times = [], {}
    for name, file, peer, options in runs:
        path = folder / file
        times[file], peak = build_ours(raw, path, *options) if peer else build_kenlm(tokenised, path, "2G", *options)
        faster = f"{ratio(times[peer], times[file])} the {Path(peer).stem} build" if peer else ""
        rows.append((name, seconds(times[file]), faster, megabytes(peak), megabytes(path.stat().st_size)))
    method = (
        "Order 5 on `hc`, as whole processes, one run each. lextally starts from raw text. KenLM starts from text that "
        "is already tokenised, and runs `lmplz -S 2G` then `build_binary` for an 8-bit trie."
    )
    return Table("Building a next-word model", method, ["Model", "Time", "Speed", "Peak memory", "Size"], rows)


def _latencies(function: Callable[[str], object], texts: Sequence[str]) -> np.ndarray:
    function(texts[0])
    times = []
    for text in texts:
        started = time.perf_counter()
        function(text)
        times.append(time.perf_counter() - started)
    return np.quantile(times, [0.5, 0.99])


def _suggesting(texts: list[str], folder: Path) -> Table:
    model, peer = lt.load(folder / "default.lxt"), kenlm.Model(str(folder / "pruned.bin"))
    vocabulary = [word for word in model.model_.lexicon.vocabulary.words if word in peer]

    def rank(text: str) -> list[str]:
        state, following = kenlm.State(), kenlm.State()
        peer.BeginSentenceWrite(state)
        for word in tokens(text)[-5:]:
            peer.BaseScore(state, word, following)
            state, following = following, state
        return heapq.nlargest(3, vocabulary, key=lambda word: peer.BaseScore(state, word, following))

    asked, earlier = random.Random(0).sample(targets(texts), 5000), "\n".join(texts)
    cases = {
        "the next word": [before for before, _ in asked],
        "one letter typed": [before + word[0] for before, word in asked],
        "three letters typed": [before + word[:3] for before, word in asked],
        "a typo": [f"{before}{word[:2]}q{word[3:]}" for before, word in asked if len(word) > 4],
        "after 1,000 characters": [f"{earlier[-1000:]}\n{before}" for before, _ in asked[:300]],
        "after 100,000 characters": [f"{earlier[-100_000:]}\n{before}" for before, _ in asked[:300]],
    }
    model.suggest("thw")
    slow, _ = _latencies(rank, cases["the next word"][:20])
    rows = [("KenLM, ranking its vocabulary", seconds(slow), "", "", "")]
    for name, case in cases.items():
        median, worst = _latencies(model.suggest, case)
        rows.append((name, seconds(median), ratio(slow, median), seconds(worst), ratio(slow, worst)))
    method = "Three suggestions from Python, from the default `hc` model, at random words of the held-out lines."
    return Table("Suggesting", method, ["Case", "Median", "Faster", "99th percentile", "Faster"], rows)


def run(data: Path) -> list[Table]:
    train, test = (lines(data / "text" / "hc" / f"{part}.txt.gz") for part in ("train", "valid"))
    with tempfile.TemporaryDirectory() as folder:
        return [_building(train, Path(folder)), _suggesting(test, Path(folder))]
