"""Small pieces of the sentences that people read, in messages, terminals and pages."""


def shorten(text: str, width: int = 40) -> str:
    """At most `width` characters of a text."""
    return text if len(text) <= width else text[: width - 1] + "…"


def counted(count: int, one: str, many: str) -> str:
    """`1 row` or `1,200 rows`."""
    return f"{count:,} {one if count == 1 else many}"
