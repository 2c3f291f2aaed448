"""Stop words, profanity and replacements, from the package or from the user's files."""

from collections.abc import Mapping
from pathlib import Path

from lextally.runtime.errors import InputError, option
from lextally.text.cleaning import LANGUAGES, WordList
from lextally.text.words import DOTLESS_I_LANGUAGES, lower_dotless_i, normalise

_PACKAGED = Path(__file__).parent / "lists"


def _rows(path: str | Path) -> list[tuple[str, ...]]:
    from lextally.io.reading import Reading, read_table

    return read_table(path, Reading(no_header=True)).frame.rows()


def _named(name: str, step: str, rule: str) -> list[str]:
    packaged = {path.stem: path for path in sorted((_PACKAGED / step).glob("*.txt"))}
    if (language := LANGUAGES.get(name.lower(), name.lower())) in packaged:
        if (step, rule, language) == ("stop-words", "sklearn", "english"):
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

            return list(ENGLISH_STOP_WORDS)
        return packaged[language].read_text(encoding="utf-8").split()
    if Path(name).is_file():
        return [word for row in _rows(name) for cell in row for word in cell.split(",")]
    if "+" in name:
        return [word for part in name.split("+") for word in _named(part, step, rule)]
    raise InputError(
        f"There is no {step} list for {name!r}. Give {option(step.replace('-', '_'))} a file with a word on each line, "
        f"or one of: {', '.join(packaged)}."
    )


def packaged_lines(name: str, language: str) -> list[str]:
    """Read the lines of one of the package's own lists, without its comments."""
    lines = (_PACKAGED / name / f"{language}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def load_words(source: WordList, step: str, rule: str, language: str = "en") -> frozenset[str]:
    words = _named(str(source), step, rule) if isinstance(source, str | Path) else source
    if language in DOTLESS_I_LANGUAGES:
        words = map(lower_dotless_i, words)
    return frozenset(normalise(word.strip(), lower=True) for word in words) - {""}


def load_replacements(source: str | Path | Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    if isinstance(source, Mapping):
        return tuple(source.items())
    rows = _rows(source)
    if any(len(row) != 2 for row in rows):
        raise InputError(f"{source} must be a table (.csv, .tsv, .xlsx) of two columns: a phrase and its replacement.")
    pairs = [(old, new) for old, new in rows]
    headed = pairs and pairs[0][1].strip().lower() in ("to", "new", "replacement", "replace", "with", "correction")
    return tuple(pairs[1:] if headed and pairs[0][0].strip().lower() in _HEADINGS else pairs)


_HEADINGS = ("from", "old", "phrase", "word", "find", "original", "text", "replace", "wrong")
