import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from lextally import Cleaning, InputError, NextWordModel
from lextally.nextword.data.sources import Texts
from lextally.nextword.model.lexicon import make_tokenizer
from lextally.nextword.training import corpus as corpora
from lextally.nextword.training import holdout
from lextally.runtime.cluster import LocalWorkers

LETTERS = "abcdefghijklmnopqrst"


def test_the_mixture_beats_plain_kneser_ney(full, lines, unseen, perplexity):
    plain = NextWordModel(method="kneser-ney").fit(lines).model_
    assert perplexity(full, unseen) < 0.93 * perplexity(plain, unseen)
    assert full.info()["ngrams"] == plain.info()["ngrams"]  # The held-out lines are not lost.


def test_classes_recover_the_kinds_of_word(full):
    classes = dict(zip(full.lexicon.vocabulary.words, full.mixture.classes.classes[0], strict=True))
    firsts = [
        {word[0] for word in classes if classes[word] == own and word[1:] in ("ak", "al", "am", "an")}
        for own in set(classes.values())
    ]
    assert max(map(len, firsts)) == 1


def test_copies_of_held_out_lines_are_held_out_too(lines):
    workers, tokenizer = LocalWorkers(10**9), make_tokenizer(None)
    chunks, census = corpora.read_tokens(Texts(pl.Series(2 * lines[:1450])), tokenizer, workers, 10**9)
    lexicon = corpora.make_lexicon(census, np.ones(len(census.words), bool), tokenizer)
    corpus = corpora.ShardedCorpus.gather(corpora.number_tokens, [tokens for tokens, _ in chunks], workers, lexicon)
    split = holdout.hold_out(corpus, lexicon, workers, tuning=True)
    rest, held = split.rest, np.concatenate([split.tuning, split.test])

    def long_lines(stream):
        return {tuple(line) for line in np.split(stream, np.flatnonzero(stream == lexicon.marks[0])) if len(line) >= 8}

    assert len(long_lines(held)) > 100
    assert not long_lines(held) & long_lines(np.concatenate(list(workers.map(np.asarray, rest.shards))))


@pytest.mark.parametrize("texts", [["a b c", "a b d", "b c", "e"], ["word"], ["one two three " * 10_000]], ids=len)
def test_a_tiny_or_repetitive_corpus_trains_with_a_notice(texts, caplog, distribution):
    model = NextWordModel().fit(texts).model_
    assert "fallback discounts" in caplog.text
    assert distribution(model, texts[0][:2] + " ").sum() == pytest.approx(1)


def test_a_corpus_twice_over_trains_with_a_notice(lines, caplog):
    NextWordModel(method="kneser-ney").fit(2 * lines)
    assert "fallback discounts" in caplog.text


@pytest.mark.parametrize("method", ["mixture", "kneser-ney", "stupid-backoff"])
@pytest.mark.parametrize("size", [40_000, 120_000])
def test_max_size_is_kept_and_used(lines, saved, method, size):
    assert 0.9 * size < len(saved(NextWordModel(method=method, max_size=size).fit(lines))) <= size


def test_max_size_chooses_as_well_as_a_threshold_of_that_size(lines, unseen, perplexity):
    by_count = NextWordModel(method="kneser-ney", min_count="1,1,2").fit(lines).model_
    by_gain = NextWordModel(method="kneser-ney", max_size=by_count.size_bytes).fit(lines).model_
    assert perplexity(by_gain, unseen) < 1.005 * perplexity(by_count, unseen)


def test_rare_words_make_room_when_the_size_is_tight(lines, caplog):
    model = NextWordModel(max_size="40KB").fit(
        [*lines, *(f"bak {'rare' * 10}{a}{b}" for a in LETTERS for b in LETTERS)]
    )
    assert "count as unknown" in caplog.text
    assert model.suggest("bak rarer") == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_size": "2KB"}, "too small for the vocabulary"),
        ({"max_size": "small"}, "not a size"),
        ({"order": 7}, "1, 2, 3, 4, 5, 6"),
        ({"order": 0}, "order"),
        ({"method": "witten-bell"}, "kneser-ney"),
        ({"min_count": "0,0,1"}, "from 1 up"),
        ({"min_count": (1, 3, 2)}, "never fall"),
        ({"min_count": 10**6}, "No word occurs"),
        ({"memory": 4}, "Give it a unit"),
        ({"cleaning": Cleaning(tokens="sklearn")}, "whitespace"),
    ],
    ids=str,
)
def test_impossible_settings_are_refused(lines, settings, message):
    with pytest.raises(InputError, match=message):
        NextWordModel(**settings).fit(lines)


@pytest.mark.parametrize("texts", [[], [""], [" ", None], ["...", "https://example.org"]], ids=str)
def test_an_empty_corpus_is_refused(texts):
    with pytest.raises(InputError, match="holds no words"):
        NextWordModel().fit(texts)


def test_any_container_gives_the_same_model(lines, saved, tmp_path):
    some = lines[:200]
    (tmp_path / "a.txt").write_text("\n".join(some[:50]), encoding="utf-8")
    (tmp_path / "b.txt").write_text("\n\n".join(some[50:]), encoding="utf-8")
    containers = [
        iter(some),
        np.array(some),
        pl.Series(some),
        pd.Series(some),
        ["\n".join(some)],
        sorted(tmp_path.iterdir()),
    ]
    containers.append(pd.DataFrame({"id": range(200), "message": some}))
    assert {saved(NextWordModel().fit(texts)) for texts in containers} == {saved(NextWordModel().fit(some))}


def test_it_follows_the_estimator_protocol(full):
    copy = clone(NextWordModel(3, max_size="1MB"))
    assert (copy.order, copy.max_size) == (3, "1MB")
    with pytest.raises(NotFittedError):
        copy.suggest("a")
    model = NextWordModel.from_model(full).learn("bak zork")
    expected = model.suggest("bak ")
    assert pickle.loads(pickle.dumps(model)).suggest("bak ") == expected
