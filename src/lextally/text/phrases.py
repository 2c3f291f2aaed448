"""The user's replacements. They match whole tokens without regard to case, the longest phrase first."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from lextally.text.tokens import Tokens
from lextally.text.vocabulary import Vocabulary


class Phrases:
    def __init__(self, pairs: Iterable[tuple[list[str], list[str]]], lower: Callable[[str], str] = str.lower) -> None:
        self._lower = lower
        self._replacements = {tuple(map(lower, old)): " ".join(new) for old, new in pairs if old}
        lengths = defaultdict(set)
        for phrase in self._replacements:
            lengths[phrase[0]].add(len(phrase))
        self._lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}
        self._inner = {word for phrase in self._replacements for word in phrase[1:]}

    def replace(self, tokens: Tokens) -> Tokens:
        words = tokens.vocabulary.words
        lower = list(map(self._lower, words))
        spellings = [self._replacements.get((word,), original) for word, original in zip(lower, words, strict=True)]
        # Single words are respelt in the vocabulary. Only where a longer phrase could start is the text itself read.
        opens = np.array([self._lengths.get(word, [0])[0] > 1 for word in lower], bool)
        follows = np.array([word in self._inner for word in lower], bool)
        starts = np.flatnonzero(opens[tokens.ids[:-1]] & follows[tokens.ids[1:]])
        if not len(starts):
            return tokens.rewrite(spellings)
        stops = tokens.offsets[np.searchsorted(tokens.offsets, starts, "right")]
        ids, free = tokens.ids.copy(), 0
        added = {"": len(words)}
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            for length in self._lengths[lower[tokens.ids[start]]] if start >= free else ():
                phrase = tuple(lower[word] for word in tokens.ids[start : min(start + length, stop)].tolist())
                if phrase in self._replacements:
                    free = start + len(phrase)
                    ids[start + 1 : free] = added[""]
                    ids[start] = added.setdefault(self._replacements[phrase], len(words) + len(added))
                    break
        # A word that stood only inside phrases must leave the vocabulary too.
        used = np.bincount(ids, minlength=len(words) + len(added)).tolist()
        new = [word if count else "" for word, count in zip([*spellings, *added], used, strict=True)]
        return Tokens(ids, tokens.offsets, Vocabulary.of([])).rewrite(new)
