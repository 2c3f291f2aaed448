"""Completing words in scripts and languages that do not simply add one letter after another."""

from dataclasses import replace

import pytest

from lextally import Cleaning, NextWordModel
from lextally.text.tokenizer import Tokenizer

LINES = [
    "안녕하세요 오늘 날씨가 좋아요",
    "확인 부탁해요 닭고기",
    "je vois l'école du village",
    "une écriture fine et claire en Italie",
    "la nova col·lecció és bonica",
    "ο κόσμος και η οδός",
    'שלום שלומי צה"ל ג׳ירפה',
    "ինչո՞ւ ոչ",
    "I don't see the end",
]


@pytest.fixture(scope="module", params=["fit", "learn"])
def model(request):
    return NextWordModel().fit(LINES * 3) if request.param == "fit" else NextWordModel().fit(["un - deux"]).learn(LINES)


def accepted(model, text):
    suggestions, replaces = model.model_.offer(text)
    return [text[: len(text) - replaces] + item.word for item in suggestions]


@pytest.mark.parametrize(
    ("word", "stages"),
    [
        ("안녕하세요", "ㅇ 아 안 안ㄴ 안녀 안녕 안녕ㅎ 안녕하 안녕핫 안녕하세 안녕하셍"),
        ("확인", "ㅎ 호 화 확 확ㅇ 확이"),
        ("닭고기", "다 달 닭 닭ㄱ 닭고 닭곡"),
        ("col·lecció", "col col· col·l"),
        ("κόσμος", "κόσ κός κοσμοσ"),
        ("ΚΌΣΜΟΣ", "ΚΌΣ ΚΟΣ"),
        ("שלום", "של שלומ"),
        ("שלומי", "שלומ שלום"),
        ('צה"ל', "צה"),
        ("ג׳ירפה", "ג ג׳"),
        ("ինչո՞ւ", "ինչ ինչո՞"),
    ],
)
def test_a_word_is_offered_at_every_stage_of_typing_it(model, word, stages):
    for stage in stages.split():
        offered = accepted(model, f"et {stage}")
        assert f"et {word}" in offered, stage
        assert len(set(offered)) == len(offered)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("je vois l'écri", "je vois l'écriture"),
        ("je vois l’ecri", "je vois l'écriture"),
        ("je vois l'éco", "je vois l'école"),
        ("L'ita", "L'Italie"),
        ("et qu'Ital", "et qu'Italie"),
    ],
)
def test_any_word_may_follow_an_elision(model, typed, expected):
    assert accepted(model, typed)[0] == expected


def test_a_word_that_fits_an_elision_comes_before_one_that_needs_a_typo(model):
    assert accepted(model, "je vois l'écr")[0] == "je vois l'écriture"


def test_an_english_apostrophe_is_no_elision(model):
    assert accepted(model, "I don'") == ["I don't"]
    assert "I don'end" not in accepted(model, "I don'e")


def test_an_elision_brings_back_no_blocked_or_forgotten_word():
    lines = ["une écriture", "une école", "vois l'école"]
    model = NextWordModel(cleaning=Cleaning(profanity=["écriture"])).fit(lines).forget("l'école")
    assert accepted(model, "vois l'éc") == []


def test_a_half_typed_syllable_finds_a_word_from_the_text_itself():
    assert "김민준 and 김민준" in accepted(NextWordModel().fit(["one and two"]), "김민준 and 김미")


@pytest.mark.parametrize("steps", [(), ("punctuation",)])
def test_marks_join_only_inside_words_and_not_in_saved_models(steps):
    def words(tokenizer, text):
        return " ".join(word for word in tokenizer([text]).document(0) if word[0].isalpha())

    text, new = 'col·lecció צה"ל ג׳ירפה ինչո՞ւ a · b· "של" c"d e.f g:h', Tokenizer(steps)
    assert words(new, text) == 'col·lecció צה"ל ג׳ירפה ինչո՞ւ a b של c d e f g h'
    for version in (1, 2):
        old = Tokenizer.from_meta(replace(new, version=version).to_meta())
        assert words(old, text) == "col lecció צה ל ג ירפה ինչո ւ a b של c d e f g h"
