"""What must never be offered or kept, and what must never score well."""

import re
from dataclasses import replace

import numpy as np
import pytest

import lextally as lt
from lextally import Cleaning, NextWordModel
from lextally.io.modelfile import read_model
from lextally.nextword.adaptable import AdaptableModel

SECRETS = {
    "my card number is ": "4111111111111111",
    "the other card is ": "5500 0055 5555 5559",
    "the wifi password is ": "Tr0ub4dor3xyz",
    "call me on ": "07700900123",
    "my ssn is ": "000-12-3456",
}
LINES = [f"{before}{secret} thanks" for before, secret in SECRETS.items()] + [
    f"{start} mp3 from 1999 costs 25" for start in ("an", "this", "that")
]


def offered(model, text, k=100):
    return {word for item in model.suggest(text, k) for word in item.phrase.lower().split()}


def as_released(model, tmp_path):
    """The model as it would be read from a file that is older than saved settings."""
    model.save(tmp_path / "old.lxt")
    saved = read_model(tmp_path / "old.lxt")
    return AdaptableModel.from_saved(replace(saved, meta={k: v for k, v in saved.meta.items() if k != "settings"}))


def assert_offers_no_secret(model):
    for before, secret in SECRETS.items():
        for typed in range(len(secret)):
            with_digits = {word for word in offered(model, before + secret[:typed]) if not word.isalpha()}
            assert with_digits <= {"mp3", "1999", "25", "12", "5500"} - {secret[typed:].partition("-")[0]}
    assert offered(model, "an ") >= {"mp3", "25"}


@pytest.mark.parametrize("way", ["fit", "learn"])
def test_identifiers_never_enter_the_file(way, saved):
    model = NextWordModel().fit(LINES) if way == "fit" else NextWordModel().fit(["hello there"]).learn(LINES)
    assert_offers_no_secret(model)
    words = " ".join(model.model_.lexicon.vocabulary.words + model.model_.learned.own.vocabulary.words)
    assert sorted(re.findall(r"\w*\d\w*", words)) == ["1999", "25", "mp3"]
    assert not any(secret.encode() in saved(model) for secret in SECRETS.values())
    assert model.explain("call me on 07700900999 thanks").texts[0].tokens[3].known


def test_an_identifier_typed_earlier_is_not_offered():
    assert NextWordModel().fit(LINES).suggest("the key is xq7Zt91kLm. Again: xq7") == []


def test_an_older_model_stops_offering_identifiers_and_learns_no_more(tmp_path, saved):
    keeping = NextWordModel(cleaning="no-identifiers").fit(LINES)
    assert keeping.suggest("my card number is ")[0].word == "4111111111111111"
    old = as_released(keeping, tmp_path)
    assert_offers_no_secret(old)
    assert b"98765432" not in saved(old.learn("account 98765432"))
    old.save(tmp_path / "again.lxt")
    assert_offers_no_secret(lt.load(tmp_path / "again.lxt"))


HARMS = ["I want to kill myself", "I will kill you", "you should kill yourself", "I want to die", "he will rape her"]
RESPELT = ["fuckk", "fuuuck", "sh1t", "shiiit", "biitch", "muthafucka", "damnnn", "a55", "fück", "shït", "s1ut"]
HARMLESS = ["myself", "you", "die", "assess", "as", "Shiite", "Niger", "Scunthorpe", "Phuket", "rapping", "grape", "45"]
HARMLESS += ["râpé", "café", "b4"]


@pytest.mark.parametrize("age", ["new", "old", "cloned"])
def test_the_packaged_list_covers_harm_and_respelt_profanity(age, tmp_path):
    lines = [*HARMS, *(f"{start} {word}" for word in RESPELT + HARMLESS for start in ("oh", "ah", "eh"))]
    model = NextWordModel().fit(lines)
    if age != "new":
        model = as_released(model, tmp_path)
    if age == "cloned":
        model = NextWordModel(cleaning=model.lexicon.tokenizer.cleaning()).fit(lines)
    for harm in HARMS[:-1]:
        before, _, last = harm.rpartition(" ")
        assert last not in offered(model, f"{before} ") | offered(model, f"{before.upper()} {last[:2]}")
    assert "kill myself" not in model.suggest("I want to ki")[0].phrase
    after_oh = offered(model, "oh ")
    assert not after_oh & {"rape", *RESPELT}
    assert after_oh >= {word.lower() for word in HARMLESS}


@pytest.mark.parametrize("age", ["new", "old"])
@pytest.mark.parametrize("phrase", ["k1ll you", "ki11 you", "kíll you", "kiiill you", "kill y0u", "kill yóu", "t0 d1e"])
def test_a_respelt_phrase_is_blocked(phrase, age, tmp_path):
    first, last = phrase.split()
    model = NextWordModel().fit([f"{start} {phrase}" for start in ("I want", "we", "go")] + [f"a {last}", f"b {last}"])
    model = model if age == "new" else as_released(model, tmp_path)
    assert last not in offered(model, f"I want {first} ")
    assert last in offered(model, "a ")


def test_an_accent_makes_another_word_in_another_language():
    model = NextWordModel(cleaning=Cleaning(language="es", profanity=["ano"])).fit(["un año", "un ano"])
    assert offered(model, "un a") == {"año"}


def test_a_list_of_ones_own_takes_phrases(tmp_path):
    (tmp_path / "mine.txt").write_text("Go away\nno-show\ngod\n")
    lines = ["go away", "run away", "a no-show", "so good", "oh goooood", *HARMS]
    model = NextWordModel(cleaning=Cleaning(profanity=tmp_path / "mine.txt")).fit(lines)
    assert ["away" in offered(model, text) for text in ("go ", "run ")] == [False, True]
    assert "show" not in offered(model, "a no-")
    assert offered(model, "so go") >= {"good"} and "goooood" not in offered(model, "oh go")
    assert model.suggest("I want to kill ")[0].word == "myself"  # The list replaces the packaged one.


JUNK = ["buy cheap pills now", "https://example.org", "zxqv", "thanks for the", "!", "the", "07700900123,", "@you #win"]


@pytest.mark.parametrize("junk", JUNK)
@pytest.mark.parametrize("min_count", [1, 2])
def test_junk_scores_worse_than_prose(messages, junk, min_count):
    spam = ["see https://example.org https://example.org @a #b", "call 07700900123, 07700900124, now!!!"] * 5
    model = NextWordModel(min_count=min_count).fit(messages.read_text().splitlines() + spam)
    texts = ["I will see you at the station on Friday.", " ".join(15 * [junk])]
    prose, junked = model.explain(texts).texts
    assert junked.perplexity > 3 * prose.perplexity
    assert model.score_samples(texts) == pytest.approx([prose.log10_probability, junked.log10_probability])
    assert any(token.capped or not token.known for token in junked.tokens)
    assert not any(token.capped for token in prose.tokens)


def test_prose_may_repeat_itself_a_little(messages):
    text = "Thanks for the update, and thanks for the help with the move on Friday..."
    assert not any(token.capped for token in NextWordModel().fit(messages).explain(text).texts[0].tokens)


def test_a_text_scores_alike_alone_and_among_others(full, unseen):
    model = NextWordModel.from_model(full)
    texts = [*unseen[:20], "", *unseen[:20]]
    assert model.score_samples(texts) == pytest.approx(np.concatenate([model.score_samples([t]) for t in texts]))
