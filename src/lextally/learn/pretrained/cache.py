"""An embedding that encodes each distinct text once, and can keep its vectors in a file between runs."""

import hashlib
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lextally.io.safety.atomic import atomic_path
from lextally.learn.pretrained.embedding import Embedding, Role, embed_layers
from lextally.runtime.notices import status


class CachedEmbedding:
    """`embedding` must be fitted already. A file that is damaged, or that another embedding wrote, is replaced."""

    def __init__(self, embedding: Embedding, file: Path | None = None, *, read_only: bool = False) -> None:
        self.embedding, self._file = embedding, None if read_only else file
        meta, arrays = embedding.to_saved()
        self._maker = _digest(repr((meta, {name: array.round(4).tolist() for name, array in arrays.items()})))
        self._ends = np.cumsum([0, *(layer.shape[1] for layer in embed_layers(embedding, []))])
        self._vectors: dict[str, np.ndarray] = {}
        if file is not None:
            with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(file) as stored:
                if stored["maker"] == self._maker:
                    self._vectors = dict(zip(stored["keys"].tolist(), stored["vectors"], strict=True))

    def __call__(self, texts: Sequence[str], role: Role = "text") -> np.ndarray:
        return self._columns(self._rows(texts, role), 0)

    def layers(self, texts: Sequence[str]) -> list[np.ndarray]:
        rows = self._rows(texts, "text")
        return [self._columns(rows, layer) for layer in range(len(self._ends) - 1)]

    def _rows(self, texts: Sequence[str], role: Role) -> list[np.ndarray]:
        """A plain text's row holds all its layers, because a classifier may be trained on it later."""
        keys = [_digest(f"{role} {text}") for text in texts]
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in self._vectors}:
            rows, wanted = np.zeros((len(new), self._ends[-1]), np.float32), list(new.values())
            layers = embed_layers(self.embedding, wanted) if role == "text" else [self.embedding(wanted, role)]
            np.concatenate(layers, axis=1, out=rows[:, : self._ends[len(layers)]])
            self._vectors.update(zip(new, rows, strict=True))
            self._store()
        return [self._vectors[key] for key in keys]

    def _columns(self, rows: list[np.ndarray], layer: int) -> np.ndarray:
        start, end = self._ends[layer : layer + 2]
        return np.array([row[start:end] for row in rows], np.float32).reshape(len(rows), end - start)

    def _store(self) -> None:
        if self._file is None:
            return
        try:
            with atomic_path(self._file) as path, path.open("wb") as file:
                np.savez(file, maker=self._maker, keys=list(self._vectors), vectors=list(self._vectors.values()))
        except OSError as error:
            status(f"Could not keep the texts' vectors in {self._file} ({error.strerror}). They will be encoded again.")

    def fit(self, texts: Sequence[str]) -> "CachedEmbedding":
        return self

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self.embedding.to_saved()


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()
