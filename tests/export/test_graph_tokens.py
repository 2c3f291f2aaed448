"""The graph's tokeniser against the tokeniser itself."""

import random
import unicodedata
from itertools import pairwise

import numpy as np
import pytest

from lextally.export import characters
from lextally.export.graph import Graph
from lextally.export.lookup import lookup
from lextally.export.tokens import keys, tokenise
from lextally.export.writing import runner
from lextally.text.cleaning import Cleaning
from lextally.text.tokenizer import Tokenizer
from lextally.text.words import PLAIN

ASCII = [*"aBcIi019_ \t\n'\"+#-.<>!", "the", " ", " ", "++"]
TRICKY = [
    *ASCII,
    *"’ʼ·İıΣσΑΪЖאבּ׳״中กา가ａＡ＋ﬁ٣²👍🏽🇩🇪❤\U0001f1c0\U000e0067\ufdd0\ufdd2\u00a0\u00ad\u2060\ufe0f\u200c\u200d",
    *"JHÅéỆệ\u0301\u0307\u030c\u0323\u0331\u0345",
]


def random_texts(seed, count, alphabet, anything=0.0):
    rng = random.Random(seed)

    def piece():
        if rng.random() >= anything:
            return rng.choice(alphabet)
        point = rng.randrange(1, rng.choice([0x600, 0x3000, 0x20000, 0x110000]))
        return "" if 0xD800 <= point <= 0xDFFF else chr(point)

    texts = [unicodedata.normalize("NFC", "".join(piece() for _ in range(rng.randrange(12)))) for _ in range(count)]
    return [text for text in texts if not needs_sorting(text)]


def needs_sorting(text):
    """If cleaning takes a text out of NFC, the graph joins accents to letters, but does not sort several on one."""
    plain = text.translate(str.maketrans(PLAIN))
    if all(unicodedata.is_normalized("NFC", spelling) for spelling in (plain, plain.lower())):
        return False
    return any(all(map(unicodedata.combining, pair)) for pair in pairwise(unicodedata.normalize("NFD", plain)))


@pytest.mark.parametrize(
    "tokenizer",
    [
        Tokenizer(),
        Tokenizer(steps=()),
        Tokenizer(version=1),
        Tokenizer(("case", "punctuation"), version=2),
        Tokenizer(language="tr"),
        Tokenizer.of("dashes,numbers,punctuation,stop-words"),
        Tokenizer.of(Cleaning("dashes,punctuation", tokens="whitespace")),
        Tokenizer.of(Cleaning(tokens="whitespace")),
        Tokenizer.of(Cleaning(tokens="sklearn")),
    ],
    ids=lambda tokenizer: f"{tokenizer.rule}-{tokenizer.language}-{tokenizer.version}-{'-'.join(tokenizer.steps)}",
)
def test_tokens_and_their_hashes_are_the_tokenisers(tokenizer):
    graph = Graph()
    tokens = tokenise(graph.input("text"), tokenizer)
    graph.output("data", tokens.data.astype(np.uint8), [None])
    graph.output("hashes", tokens.hashes(1000)[~tokens.is_end], [None])
    run = runner(graph.to_bytes({}))
    unicode = [*random_texts(1, 10_000, TRICKY), *random_texts(2, 5000, TRICKY, 0.7), "a" + "\u0489" * 300 + "b"]
    for texts in (random_texts(0, 3000, ASCII), unicode, [""], []):
        found, expected = run({"text": texts}), tokenizer(texts)
        documents = [expected.document(row) for row in range(len(texts))]
        spelt = [line.split(" ")[1:-1] for line in found["data"].tobytes().decode().split("\0")[:-1]]
        assert [(text, a, b) for text, a, b in zip(texts, spelt, documents, strict=True) if a != b] == []
        assert found["hashes"].tolist() == keys(word for document in documents for word in document).tolist()


def run_on_bytes(function, data):
    import onnxruntime

    graph = Graph()
    graph.output("result", function(graph.input("text").astype(np.int64)), [None])
    return onnxruntime.InferenceSession(graph.to_bytes({})).run(None, {"text": data})[0]


def test_broken_utf8_is_dropped_as_python_drops_it():
    edges = [0, 0x41, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC2, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5, 0xF8, 0xFF]
    data = np.random.default_rng(0).choice(np.array(edges, np.uint8), 100_000)
    assert "".join(map(chr, run_on_bytes(characters.decode, data))) == data.tobytes().decode(errors="ignore")


@pytest.mark.parametrize("size", [0, 1, 2, 3, 64, 255])
def test_a_lookup_finds_its_keys_and_no_others(size):
    known = np.random.default_rng(size).permutation(256)[:size]
    found = run_on_bytes(lambda sought: lookup(known, known + 1000, -1, sought), np.arange(256, dtype=np.uint8))
    assert found.tolist() == [key + 1000 if key in known else -1 for key in range(256)]
