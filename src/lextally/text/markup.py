"""Cleaning of raw text, before it is tokenised: HTML and links."""

import html
import re
from functools import cache

import numpy as np

from lextally.runtime.kernels import bare_kernel, inline
from lextally.text.scanning import LINK_MARKS

_INLINE_TAGS = "a abbr b big cite code del em font i ins mark s small span strike strong sub sup tt u"
_OTHER_TAGS = (
    "article aside audio blockquote body br button caption center col colgroup dd div dl dt embed figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 head header hr html iframe img input label li link main meta nav noscript o:p "
    "object ol option p param pre script section select source style svg table tbody td tfoot th thead title tr ul "
    "video"
)
# Only real tag names count, and a tag needs an "=" among its attributes: `a<b and c>d` and `<me@example.org>` are text.
_NAMES = "|".join(f"{_INLINE_TAGS} {_OTHER_TAGS}".split())
_TAG = rf"(?:/?(?:{_NAMES})(?:\s*/?>|\s[^<>=]*=[^<>]*>)|!--|!doctype\s)"
TAG = re.compile(f"<{_TAG}", re.IGNORECASE)
ENTITY = re.compile(r"&(?:[a-zA-Z]\w{1,30}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")
_NOT_A_TAG = re.compile(f"<(?!{_TAG})", re.IGNORECASE)


def strip_html(text: str) -> str:
    if "<" in text and TAG.search(text):
        from selectolax.lexbor import LexborHTMLParser

        tree = LexborHTMLParser(_NOT_A_TAG.sub("&lt;", text).replace("\0", "\x01"))
        tree.strip_tags(["script", "style"])
        tree.unwrap_tags(_INLINE_TAGS.split())
        tree.merge_text_nodes()
        return tree.root.text(separator=" ") if tree.root else ""
    return ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


_PATH = r"""(?:[!#-;=?-~]*[\w/=#])?"""  # A path stops short of the punctuation that follows a link.
# Endings that are also words (.in, .it, .me) make a domain only before a path: "sleep.It was" is two sentences.
_ENDINGS = "com|COM|org|ORG|net|edu|gov|mil|info|biz|io|co|uk|ca|au|nz|de|fr|nl|ch|ru|cn|jp|br|eu|tv|fm|ly|dev|app"
_LINKS = {
    "urls": rf"(?a:\b(?i:https?://|ftp://|www\.(?=\w)){_PATH}"
    rf"|(?<![\w.@-])(?:[\w-]++\.)+(?:(?:{_ENDINGS})\b(?![@-]|\.\w)(?:[/:?]{_PATH}(?<=[\w/=#]))?|[a-z]{{2}}/\w{_PATH}))",
    "emails": r"(?a:(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+)",
    "hashtags": r"(?<![\w&])#(?=\d*[^\W\d])[\w\u0900-\u0dff]+",
    "mentions": r"(?<![\w.])@\w+",
}
LINK_STEPS = tuple(_LINKS)
_MARK_OF = dict(zip(_LINKS, LINK_MARKS, strict=True))


@cache
def _pattern(steps: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{step}>{_LINKS[step]})" for step in steps))


@inline
def _is_letter(byte: int) -> bool:
    return 97 <= byte | 32 <= 122


@bare_kernel
def _find_candidates(text: np.ndarray, bounds: np.ndarray) -> int:
    """Note the start and end of each run of non-space bytes that could hold a link. The text ends in a NUL."""
    count = at = 0
    while at < len(text) - 1:
        byte = text[at]
        if (byte == 64) | (byte == 35) | (byte == 46) | (byte == 47):
            after = text[at + 1]
            if _is_letter(after) if byte == 46 else after == 47 if byte == 47 else after > 32:
                start = at
                while start > 0 and text[start - 1] > 32:
                    start -= 1
                while text[at] > 32:
                    at += 1
                bounds[count], bounds[count + 1] = start, at
                count += 2
        at += 1
    return count


def mark_links(block: bytes, steps: tuple[str, ...]) -> bytes:
    """Swap each link for the mark of its kind. The regular expression sees only the few words that could be one."""
    room = np.empty(len(block), np.int64)
    bounds = room[: _find_candidates(np.frombuffer(block, np.uint8), room)].tolist()
    if not bounds:
        return block
    pieces = [block[start:stop] for start, stop in zip([0, *bounds], [*bounds, len(block)], strict=True)]
    marked = _pattern(steps).sub(lambda link: _MARK_OF[link.lastgroup or ""], b"\n".join(pieces[1::2]).decode())
    pieces[1::2] = marked.encode().split(b"\n")
    return b"".join(pieces)


_DASH = re.compile(rb"-(?:(?= )|(?<= -))")  # Starting with the hyphen makes the search quick.


def mark_dashes(block: bytes) -> bytes:
    """A hyphen beside a space becomes an en dash, so that those that are left all join words."""
    return _DASH.sub("–".encode(), block)
