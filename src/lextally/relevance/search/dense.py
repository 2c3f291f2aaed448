"""Dense retrieval: a pretrained vector for each product, and an exact search among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lextally.io.modelfile import SavedModel
from lextally.learn.pretrained.embedding import Embedding, load_embedding
from lextally.relevance.model.pairs import readable
from lextally.runtime.errors import InputError
from lextally.runtime.kernels import bare_kernel
from lextally.runtime.threads import map_threads, spans
from lextally.text.tokenizer import Tokenizer

_BLOCK_ROWS = 100_000  # Only this many are encoded at a time, so that a large catalogue is never held as float32.


@bare_kernel
def _dot_rows(rows: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        total = np.int32(0)
        for at in range(len(vector)):
            total = np.int32(total + np.int32(rows[row, at]) * np.int32(vector[at]))
        out[row] = total


def _quantise(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row as int8, and the factor that restores its size."""
    scales = np.maximum(np.abs(vectors).max(axis=-1), 1e-12) / np.float32(127)
    return np.rint(vectors / scales[..., None]).astype(np.int8), scales


@dataclass(frozen=True, eq=False)
class ProductVectors:
    embedding: Embedding
    whole: np.ndarray  # These encode all the fields together. Every query reads them all, so they are int8.
    scales: np.ndarray  # Each row of `whole` is multiplied by its scale.
    main: np.ndarray  # These encode the main field, in the float16 that the grader works from.

    @classmethod
    def encode(cls, embedding: Embedding, fields: Sequence[pl.Series], tokenizer: Tokenizer) -> "ProductVectors":
        blocks = []
        for start in range(0, len(fields[0]), _BLOCK_ROWS):
            texts = [readable(field.slice(start, _BLOCK_ROWS), tokenizer) for field in fields]
            together = [" ".join(filter(None, cells)) for cells in zip(*texts, strict=True)]
            main, whole = np.split(embedding(texts[0] + together, "document"), 2)  # Equal texts are encoded once.
            blocks.append((*_quantise(whole), main.astype(np.float16)))
        whole, scales, main = map(np.concatenate, zip(*blocks, strict=True))
        return cls(embedding, whole, scales, main)

    def made_by(self, embedding: Embedding) -> bool:
        (ours, our_arrays), (theirs, their_arrays) = self.embedding.to_saved(), embedding.to_saved()
        return ours == theirs and all(
            array.shape == their_arrays[name].shape and np.allclose(array, their_arrays[name], atol=1e-4)
            for name, array in our_arrays.items()
        )

    def cosines(self, query: np.ndarray) -> np.ndarray:
        """Return the cosine of every product with one query."""
        query, scale = _quantise(query)
        if len(query) != self.whole.shape[1]:
            raise InputError("The embedding differs in size from the one in this index. Index the catalogue again.")
        dots = np.empty(len(self.whole), np.float32)
        map_threads(lambda span: _dot_rows(self.whole[span], query, dots[span]), spans(len(dots), 50_000))
        return dots * self.scales * scale

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta, arrays = self.embedding.to_saved()
        return meta, arrays | {"dense.whole": self.whole, "dense.scales": self.scales, "dense.main": self.main}

    @classmethod
    def from_saved(cls, saved: SavedModel, tokenizer: Tokenizer, products: int) -> "ProductVectors":
        embedding = load_embedding(saved.meta["embedding"], saved, tokenizer)
        whole, main = saved.array("dense.whole", np.int8, 2), saved.array("dense.main", np.float16, 2)
        scales = saved.array("dense.scales", np.float32)
        saved.require(
            whole.shape == main.shape and len(whole) == len(scales) == products, "its vectors are inconsistent"
        )
        return cls(embedding, whole, scales, main)
