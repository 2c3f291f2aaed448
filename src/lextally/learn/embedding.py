"""Pretrained vectors for whole texts: the one protocol that word vectors and sentence encoders share.

A job opens an embedding, fits it to its training texts, and saves what `to_saved` gives it. The vectors
themselves stay outside the model file: they are read at first use and checked against the saved fingerprint.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from lextally.io.modelfile import SavedModel

if TYPE_CHECKING:
    from lextally.text.tokenizer import Tokenizer


@runtime_checkable
class Embedding(Protocol):
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """A float32 row of length 1 per text, whatever else is in the batch; zeros where there is nothing to embed."""

    def fit(self, texts: Sequence[str]) -> "Embedding":
        """A copy with word weights learned from these texts, or itself if it has none to learn."""

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON for `load_embedding` (with `kind` and `source`), and arrays to store under their given names."""


Source = str | PathLike[str] | Embedding | None


@dataclass(frozen=True)
class _Concatenated:
    encoder: Embedding
    vectors: Embedding

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        from lextally.learn.similarity import unit_rows

        return unit_rows(np.hstack([self.encoder(texts), self.vectors(texts)]))

    def fit(self, texts: Sequence[str]) -> "_Concatenated":
        return _Concatenated(self.encoder.fit(texts), self.vectors.fit(texts))

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        encoder, encoder_arrays = self.encoder.to_saved()
        vectors, vector_arrays = self.vectors.to_saved()
        source = f"{encoder['source']} and {vectors['source']}"
        meta = {"kind": "both", "source": source, "encoder": encoder, "vectors": vectors}
        return meta, encoder_arrays | vector_arrays


def source_settings(**sources: Source) -> dict[str, str]:
    """Give the name or path of each source that is given, for a model's saved settings."""
    return {
        name: source.to_saved()[0]["source"] if isinstance(source, Embedding) else fspath(source)
        for name, source in sources.items()
        if source is not None
    }


def open_embedding(*, encoder: Source = None, vectors: Source = None, tokenizer: "Tokenizer") -> Embedding | None:
    """Open what the user asked for, if anything, by name or path or as a ready `Embedding`. Call `fit` on it next."""
    from lextally.learn.encoder import SentenceEncoder
    from lextally.learn.vectors import WordVectors

    parts: list[Embedding] = []
    if encoder is not None:
        parts.append(encoder if isinstance(encoder, Embedding) else SentenceEncoder.open(str(encoder)))
    if vectors is not None:
        parts.append(vectors if isinstance(vectors, Embedding) else WordVectors.open(str(vectors), tokenizer))
    if len(parts) == 2:
        return _Concatenated(*parts)
    return parts[0] if parts else None


def load_embedding(meta: dict[str, Any] | None, saved: SavedModel, tokenizer: "Tokenizer") -> Embedding | None:
    """Load the embedding of a saved model. Call it inside `saved.checking()`. Nothing is read or downloaded here."""
    if meta is None:
        return None
    from lextally.learn.encoder import SentenceEncoder
    from lextally.learn.vectors import WordVectors

    if meta["kind"] == "both":
        return _Concatenated(
            SentenceEncoder.from_saved(saved, meta["encoder"]),
            WordVectors.from_saved(saved, meta["vectors"], tokenizer),
        )
    if meta["kind"] == "encoder":
        return SentenceEncoder.from_saved(saved, meta)
    saved.require(meta["kind"] == "vectors", "the kind of embedding")
    return WordVectors.from_saved(saved, meta, tokenizer)
