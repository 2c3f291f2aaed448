"""Pretrained vectors for whole texts: the one protocol that word vectors and sentence encoders share.

A job opens an embedding, fits it to its training texts, and saves what `to_saved` gives it. The vectors
themselves stay outside the model file: they are read at first use and checked against the saved fingerprint.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.learn.pretrained.encoder import SentenceEncoder
from lextally.learn.pretrained.objects import ObjectEncoder
from lextally.learn.similarity import unit_rows
from lextally.learn.vectors import WordVectors
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Tokenizer

Role = Literal["text", "query", "document"]  # An encoder may have a prompt for each.


@runtime_checkable
class Embedding(Protocol):
    def __call__(self, texts: Sequence[str], role: Role = "text") -> np.ndarray:
        """A float32 row of length 1 per text, whatever else is in the batch; zeros where there is nothing to embed."""

    def fit(self, texts: Sequence[str]) -> "Embedding":
        """A copy with word weights learned from these texts, or itself if it has none to learn."""

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON for `load_embedding` (with `kind` and `source`), and arrays to store under their given names."""


@runtime_checkable
class Encodes(Protocol):
    def encode(self, texts: list[str], /) -> Any:
        """Give a vector for each text."""


Source = str | PathLike[str] | Embedding | Encodes | None


def embed_layers(embedding: Embedding, texts: Sequence[str]) -> list[np.ndarray]:
    """Give `embedding(texts)`, then the token means after a third and two thirds of the layers if they are in reach."""
    return embedding.layers(texts) if hasattr(embedding, "layers") else [embedding(texts)]


@dataclass(frozen=True)
class _Concatenated:
    encoder: Embedding
    vectors: Embedding

    def __call__(self, texts: Sequence[str], role: Role = "text") -> np.ndarray:
        return self._joined(self.encoder(texts, role), texts)

    def layers(self, texts: Sequence[str]) -> list[np.ndarray]:
        last, *middle = embed_layers(self.encoder, texts)
        return [self._joined(last, texts), *middle]

    def _joined(self, encoded: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        return unit_rows(np.hstack([encoded, self.vectors(texts)]))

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
    return {name: _source_name(source) for name, source in sources.items() if source is not None}


def _source_name(source: Source) -> str:
    if isinstance(source, str | PathLike):
        return fspath(source)
    if not isinstance(source, Embedding):
        return f"<{type(source).__name__} object>"
    meta = source.to_saved()[0]
    return f"<{meta['source']} object>" if meta["kind"] == "object" else meta["source"]


def _open_encoder(encoder: Source) -> Embedding:
    if isinstance(encoder, str) and encoder.startswith("<"):  # A loaded model has only this name for its object.
        raise InputError(f"A model file cannot hold the encoder {encoder}. Give the object itself as encoder.")
    if isinstance(encoder, str | PathLike):
        return SentenceEncoder.open(fspath(encoder))
    if isinstance(encoder, Embedding):
        return encoder
    if isinstance(encoder, Encodes):
        return ObjectEncoder.open(encoder)
    raise InputError(f"encoder must be a name, a folder or an object with encode(texts), not {type(encoder).__name__}.")


def open_embedding(*, encoder: Source = None, vectors: Source = None, tokenizer: Tokenizer) -> Embedding | None:
    """Open what the user asked for, if anything, by name or path or as a ready `Embedding`. Call `fit` on it next."""
    opened = None if encoder is None else _open_encoder(encoder)
    if vectors is None:
        return opened
    words = vectors if isinstance(vectors, Embedding) else WordVectors.open(str(vectors), tokenizer)
    return words if opened is None else _Concatenated(opened, words)


def load_embedding(meta: dict[str, Any], saved: SavedModel, tokenizer: Tokenizer) -> Embedding:
    """Load the embedding of a saved model. Call it inside `saved.checking()`. Nothing is read or downloaded here."""
    if meta["kind"] == "both":
        return _Concatenated(*(load_embedding(meta[part], saved, tokenizer) for part in ("encoder", "vectors")))
    if meta["kind"] == "object":
        return ObjectEncoder(str(meta["source"]), saved.array("encoder.probe", np.float32))
    if meta["kind"] == "encoder":
        return SentenceEncoder.from_saved(saved, meta)
    saved.require(meta["kind"] == "vectors", "the kind of embedding")
    return WordVectors.from_saved(saved, meta, tokenizer)


def with_encoder(embedding: Embedding | None, encoder: Source) -> Embedding:
    """Give a loaded embedding its encoder again: the object that it was trained with, or the folder that it is in."""
    if isinstance(embedding, _Concatenated):
        return replace(embedding, encoder=with_encoder(embedding.encoder, encoder))
    if isinstance(embedding, ObjectEncoder | SentenceEncoder):
        return embedding.using(encoder)
    raise InputError("This model was trained without an encoder. Leave encoder out.")
