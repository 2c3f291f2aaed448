"""The scripts that are written without spaces between words."""

import unicodedata

# This maps each script's name in a regular expression to how the Unicode names of its letters start.
_UNSPACED = {
    "Han": ("CJK", "IDEOGRAPHIC"),
    "Hiragana": ("HIRAGANA",),
    "Katakana": ("KATAKANA", "HALFWIDTH KATAKANA"),
    "Thai": ("THAI",),
    "Lao": ("LAO",),
    "Khmer": ("KHMER",),
    "Myanmar": ("MYANMAR",),
}
_NAME_STARTS = tuple(start for starts in _UNSPACED.values() for start in starts)

# This matches one such letter in Polars. Python's own patterns know no scripts by name, so it has `is_unspaced`.
UNSPACED_LETTER = "[" + "".join(rf"\p{{{script}}}" for script in _UNSPACED) + "]"


def is_unspaced(character: str) -> bool:
    """Tell whether a character belongs to a script without spaces. No digit does."""
    return not character.isdecimal() and unicodedata.name(character, "").startswith(_NAME_STARTS)
