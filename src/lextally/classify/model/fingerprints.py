"""Hashes of the training rows, by which a model recognises them in a test file."""

from dataclasses import dataclass

import numpy as np

MOST_FINGERPRINTS = 200_000


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """A bottom-k sketch of the training rows: their lowest hashes in order, which cover `share` of all hashes."""

    hashes: np.ndarray
    share: float = 1.0

    @classmethod
    def of(cls, hashes: np.ndarray) -> "Fingerprints":
        ordered = np.sort(hashes)
        first = np.ones(len(ordered), bool)
        first[1:] = ordered[1:] != ordered[:-1]
        return cls(ordered[first]).lowest(MOST_FINGERPRINTS)

    @classmethod
    def union(cls, parts: list["Fingerprints"]) -> "Fingerprints":
        merged = cls.of(np.concatenate([part.hashes for part in parts]))
        return cls(merged.hashes, min(part.share for part in (merged, *parts)))

    def lowest(self, count: int) -> "Fingerprints":
        if len(self.hashes) <= count:
            return self
        return Fingerprints(self.hashes[:count], max(float(self.hashes[count]) / 2.0**64, 1e-12))

    def count_in(self, hashes: np.ndarray) -> int:
        """Count the rows that have a fingerprint here."""
        if not len(self.hashes):
            return 0
        hashes = np.sort(hashes)  # Sorted hashes are found several times as fast.
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return int(np.count_nonzero(self.hashes[places] == hashes))
