"""A grid of settings: read from TOML or a dict, checked, and spelt out one setting at a time."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from lextally.classify.methods import METHODS
from lextally.classify.recipe import Recipe
from lextally.runtime.errors import InputError, check_choice
from lextally.text.cleaning import LANGUAGES, Cleaning
from lextally.text.tokenizer import Tokenizer
from lextally.text.words import stem

LEARNERS = tuple(METHODS)
AXES = (
    "method", "clean", "stop_words", "ngrams", "min_df", "max_df", "max_features", "weighting", "length", "alpha", "C",
)  # fmt: skip
MOST_SETTINGS = 20_000
NONE = "none"

DEFAULT_GRID: dict[str, Any] = {
    "clean": [NONE, "stems"],
    "stop_words": [False, True],
    "ngrams": ["1", "1-2"],
    **{name: method.grid for name, method in METHODS.items()},
}

_SPELLINGS = {name.lower(): name for name in (*AXES, *LEARNERS)} | {"ngram_range": "ngrams", "cleaning": "clean"}
_NUMBERS = ("min_df", "max_df", "max_features", "alpha", "C")

Axes = dict[str, list[Any]]


def strength(method: str) -> str:
    """The axis along which a learner's fits start from one another."""
    return METHODS[method].strength


@dataclass(frozen=True, eq=False)
class Setting:
    """One point of the grid. It has a tokeniser and a recipe, or else an `error` that says why not."""

    values: dict[str, Any]
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    recipe: Recipe = field(default_factory=Recipe)
    error: str | None = None


@dataclass(frozen=True)
class Grid:
    """For each learner, the values of each axis. `cleaning` is what every setting starts from."""

    learners: dict[str, Axes]
    cleaning: Cleaning

    @classmethod
    def of(cls, source: str | Path | Mapping[str, Any] | None, fixed: Mapping[str, Any], cleaning: Cleaning) -> "Grid":
        """`fixed` has the axes that the user set as options. They narrow the default grid, and add to any other."""
        given = _parse(DEFAULT_GRID if source is None else source if isinstance(source, Mapping) else _read(source))
        if not given:
            raise InputError("The grid is empty. Give it an axis, like C = [0.1, 1], or leave it out for the default.")
        tables = {name: given.pop(name) for name in list(given) if name in LEARNERS}
        for name, value in fixed.items():
            check_choice("A keyword", name := _SPELLINGS.get(name.lower(), name), AXES)
            if isinstance(value, list | range | np.ndarray) and name not in ("ngrams", "clean", "stop_words"):
                raise InputError(f"A keyword fixes one value. To try several, pass grid={{{name!r}: [...]}}.")
        pinned = _parse({name: [value] for name, value in fixed.items() if value is not None}, ())
        if source is not None:
            named = {*given, *(name for table in tables.values() for name in table), *["method"] * bool(tables)}
            if twice := named & {*pinned, *["stop_words"] * (cleaning.stop_words is not None)}:
                raise InputError(f"{min(twice)} is set both by the grid and by an option. Leave out one of them.")
        else:
            if "stop-words" in cleaning.steps_over(()) or cleaning.language not in LANGUAGES:
                del given["stop_words"]
            if not _has_stemmer(cleaning.language):
                del given["clean"]
        shared = given | pinned
        methods = pinned.get("method") or [*shared.get("method", ()), *tables]
        methods = methods or ["svm"] * ("C" in shared or "alpha" not in shared) + ["nb"] * ("alpha" in shared)
        for method in methods:
            check_choice("method", method, LEARNERS)
        for name in ("C", "alpha"):
            if name in shared and name not in map(strength, methods):
                raise InputError(f"{name} does not apply to {' or '.join(methods)}. Give {strength(methods[0])}.")
        learners = {method: _axes_of(method, given, tables.get(method, {}), pinned) for method in methods}
        if (size := sum(math.prod(map(len, axes.values())) for axes in learners.values())) > MOST_SETTINGS:
            raise InputError(f"The grid has {size:,} settings, and the limit is {MOST_SETTINGS:,}. Give fewer values.")
        return cls(learners, cleaning)

    def files(self) -> list[str]:
        """The stop lists that may be files, which no output may overwrite."""
        lists = (value for axes in self.learners.values() for value in axes.get("stop_words", ()))
        return [name for value in lists if isinstance(value, str) for name in value.split("+")]

    def cleaning_for(self, values: Mapping[str, Any]) -> Cleaning:
        base, steps, stop_words = self.cleaning, values.get("clean", NONE), values.get("stop_words", NONE)
        if not isinstance(steps, str) or not isinstance(stop_words, str | list):
            raise InputError('clean takes steps, like "html,stems", and stop_words a language, a file or "none".')
        added = () if steps == NONE else steps.split(",")
        return replace(
            base, steps=(*base.steps, *added), stop_words=base.stop_words if stop_words == NONE else stop_words
        )

    def settings(self) -> list[Setting]:
        """Every setting, once. A value that cannot be used spoils only the settings that have it."""
        tokenizers: dict[str, Tokenizer] = {}
        settings: dict[Any, Setting] = {}
        for values in self._points():
            try:
                cleaning = self.cleaning_for(values)
                if (name := repr(cleaning)) not in tokenizers:
                    tokenizer = Tokenizer.of(cleaning)
                    tokenizer(["word"])  # A stemmer or lemmatiser that is missing says so on first use.
                    tokenizers[name] = tokenizer
                tokenizer, recipe = tokenizers[name], _recipe(values)
            except InputError as error:
                settings[repr(values)] = Setting(values, error=str(error))
                continue
            low, high = recipe.ngrams
            values |= {"ngrams": str(low) if low == high else f"{low}-{high}", "weighting": recipe.term_weighting}
            values = {name: values[name] for name in AXES if name in values}
            # By repr, as min_df=1 is one row but min_df=1.0 is all of them.
            settings.setdefault((tokenizer, repr(recipe)), Setting(values, tokenizer, recipe))
        return list(settings.values())

    def _points(self) -> Iterator[dict[str, Any]]:
        language = LANGUAGES.get(self.cleaning.language, self.cleaning.language)
        for axes in self.learners.values():
            for point in product(*axes.values()):
                values = dict(zip(axes, point, strict=True))
                if values.get("stop_words") is True:
                    values["stop_words"] = language
                yield values


def _has_stemmer(language: str) -> bool:
    try:
        return bool(stem(["word"], language))
    except InputError:
        return False


def _axes_of(method: str, shared: Axes, own: Axes, pinned: Axes) -> Axes:
    other = "C" if method == "nb" else "alpha"
    if other in own and method != "nbsvm":
        raise InputError(f"{other} does not apply to {method}. Give {strength(method)}.")
    shared, pinned = ({name: values for name, values in axes.items() if name != other} for axes in (shared, pinned))
    axes = {strength(method): DEFAULT_GRID[method][strength(method)], **shared, **own, **pinned, "method": [method]}
    return {name: axes[name] for name in AXES if name in axes}


def _recipe(values: Mapping[str, Any]) -> Recipe:
    for name in _NUMBERS:
        value = values.get(name)
        if value is not None and (isinstance(value, bool) or not isinstance(value, Real)):
            raise InputError(f"{name} must be a number, with no quotes, not {value!r}.")
    if not isinstance(values.get("length", False), bool):
        raise InputError(f"length must be true or false, not {values['length']!r}.")
    if isinstance(values.get("max_df"), Integral) and values["max_df"] == 1:
        raise InputError("max_df=1 would keep only the features of a single row. For no limit, write 1.0.")
    chosen = {name: value for name, value in values.items() if name not in ("clean", "stop_words", "ngrams")}
    recipe = Recipe(ngram_range=values.get("ngrams"), **chosen)
    return replace(recipe, ngram_range=recipe.ngrams, weighting=recipe.term_weighting)


def _read(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f'{path} is not TOML in UTF-8: {error}. A grid has lines like C = [0.1, 1] and ngrams = ["1", "1-2"].'
        ) from None


def _parse(grid: Mapping[str, Any], tables: tuple[str, ...] = LEARNERS) -> dict[str, Any]:
    """The grid under its proper names, with a list for each axis."""
    parsed: dict[str, Any] = {}
    for key, given in grid.items():
        name = _SPELLINGS.get(str(key).strip().lower().replace("-", "_"), key)
        check_choice("A name in the grid", name, (*AXES, *tables))
        if name in parsed:
            raise InputError(f"The grid names {name} twice. Give all its values in one list.")
        if (name in tables) != isinstance(given, Mapping):
            raise InputError(f"In a grid, {name} takes {'a table of axes' if name in tables else 'a list of values'}.")
        parsed[name] = _parse(given, ()) if name in tables else _values(name, given)
        if name in tables and "method" in parsed[name]:
            raise InputError(f"The table {name} is for that method alone. Put method above the first table.")
    return parsed


def _values(name: str, given: Any) -> list[Any]:
    one_range = name == "ngrams" and isinstance(given, tuple) and all(isinstance(n, Integral) for n in given)
    values = list(given) if isinstance(given, list | tuple | range | np.ndarray) and not one_range else [given]
    if not values:
        raise InputError(f"The grid has no values for {name}. Give it some, or leave it out.")
    return [_plain(name, value) for value in values]


def _plain(name: str, value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    absent = value is None or (isinstance(value, str) and value.strip().lower() in ("", NONE))
    if name == "clean":
        return NONE if absent or not value else ",".join(map(str, value)) if isinstance(value, list | tuple) else value
    if name == "stop_words":
        words = sorted(map(str, value)) if isinstance(value, list | tuple | set | frozenset) else value
        return NONE if absent or not value else str(value) if isinstance(value, Path) else words
    if absent:
        return None if name in ("min_df", "max_features") else NONE
    if isinstance(value, str):
        return value.strip().lower()
    return value if isinstance(value, Real | list | tuple) else str(value)
