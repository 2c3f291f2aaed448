"""Suggestions as people write: spelling, accents, hyphens, capitals and phrases."""

import pytest

import lextally as lt
from lextally import Cleaning, NextWordModel


def words(model, text, k=3):
    return [item.word for item in model.suggest(text, k)]


@pytest.mark.parametrize(
    ("typed", "right", "wrong"),
    [
        ("definat", "definitely", ["definately", "definatly"]),
        ("recie", "receive", ["recieve"]),
        ("becua", "because", ["becuase"]),
        ("tommor", "tomorrow", ["tommorrow"]),
    ],
)
def test_a_misspelling_gives_way_to_the_word_that_was_meant(typed, right, wrong):
    model = NextWordModel().fit([f"we {right}"] * 80 + [f"we {word}" for word in wrong] * 2 + ["we go"])
    assert words(model, f"we {typed}") == [right]
    assert not set(words(model, "we ", 10)) & set(wrong)


def test_one_sight_of_a_misspelling_in_a_context_is_not_enough():
    right = [f"the {number} separated" for number in range(60)] + ["they separated"] * 2
    assert words(NextWordModel().fit([*right, "they seperated"]), "they seper") == ["separated"]


def test_a_rare_word_stays_where_its_context_speaks_for_it():
    model = NextWordModel().fit(["we ate dinner"] * 80 + ["a roadside diner"] * 3)
    assert words(model, "a roadside din")[0] == "diner"


def test_a_likely_word_with_a_typo_beats_an_unlikely_one_without():
    model = NextWordModel().fit(["thanks for the update"] * 200 + ["Udpath is a name"])
    assert words(model, "thanks for the udpat")[0] == "update"
    assert words(model, "udpat")[-1] == "Udpath"


@pytest.fixture(scope="module", params=["fit", "learn"])
def french(request):
    lines = ["j'ai déjà fini", "ça marche bien", "mon beau-frère arrive", "la carte est là", "bonjour Paul - merci"] * 3
    return NextWordModel().fit(lines) if request.param == "fit" else NextWordModel().fit(["un - deux"]).learn(lines)


def test_accents_need_not_be_typed(french):
    assert words(french, "j'ai deja")[0] == words(french, "j'ai déja")[0] == "déjà"
    assert words(french, "ca") == ["ça", "carte"]


def test_a_hyphenated_word_is_completed_whole_but_a_dash_joins_nothing():
    model = NextWordModel().fit(["mon beau-frère arrive", "il fait beau", "bonjour Paul - merci"] * 3)
    assert [words(model, text)[0] for text in ("mon bea", "mon beau-", "il fait bea", "bonjour Pa")] == [
        *("beau-frère", "frère", "beau", "Paul")
    ]
    assert model.model_.offer("mon bea")[1] == 3


@pytest.mark.parametrize("before", ["", "Fine. ", "Fine!\n", 'He said "fine." ', "Fine? (", "x " * 600 + "fine. "])
def test_a_sentence_starts_with_a_capital(messages, before):
    assert words(NextWordModel().fit(messages), before + "tomorr") == ["Tomorrow"]


@pytest.mark.parametrize("before", ["see you ", "fine, ", "e.g. ", "well... ", "cats etc. ", "x" * 30 + " "])
def test_nothing_else_does(messages, before):
    assert words(NextWordModel().fit(messages), before + "tomorr") == ["tomorrow"]


def test_a_corpus_without_capitals_gets_none():
    assert words(NextWordModel().fit(["git push", "git pull"]), "")[0] == "git"


def test_a_turkish_capital_keeps_its_dot():
    model = NextWordModel(cleaning=Cleaning(language="tr")).fit(["Çok iyi", "Bu ılık"])
    assert [words(model, text)[0] for text in ("iy", "ıl", "çok İY")] == ["İyi", "Ilık", "İYİ"]


def test_capitals_follow_the_word_before(tmp_path):
    NextWordModel().fit(["Das Leben ist schön", "Ein Leben lang"] * 5 + ["Wir wollen leben"] * 2).save(tmp_path / "m")
    model = lt.load(tmp_path / "m")
    assert [words(model, text)[0] for text in ("wir wollen leb", "das leb", "ist leb")] == ["leben", "Leben", "Leben"]


def test_a_learned_name_keeps_its_capital(tmp_path):
    general = NextWordModel().fit(["I will call you", "They will ask me"] * 5)
    general.learn("Please ask Will today").save(tmp_path / "m")
    model = lt.load(tmp_path / "m")
    assert [words(model, text)[0] for text in ("ask wi", "call wi", "I wi")] == ["Will", "Will", "will"]


def test_the_first_suggestion_goes_on_while_the_model_is_confident():
    things = ["today", "soon", "now", "later", "please", "when", "how", "why", "what", "where"]
    model = NextWordModel().fit([f"just let me know {thing}" for thing in things] * 3 + ["just so", "just like that"])
    first, *others = model.suggest("just ")
    assert (first.word, first.continuation, first.phrase) == ("let", "me know", "let me know")
    assert model.suggest("JUST LE")[0].phrase == "LET ME KNOW"
    assert [item.continuation for item in others] == ["", ""]
    assert model.suggest("just let me know ")[0].continuation == ""
    assert model.suggest("just l", k=1) == model.suggest("just l")[:1]


def test_a_phrase_without_spaces_has_none():
    assert NextWordModel().fit(["我喜欢北京"] * 5).suggest("我喜")[0].phrase == "欢北京"
