"""Spell words as the keys that type them, so that a half-typed word is a prefix of the whole in every script."""

import re
import unicodedata
from functools import cache

from lextally.text.words import strip_accents

# Greek and Hebrew write these letters differently at the end of a word, and a word being typed may or may not end.
_FINAL_FORMS = str.maketrans("ςךםןףץ", "σכמנפצ")

_HANGUL = re.compile("[\u1100-\u11ff\u3131-\u3163\uac00-\ud7a3]+")
_JAMO = [*range(0x1100, 0x1113), *range(0x1161, 0x1176), *range(0x11A8, 0x11C3), *range(0x3131, 0x3164)]
_TWO_KEY_VOWELS = {"WA": "O-A", "WAE": "O-AE", "OE": "O-I", "WEO": "U-EO", "WE": "U-E", "WI": "U-I", "YI": "EU-I"}


@cache
def _hangul_keys() -> dict[int, str]:
    """A consonant has one key whether it starts or ends a syllable. Unicode's names give the parts of a cluster."""
    names = {jamo: unicodedata.name(chr(jamo)).split()[-1] for jamo in _JAMO}
    parts = {jamo: _TWO_KEY_VOWELS.get(name, name).split("-") for jamo, name in names.items()}
    return {jamo: "".join(unicodedata.lookup(f"HANGUL LETTER {part}") for part in parts[jamo]) for jamo in _JAMO}


def without_final_forms(text: str) -> str:
    return text.translate(_FINAL_FORMS)


def as_keys(text: str) -> str:
    """Drop accents and final forms, and spell out each Korean syllable in letters."""
    if text.isascii():
        return text
    plain = without_final_forms(strip_accents(text))
    return _HANGUL.sub(lambda run: unicodedata.normalize("NFD", run[0]).translate(_hangul_keys()), plain)
