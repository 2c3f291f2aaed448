import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.label.choosing.asking import _facility_location
from lextally.label.classes import read_classes
from lextally.learn.pretrained.encoder import SentenceEncoder
from lextally.learn.similarity import unit_rows


def work(labeller, truth, batches, size=10):
    asked = []
    for _ in range(batches):
        rows = labeller.next(size)
        labeller.answer(rows, [truth[row] for row in rows])
        asked += rows
    return asked


def test_a_few_answers_beat_as_many_random_labels(make_texts):
    (texts, truth), test = make_texts(900), make_texts(500, seed=1)
    labeller = lt.Labeller(texts)
    work(labeller, truth, 6)
    model = labeller.model()
    assert model.score(*test) > max(0.95, lt.Classifier().fit(texts[:60], truth[:60]).score(*test) + 0.05)
    assert model.held_out_.rows == labeller.estimate()["rows"] == labeller.asked.count("random")


def test_the_estimate_agrees_with_the_saved_model_and_with_fresh_rows(data):
    table = pl.read_csv(data / "classify" / "sst2" / "train.csv.gz").sample(3000, seed=0, shuffle=True)
    (texts, truth), fresh, scores = table[:1000].select("text", "label"), table[1000:], []
    for seed in range(4):
        work(labeller := lt.Labeller(texts, seed=seed), truth, 4, size=150)
        estimate, model = labeller.estimate(), labeller.model()
        scores.append([estimate["score"], model.held_out_.accuracy, model.score(fresh["text"], fresh["label"])])
        assert estimate["rows"] == model.held_out_.rows
        assert estimate["interval"][0] < scores[-1][1] < estimate["interval"][1]
    shown, saved, true = np.mean(scores, axis=0)
    assert shown == pytest.approx(saved, abs=0.025)
    assert shown == pytest.approx(true, abs=0.04)


@pytest.mark.parametrize("size", [1, 7, 50])
def test_a_fifth_is_drawn_at_random_whatever_the_batch(make_texts, size):
    texts, truth = make_texts(600)
    labeller = lt.Labeller(texts)
    asked = work(labeller, truth, 50 // size, size)
    assert len(set(asked)) == len(asked)
    assert labeller.asked.count("random") == pytest.approx(len(asked) / 5, abs=1)


def test_the_random_rows_do_not_depend_on_the_answers(make_texts):
    texts, truth = make_texts(200)
    drawn = []
    for answers in (truth, truth[::-1]):
        work(labeller := lt.Labeller(texts), answers, 10)
        drawn.append({row for row, why in enumerate(labeller.asked) if why == "random"})
    assert drawn[0] <= drawn[1] or drawn[1] <= drawn[0]


def test_every_text_is_asked_once_and_no_copy_or_blank(make_texts):
    texts, truth = make_texts(30)
    pool = [*texts, *(text.upper() + "!" for text in texts), "", " ", None]
    labeller = lt.Labeller(pool)
    assert sorted(row % 30 for row in work(labeller, truth * 2, 5, 7)) == list(range(30))
    assert labeller.next(5) == []


def test_near_copies_wait_until_nothing_else_is_left(make_texts):
    texts, truth = make_texts(40)
    pool = [f"{text} ref {1000 + 40 * copy + row}" for copy in range(3) for row, text in enumerate(texts)]
    asked = work(lt.Labeller(pool), truth * 3, 12)
    assert len({row % 40 for row in asked[:40]}) == 40
    assert len(set(asked)) == 120


def test_resuming_asks_what_going_on_would(make_texts):
    texts, truth = make_texts(300)
    work(labeller := lt.Labeller(texts, seed=3), truth, 4)
    resumed = lt.Labeller(texts, seed=3, labels=labeller.labels, asked=labeller.asked)
    assert resumed.next(10) == labeller.next(10) == pickle.loads(pickle.dumps(labeller)).next(10)


def test_skipping_excluding_and_taking_back(make_texts):
    labeller = lt.Labeller(make_texts(100)[0])
    first, second, third = labeller.next(3)
    labeller.skip([first])
    labeller.answer([third], ["a"])
    assert not {first, second, third} & set(labeller.next(100, exclude=[second]))
    labeller.answer([first, third], [None, None])
    assert labeller.next(3) == [first, second, third]
    assert labeller.classes == []


def test_labels_keep_their_type_and_classes_may_come_late(make_texts):
    texts, truth = make_texts(200)
    numbers = np.unique(truth, return_inverse=True)[1]
    labeller = lt.Labeller(texts, labels=[n if row < 30 and n < 2 else None for row, n in enumerate(numbers)])
    assert labeller.model().classes_.tolist() == [0, 1]
    work(labeller, numbers, 3)
    assert labeller.model().classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([1, 20], ["a", "b"], "no row 20"),
        ([-1], ["a"], "no row -1"),
        ([1.5], ["a"], "no row 1.5"),
        ([1, 2], ["a"], "2 rows and 1 labels"),
        ([1, 2], ["a", " "], "needs one name"),
        ([1], [["a", "b"]], "needs one name"),
        (1, "a", "a list of rows"),
    ],
)
def test_a_bad_answer_changes_nothing(make_texts, rows, labels, message):
    labeller = lt.Labeller(make_texts(20)[0])
    labeller.answer([0], ["a"])
    with pytest.raises(lt.InputError, match=message):
        labeller.answer(rows, labels)
    assert labeller.labels == ["a"] + [None] * 19


@pytest.mark.parametrize("texts", [[], ["", " ", None]])
def test_an_empty_pool(texts):
    with pytest.raises(lt.InputError, match="nothing to label"):
        lt.Labeller(texts)


@pytest.mark.parametrize("texts", [["a"], ["a", "b"], ["?", "!", "🙂"], ["same"] * 5])
def test_a_tiny_pool_is_labelled_to_its_end(texts):
    asked = work(lt.Labeller(texts, classes=["x", "y"]), "xyxyx", 4, size=1)
    assert sorted(texts[row] for row in asked) == sorted(set(texts))


def test_no_model_before_two_classes_and_no_answer_lost(make_texts):
    labeller = lt.Labeller(make_texts(100)[0])
    with pytest.raises(lt.InputError, match="No row has both a text and a label"):
        labeller.model()
    work(labeller, ["spam"] * 100, 6)
    with pytest.raises(lt.InputError, match="only the class 'spam'"):
        labeller.model()
    assert labeller.estimate() is None
    labeller.answer(labeller.next(), ["ham"])
    assert labeller.model().model_.info()["rows"] == 61


def test_facility_location_is_the_plain_greedy_rule():
    random = np.random.default_rng(0)
    vectors, weights = unit_rows(random.normal(size=(60, 5))), random.random(60)
    similarity, taken = np.exp(3 * (vectors @ vectors.T - 1)), [0, 1]
    for _ in range(8):
        taken.append(max(range(60), key=lambda row: similarity[[*taken, row]].max(axis=0) @ weights))
    assert _facility_location(vectors, weights, vectors[:2], 8) == taken[2:]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.txt", "billing: Charges, refunds\n\nlogin\n"),
        ("c.csv", 'class,description\nbilling,"Charges, refunds"\nlogin,\n'),
        ("c.csv", 'Our teams,,\nid,Description,Label\n1,"Charges, refunds",billing\n2,,login\n'),
        ("c.tsv", "billing\tCharges, refunds\nlogin\t\n"),
    ],
)
def test_forms_of_a_file_of_classes(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_classes(tmp_path / name) == {"billing": "Charges, refunds", "login": ""}


def test_texts_are_encoded_once_and_a_damaged_cache_is_replaced(encoder, tmp_path, monkeypatch):
    encoded, encode = [], SentenceEncoder.layers
    monkeypatch.setattr(SentenceEncoder, "layers", lambda self, texts: encoded.extend(texts) or encode(self, texts))
    texts, cache = ["a red apple", "a ripe pear", "a fast car", "an old truck"], tmp_path / "vectors.npz"
    cache.write_bytes(b"PK\3\4 cut short")
    for _ in range(2):
        labeller = lt.Labeller(texts, ["fruit", "vehicle"], encoder, cache=cache)
        classes, shares = labeller.probabilities(range(4))
        model = labeller.model()
    assert sorted(encoded) == sorted([*texts, *classes])
    assert shares.argmax(axis=1).tolist() == [0, 0, 1, 1]
    assert isinstance(model.model_.embedding, SentenceEncoder)


@pytest.mark.parametrize("distil", [False, True])
def test_a_loaded_model_refits_with_the_encoder_as_it_was_given(encoder, tmp_path, distil):
    request = f"{encoder}@{SentenceEncoder.open(encoder).commit}?text=Topic: "
    texts = ["a red apple", "a ripe pear", "a fast car", "an old truck"]
    model = lt.Labeller(texts, ["fruit", "vehicle"], request).model(distil=distil)
    model.save(tmp_path / "m.lxt")
    loaded = lt.load(tmp_path / "m.lxt")
    assert loaded.encoder == request
    assert loaded.fit(texts).predict_proba(texts) == pytest.approx(model.predict_proba(texts), abs=1e-4)


def test_asking_imports_no_scikit_learn():
    code = "import sys, lextally as lt; lt.Labeller(['a b', 'b c']).next(); sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_chosen_row_is_never_scored(make_texts):
    """It has steered later choices, so the rows around it would give its label away."""
    texts, labels = make_texts(300)
    labeller, chosen = lt.Labeller(texts), []
    for _ in range(3):
        rows = labeller.next(60)
        chosen += [row for row in rows if labeller.asked_as(row) == "chosen"]
        labeller.answer(rows, [labels[row] for row in rows])
    asked = labeller.asked
    assert len(chosen) > 100
    assert {asked[row] for row in chosen} == {"chosen"}
