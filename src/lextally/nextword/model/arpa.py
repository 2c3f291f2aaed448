"""Export the word n-grams in the ARPA text format, which KenLM and most speech and translation tools read."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from lextally.io.safety.guard import ARPA
from lextally.io.writing import open_text_output
from lextally.nextword.model.levels import Level, backoff_form, unpack
from lextally.nextword.model.word_model import WordModel
from lextally.runtime.results import Result

_ROWS = 500_000  # This many n-grams are written at a time.


@dataclass(frozen=True)
class Export(Result):
    """This says what an ARPA file holds.

    Attributes
    ----------
    path : str
    ngrams : list of int
        The number of n-grams of each order.
    left_out : list of str
        The parts of the model for which the format has no place.
    """

    path: str
    ngrams: list[int]
    left_out: list[str]


def _left_out(model: WordModel) -> list[str]:
    parts = {
        "word classes": model.mixture.classes.tries,
        "the network": model.mixture.network,
        "the cache of recent words": model.mixture.mixed,
        "what was learned or forgotten after training": len(model.learned.stream) or model.learned.forgotten,
        "usual capitals": model.lexicon.spellings.data.tobytes() != model.lexicon.vocabulary.data.tobytes(),
        "the list of blocked words": model.lexicon.tokenizer.profanity,
        "the tokeniser and its cleaning steps": True,
    }
    return [name for name, present in parts.items() if present]


def _spelt(levels: list[Level], nodes: np.ndarray, words: pl.Series) -> pl.Series:
    columns = []
    for level in reversed(levels):
        columns.append(words.gather(level.words[nodes]))
        nodes = level.contexts[level.runs[nodes]]
    return pl.select(pl.concat_str(columns[::-1], separator=" ")).to_series()


def export_arpa(model: WordModel, path: str | Path) -> Export:
    ARPA.check(path)
    levels = [level for level in unpack(model.mixture.words) if len(level.words)]
    words, counts = pl.Series(model.lexicon.vocabulary.words), [len(level.words) for level in levels]
    with open_text_output(path) as write:
        write(("\\data\\\n" + "".join(f"ngram {n}={count}\n" for n, count in enumerate(counts, 1))).encode())
        for order, (probabilities, backoffs) in enumerate(backoff_form(levels, model.mixture), 1):
            write(f"\n\\{order}-grams:\n".encode())
            for at in range(0, len(probabilities), _ROWS):
                nodes = np.arange(at, min(at + _ROWS, len(probabilities)))
                columns = {
                    "probability": np.log10(np.minimum(probabilities[nodes], 1)),
                    "ngram": _spelt(levels[:order], nodes, words),
                }
                if order < len(levels):
                    columns["backoff"] = np.log10(backoffs[nodes])
                frame = pl.DataFrame(columns)
                rows = frame.write_csv(include_header=False, separator="\t", quote_style="never", float_precision=6)
                write(rows.encode())
        write(b"\n\\end\\\n")
    return Export(str(path), counts, _left_out(model))
