"""An encoder that the user gives as an object with `encode(texts)`, such as a SentenceTransformer or an API client."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lextally.learn.pretrained.distinct import distinct_texts
from lextally.learn.pretrained.network import PROBE
from lextally.learn.similarity import unit_rows
from lextally.runtime.errors import InputError

_MOST_DISTANCE = 0.045  # This is a cosine of 0.999. A service or a GPU gives slightly different values each time.


def _encode(encoder: Any, texts: list[str], role: str = "text", width: int | None = None) -> np.ndarray:
    """Call the user's object, check its vectors, and scale them to length 1."""
    encode = getattr(encoder, f"encode_{role}", encoder.encode) if role != "text" else encoder.encode
    values, rows, what = encode(texts), len(texts), f"The encoder {type(encoder).__name__}"
    try:
        vectors = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must give vectors of numbers, all of one length ({error}).") from error
    if vectors.ndim != 2 or len(vectors) != rows or not vectors.shape[1]:
        raise InputError(f"{what} must give a vector for each of {rows:,} texts, but gave the shape {vectors.shape}.")
    if width not in (None, vectors.shape[1]):
        raise InputError(f"{what} gave vectors of length {vectors.shape[1]:,}, where {width:,} is needed.")
    if not np.isfinite(vectors).all():
        raise InputError(f"{what} gave a vector with NaN or infinity in it.")
    return unit_rows(vectors)


@dataclass(frozen=True, eq=False)
class ObjectEncoder:
    source: str  # This is the name of the object's class.
    probe: np.ndarray
    encoder: Any = None  # A model file cannot hold the object, so the user gives it again.

    @classmethod
    def open(cls, encoder: Any) -> "ObjectEncoder":
        return cls(type(encoder).__name__, _encode(encoder, [PROBE])[0], encoder)

    def using(self, encoder: Any) -> "ObjectEncoder":
        if isinstance(encoder, str) or not hasattr(encoder, "encode"):
            raise InputError(f"This model was trained with a {self.source} object, so encoder must be that object.")
        probe = self.open(encoder).probe
        if probe.shape != self.probe.shape or np.linalg.norm(probe - self.probe) > _MOST_DISTANCE:
            raise InputError(f"This {type(encoder).__name__} is not the encoder that this model was trained with.")
        return ObjectEncoder(self.source, self.probe, encoder)

    def __call__(self, texts: Sequence[str], role: str = "text") -> np.ndarray:
        distinct, places = distinct_texts(texts)
        vectors = np.zeros((len(distinct) + 1, len(self.probe)), np.float32)
        if distinct:
            if self.encoder is None:
                raise InputError(
                    f"This model was trained with a {self.source} object as its encoder. "
                    "Give it again in Python: lextally.load(path, encoder=...)"
                )
            vectors[:-1] = _encode(self.encoder, distinct, role, len(self.probe))
        return vectors[places]

    def fit(self, texts: Sequence[str]) -> "ObjectEncoder":
        return self

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"kind": "object", "source": self.source}, {"encoder.probe": self.probe}
