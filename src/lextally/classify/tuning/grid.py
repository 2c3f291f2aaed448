"""A grid of settings: read from TOML or a dict, checked, and spelt out one setting at a time."""

import math
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from lextally.classify.training.methods import METHODS
from lextally.classify.training.recipe import AUTO, Recipe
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
_PATH_AXES = ("alpha", "C")
_NUMBERS = ("min_df", "max_df", "max_features", *_PATH_AXES)

Axes = dict[str, list[Any]]


def path_axis(method: str) -> str:
    """Name the axis, C or alpha, along which a learner's fits start from one another."""
    return METHODS[method].parameter


@dataclass(frozen=True, eq=False)
class Setting:
    """A setting is one point of the grid. It has a tokeniser and a recipe, or else an `error` that says why not."""

    values: dict[str, Any]
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    recipe: Recipe = field(default_factory=Recipe)
    error: str | None = None


@dataclass(frozen=True)
class Grid:
    """A grid has the values of each axis for each learner. Every setting starts from its `cleaning`."""

    learners: dict[str, Axes]
    cleaning: Cleaning
    fixed: dict[str, Any]  # The user set these axes as options.

    @classmethod
    def of(cls, source: str | Path | Mapping[str, Any] | None, fixed: Mapping[str, Any], cleaning: Cleaning) -> "Grid":
        """Read a grid. The `fixed` axes, from the user's options, narrow the default grid and add to any other."""
        if source is not None and not isinstance(source, Mapping):
            source = _read(source)
        given = _parse(DEFAULT_GRID if source is None else source)
        if not given:
            raise InputError("The grid is empty. Give it an axis, like C = [0.1, 1], or leave it out for the default.")
        tables = {name: given.pop(name) for name in list(given) if name in LEARNERS}
        pinned = _pinned(fixed)
        if source is None:
            _drop_inapplicable(given, cleaning)
        else:
            _check_set_once(given, tables, pinned, cleaning)
        methods = _methods(given | pinned, tables, pinned)
        learners = {}
        for method in methods:  # An option narrows a learner's own table too.
            own = {name: values for name, values in tables.get(method, {}).items() if name not in pinned}
            learners[method] = _axes_of(method, methods, given | pinned, own)
        if (size := sum(math.prod(map(len, axes.values())) for axes in learners.values())) > MOST_SETTINGS:
            raise InputError(f"The grid has {size:,} settings, and the limit is {MOST_SETTINGS:,}. Give fewer values.")
        return cls(learners, cleaning, {name: values[0] for name, values in pinned.items()})

    def default(self) -> Setting:
        """Return the setting that plain training has with the same options."""
        values = self._with_language({"method": AUTO} | self.fixed)
        return Setting(values, Tokenizer.of(self.cleaning_for(values)), _recipe(values))

    def files(self) -> list[str]:
        """Name the stop lists that may be files, which no output may overwrite."""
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
        """List every setting once. A value that cannot be used spoils only the settings that have it."""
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
                recipe = replace(recipe, ngram_range=recipe.ngrams, weighting=recipe.term_weighting)
            except InputError as error:
                settings[repr(values)] = Setting(values, error=str(error))
                continue
            low, high = recipe.ngrams
            values |= {"ngrams": str(low) if low == high else f"{low}-{high}", "weighting": recipe.term_weighting}
            values = {name: values[name] for name in AXES if name in values}
            # The reprs are compared because min_df=1 is one row, but min_df=1.0 is all of them.
            settings.setdefault((tokenizer, repr(recipe)), Setting(values, tokenizer, recipe))
        return list(settings.values())

    def _points(self) -> Iterator[dict[str, Any]]:
        for axes in self.learners.values():
            for point in product(*axes.values()):
                yield self._with_language(dict(zip(axes, point, strict=True)))

    def _with_language(self, values: dict[str, Any]) -> dict[str, Any]:
        """Replace `stop_words = true` with the name of the language's list."""
        if values.get("stop_words") is not True:
            return values
        return values | {"stop_words": LANGUAGES.get(self.cleaning.language, self.cleaning.language)}


def _pinned(fixed: Mapping[str, Any]) -> Axes:
    for key, value in fixed.items():
        name = _SPELLINGS.get(key.lower(), key)
        check_choice("A keyword", name, AXES)
        if isinstance(value, list | range | np.ndarray) and name not in ("ngrams", "clean", "stop_words"):
            raise InputError(f"A keyword fixes one value. To try several, pass grid={{{name!r}: [...]}}.")
    return _parse({name: [value] for name, value in fixed.items() if value is not None}, ())


def _drop_inapplicable(default: Axes, cleaning: Cleaning) -> None:
    if "stop-words" in cleaning.steps_over(()) or cleaning.language not in LANGUAGES:
        del default["stop_words"]
    if not _has_stemmer(cleaning.language):
        del default["clean"]


def _check_set_once(shared: Axes, tables: dict[str, Axes], pinned: Axes, cleaning: Cleaning) -> None:
    by_grid, by_option = set(shared).union(*tables.values()), set(pinned)
    if tables:
        by_grid.add("method")
    if cleaning.stop_words is not None:
        by_option.add("stop_words")
    if twice := by_grid & by_option:
        raise InputError(f"{min(twice)} is set both by the grid and by an option. Leave out one of them.")


def _methods(shared: Axes, tables: dict[str, Axes], pinned: Axes) -> list[str]:
    """List the learners that were named. If none was, C stands for the SVM and alpha for Naive Bayes."""
    methods = pinned.get("method") or [*shared.get("method", ()), *tables]
    if not methods and "alpha" in shared:
        methods = ["svm", "nb"] if "C" in shared else ["nb"]
    methods = methods or ["svm"]
    for method in methods:
        check_choice("method", method, LEARNERS)
    for name in _PATH_AXES:
        if name in shared and not any(name in _taken(method, methods) for method in methods):
            raise InputError(f"{name} does not apply to {' or '.join(methods)}. Give {path_axis(methods[0])}.")
    return methods


def _taken(method: str, methods: Collection[str]) -> list[str]:
    """List the shared parameters that reach a learner: its own path's, and any that is on no other learner's path."""
    others = {path_axis(other) for other in methods} - {path_axis(method)}
    return [name for name in METHODS[method].parameters if name not in others]


def _has_stemmer(language: str) -> bool:
    try:
        return bool(stem(["word"], language))
    except InputError:
        return False


def _axes_of(method: str, methods: list[str], shared: Axes, own: Axes) -> Axes:
    for name in _PATH_AXES:
        if name in own and name not in METHODS[method].parameters:
            raise InputError(f"{name} does not apply to {method}. Give {path_axis(method)}.")
    axes = {path_axis(method): METHODS[method].grid[path_axis(method)], "method": [method]}
    taken = _taken(method, methods)
    axes |= {name: values for name, values in shared.items() if name in taken or name not in ("method", *_PATH_AXES)}
    axes |= own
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
    return Recipe(ngram_range=values.get("ngrams"), **chosen)


def _read(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f'{path} is not TOML in UTF-8: {error}. A grid has lines like C = [0.1, 1] and ngrams = ["1", "1-2"].'
        ) from None


def _parse(grid: Mapping[str, Any], tables: tuple[str, ...] = LEARNERS) -> dict[str, Any]:
    """Give the axes their proper names, and make each one's values a list."""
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
    if name in ("clean", "stop_words") and (absent or not value):
        return NONE
    if name == "clean":
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value
    if name == "stop_words":
        if isinstance(value, list | tuple | set | frozenset):
            return sorted(map(str, value))
        return str(value) if isinstance(value, Path) else value
    if absent:
        return None if name in ("min_df", "max_features") else NONE
    if isinstance(value, str):
        return value.strip().lower()
    return value if isinstance(value, Real | list | tuple) else str(value)
