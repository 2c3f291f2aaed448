"""What names tell: a file's format, and a column's role."""

import re
import unicodedata
from pathlib import Path

# Each role has its plain names first, then names that only suggest it.
TEXT_NAMES = (
    frozenset({"text", "texts"}),
    frozenset(
        {"sentence", "message", "review", "comment", "content", "body", "tweet", "question", "document", "utterance"}
        | {"description", "title", "headline", "abstract", "post", "phrase", "feedback", "sms"}
    ),
)
LABEL_NAMES = (
    frozenset({"label", "labels"}),
    frozenset({"class", "category", "target", "intent", "sentiment", "topic", "type", "tag", "tags", "subject"}),
)
ID_NAMES = frozenset({"id", "uid", "uuid", "guid", "index", "idx", "row", "key", "file", "url"})
USUAL_NAMES = frozenset({"id", "query", "grade", "relevance", "score", "rating"}).union(*TEXT_NAMES, *LABEL_NAMES)


def fold(name: str) -> str:
    """The form in which names are compared: without regard to case, outer spaces or the kind of space."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def name_words(name: str) -> list[str]:
    """`New_Sentence` and `newSentence` give `new`, `sentence`."""
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def format_suffix(path: str | Path) -> str:
    """`.csv` for `a.CSV` and for `a.csv.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix
