"""The rows that survey tools write between a table's header and its data: questions, sub-headings and field ids."""

import re

from lextally.io.names import USUAL_NAMES, fold

NUMBER = re.compile(  # Dates and times count too.
    r"[-+]?[.,]?\d[\d.,:/ -]*(e[-+]?\d+)?%?(T[\d.:+-]+Z?)?([AP]M)?( ?(GMT|UTC|[A-Z]{1,3}[SDE]T)[-+\d:]*)?",
    re.IGNORECASE,
)
MOST_SUBHEADING_ROWS = 2
_FIELD_ID = re.compile(r"""\{\s*["']ImportId["']""")  # Qualtrics writes this under every column.
_ANSWER_KINDS = ("response", "open-ended response")  # SurveyMonkey writes these under a question.
_QUESTION_CODE = re.compile(r"[QV]\d+\w*")
_NOT_IN_SURVEYS = {"text", "label", "review"}  # A header with one of these names is a plain table's.
_LEAST_ROWS = 3

Row = list[str]


def subheading_rows(header: Row, below: list[Row]) -> int:
    """Count the rows below a header that are still part of it."""
    if sum(map(bool, header)) < 2 or not below:
        return 0
    for count, row in enumerate(below[:MOST_SUBHEADING_ROWS], 1):
        if sum(bool(_FIELD_ID.match(cell)) for cell in row) > len(row) / 2:
            return count if len(header) >= len(row) else 0
    return int(_is_subheading(header, below[0], below[1:]))


def _is_subheading(header: Row, row: Row, body: list[Row]) -> bool:
    """Tell a row of questions or sub-headings from the first row of data.

    Each respondent has numbers or dates in some columns, such as an id and a start time, and a heading has none there.
    A row needs a second sign as well, since a row of data may lack them too.
    """
    usual = {fold(name) for name in header} & USUAL_NAMES
    if len(usual) > 1 or usual & _NOT_IN_SURVEYS or _shares_a_value(header, body) or _shares_a_value(row, body):
        return False
    keys = [at for at in range(len(header)) if _holds_numbers(body, at)]
    new = [cell for at, cell in enumerate(row) if cell and all(_cell(other, at) != cell for other in body)]
    blank = [at for at in keys if header[at] and not _cell(row, at)]
    coded = len(new) == len(header) and any(map(_QUESTION_CODE.fullmatch, header))
    if not keys or keys[0] in blank:
        spans = any(cell and not _cell(header, at) and any(header[:at]) for at, cell in enumerate(row))
        kinds = _ANSWER_KINDS if blank else _ANSWER_KINDS[1:]
        asks = coded and sum(cell.endswith("?") for cell in row) > 1
        return asks or any(fold(cell) in kinds for cell in new) or (spans and len(blank) > 1)
    if not all(header) or len(header) < len(row):  # The upper row is a title, above the real header.
        return False
    if any(NUMBER.fullmatch(_cell(top, at)) for top in (header, row) for at in keys):
        return False
    echoes = any(_letters(header[at]) == _letters(_cell(row, at)) for at in keys)
    asks = coded and any(cell.endswith("?") for cell in row)
    worded = len({_cell(row, at) for at in keys} - {""}) == len(keys) > 1 and len(new) == len(header)
    return echoes or asks or (worded and not any(fold(cell) in USUAL_NAMES for cell in row))


def _shares_a_value(row: Row, body: list[Row]) -> bool:
    """Tell whether a cell is one of several values in its column. A tick box only repeats its own sub-heading."""
    columns = ({_cell(other, at) for other in body if other != row} - {""} for at in range(len(row)))
    return any(cell in values and len(values) > 1 for cell, values in zip(row, columns, strict=True))


def with_subheadings(header: Row, second: Row) -> tuple[Row, Row]:
    """Name the columns, and give each a second name, which is empty where the second row adds nothing."""
    names, others, question = [], [], ""
    for at in range(max(len(header), len(second))):
        name, sub = _cell(header, at), _cell(second, at)
        if _FIELD_ID.match(sub) or fold(sub) in _ANSWER_KINDS or sub == name:
            sub = ""
        question = name or question  # A question that has several columns stands only above the first.
        names.append(name or (sub and f"{question} - {sub}"))
        others.append(sub)
    return names, others


def _cell(row: Row, at: int) -> str:
    return row[at] if at < len(row) else ""


def _holds_numbers(body: list[Row], at: int) -> bool:
    return len(body) >= _LEAST_ROWS and all(NUMBER.fullmatch(_cell(row, at)) for row in body)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))
