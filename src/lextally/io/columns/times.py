"""A column of dates and times, in any of the usual spellings, as numbers that sort."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import polars as pl

from lextally.io.tables.table import Table
from lextally.runtime.errors import InputError, option
from lextally.runtime.wording import shorten

DATE_ORDERS = ("day-first", "month-first")

_CLOCK = (
    r"(?i)(?:T|\b)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?\s*(?<half>[ap]\.?m\b\.?)?"
    r"\s*(?:Z\b|UTC|GMT)?\s*(?:(?<zone>[-+]\d\d):?(?<zone_minutes>\d\d)?)?"
)
_FILLER = re.compile(r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|of|at)\b|(?<=\d)(?:st|nd|rd|th)\b")
_PLAIN = ("%Y %m %d", "%Y %m", "%m %Y", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%d %b %y", "%b %d %y")
_FORMATS = {"day-first": (*_PLAIN, "%d %m %Y", "%d %m %y"), "month-first": (*_PLAIN, "%m %d %Y", "%m %d %y")}
_DAY = 86_400


def read_times(table: Table, name: str, order: str | None = None) -> np.ndarray:
    """Read a column of numbers as they are, or of dates as seconds.

    One `order` of day and month holds for the whole column. It is asked for only if both fit every date, and they
    would sort the rows differently.
    """
    cells = table.labels(name)
    numbers = cells.cast(pl.Float64, strict=False)
    if not numbers.has_nulls() and numbers.is_finite().all():
        return numbers.to_numpy()
    dates, clock = cells.str.replace(_CLOCK, " "), _seconds_of_day(cells)
    readings = [_days(dates, _FORMATS[tried]) * _DAY + clock for tried in ([order] if order else DATE_ORDERS)]
    fitting = [times for times in readings if not np.isnan(times).any()]
    if not fitting:
        row = int(np.isnan(min(readings, key=lambda times: np.isnan(times).sum())).argmax())
        raise InputError(
            f"{shorten(cells[row])!r} on {table.place(row)} is not a number, or a date written as the others are. "
            f"Write the column {cells.name!r} like 2024-02-01 or 2024-02-01 13:30."
        )
    first, last = fitting[0], fitting[-1]
    if not np.array_equal(first.argsort(kind="stable"), last.argsort(kind="stable")):
        row = int((first != last).argmax())
        choices = " or ".join(option("dates", choice) for choice in DATE_ORDERS)
        raise InputError(f"{cells[row]!r} on {table.place(row)} may give the day or the month first. Add {choices}.")
    return first


def _seconds_of_day(cells: pl.Series) -> np.ndarray:
    """Read each cell's time of day, in UTC if it gives an offset. A cell without one is at midnight."""
    parts = cells.str.extract_groups(_CLOCK).struct.unnest()

    def number(name: str) -> np.ndarray:
        return parts[name].str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0).to_numpy()

    half = parts["half"].str.head(1).str.to_lowercase().fill_null("").to_numpy()
    hour = np.select([half == "a", half == "p"], [number("hour") % 12, number("hour") % 12 + 12], number("hour"))
    offset = number("zone") * 60 + np.copysign(number("zone_minutes"), number("zone"))
    return (hour * 60 + number("minute") - offset) * 60 + number("second")


def _days(dates: pl.Series, formats: tuple[str, ...]) -> np.ndarray:
    """Give each date's ordinal, or NaN. Even a long column has few distinct dates, so Python reads them one by one."""
    ordinals = {date: _ordinal(date, formats) for date in dates.unique()}
    return dates.replace_strict(ordinals, return_dtype=pl.Float64).to_numpy()


def _ordinal(date: str, formats: tuple[str, ...]) -> float:
    parts = re.findall(r"\d+|[a-z]+", _FILLER.sub(" ", date.lower()))
    plain = " ".join(part if part.isdigit() else part[:3] for part in parts)
    for spelling in formats:
        with suppress(ValueError):
            return float(datetime.strptime(plain, spelling).toordinal())
    return np.nan
