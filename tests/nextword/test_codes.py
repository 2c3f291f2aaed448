"""Passwords and codes stay out of a model, by every road into it, unless several different lines have them."""

import pickle
import random
import string
from dataclasses import replace

import pytest

import lextally as lt
from lextally import Cleaning, NextWordModel
from lextally.io.modelfile import read_model
from lextally.nextword.adaptable import AdaptableModel

ALPHABETS = {
    "symbols": string.ascii_letters + string.digits + string.punctuation,
    "symbols beyond ASCII": string.ascii_letters + string.digits + "°²³•¡¿¬µ×§£",
    "few symbols": string.ascii_letters + string.digits + "!@#$%&*-_",
    "digits": string.ascii_letters + string.digits,
    "letters": string.ascii_letters,
}
CODES = [
    "Summer24", "hunter2", "482-913", "482 913", "482", "1984", "k9#Lm2$xQ7&vB", "josé@exämple.de", "open$esame",
    "NKJFK-GPHPQ-GJCJB-PXJXR", "correct-horse-battery-staple", "пароЛь", "#Abcde$fghij", "qwert%@Yuiop",
    "Winter’99", "Winter•2024", "betu°taxvb",
]  # fmt: skip
WORDS = ["well-known", "don't", "NASA", "London", "C++", "va-t-il", "42", "3.5", "http://example.org/aB3", "@you2"]
WORDS += ["wait...what", "yes--no", "12-year-old", "U.S.", "10 20", "12,500", "19.99", "10:30", "5pm", "21st"]
WORDS += ["don’t", "col·lecció", "l’«amour»", "20°", "yes—no"]


def passwords(alphabet):
    draw = random.Random(0)
    return ["".join(draw.choices(ALPHABETS[alphabet], k=12)) for _ in range(200)]


def with_passwords(alphabet):
    return [f"The password is {password} for now." for password in passwords(alphabet)]


def leaks(alphabet, stored):
    """How many of the passwords have left five characters in a row."""
    stored = stored.lower()
    return sum(any(word[at : at + 5].lower().encode() in stored for at in range(8)) for word in passwords(alphabet))


def words_of(model):
    learned = model.model_.learned
    return {*learned.general.vocabulary.words, *learned.own.vocabulary.words} - {"<s>", "</s>", "<unk>"}


def trained(lines, **settings):
    return NextWordModel(**settings).fit(lines)


def taught(lines, **settings):
    return NextWordModel(**settings).fit(["is"]).learn(lines)


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize("make", [trained, taught])
def test_random_passwords_leave_no_pieces(make, alphabet, saved):
    assert leaks(alphabet, saved(make(with_passwords(alphabet)))) <= 2


def test_the_count_of_leaks_finds_them(saved):
    assert leaks("letters", saved(trained(with_passwords("letters"), cleaning="no-identifiers"))) == 200


def test_the_commands_keep_passwords_out(cli, tmp_path):
    text, model, adapted = tmp_path / "text.txt", tmp_path / "model.lxt", tmp_path / "adapted.lxt"
    text.write_text("\n".join(with_passwords("symbols")))
    cli("train", "nextword", text, "-o", model)
    text.write_text("\n".join(with_passwords("letters")))
    cli("adapt", model, text, "-o", adapted)
    assert leaks("symbols", adapted.read_bytes()) + leaks("letters", adapted.read_bytes()) <= 2


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("make", [trained, taught])
def test_a_rare_code_becomes_one_mark(make, code):
    assert words_of(make([f"it is ({code})."])) == {"it", "is", "(", "<identifier>", ")", "."}


@pytest.mark.parametrize("cleaning", [None, Cleaning(tokens="whitespace"), Cleaning("html")])
def test_other_text_is_read_as_without_the_rule(cleaning):
    lines = [
        *(f"a {word}" for word in WORDS),
        "我有2个,你有3个",
        "3시에 a\0b \x01c",
        "",
        "<b>bold</b> &amp;lt;" if cleaning == Cleaning("html") else "a",
    ]
    model = trained(lines, cleaning=cleaning)
    assert words_of(model) == set(model.model_.tokenise(lines).vocabulary.words)


@pytest.mark.parametrize("make", [trained, taught])
def test_a_code_needs_three_different_lines(make):
    copies = ["my iPhone broke", "My iPhone broke ", "> my iPhone broke"] * 5
    assert "iphone" not in words_of(make([*copies, "iPhone or iPhone"]))
    assert make([*copies, "an iPhone", "which iPhone?"]).suggest("my ip")[0].word == "iPhone"


def test_lines_count_together_however_they_are_split(lines, saved):
    spread = ["my mp3", *lines[:1500], "an mp3", "hunter2", *lines[1500:], "the mp3", "hunter2"]
    model = trained(spread, method="kneser-ney", memory="1MB")
    assert words_of(model) & {"mp3", "hunter2"} == {"mp3"}
    assert saved(model) == saved(trained(spread, method="kneser-ney"))


def test_lines_count_over_calls_of_learn_but_no_file_holds_the_counts():
    model = trained(["hello"]).learn("my mp3").learn("an mp3")
    assert "mp3" not in words_of(model)
    assert "mp3" not in words_of(pickle.loads(pickle.dumps(model)).learn("the mp3"))
    assert "mp3" in words_of(model.learn("the mp3"))


def test_a_word_that_the_model_knows_is_learned_at_once():
    model = trained(["my mp3", "an mp3", "the mp3", "one two"]).learn("lovely MP3 \ud800")
    assert model.suggest("lovely ")[0].word == "mp3"


def test_an_older_model_stops_offering_its_rare_codes(tmp_path):
    lines = ["code 482", "password Summer24", "my mp3", "an mp3", "the mp3"]
    kept = trained(lines, cleaning="no-identifiers").learn("secret hunter2")
    kept.save(tmp_path / "kept.lxt")
    stored = read_model(tmp_path / "kept.lxt")
    old = AdaptableModel.from_saved(replace(stored, meta={k: v for k, v in stored.meta.items() if k != "settings"}))
    old.save(tmp_path / "again.lxt")
    codes = {"482", "Summer24", "hunter2", "mp3"}
    assert codes <= {item.word for item in lt.load(tmp_path / "kept.lxt").suggest("the ", 50)}
    for model in old, lt.load(tmp_path / "again.lxt"):
        assert codes & {item.word for item in model.suggest("the ", 50)} == {"mp3"}
