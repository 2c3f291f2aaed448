"""Spares an encoder the blank and repeated texts."""

from collections.abc import Sequence


def distinct_texts(texts: Sequence[str]) -> tuple[list[str], list[int]]:
    """Give the texts to encode, and each text's place among them. A blank text has -1, for a last row of zeros."""
    distinct = list(dict.fromkeys(text for text in texts if text.strip()))
    places = {text: place for place, text in enumerate(distinct)}
    return distinct, [places.get(text, -1) for text in texts]
