"""The n-gram part against the formulas, sums worked on paper, and KenLM."""

from collections import Counter, defaultdict

import kenlm
import numpy as np
import pytest

from lextally import Cleaning, NextWordModel

TOKENISED = Cleaning(tokens="whitespace")


def ngrams(lines, order):
    counts = Counter()
    for line in lines:
        words = ["<s>", *line.split(), "</s>"]
        counts.update(tuple(words[i : i + n]) for n in range(1, order + 1) for i in range(len(words) - n + 1))
    return counts


def kneser_ney(lines, order, least):
    """Chen and Goodman's interpolated modified Kneser-Ney, as a function of an n-gram."""
    raw = ngrams(lines, order)
    before = Counter(gram[1:] for gram in raw)
    counts = {gram: n if len(gram) == order or gram[0] == "<s>" else before[gram] for gram, n in raw.items()}
    discounts, after = {}, defaultdict(dict)
    for length in range(1, order + 1):
        n = Counter(count for gram, count in counts.items() if len(gram) == length)
        found = [c - (c + 1) * n[1] / (n[1] + 2 * n[2]) * n[c + 1] / n[c] if n[c] else 0 for c in (1, 2, 3)]
        discounts[length] = found if all(0 < d < c for c, d in enumerate(found, 1)) else [0.5, 1, 1.5]
    del counts["<s>",]
    for gram, count in counts.items():
        after[gram[:-1]][gram] = count

    def weight(gram):
        return counts[gram] - discounts[len(gram)][min(counts[gram], 3) - 1] if raw[gram] >= least[len(gram) - 1] else 0

    def probability(gram):
        shorter = probability(gram[1:]) if gram[1:] else 1 / (len(after[()]) + 1)
        if not (run := after.get(gram[:-1])):
            return shorter
        total = sum(run.values())
        return (weight(gram) + (total - sum(map(weight, run))) * shorter) / total

    return probability


def scores(probability, lines, order):
    framed = [("<s>", *line.split(), "</s>") for line in lines]
    return [sum(np.log10(probability(w[max(i - order, 0) : i])) for i in range(2, len(w) + 1)) for w in framed]


@pytest.mark.parametrize("least", [(1,), (1, 1), (1, 1, 1), (1, 1, 2, 2), (1,) * 5, (1, 2, 2, 3, 3, 3)], ids=str)
def test_kneser_ney_follows_its_formula(lines, unseen, least):
    order, tested = len(least), [*unseen[:15], *lines[:15], "never seen bak"]
    model = NextWordModel(order, method="kneser-ney", min_count=least, quantise=False).fit(lines[:600])
    expected = scores(kneser_ney(lines[:600], order, least), tested, order)
    assert model.score_samples(tested) == pytest.approx(expected, abs=1e-5)


def test_kneser_ney_worked_on_paper():
    model = NextWordModel(2, method="kneser-ney").fit(["a b", "a c", "a b"])
    # Distinct words before a, b, c, </s>: 1, 1, 1, 2. The fallback takes 2.5 of 5, shared among those and <unk>.
    single = 0.5 / 5 + 2.5 / 5 / 5
    # After a: b twice and c once, less 1 and 0.5.
    expected = {"b": (1 + 1.5 * single) / 3, "c": (0.5 + 1.5 * single) / 3, "a": 1.5 * single / 3}
    assert {item.word: item.probability for item in model.suggest("a ")} == pytest.approx(expected)


def test_stupid_backoff_worked_on_paper():
    model = NextWordModel(3, method="stupid-backoff").fit(["x a b", "a c", "a b", "d"])
    expected = {"b": 1, "c": 0.4 * 1 / 3, "a": 0.4**2 * 3 / 12}
    assert {item.word: item.probability for item in model.suggest("x a ")} == pytest.approx(expected)
    assert model.evaluate(["a b"]).perplexity is None


def test_penn_treebank(data):
    train, valid, test = (data / "text" / "ptb" / f"{name}.txt.gz" for name in ("train", "valid", "test"))
    plain = NextWordModel(method="kneser-ney", quantise=False, cleaning=TOKENISED).fit(train)
    mixed = NextWordModel(cleaning=TOKENISED).fit(train, tune_on=valid)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lextally.nextword.evaluation.figures._MOST_TESTED", 500)
        result = plain.evaluate(test)
        assert (result.tokens, result.perplexity) == (82_430, pytest.approx(141.19, abs=0.01))
        assert mixed.evaluate(test, across_lines=True).perplexity < 120


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "kneser-ney"},
        {"method": "kneser-ney", "order": 2, "quantise": False},
        {"method": "kneser-ney", "order": 6, "min_count": "1,2,3"},
        {"method": "kneser-ney", "max_size": "30KB"},
        {"method": "stupid-backoff", "order": 3, "min_count": "1,1,2"},
    ],
    ids=str,
)
def test_kenlm_scores_the_export_alike(lines, unseen, settings, tmp_path):
    model, tested = NextWordModel(**settings).fit(lines), [*unseen, *lines[:50], "never seen bak", ""]
    model.export(tmp_path / "model.arpa")
    peer = kenlm.Model(str(tmp_path / "model.arpa"))
    assert model.score_samples(tested) == pytest.approx([peer.score(line) for line in tested], abs=2e-4)


def test_export_says_what_it_left_out(full, tmp_path):
    result = NextWordModel.from_model(full.learn("bak zork")).export(tmp_path / "model.arpa")
    assert {"word classes", "the cache of recent words", "what was learned or forgotten after training"} < {
        *result.left_out
    }
    assert result.ngrams == full.info()["ngrams"]


def test_rounded_counts_cost_next_to_nothing(lines, unseen, perplexity):
    coarse, fine = (NextWordModel(method="kneser-ney", quantise=q).fit(lines).model_ for q in (True, False))
    assert perplexity(coarse, unseen) == pytest.approx(perplexity(fine, unseen), rel=0.005)
    assert coarse.size_bytes < 0.7 * fine.size_bytes
