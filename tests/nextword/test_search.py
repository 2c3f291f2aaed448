"""Every distribution adds up to 1, and the search finds what ranking it in full would."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from lextally import NextWordModel
from lextally.nextword.model.prefixes import one_typo_from, starting_with
from lextally.text.vocabulary import Vocabulary

WORDS = ["bak", "bal", "cak", "cel", "dak", "fak", "gak", "šak", "dim", "zork", "zorn", "quux", ".", "\n"]
TEXTS = st.builds(
    lambda words, prefix: "".join(f"{word} " for word in words) + prefix,
    st.lists(st.sampled_from(WORDS), max_size=12),
    st.sampled_from(["", "", "", "b", "š", "ca", "z", "q"]),
)
KINDS = ["full", "pruned", "adapted", "tuned", "plain", "plain adapted", "unigram", "stupid", "small", "doubled"]


@pytest.fixture(scope="module")
def models(full, lines, unseen):
    def fit(texts, **settings):
        return NextWordModel(**settings).fit(texts).model_

    plain = fit(lines, method="kneser-ney", min_count="2,2,3")
    return {
        "full": full,
        "pruned": fit(lines, max_size="60KB"),
        "adapted": full.learn(["bak zork cak", "Zorn bak zork"]).forget("dak"),
        "tuned": full.learn([f"{line} zork" for line in 3 * unseen]),
        "plain": plain,
        "plain adapted": plain.learn("bak zork cak"),
        "unigram": fit(lines, order=1),
        "stupid": fit(lines, method="stupid-backoff"),
        "small": fit(lines[:4], order=6),
        "doubled": fit(2 * lines[:1500]),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_top_k_equals_a_brute_force_ranking(models, distribution, kind):
    @given(TEXTS, st.sampled_from([1, 3, 10, 1000]))
    def check(text, k):
        check_ranking(models[kind], distribution(models[kind], text), text, k)

    check()


def check_ranking(model, chances, text, k):
    typed = model.suggester.read(text)
    if model.mixture.method != "stupid-backoff":
        assert chances.sum() == pytest.approx(1, abs=1e-9)
    words = [*model.lexicon.vocabulary.words, *model.learned.own.vocabulary.words, *typed.unknown_words]
    blocked = model.learned.forgotten | model.lexicon.tokenizer.profanity
    fitting = {
        word: chance
        for word, chance in zip(words, chances, strict=True)
        if word.isalpha() and word.startswith(typed.prefix) and word not in blocked and chance
    }
    found = model.suggest(text, k)
    assert [item.probability for item in found] == pytest.approx(sorted(fitting.values(), reverse=True)[:k], rel=1e-9)
    assert [item.probability for item in found] == pytest.approx([fitting[item.word.lower()] for item in found])
    assert len({item.word for item in found}) == len(found)


def test_top_k_over_a_vocabulary_wide_enough_for_every_shortcut(distribution):
    ranks = np.random.default_rng(0).zipf(1.15, (4000, 10)) % 9000
    model = (
        NextWordModel(3, cleaning="no-identifiers").fit([" ".join(f"w{rank}" for rank in row) for row in ranks]).model_
    )
    assert len(model.lexicon) > 4000
    for text in ["", "w1 ", "w2 w1 w", "w5 w77 w1", "w8000 w3 w2"]:
        prefix, chances = text.rpartition(" ")[2], distribution(model, text)
        fitting = [
            p for w, p in zip(model.lexicon.vocabulary.words, chances, strict=False) if w.startswith(prefix or "w")
        ]
        assert [item.probability for item in model.suggest(text, 20)] == pytest.approx(sorted(fitting)[:-21:-1])


@given(st.sets(st.text("abéж", min_size=1, max_size=6), max_size=60), st.text("abéж語", min_size=3, max_size=5))
def test_prefixes_and_typos_agree_with_edit_distance(words, typed):
    words = sorted(words)

    def matched(ranges):
        return {word for low, high in ranges for word in words[low:high]}

    assert matched(starting_with(Vocabulary.of(words), typed)) == {word for word in words if word.startswith(typed)}
    near = {word for word in words if any(OSA.distance(word[:n], typed) <= 1 for n in range(len(word) + 1))}
    typos = one_typo_from(Vocabulary.of(words), typed)
    assert matched([*typos.likely, *typos.unlikely]) == near


def test_threads_share_a_model(full, unseen):
    model, texts = full.learn("bak zork"), [line[:cut] for line in unseen for cut in (4, 9)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.suggest, texts)) == [model.suggest(text) for text in texts]


def test_only_the_end_of_a_long_text_is_read(full, unseen):
    tail = " ".join(unseen)[:1200] + " "
    assert full.suggest("zork " * 100_000 + tail) == full.suggest(tail)
