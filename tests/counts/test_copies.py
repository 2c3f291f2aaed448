import numpy as np
import pytest

from lextally.counts.copies import find_copies
from lextally.runtime.threads import use_threads
from lextally.text.tokenizer import Tokenizer

RANDOM = np.random.default_rng(0)
WORDS = ["".join(RANDOM.choice(list("abcdefghijklmnop"), 6)) for _ in range(3000)]
DISCLAIMER = " ".join(WORDS[:40])


def sentences(count, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(WORDS[40:], random.integers(6, 20))) + "." for _ in range(count)]


def keys(*fields, strata=None):
    return find_copies([Tokenizer()(texts) for texts in fields], strata).keys


VARIATIONS = {
    "number": lambda text, n: f"{text} ref {100_000 + n}",
    "number inside": lambda text, n: text.replace(" ", f" {n} ", 1),
    "code": lambda text, n: f"ticket AB{n}X {text}",
    "prefix": lambda text, n: ["", "RE: ", "Fwd: urgent: "][n % 3] + text,
    "greeting and signature": lambda text, n: f"Dear {WORDS[n % 97]}, {text} Best regards, {WORDS[n % 89]}",
    "shared disclaimer": lambda text, n: f"{text} {WORDS[n % 97]}. {DISCLAIMER}",
}


@pytest.mark.parametrize("vary", VARIATIONS.values(), ids=VARIATIONS)
def test_variations_of_a_text_share_a_key_and_other_texts_do_not(vary):
    found = keys([vary(text, 3 * row + copy) for row, text in enumerate(sentences(300)) for copy in range(3)])
    found = found.reshape(-1, 3)
    assert (found == found[:, :1]).all()
    assert len(np.unique(found)) == 300


def test_every_field_counts():
    titles, bodies = ["Refund"] * 200, sentences(100) * 2
    assert len(np.unique(keys(titles, bodies))) == 100


def test_texts_of_numbers_alone_and_empty_texts_are_only_exact_copies():
    assert np.unique(keys(["1", "2", "1", "", ""]), return_counts=True)[1].tolist() in ([2, 1, 2], [1, 2, 2], [2, 2, 1])
    assert len(keys([])) == 0


def test_a_template_is_split_as_exact_copies_and_the_user_is_told(caplog):
    texts = [f"Your order {n} has been shipped and will arrive soon" for n in range(100)] + sentences(50)
    copies = find_copies([Tokenizer()(texts + texts[:1])])
    assert copies.templated_rows == 101
    assert len(np.unique(copies.keys)) == 150
    copies.warn_of_templates()
    assert "101 of 151 rows are variations of a few templates" in caplog.text


def test_a_template_that_is_a_whole_small_class_is_split_too():
    texts = [f"{text} {n}" for text in sentences(40) for n in range(12)]
    assert len(np.unique(keys(texts))) == 40
    assert len(np.unique(keys(texts, strata=np.arange(480) // 12))) == 480


def test_keys_do_not_depend_on_threads():
    texts = [f"{text} {n}" for text in sentences(12_000) for n in range(3)]
    with use_threads(1):
        alone = keys(texts)
    assert (keys(texts) == alone).all()
