"""Scoring the lines of a file with a next-word model, beside the kenlm module."""

import re
import tempfile
from pathlib import Path

import kenlm

import lextally as lt
from benchmarks.harness import Table, lines, ratio, seconds, timed

TRAINED, SCORED = 200_000, 100_000  # Lines.
# Every word and punctuation mark, as lextally splits them.
TOKEN = re.compile(r"\w+(?:'\w+)*|[^\w\s]")


def with_kenlm(peer: kenlm.Model, source: Path, output: Path) -> None:
    with source.open(encoding="utf-8", newline="\n") as file, output.open("w", encoding="utf-8") as out:
        for line in file:
            tokens = TOKEN.findall(line.lower().replace("’", "'"))
            score = peer.score(" ".join(tokens))
            out.write(f"{line[:-1]}\t{score:.4f}\t{10 ** (-score / (len(tokens) + 1)):.2f}\n")


def run(data: Path) -> list[Table]:
    texts = lines(data / "text" / "hc" / "train.txt.gz")
    plain, mixed = (lt.NextWordModel(method=method).fit(texts[:TRAINED]) for method in ("kneser-ney", "mixture"))
    with tempfile.TemporaryDirectory() as name:
        source, output, arpa = (Path(name, file) for file in ("lines.txt", "scores.tsv", "model.arpa"))
        source.write_text("\n".join(texts[-SCORED:]) + "\n", encoding="utf-8")
        plain.export(arpa)
        config = kenlm.Config()
        config.show_progress = False
        config.arpa_complain = kenlm.ARPALoadComplain.NONE
        peer = kenlm.Model(str(arpa), config)
        slow, _ = timed(lambda: with_kenlm(peer, source, output))
        rows = [("kenlm module", seconds(slow), "")]
        plain.save(saved := Path(name, "plain.lxt"))
        for model in plain, mixed:
            model.predict_file(source, output)  # This compiles.
        cases = {
            "`kneser-ney`": lambda: plain.set_params(threads=None).predict_file(source, output),
            "`kneser-ney`, one thread": lambda: plain.set_params(threads=1).predict_file(source, output),
            "`kneser-ney`, also opening the model": lambda: lt.load(saved).predict_file(source, output),
            "`mixture`, the default": lambda: mixed.predict_file(source, output),
        }
        for title, case in cases.items():
            taken, _ = timed(case)
            rows.append((title, seconds(taken), ratio(slow, taken)))
    method = (
        f"From a file of {SCORED:,} raw lines of `hc` to a file of those lines with their scores, by a model of "
        f"{TRAINED:,} others. KenLM has the same n-grams as `kneser-ney`. Both are open."
    )
    return [Table("Scoring a corpus", method, ["Scorer", "Time", "Faster"], rows)]
