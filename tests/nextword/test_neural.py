"""The network: it learns, it agrees with PyTorch, and a model that has one does all that any other does."""

import copy
import pickle
import sys
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

import lextally as lt
from lextally.io.modelfile import read_model
from lextally.nextword.adaptable import AdaptableModel
from lextally.nextword.model.network import Layer, RecurrentNetwork
from lextally.nextword.training import neural
from lextally.runtime.threads import use_threads

WINDOW = 96
TEXTS = ["", "bak ", "bak cak d", "zork bak cel zork bak ", "bak cak .\nbal ", "bak cel dim fak gak . " * 30]


@pytest.fixture(scope="module")
def torch(missing):
    if not find_spec("torch"):
        missing("the neural extra is not installed")
    import torch

    return torch


def random_network(symbols, width=16, units=32):
    random = np.random.default_rng(0)
    zeros = RecurrentNetwork.of_zeros(symbols, width, units)
    layers = [
        Layer.quantised(*(random.normal(0, 0.4, part.shape).astype(np.float32) for part in (weights, biases)))
        for weights, _, biases in (zeros.embeddings, zeros.gates, zeros.projection)
    ]
    return RecurrentNetwork(symbols, *layers)


@pytest.fixture(scope="module")
def untrained(full):
    """A model with a network of random weights, which needs no PyTorch."""
    mixture = full.mixture
    counts = np.where(mixture.classes.counts > 70, 5000, 1)  # The rarer words share symbols.
    network = random_network(neural.untrained_network(counts, mixture.classes.classes[0], None).symbols)
    assert 10 < network.size < len(full.lexicon)
    network.embeddings.biases[network.symbols[[mixture.start, mixture.unknown]]] = -1e4  # Neither ever comes.
    return replace(full, mixture=replace(mixture, method="neural", gate=None, network=network))


def echoes(count, seed):
    """The fifth word of each line is the partner of its first, which no trigram or cache can tell."""
    firsts = np.random.default_rng(seed).integers(8, size=count)
    return [f"open{first} and so on shut{first} {line // 50} {line % 50}" for line, first in enumerate(firsts)]


@pytest.fixture(scope="module")
def fit(torch):
    def briefly(lines, passes=1, **settings):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(neural, "_MOST_PASSES", passes)
            return lt.NextWordModel(method="neural", threads=1, **settings).fit(lines)

    return briefly


@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_network_learns_what_ngrams_cannot(fit, torch, monkeypatch, bfloat16):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": bfloat16})
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", not bfloat16)  # Its kernels need the real instructions.
    model = fit(echoes(2600, seed=0), passes=3, order=3, max_size="95KB")
    for first in range(8):
        best = model.suggest(f"open{first} and so on ")[0]
        assert (best.word, best.probability > 0.8) == (f"shut{first}", True)
    reason = model.explain("open3 and so on shut3").texts[0].tokens[4]
    assert reason.sources["network"] > 0.9
    assert 80_000 < model.model_.size_bytes <= 95_000  # Unpruned, it is larger.


def test_training_repeats_adds_up_and_leaves_pytorch_as_it_was(fit, torch, lines, saved, distribution):
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    model = fit(lines)
    assert saved(model) == saved(fit(lines))
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)
    assert distribution(model.model_, "bak cak ").sum() == pytest.approx(1, abs=1e-9)


@contextmanager
def default_float64(torch):
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def small_fit():
    from lextally.nextword.training import lstm

    stream = np.arange(600) % 40
    with use_threads(1):
        return lstm.fit(stream, np.bincount(stream), 0, width=8, units=16, passes=1).embeddings.tolist()


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode", "float64", "default device", "autocast"])
def test_training_is_the_same_in_any_mode_of_the_caller_and_keeps_that_mode(torch, mode):
    def state():
        modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")
        return *modes, torch.get_default_dtype(), torch.get_default_device()

    others = {
        "float64": lambda: default_float64(torch),
        "default device": lambda: torch.device("meta"),
        "autocast": lambda: torch.autocast("cpu"),
    }
    expected = small_fit()
    with (others.get(mode) or getattr(torch, mode))():
        before = state()
        assert small_fit() == expected
        assert state() == before


def test_training_on_the_processor_touches_no_gpu(torch, monkeypatch):
    touched = []
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)  # As with a driver that is too old to use them.
    for name in "get_rng_state", "set_rng_state", "manual_seed", "manual_seed_all":
        monkeypatch.setattr(torch.cuda, name, lambda *_, name=name: touched.append(name))
    small_fit()
    assert not touched


def test_the_network_is_given_no_rare_code(fit, lines, saved):
    assert b"hunter2" not in saved(fit([*lines, "bak hunter2 cak"]))


def test_eight_bits_without_pytorch_agree_with_it(torch, monkeypatch):
    from lextally.nextword.training import lstm

    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # Every processor then trains the same network.
    random = np.random.default_rng(0)
    stream = np.cumsum(random.choice([1, 2, 5], 3000)) % 40
    stream[0] = 0
    with use_threads(1):
        model = lstm.fit(stream, np.bincount(stream), 0, width=16, units=32, passes=3)
    network = model.quantised(np.arange(40, dtype=np.uint16))
    with torch.no_grad():
        outputs, _ = model(model.embeddings[torch.tensor(stream[:60, None])], None)
        expected = torch.softmax(outputs[:, 0] @ model.embeddings.T + model.biases, dim=1).numpy()
    found = [network.predict(stream[:length], WINDOW) for length in range(1, 61)]
    assert expected.max(axis=1).mean() > 0.25  # It is far from uniform.
    assert np.array([masses / total for masses, total in found]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("adapted", [False, True])
@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_suggestions_are_the_top_of_a_distribution(untrained, distribution, text, adapted):
    model = untrained.learn("bak zork cak").forget("dak") if adapted else untrained
    probabilities, typed = distribution(model, text), model.suggester.read(text)
    assert probabilities.sum() == pytest.approx(1, abs=1e-9)
    words = [*model.lexicon.vocabulary.words, *model.learned.own.vocabulary.words, *typed.unknown_words]
    fitting = [
        (probability, word)
        for word, probability in zip(words, probabilities, strict=True)
        if word.startswith(typed.prefix) and word.isalpha() and not (adapted and word == "dak")
    ]
    found = model.ranker.top(typed, 5)
    assert [words[item.word] for item in found] == [word for _, word in sorted(fitting, reverse=True)[:5]]
    assert [item.probability for item in found] == pytest.approx([p for p, _ in sorted(fitting)[::-1][:5]])


def test_typing_a_long_text_takes_few_steps_for_each_word(monkeypatch):
    network, steps, step = random_network(np.arange(500, dtype=np.uint16)), [], RecurrentNetwork._step
    monkeypatch.setattr(RecurrentNetwork, "_step", lambda *arguments: steps.append(1) or step(*arguments))
    text = np.random.default_rng(0).integers(500, size=10 * WINDOW)
    typed = [network.predict(text[:length], WINDOW) for length in range(1, len(text) + 1)]
    assert len(steps) < 5 * len(text)
    assert np.array_equal(copy.copy(network).predict(text[-2 * WINDOW :], WINDOW).masses, typed[-1].masses)


def test_a_saved_model_works_without_pytorch(untrained, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    untrained.save(path := tmp_path / "model.lxt")
    expected = [untrained.suggest(text) for text in TEXTS]
    for model in (lt.load(path), pickle.loads(pickle.dumps(untrained))):
        assert [model.suggest(text) for text in TEXTS] == expected
    assert "the network" in lt.load(path).export(tmp_path / "model.arpa").left_out
    with pytest.raises(lt.InputError, match=r"neural extra .* pip install"):
        lt.NextWordModel(method="neural").fit(tmp_path / "never read.txt")


def test_a_damaged_network_is_refused(untrained, tmp_path):
    untrained.save(tmp_path / "model.lxt")
    stored = read_model(tmp_path / "model.lxt")
    damages = [{name: array[1:]} for name, array in stored.arrays.items() if name.startswith("network.")]
    damages.append({"network.symbols": stored.arrays["network.symbols"] + 1})
    damages.append({"network.gates.scales": stored.arrays["network.gates.scales"] * np.nan})
    assert len(damages) == 12
    for damage in damages:
        with pytest.raises(lt.InputError, match="damaged"):
            AdaptableModel.from_saved(replace(stored, arrays=stored.arrays | damage))


@pytest.mark.parametrize(
    ("count", "settings", "message"),
    [(500, {}, "at least 20,000 tokens"), (3000, {"order": 1}, "order=2"), (3000, {"max_size": "20KB"}, "too small")],
)
def test_what_cannot_work_is_refused_before_training(fit, lines, monkeypatch, count, settings, message):
    monkeypatch.setattr("lextally.nextword.training.lstm.fit", None)
    with pytest.raises(lt.InputError, match=message):
        fit(lines[:count], **settings)
