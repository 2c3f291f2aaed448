import pytest

from lextally import InputError, NextWordModel
from lextally.nextword.training import adapting


def test_learning_leaves_the_shared_model_alone(full):
    before = full.suggest("hello ")
    mine = full.learn("Hello there")
    assert mine.suggest("hello ")[0].word == "there"
    assert full.suggest("hello ") == before
    assert mine.mixture is full.mixture


def test_learning_in_steps_equals_learning_at_once(full, saved):
    texts = ["zork bak Quux", "aardvark zork", "bak Quux middle"]
    assert saved(full.learn(texts[0]).learn(texts[1:])) == saved(full.learn(texts))


def test_a_domain_is_learned_and_the_general_text_is_not_lost(full, unseen, perplexity):
    backwards = [" ".join(line.split()[::-1]) for line in unseen]
    adapted = full.learn(3 * backwards[:250])
    assert adapted.learned.gate is not None
    assert perplexity(full.learn(backwards[:250]), backwards[250:]) < 0.5 * perplexity(full, backwards[250:])
    assert perplexity(adapted, backwards[250:]) < 0.5 * perplexity(full, backwards[250:])
    assert perplexity(full.learn(backwards[:5]), unseen) < 1.1 * perplexity(full, unseen)


def test_a_forgotten_word_of_the_writer_leaves_no_trace(full, saved):
    mine = full.learn(["bak Swordfish cak", "bak zork", "aardvark bak"]).forget("swordfish")
    assert mine.suggest("bak sw") == []
    assert b"wordfish" not in saved(mine)
    assert [mine.suggest(text)[0].word for text in ("bak z", "aa")] == ["zork", "aardvark"]


def test_a_forgotten_general_word_returns_only_when_it_is_written_again(full):
    mine = full.forget("Bak")
    assert "bak" not in [item.word for item in mine.suggest("bak bak ba", 100)]
    assert mine.learn("bak").suggest("ba")[0].word == "bak"
    assert full.forget("neverseen").suggest("bak ") == full.suggest("bak ")


@pytest.mark.parametrize("word", ["", "two words", "!", "</s>"])
def test_only_one_word_can_be_forgotten(full, word):
    with pytest.raises(InputError, match="one word"):
        full.forget(word)


def test_learning_nothing_changes_nothing(full):
    assert full.learn([]).learn("").learn([" \n"]).suggest("bak ") == full.suggest("bak ")


def test_too_much_text_is_refused(full, monkeypatch):
    monkeypatch.setattr(adapting, "MAX_TOKENS", 5)
    with pytest.raises(InputError, match="train a new one"):
        NextWordModel.from_model(full).learn("one two three").learn("four five six")
