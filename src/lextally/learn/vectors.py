"""Word vectors from GloVe and word2vec text files, pooled into one row per text."""

import gzip
import hashlib
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from lextally.io.modelfile import SavedModel
from lextally.learn.coefficients import linear_scores
from lextally.learn.matrix import Matrix, idf
from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

if TYPE_CHECKING:
    from lextally.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class _VectorFile:
    rows: dict[str, int]
    vectors: np.ndarray
    digest: str  # This covers the words and numbers, so a compressed copy of the file has the same one.
    promised: int  # The header promises this many words. Without a header, this is 0.


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _parse(lines: list[tuple[int, bytes]], size: int, path: Path) -> tuple[list[str], np.ndarray]:
    words, numbers = [], []
    for number, line in lines:
        word, _, rest = line.partition(b" ")
        if rest.count(b" ") != size - 1 or b"\t" in word:
            fields = line.split()
            # Some of GloVe's words hold spaces, such as ". . .".
            extra_number = len(fields) > size + 1 and _is_number(fields[-size - 1])
            if len(fields) <= size or extra_number:
                raise InputError(f"Line {number} of {path} has {len(fields) - 1} numbers where {size} are expected.")
            word, rest = b" ".join(fields[:-size]), b" ".join(fields[-size:])
        words.append(word.decode(errors="replace"))
        numbers.append(rest)
    schema = {str(column): pl.Float32 for column in range(size)}
    block = b"\n".join(numbers)
    values = pl.read_csv(
        block,
        has_header=False,
        separator=" ",
        quote_char=None,
        schema=schema,
        ignore_errors=True,
        encoding="utf8-lossy",
    ).to_numpy(order="c")
    if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise InputError(f"Line {lines[bad[0]][0]} of {path} holds something other than a word and its numbers.")
    return words, values


def _read_lines(file: Iterable[bytes], path: Path) -> _VectorFile:
    stripped = ((number, line.removeprefix(b"\xef\xbb\xbf").rstrip()) for number, line in enumerate(file, 1))
    lines = (entry for entry in stripped if entry[1])
    head = list(islice(lines, 2))
    first = head[0][1].split() if head else []
    has_header = len(first) == 2 and all(map(bytes.isdigit, first))  # word2vec starts with "words size".
    if has_header:
        promised, size, head = int(first[0]), int(first[1]), head[1:]
    else:
        promised, size = 0, len(first) - 1
    if size < 1 or not head or b"\0" in head[0][1] or not _is_number(head[0][1].split()[-1]):
        raise InputError(f"{path} is not a GloVe or word2vec text file, in which each line is a word and its numbers.")
    words, blocks = [], []
    digest, entries = hashlib.sha256(), chain(head, lines)
    while block := list(islice(entries, 20_000)):
        block_words, values = _parse(block, size, path)
        words += block_words
        blocks.append(values)
        digest.update("\n".join(block_words).encode() + values.tobytes())
    rows: dict[str, int] = {}
    # An exact spelling wins; failing that, lower-cased text finds "London". The earlier line is the commoner word.
    for spellings in (words, map(str.lower, words)):
        for row, word in enumerate(spellings):
            rows.setdefault(word, row)
    return _VectorFile(rows, np.concatenate(blocks), digest.hexdigest(), promised)


@lru_cache(maxsize=1)
def _read_version(path: Path, changed: int, size: int) -> _VectorFile:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return _read_lines(file, path)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked: {error}") from error


def _read(path: Path) -> _VectorFile:
    if not path.is_file():
        raise InputError(f"There is no vectors file at {path}.")
    return _read_version(path, path.stat().st_mtime_ns, path.stat().st_size)


@dataclass(frozen=True, eq=False)
class WordVectors:
    """A text's row is the mean of its words' vectors, followed by their TF-IDF-weighted mean."""

    source: str
    digest: str
    tokenizer: "Tokenizer"
    texts: int  # This counts the training texts.
    seen: np.ndarray  # These are the file's rows for the words in those texts.
    frequencies: np.ndarray  # Each of those words is in this many texts.

    @classmethod
    def open(cls, source: str, tokenizer: "Tokenizer") -> "WordVectors":
        path = Path(source).expanduser().absolute()
        file = _read(path)
        if len(file.vectors) < file.promised:
            raise InputError(
                f"{path} ends after {len(file.vectors):,} of the {file.promised:,} words that its first line gives. "
                "Download it again, or if it was shortened on purpose, correct that line."
            )
        nothing = np.zeros(0, np.int32)
        return cls(
            str(path), file.digest, tokenizer.without("accents", "stems"), texts=0, seen=nothing, frequencies=nothing
        )

    @classmethod
    def from_saved(cls, saved: SavedModel, meta: dict[str, Any], tokenizer: "Tokenizer") -> "WordVectors":
        seen, frequencies = saved.array("vectors.seen", np.int32), saved.array("vectors.frequencies", np.int32)
        saved.require(len(seen) == len(frequencies) and bool((frequencies > 0).all()), "the weights of word vectors")
        source, digest = str(meta["source"]), str(meta["digest"])
        return cls(source, digest, tokenizer.without("accents", "stems"), abs(int(meta["texts"])), seen, frequencies)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta = {"kind": "vectors", "source": self.source, "digest": self.digest, "texts": self.texts}
        return meta, {"vectors.seen": self.seen, "vectors.frequencies": self.frequencies}

    def __reduce__(self) -> tuple[Any, ...]:
        return WordVectors, (self.source, self.digest, self.tokenizer, self.texts, self.seen, self.frequencies)

    @cached_property
    def _file(self) -> _VectorFile:
        path = Path(self.source)
        found = next((place.absolute() for place in (path, Path(path.name)) if place.is_file()), None)
        if found is None:
            raise InputError(
                f"This model needs the word vectors {path}. Put them back, or put {path.name} in the working folder."
            )
        if (file := _read(found)).digest != self.digest:
            raise InputError(
                f"{found} is not the vectors file that this model was trained with. Restore it, or retrain."
            )
        return file

    @cached_property
    def _idf(self) -> np.ndarray:
        frequencies = np.zeros(len(self._file.vectors))
        np.put(frequencies, self.seen, self.frequencies, mode="clip")
        return idf(frequencies, self.texts)

    def _look_up(self, texts: Sequence[str]) -> Matrix:
        """Give each token of each text its row in the file as a column, or -1."""
        tokens, rows = self.tokenizer(list(texts)), self._file.rows
        found = np.array([rows.get(word, rows.get(word.lower(), -1)) for word in tokens.vocabulary.words], np.int32)
        return Matrix(tokens.offsets, found[tokens.ids], np.ones(len(tokens.ids), np.float32), len(self._file.vectors))

    def fit(self, texts: Sequence[str]) -> "WordVectors":
        tokens = self._look_up(texts)
        known = tokens.indices >= 0
        if known.sum() < len(known) / 10:
            notice(f"Only {known.mean():.0%} of the words have a vector in {self.source}. Is it in another language?")
        text_word_pairs = np.unique((tokens.entry_rows() * tokens.width + tokens.indices)[known])
        seen, frequencies = np.unique(text_word_pairs % tokens.width, return_counts=True)
        return replace(self, texts=len(texts), seen=seen.astype(np.int32), frequencies=frequencies.astype(np.int32))

    def __call__(self, texts: Sequence[str], role: str = "text") -> np.ndarray:
        vectors, tokens = self._file.vectors, self._look_up(texts)
        plain = tokens.keep_entries(tokens.indices >= 0)
        weighted = plain.with_values(self._idf[plain.indices])
        halves = np.stack([linear_scores(rows, vectors, start=np.zeros(1)) for rows in (plain, weighted)], axis=1)
        halves /= np.maximum(np.linalg.norm(halves, axis=2, keepdims=True) * np.float32(2**0.5), 1e-12)
        return halves.reshape(len(texts), 2 * vectors.shape[1])
