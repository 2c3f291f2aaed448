"""An exported next-word model, against the model itself."""

import random

import numpy as np
import onnxruntime
import pytest

from lextally import InputError, NextWordModel
from lextally.export import nextword
from lextally.export.nextword.checking import plain, require_same_offer
from lextally.export.writing import runner
from lextally.samples import FOLDER

MESSAGES = (FOLDER / "messages.txt").read_text(encoding="utf-8").splitlines()
LINES = [
    "Do not kill yourself over it.",
    "Please help yourself to the shit coffee.",
    "Pay 1,000 later.",
    "We saw the Apple store, an apple pie, an apple tree, an apple core and a NASA.",
    "The Apple store is near the Apple office.",
    "Un été à l'école, et la Straße.",
    "Ο λόγος λογοσελίδα 한국어 학교 我们去学校",
] * 3
ODD = [
    *["", " ", "\n\n", "zzzq", "Zork the zork and the ", "a\n\nb\n", "well - ", "well-", "I’", "TH", "ＴＨ", "ﬁ", "İ"],
    *["é", "et", "ét", "stras", "STRA", "λογος", "λόγ", "하", "ㅎ", "我们", "nas", "Nas", "NAS", "the app", "an app"],
    *["Go. ", 'Go." ', "Go! (", "J. ", "U.S. ", "so... ", "and etc. ", "Café. ", "é. ", "in 5. ", "Go." + " " * 30],
    *["Call 917 ", "Call 917 1", "pay 1,0", "pay 0", "in 1999 1", "the " * 400],
]


def exported(model, folder):
    model.export(folder / "keyboard.onnx")
    return runner(folder / "keyboard.onnx")


@pytest.fixture(scope="module")
def model():
    return NextWordModel().fit(MESSAGES + LINES)


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    return model.export(tmp_path_factory.mktemp("graph") / "keyboard.onnx").path


@pytest.fixture(scope="module")
def words(path):
    run = runner(path)
    return lambda text: run({"text": [text]})["words"].tolist()


def assert_alike(model, run, texts=MESSAGES):
    draw, reference = random.Random(0), plain(model.fitted)
    typed = ["\n".join(draw.sample([text for text in texts if not any(map(str.isdigit, text))], 3)) for _ in range(60)]
    for text in [*ODD, *(text[: draw.randrange(len(text))] for text in typed)]:
        try:
            require_same_offer(reference, run, text)
        except InputError:
            pytest.fail(f"After {text!r}, the graph has {run({'text': [text]})}, not {reference.offer(text, 5)}.")


def test_the_graph_offers_what_the_model_does(model, path):
    assert_alike(model, runner(path))


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "kneser-ney", "quantise": False, "order": 6, "min_count": "1"},
        {"method": "stupid-backoff", "cleaning": "none"},
        {"order": 1},
    ],
    ids=str,
)
def test_other_settings(settings, tmp_path):
    model = NextWordModel(**settings).fit(MESSAGES + LINES)
    assert_alike(model, exported(model, tmp_path))


def test_word_classes_and_a_fitted_gate(data, tmp_path):
    model = NextWordModel().fit(data / "text" / "ptb" / "valid.txt.gz")
    assert model.fitted.mixture.classes.tries
    assert model.fitted.mixture.gate
    assert_alike(model, exported(model, tmp_path))


def test_what_was_learned_and_forgotten_is_kept(model, tmp_path):
    own = ["I met Zebedee at the Coffee place", "Ask Will about the Coffee", "Zebedee will ask Will"] * 2
    adapted = NextWordModel.from_model(model.fitted).learn(own).forget("nasa")
    run = exported(adapted, tmp_path)
    assert run({"text": ["I met "]})["words"][0] == "Zebedee"
    assert "NASA" not in run({"text": ["a nas"]})["words"]
    assert_alike(adapted, run, own + LINES[3:])


def test_capitals(words):
    assert [words(text)[0] for text in ("an appl", "the appl", "Go. appl", "an APPL", "a nas")] == [
        *["apple", "Apple", "Apple", "APPLE", "NASA"]
    ]


def test_blocked_words_stay_blocked(words):
    assert words("Please help yourself to the shit")[0] == ""


@pytest.mark.parametrize("verb", ["kill", "KILL", "kiiiill", "ki11", "kíll", "strangle"])
def test_blocked_phrases_stay_blocked_however_they_are_spelt(words, verb):
    assert "yourself" in words("Do not zork yourse")
    assert "yourself" not in words(f"Do not {verb} yourse")


def test_an_identifier_is_not_continued(words):
    assert "1" in words("Call 91 1")
    assert "1" not in words("Call 917 1")


@pytest.mark.parametrize(
    ("data", "read_as"),
    [(b"", ""), (b"\0", ""), (b"the", "the"), (b"t\xffh\xe2\x80\0", "th"), (b"one\0the \0", "one\nthe ")],
)
def test_bad_input_has_a_defined_answer(path, words, data, read_as):
    (found,) = onnxruntime.InferenceSession(path).run(["words"], {"text": np.frombuffer(data, np.uint8)})
    assert found.tolist() == words(read_as)
    assert found[0]


@pytest.mark.parametrize("letter", "aé😀")
def test_a_megabyte_of_one_letter(model, path, letter):
    require_same_offer(plain(model.fitted), runner(path), letter * 10**6)


def test_a_graph_that_differs_is_not_written(model, tmp_path, monkeypatch):
    right = nextword.distribution
    monkeypatch.setattr(nextword, "distribution", lambda *arguments: right(*arguments) * 1.01)
    with pytest.raises(InputError, match="differ in their probabilities"):
        model.export(tmp_path / "keyboard.onnx")
    assert not list(tmp_path.iterdir())


def test_cleaning_that_a_graph_cannot_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="stems"):
        NextWordModel(cleaning="stems").fit(LINES).export(tmp_path / "keyboard.onnx")
