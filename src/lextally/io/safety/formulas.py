"""Keeping a spreadsheet from running the cells of a CSV file (OWASP's "CSV injection")."""

import polars as pl

_CALL = r"[A-Za-z][\w.]*\(|(?i:hyperlink|webservice|dde|import[a-z]+)\s+\("
_DDE_COMMAND = r"\w\s*\|\s*(?:'[^']*'|[^\s!]+)\s*!\s*['\w]"  # An example is cmd|'/c calc'!A0.
# Ordinary texts start with the other three signs too, so those count only with something that can run.
_FORMULA = rf"^[\t\r\n]*(?:=|[-+@](?s:.*?)(?:{_CALL}|{_DDE_COMMAND}))"


def escape_formulas(cells: pl.Series) -> tuple[pl.Series, int]:
    """Put an apostrophe before each cell that a spreadsheet would run, and count those cells."""
    runs = cells.str.contains(_FORMULA)
    if not (count := int(runs.sum())):
        return cells, 0
    return pl.select(pl.when(runs).then("'" + cells).otherwise(cells)).to_series().alias(cells.name), count


def unescape_formulas(cells: pl.Series) -> pl.Series:
    """Remove the apostrophes that `escape_formulas` adds."""
    marked = cells.str.starts_with("'")
    if not marked.any():
        return cells
    bare = cells.str.strip_prefix("'")
    return bare.zip_with(marked & bare.str.contains(_FORMULA), cells)
