"""What names tell: a file's format, and a column's role."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from lextally.runtime.wording import short_names, shorten

DELIMITED = (".csv", ".tsv", ".tab")
JSON_LINES = (".jsonl", ".ndjson")
JSON = (".json", *JSON_LINES)
PARQUET = (".parquet", ".pq")
COLUMNAR = (*PARQUET, ".arrow", ".feather", ".ipc")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLES = (*DELIMITED, *JSON, *COLUMNAR, *WORKBOOKS)
ARCHIVES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".7z", ".rar", ".lz4", ".lzma", ".lz", ".br", ".z", ".snappy")
_COMPRESSIONS = {".gz": "gz", ".gzip": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst", ".zstd": "zst"}

# These words suggest each role. A column whose whole name is the role itself, such as `text`, needs no other sign.
TITLE_WORDS = frozenset({"title", "headline"})
TEXT_WORDS = TITLE_WORDS | {
    "text", "texts", "sentence", "message", "review", "comment", "content", "body", "tweet", "question", "document",
    "utterance", "description", "abstract", "post", "phrase", "feedback", "sms",
}  # fmt: skip
LABEL_WORDS = frozenset(
    {"label", "labels", "class", "category", "target", "intent", "sentiment", "topic", "type", "tag", "tags", "subject"}
)
ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "index", "idx", "row", "key", "file", "url"})
USUAL_NAMES = TEXT_WORDS | LABEL_WORDS | {"id", "query", "grade", "relevance", "score", "rating"}


def fold(name: str) -> str:
    """Give the form in which names are compared, which ignores case, outer spaces and the kind of space."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def name_words(name: str) -> list[str]:
    """Split a name into words: `New_Sentence` and `newSentence` give `new`, `sentence`."""
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def compression(path: str | Path) -> str | None:
    """Give `gz` for `a.csv.gz`, and None for `a.csv`."""
    return _COMPRESSIONS.get(Path(path).suffix.lower())


def uncompressed_name(path: str | Path) -> Path:
    """Give `a.csv` for `a.csv.gz`."""
    return Path(path).with_suffix("") if compression(path) else Path(path)


def format_suffix(path: str | Path) -> str:
    """Give `.csv` for `a.CSV` and for `a.csv.gz`."""
    return uncompressed_name(path).suffix.lower()


def source_name(source: str) -> str:
    return "standard input" if source == "-" else source


def name_source(files: Sequence[str], sample: float | None = None) -> str:
    """Name the files that rows came from, as a report names them."""
    names = shorten(", ".join(short_names([source_name(file) for file in files])), 100)
    return names if sample is None else f"A {100 * sample:g}% sample of {names}"
