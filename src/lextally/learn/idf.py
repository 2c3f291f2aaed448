"""Inverse document frequency. It is here, below `counts`, because word vectors are weighted by it too."""

import numpy as np


def idf(frequency: np.ndarray, rows: int) -> np.ndarray:
    """Smoothed inverse document frequency, as in scikit-learn."""
    return np.log(np.float32(1 + rows) / (1 + frequency.astype(np.float32))) + np.float32(1)
