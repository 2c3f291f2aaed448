"""An encoder that embeds each distinct text once, so that folds and seeds do not pay for it again."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lextally.learn.encoder import SentenceEncoder

ENCODER = "Xenova/all-MiniLM-L6-v2"


class Memo:
    """Pass it as `encoder=`. Quality sections only. With $LEXTALLY_MEMO set to a folder, it also lasts between runs."""

    def __init__(self, name: str) -> None:
        self._encoder = SentenceEncoder.open(ENCODER)
        self._rows: dict[bytes, np.ndarray] = {}
        folder = os.environ.get("LEXTALLY_MEMO")
        self._file = Path(folder, f"{name}-{self._encoder.max_tokens}.npz") if folder else None
        if self._file and self._file.exists():
            with np.load(self._file) as stored:
                self._rows = dict(zip(stored["keys"].tolist(), stored["rows"], strict=True))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        keys = [hashlib.sha1(text.encode()).hexdigest().encode() for text in texts]
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in self._rows}:
            self._rows.update(zip(new, self._encoder(list(new.values())), strict=True))
            if self._file:
                np.savez(self._file, keys=list(self._rows), rows=list(self._rows.values()))
        return np.array([self._rows[key] for key in keys], np.float32).reshape(len(keys), len(self._encoder.probe))

    def fit(self, texts: Sequence[str]) -> "Memo":
        return self

    def to_saved(self):
        return self._encoder.to_saved()

    def __deepcopy__(self, seen) -> "Memo":  # scikit-learn's clone must share what is remembered.
        return self
