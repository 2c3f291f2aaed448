"""Store a next-word model as metadata and arrays, and check on opening that no kernel can read outside them."""

from dataclasses import replace
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.nextword.model.bits import FINE
from lextally.nextword.model.capitals import Capitals
from lextally.nextword.model.classes import WordClasses
from lextally.nextword.model.constants import NextWordConstants
from lextally.nextword.model.gate import Gate, closed_gate
from lextally.nextword.model.learned import MAX_TOKENS, Learned
from lextally.nextword.model.lexicon import Lexicon
from lextally.nextword.model.mixture import METHODS, Mixture
from lextally.nextword.model.network import load_network
from lextally.nextword.model.trie import Trie, load_trie
from lextally.text.cleaning import Cleaning
from lextally.text.tokenizer import Tokenizer
from lextally.text.vocabulary import Vocabulary

_GATE_ARRAYS = ("inward", "hints", "outward")  # A file has these names for the fields of a Gate.


def contents(
    mixture: Mixture, learned: Learned, capitals: Capitals, about: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    meta = about | {
        "method": mixture.method,
        "tokenizer": learned.general.tokenizer.to_meta(),
        "classes": [trie.size for trie in mixture.classes.tries],
        "forgotten": sorted(learned.forgotten),
        "tuned_at": learned.tuned_at,
        "sentence_capitals": capitals.sentences,
        "constants": mixture.constants._asdict(),
    }
    arrays = {"spellings": learned.general.spellings.data, **mixture.words.to_arrays("words")}
    arrays |= {"classes.of_words": mixture.classes.classes, "classes.counts": mixture.classes.counts}
    arrays |= {"learned.spellings": learned.own.spellings.data, "learned.stream": learned.stream}
    arrays["learned.cases"] = learned.cases
    if len(capitals.exceptions):
        arrays["capitals"] = capitals.exceptions
    for row, trie in enumerate(mixture.classes.tries):
        arrays |= trie.to_arrays(f"classes.{row}")
    if mixture.network:
        arrays |= mixture.network.to_arrays()
    for name, gate in [("gate", mixture.gate), ("learned.gate", learned.gate)]:
        if gate:
            arrays |= {f"{name}.{part}": array for part, array in zip(_GATE_ARRAYS, gate, strict=True)}
    return meta, arrays


def _lexicon(saved: SavedModel, name: str, tokenizer: Tokenizer) -> Lexicon:
    lexicon = Lexicon(tokenizer, Vocabulary.from_bytes(saved.array(name, np.uint8)))
    lexicon.spellings.data.tobytes().decode()
    saved.require(np.all(np.diff(lexicon.spellings.bounds) > 1), f"an empty word in {name}")
    return lexicon


def _gate(saved: SavedModel, name: str, lists: int, classes: int) -> Gate | None:
    if not saved.has(f"{name}.inward"):
        return None
    gate = Gate(*(saved.array(f"{name}.{part}", np.float32, 2) for part in _GATE_ARRAYS))
    for part, closed in zip(gate, closed_gate(lists, classes, gate.input_weights.shape[1]), strict=True):
        saved.require(part.shape == closed.shape and np.all(np.abs(part) < 1e6), f"its {name}")
    return gate


def _classes(saved: SavedModel, size: int) -> WordClasses:
    sizes = saved.meta["classes"]
    classes, counts = saved.array("classes.of_words", np.uint16, 2), saved.array("classes.counts", np.uint8)
    saved.require(
        classes.shape == (len(sizes), size) and len(counts) == (size if sizes else 0), "the size of its classes"
    )
    saved.require(np.all(classes.max(axis=1) < sizes), "a word of no class")
    return WordClasses(classes, counts, tuple(load_trie(saved, f"classes.{row}", n) for row, n in enumerate(sizes)))


def _tokenizer(meta: dict[str, Any]) -> Tokenizer:
    """A file without settings is older than the step `identifiers`. It gets that step, unless it asked for none."""
    tokenizer = Tokenizer.from_meta(meta["tokenizer"])
    if "settings" in meta or not tokenizer.steps:
        return tokenizer
    return replace(tokenizer, steps=Cleaning("identifiers").steps_over(tokenizer.steps))


def _learned(saved: SavedModel, lexicon: Lexicon, gate: Gate | None) -> Learned:
    start, end, _ = lexicon.marks
    own, stream = _lexicon(saved, "learned.spellings", lexicon.tokenizer), saved.array("learned.stream", np.int32)
    if len(stream):
        saved.require(0 <= stream.min() <= stream.max() < len(lexicon) + len(own), "a learned word that it lacks")
        lines = stream[-1] == end and np.array_equal(stream == start, np.roll(stream == end, 1))
        saved.require(lines and len(stream) <= 3 * MAX_TOKENS, "its learned lines")
    cases = saved.array("learned.cases", np.int8) if saved.has("learned.cases") else np.zeros(len(stream), np.int8)
    saved.require(len(cases) == len(stream), "the capitals of its learned lines")
    forgotten = frozenset(map(str, saved.meta["forgotten"]))
    return Learned(lexicon, own, stream, cases, forgotten, gate=gate, tuned_at=int(saved.meta["tuned_at"]))


def _about(meta: dict[str, Any], words: Trie) -> dict[str, Any]:
    evident = {"order": words.order, "method": meta["method"], "quantise": words.layout.precision != FINE}
    return {
        "rows": int(meta["rows"]),
        "tokens": int(meta["tokens"]),
        "text": list(map(str, meta["text"])),
        "settings": dict(meta.get("settings", evident)),
        "held_out": dict(meta["held_out"]) if meta.get("held_out") else None,
        "codes_masked": bool(meta.get("codes_masked")),
        "commonest": list(map(int, meta.get("commonest", ()))),
    }


def restore(saved: SavedModel) -> tuple[Mixture, Learned, Capitals, dict[str, Any]]:
    """Give the four parts of a WordModel, which `contents` takes."""
    meta = saved.meta
    lexicon = _lexicon(saved, "spellings", _tokenizer(meta))
    start, _, unknown = lexicon.marks
    saved.require(min(lexicon.marks) >= 0 and meta["method"] in METHODS, "its marks or its method")
    mixture = Mixture(
        method=meta["method"],
        start=start,
        unknown=unknown,
        words=load_trie(saved, "words", len(lexicon)),
        classes=_classes(saved, len(lexicon)),
        network=load_network(saved, len(lexicon)) if meta["method"] == "neural" else None,
        constants=NextWordConstants.from_saved(saved),
    )
    saved.require(bool(mixture.classes.tries) or not mixture.network, "a network without word classes")
    lists, classes = mixture.trained_lists, mixture.gate_classes
    all_lists = lists + len(mixture.constants.learned_backoffs)
    learned = _learned(saved, lexicon, _gate(saved, "learned.gate", all_lists, classes))
    if "identifiers" in lexicon.tokenizer.steps and not meta.get("codes_masked"):
        learned = learned.withholding_codes(mixture.words)
    mixture = replace(mixture, gate=_gate(saved, "gate", lists, classes))
    exceptions = saved.array("capitals", np.int64) if saved.has("capitals") else np.zeros(0, np.int64)
    return mixture, learned, Capitals(bool(meta.get("sentence_capitals")), exceptions), _about(meta, mixture.words)
