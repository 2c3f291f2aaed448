import re
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lextally.runtime.threads import use_threads
from lextally.text.cleaning import STEPS, Cleaning
from lextally.text.tokenizer import Tokenizer
from lextally.text.vocabulary import Vocabulary, WordIndex

WORDS, WITH_PUNCTUATION = Tokenizer(("case", "punctuation")), Tokenizer()
PIECES = [*"aZ9_ '’+#.@<>&/\0\n\x1a\u0301\u200d\u00adéİß東かไัह्🙂", "n't", "<b>", "&amp;", "www.a.com", "x" * 61]
awkward = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=30).map("".join)


def documents(tokens):
    return [tokens.document(row) for row in range(len(tokens))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I’m I'm 'quoted' dogs' rock'n'roll", "i'm i'm quoted dogs rock'n'roll"),
        ("café cafe\u0301 CAFÉ CAFE\u0301", "café café café café"),
        ("आधुनिक हिन्दी", "आधुनिक हिन्दी"),
        ("İSTANBUL I\u0307stanbul", "istanbul istanbul"),
        ("ΟΔΟΣ Привет مَرْحَبًا 안녕 하세요", "οδος привет مَرْحَبًا 안녕 하세요"),
        ("我爱iPhone15手机。", "我 爱 iphone15 手 机"),
        ("すしか\u3099", "す し が"),
        ("กินข้าว", "กิ น ข้า ว"),
        ("vitamin C, iPhone 5", "vitamin c iphone 5"),
        ("C++ C# C, A+ a+b 5+ #tag", "c++ c# c a+ a b 5 tag"),
        ("one\0two\x1athree\x7ffour\u00a0five\u200bsix", "one two three four five six"),
        ("ＡＢＣ ﬁne soft\u00adware", "abc fine software"),
        ("cut\ud83dshort", "cut short"),
        ("", ""),
    ],
)
def test_words(text, expected):
    assert WORDS([text]).document(0) == expected.split()


def test_punctuation_and_symbols_stand_alone():
    assert WITH_PUNCTUATION(["Wow!! $5 ❤\ufe0f🙂"]).document(0) == ["wow", "!", "!", "$", "5", "❤", "🙂"]


def test_text_that_is_already_tokenised_is_split_at_spaces_alone():
    assert Tokenizer((), "whitespace")(["U.S. <unk>\tn't"]).document(0) == ["U.S.", "<unk>", "n't"]


@given(st.lists(st.text("abZ09_ '.,\n-", max_size=150), max_size=5))
def test_ascii_is_cut_as_a_regular_expression_cuts_it(texts):
    assert documents(WITH_PUNCTUATION(texts)) == [re.findall(r"\w+(?:'\w+)*|\S", text.lower()) for text in texts]


@given(st.text(st.characters(categories=["L", "Nd"], max_codepoint=0xFAFF, exclude_characters="ʼ") | st.just(" ")))
def test_no_letter_is_lost(text):
    def letters(string):
        return unicodedata.normalize("NFD", string.replace(" ", ""))

    text = re.sub("(?<!\\S)[ะาำະາຳ]+", "", text)  # These vowels need a consonant before them.
    assert letters("".join(Tokenizer(())([text]).document(0))) == letters(text)


@given(st.text("aeEioc ñéÅüçệ한がё", max_size=20))
def test_composed_and_decomposed_text_give_the_same_tokens(text):
    assert WORDS([unicodedata.normalize("NFD", text)]).document(0) == WORDS([text]).document(0)


@given(
    st.lists(awkward, max_size=5), st.sets(st.sampled_from(STEPS)), st.sampled_from(["words", "whitespace", "sklearn"])
)
def test_a_text_is_cut_alike_alone_and_in_a_batch(texts, steps, rule):
    tokenizer = Tokenizer.of(Cleaning(steps - {"lemmas"}, replace={"a z": "q", "9": ""}, tokens=rule), ())
    tokens = tokenizer(texts)
    assert documents(tokens) == [tokenizer([text]).document(0) for text in texts]
    assert len(set(tokens.vocabulary.words) - {""}) == len(tokens.vocabulary)


@pytest.mark.parametrize("container", [list, pl.Series])
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_blocks_and_threads_leave_no_trace(container, threads):
    texts = [f"Café{row % 7} cafe\u0301{row % 7} w{row} " + "a " * (row % 40) for row in range(30_000)]
    texts[1] = "! " * 400_000  # Far longer than the sample of lengths foresees.
    with use_threads(threads):
        tokens = WITH_PUNCTUATION(container(texts))
    expected = unicodedata.normalize("NFC", " ".join(texts)).lower().split()
    assert tokens.vocabulary.words == list(dict.fromkeys(expected))
    assert np.array(tokens.vocabulary.words, object)[tokens.ids].tolist() == expected
    assert tokens.lengths.tolist() == [len(text.split()) for text in texts]


def test_long_words_whose_hashes_collide_stay_apart():
    def state(first_eight):  # The index's hash of a 16-byte word is this, XOR the last eight bytes.
        mixed = int.from_bytes(first_eight, "little") * 0x9E3779B97F4A7C15 % 2**64
        return mixed ^ mixed >> 32

    tail = int.from_bytes(b"tailtail", "little") ^ state(b"aaaaaaaa") ^ state(b"bbbbbbbb")
    text = np.frombuffer(b"aaaaaaaatailtailbbbbbbbb" + tail.to_bytes(8, "little") + bytes(16), np.uint8).copy()
    starts = np.array([0, 16, 0, 16])
    assert WordIndex(1, 0).add(text, starts, starts + 16).tolist() == [0, 1, 0, 1]


@given(
    st.lists(
        st.builds(str.__add__, st.sampled_from(["", "a" * 7, "a" * 11]), st.text("abé東", min_size=1)), unique=True
    )
)
def test_a_vocabulary_sorts_and_finds_its_words(words):
    vocabulary = Vocabulary.of(words)
    assert vocabulary.sorted()[0].words == sorted(words)
    assert vocabulary.find(Vocabulary.of([*words, "a" * 40 + "z"])).tolist() == [*range(len(words)), -1]


def test_tokens_can_be_taken_marked_and_rewritten():
    tokens = WORDS(["b a", "", "c a"])
    assert documents(tokens.take(np.array([2, 2, 1]))) == [["c", "a"], ["c", "a"], []]
    assert documents(tokens.sorted().marked()) == [
        ["<s>", "b", "a", "</s>"],
        ["<s>", "</s>"],
        ["<s>", "c", "a", "</s>"],
    ]
    assert documents(tokens.rewrite(["x y", "", "x"])) == [["x", "y"], [], ["x"]]


EMOJI = ["🇩🇪", "🇫🇷", "👍🏽", "👍", "👩\u200d👩\u200d👧", "🏃🏿\u200d♀", "🏴\U000e0067\U000e0062\U000e007f", "🙂"]


def test_flags_skin_tones_and_joined_emoji_are_one_token_each():
    assert Tokenizer()(["go" + "".join(EMOJI) + "!"]).document(0) == ["go", *EMOJI, "!"]
    assert Tokenizer()(["🏃🏿\u200d♀\ufe0f 🇩 🇪"]).document(0) == ["🏃🏿\u200d♀", "🇩", "🇪"]


def test_turkish_has_a_dotted_and_a_dotless_i():
    turkish = Tokenizer.of(Cleaning(language="tr", stop_words=["ILIK"]))
    tokens = turkish(["IŞIK ışık İstanbul I\u0307yi ılık"]).document(0)
    assert tokens == ["ışık", "ışık", "istanbul", "iyi"]
    assert turkish.fold_case("IŞIK İYİ") == "ışık iyi"
    assert Tokenizer()(["IT"]).document(0) == ["it"]


def test_turkish_replacements_match_capitals_that_are_kept():
    turkish = Tokenizer(steps=(), language="tr", replacements=(("ışık", "nur"),))
    assert turkish(["IŞIK ışık"]).document(0) == ["nur", "nur"]


def test_a_model_saved_before_these_rules_keeps_its_tokens():
    meta = Tokenizer(language="tr").to_meta()
    del meta["version"]
    old = Tokenizer.from_meta(meta)
    assert old(["IŞIK 🇩🇪👍🏽"]).document(0) == ["işik", "🇩", "🇪", "👍", "🏽"]
    assert Tokenizer.from_meta(old.to_meta()) == old
