"""Classes that the user names in advance. Each name, with its description, teaches as one labelled text would."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from typing import Any

from lextally.io.reading import Reading, read_table
from lextally.io.tables.cells import cell_text
from lextally.label.sheet.answers import cell_of, names_in
from lextally.runtime.errors import InputError

Classes = str | PathLike[str] | Mapping[Any, str | None] | Iterable[Any] | None

SEVERAL = (list, tuple, set)
NONE_OF_THESE = None  # This stands for the answer that no class applies, which spreads as one more class.

_NAME_HEADINGS = ("class", "classes", "label", "labels", "name", "category", "intent")
_DESCRIPTION_HEADINGS = ("description", "definition", "meaning")


def read_classes(path: str | PathLike[str]) -> dict[str, str]:
    """Read a file with a class on each line, or a table of each class's name and what belongs in it."""
    table = read_table(fspath(path), Reading(no_header=True))
    rows = [[cell.strip() for cell in row] for row in table.frame.rows()]
    if len(table.columns) == 1:  # In a text file, a tab or a colon and a space start the description.
        parts = (line.replace("\t", ": ", 1).partition(": ") for (line,) in rows)
        rows = [[name.strip(), description.strip()] for name, _, description in parts]
    classes: dict[str, str] = {}
    for name, *description in _below_headings(rows):
        if len(description) > 1:
            raise InputError(f"{path} has several columns. Head two of them `class` and `description`.")
        if name in classes:
            raise InputError(f"{path} names the class {name!r} twice. Give each class one line.")
        if name:
            classes[name] = "".join(description)
    if not classes:
        raise InputError(f"{path} names no class. Write one on each line.")
    return classes


def _below_headings(rows: list[list[str]]) -> list[list[str]]:
    """Return each row's name and description, without the headings and anything above them."""
    for number, row in enumerate(rows):
        names = [at for at, cell in enumerate(row) if cell.lower() in _NAME_HEADINGS]
        descriptions = [at for at, cell in enumerate(row) if cell.lower() in _DESCRIPTION_HEADINGS]
        if names and descriptions:
            return [[below[names[0]], below[descriptions[0]]] for below in rows[number + 1 :]]
    return rows[1:] if rows and rows[0][0].lower() in _NAME_HEADINGS else rows


def as_classes(classes: Classes) -> dict[Any, str]:
    """Map each class to its description, given a file, a list of names or such a dict."""
    if classes is None:
        return {}
    if isinstance(classes, str | PathLike):
        classes = read_classes(classes)
    described = classes if isinstance(classes, Mapping) else dict.fromkeys(classes)
    return {as_label(name): description or "" for name, description in described.items()}


def as_label(value: Any) -> Any:
    """Return a class as a plain Python value, in the type that the user gave it."""
    if isinstance(value, SEVERAL) or not cell_text(value).strip():
        raise InputError(f"A class needs one name, and {value!r} is not one.")
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())  # Labels are read from a table in this form.
    return value.item() if hasattr(value, "item") else value


def as_labels(answer: Any, separator: str | None) -> tuple[Any, ...]:
    """Return the classes in an answer. With a separator, it may be a list, or several names joined."""
    if not separator:
        return (as_label(answer),)
    if isinstance(answer, str):
        answer = names_in(as_label(answer), separator)
    names = tuple(dict.fromkeys(map(as_label, answer if isinstance(answer, SEVERAL) else [answer])))
    cell_of(map(cell_text, names), separator)  # This refuses a name that holds the separator.
    return names or (NONE_OF_THESE,)


def class_text(name: Any, description: str) -> str:
    """Spell out a class as a text: `card_not_working` and `cardNotWorking` both become three words."""
    words = re.sub(r"_+|(?<=[a-z])(?=[A-Z])", " ", cell_text(name)).strip() or cell_text(name)
    return f"{words}: {description}" if description else words
