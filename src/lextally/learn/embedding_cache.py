"""An embedding that encodes each distinct text once, and can keep its vectors in a file between runs."""

import hashlib
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lextally.io.safety.atomic import atomic_path
from lextally.learn.embedding import Embedding
from lextally.runtime.notices import status


class CachedEmbedding:
    """`embedding` must be fitted already. A file that is damaged, or that another embedding wrote, is replaced."""

    def __init__(self, embedding: Embedding, file: Path | None = None, *, read_only: bool = False) -> None:
        self.embedding, self._file = embedding, None if read_only else file
        meta, arrays = embedding.to_saved()
        self._maker = _digest(repr((meta, {name: array.round(4).tolist() for name, array in arrays.items()})))
        self._vectors: dict[str, np.ndarray] = {}
        if file is not None:
            with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(file) as stored:
                if stored["maker"] == self._maker:
                    self._vectors = dict(zip(stored["keys"].tolist(), stored["vectors"], strict=True))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        keys = [_digest(text) for text in texts]
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in self._vectors}:
            self._vectors.update(zip(new, self.embedding(list(new.values())), strict=True))
            self._store()
        return np.array([self._vectors[key] for key in keys]) if keys else self.embedding([])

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
