"""Notice when a model is evaluated on text that it has counted. It keeps no lines, so its n-grams must tell.

A classifier's familiarity differs: it finds single texts that are off topic, and this finds a file that was memorised.
"""

import numpy as np

from lextally.nextword.model.trie import HIT
from lextally.nextword.model.word_model import WordModel

_PASSAGE = 8  # Passages of this many tokens are looked up.
_LEAST_ORDER = 4  # New text seldom has a whole passage of known n-grams that are this long.
_SOME, _NEARLY_ALL = 0.1, 0.8  # These are shares of the passages.


def _known_lengths(model: WordModel, passages: list[np.ndarray]) -> np.ndarray:
    """Give for each passage the greatest n for which the model has all of its n-grams, trained or learned."""
    mixture, ids = model.predictor, np.concatenate(passages)
    places = np.arange(len(ids)) % _PASSAGE
    positions = np.flatnonzero(places)
    hits = mixture.weigh(ids, positions, positions - places[positions], cached=False).masses[:, :, HIT] > 0
    tries = [slice(1, 1 + mixture.words.order), mixture.columns["learned"]]
    lengths = np.max([hits[:, columns].sum(axis=1) for columns in tries], axis=0) * model.knows(ids[positions])
    lengths[lengths > places[positions]] = _PASSAGE  # Such an n-gram reaches back to the start of the passage.
    return lengths.reshape(len(passages), -1).min(axis=1)


def seems_trained_on(model: WordModel, contexts: list[np.ndarray], rows: int, top_3_accuracy: float) -> bool:
    """`contexts` are a sample of a text of so many rows: some of its words, each after the tokens before it."""
    passages = [ids[-_PASSAGE:] for ids in contexts if len(ids) >= _PASSAGE]
    lengths = _known_lengths(model, passages) if passages else np.zeros(1)
    if np.mean(lengths >= _LEAST_ORDER) >= _SOME:
        return True
    # A pruned model has dropped its long n-grams. The signs that are left count only beside too good a score.
    held_out = model.about["held_out"]
    too_good = held_out is None or top_3_accuracy > held_out["interval"][1]
    return too_good and bool(np.mean(lengths >= 2) >= _NEARLY_ALL or rows == model.about["rows"])
