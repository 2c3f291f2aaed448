"""What a person typing sees."""

import unicodedata

import pytest

from lextally import Cleaning, InputError, NextWordModel


def words(model, text, k=3):
    return [item.word for item in model.suggest(text, k)]


@pytest.fixture(scope="module")
def keyboard(messages):
    return NextWordModel().fit(messages)


def test_a_space_asks_for_the_next_word_and_letters_for_their_completion(keyboard):
    assert words(keyboard, "thanks for the ")[0] == "update"
    assert words(keyboard, "thanks for the h")[0] == "help"
    assert words(keyboard, "I am on my way h")[0] == "home"


@pytest.mark.parametrize("typed", ["tomm", "tmoo", "tpmo", "tmorr", "yomor"])
def test_one_typo_is_forgiven_when_nothing_matches(keyboard, typed):
    assert words(keyboard, f"see you {typed}")[0] == "tomorrow"


def test_two_typos_are_not(keyboard):
    assert words(keyboard, "see you txmxr") == []


def test_suggestions_keep_their_usual_capitals(keyboard):
    assert words(keyboard, "")[0] == "I"
    assert words(keyboard, "going to lon")[0] == "London"
    assert words(keyboard, "see you on sat") == ["Saturday"]
    assert words(NextWordModel().fit(["Hello there"]), "hello ")[0] == "there"


def test_a_capital_that_only_starts_a_sentence_is_not_usual():
    model = NextWordModel().fit(["Apples are red. Apples are sweet.", "Apples grow", "I like apples"])
    assert words(model, "we eat app") == ["apples"]


def test_completions_keep_the_capitals_that_were_typed(keyboard):
    assert words(keyboard, "Tomor") == ["Tomorrow"]
    assert words(keyboard, "TOMOR") == ["TOMORROW"]


def test_punctuation_and_line_starts_are_context_and_never_suggested():
    model = NextWordModel().fit(["yes, please", "yes indeed", "yes. Thanks"] * 3)
    assert [words(model, text)[0] for text in ("yes,", "yes, ", "yes ", "yes. ", "please\n")] == [
        *("please", "please", "indeed", "Thanks", "yes")
    ]
    assert sorted(words(model, "yes ", 100)) == ["Thanks", "indeed", "please", "yes"]


@pytest.mark.parametrize(
    "link", ["https://example.org/a?b=1", "www.example.org", "me@example.org", "#example", "@example"]
)
def test_links_are_never_suggested_and_never_glue_their_neighbours(link):
    model = NextWordModel(method="kneser-ney").fit([f"see {link} today"] * 5 + ["see you"])
    assert sorted(words(model, "see ", 100)) == ["see", "today", "you"]
    assert words(model, "see ")[0] == "you"
    assert words(model, f"see {link} ")[0] == "today"
    assert words(model, f"see {link}") == []


def test_profanity_is_blocked_unless_the_user_says_otherwise():
    def after_oh(cleaning=None):
        model = NextWordModel(cleaning=cleaning).fit(["oh shit no", "oh Shit no", "oh bother", "oh dear"])
        return {word.lower() for word in words(model, "oh ", 100)} - {"oh", "no", "dear"}

    assert after_oh() == {"bother"}
    assert after_oh(Cleaning(profanity=["bother"])) == {"shit"}
    assert after_oh("no-profanity") == {"shit", "bother"}


def test_profanity_is_context_and_the_cache_does_not_bring_it_back():
    model = NextWordModel().fit(["oh shit no", "oh dear me"] * 2)
    assert words(model, "oh shit ")[0] == "no"
    assert words(model, "fuck this fu") == words(model, "shit that shi") == []


def test_a_name_typed_earlier_is_offered(keyboard):
    assert words(keyboard, "I met McTavish today.\nGive my love to mct") == ["McTavish"]


def test_ways_of_writing_one_word_are_one_word():
    model = NextWordModel().fit(["I’m at the café now", "I don't know", "İSTANBUL is big", "आधुनिक हिन्दी"])
    decomposed = unicodedata.normalize("NFD", "the café")
    assert words(model, "i'm ")[0] == words(model, "I’m ")[0] == "at"
    assert words(model, decomposed + " ")[0] == "now"
    assert words(model, "I don’")[0] == "don't"
    assert words(model, "big ist") == ["İSTANBUL"]
    assert words(model, "आधुनिक हि") == ["हिन्दी"]
    assert [model.model_.offer(text)[1] for text in (decomposed, "I don’", "at ", "at,", "")] == [5, 4, 0, 0, 0]


def test_scripts_without_spaces_get_the_next_character():
    model = NextWordModel().fit(["我喜欢北京", "我喜欢上海", "他在北京"])
    assert words(model, "我在北")[0] == "京"
    assert model.model_.offer("我在北")[1] == 0


def test_control_characters_separate_words():
    model = NextWordModel().fit(["one\0two\x1athree"])
    assert words(model, "one\0")[0] == "two"
    assert words(model, "\ud800 two ")[0] == "three"


@pytest.mark.parametrize("tokens", ["words", "whitespace"])
def test_literal_markers_are_never_suggested(tokens):
    lines = ["<s> a <unk> b </s>", "a <UNK> c", "</s>", "a </s> b"]
    model = NextWordModel(cleaning=Cleaning(tokens=tokens)).fit(lines)
    assert not any("<" in word or ">" in word for text in ("", "a ", "a <") for word in words(model, text, 100))
    assert 1 < model.evaluate([*lines, "never seen"]).perplexity < 1000


def test_tokenised_text_is_split_at_spaces_only():
    model = NextWordModel(cleaning=Cleaning(tokens="whitespace")).fit(["the u.s. economy", "the well-known firm"])
    assert words(model, "the well-") == ["well-known"]
    assert words(model, "the u.s. ")[0] == "economy"


def test_cleaning_applies_to_the_context_but_not_to_the_unfinished_word():
    cleaning = Cleaning("numbers,contractions", replace={"u": "you"})
    model = NextWordModel(cleaning=cleaning).fit(["see you in 10 minutes", "we do not mind", "it is up there"])
    assert words(model, "see u ")[0] == "in"
    assert words(model, "25 ")[0] == "minutes"
    assert words(model, "don't ")[0] == "mind"
    assert words(model, "it is u") == ["up"]


def test_capitals_can_be_kept_apart():
    model = NextWordModel(cleaning="no-case").fit(["Bill pays", "bill arrives"])
    assert [words(model, text)[0] for text in ("Bill ", "bill ", "B")] == ["pays", "arrives", "Bill"]


@pytest.mark.parametrize(("text", "k"), [("a", 0), ("a", 1.5), (["a"], 3), (None, 3)])
def test_wrong_arguments_are_refused(keyboard, text, k):
    with pytest.raises(InputError):
        keyboard.suggest(text, k)
