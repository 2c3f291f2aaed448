"""A next-word model as the metadata and arrays of a model file, and the checks that keep kernels inside them."""

from dataclasses import replace
from typing import Any

import numpy as np

from lextally.io.modelfile import SavedModel
from lextally.nextword.classes import WordClasses
from lextally.nextword.gate import Gate, closed_gate
from lextally.nextword.learned import MAX_TOKENS, ORDER, Learned
from lextally.nextword.lexicon import Lexicon
from lextally.nextword.mixture import Mixture
from lextally.nextword.network import load_network
from lextally.nextword.smoothing import METHODS
from lextally.nextword.trie import load_trie
from lextally.text.tokenizer import Tokenizer
from lextally.text.vocabulary import Vocabulary

_GATE_ARRAYS = ("inward", "hints", "outward")  # What a file calls the fields of a Gate.


def contents(mixture: Mixture, learned: Learned, about: dict[str, Any]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    meta = about | {
        "method": mixture.method,
        "tokenizer": learned.general.tokenizer.to_meta(),
        "classes": [trie.size for trie in mixture.classes.tries],
        "forgotten": sorted(learned.forgotten),
        "tuned_at": learned.tuned_at,
    }
    arrays = {"spellings": learned.general.spellings.data, **mixture.words.to_arrays("words")}
    arrays |= {"classes.of_words": mixture.classes.classes, "classes.counts": mixture.classes.counts}
    arrays |= {"learned.spellings": learned.own.spellings.data, "learned.stream": learned.stream}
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


def restore(saved: SavedModel) -> tuple[Mixture, Learned, dict[str, Any]]:
    meta = saved.meta
    lexicon = _lexicon(saved, "spellings", Tokenizer.from_meta(meta["tokenizer"]))
    start, end, unknown = lexicon.marks
    saved.require(min(lexicon.marks) >= 0 and meta["method"] in METHODS, "its marks or its method")
    mixture = Mixture(
        method=meta["method"],
        start=start,
        unknown=unknown,
        words=load_trie(saved, "words", len(lexicon)),
        classes=_classes(saved, len(lexicon)),
        network=load_network(saved, len(lexicon)) if meta["method"] == "neural" else None,
    )
    saved.require(bool(mixture.classes.tries) or not mixture.network, "a network without word classes")
    lists, classes = mixture.general_columns, mixture.gate_classes
    own, stream = _lexicon(saved, "learned.spellings", lexicon.tokenizer), saved.array("learned.stream", np.int32)
    if len(stream):
        saved.require(0 <= stream.min() <= stream.max() < len(lexicon) + len(own), "a learned word that it lacks")
        lines = stream[-1] == end and np.array_equal(stream == start, np.roll(stream == end, 1))
        saved.require(lines and len(stream) <= 3 * MAX_TOKENS, "its learned lines")
    learned = Learned(
        general=lexicon,
        own=own,
        stream=stream,
        forgotten=frozenset(map(str, meta["forgotten"])),
        gate=_gate(saved, "learned.gate", lists + ORDER, classes),
        tuned_at=int(meta["tuned_at"]),
    )
    about = {"rows": int(meta["rows"]), "tokens": int(meta["tokens"]), "text": list(map(str, meta["text"]))}
    return replace(mixture, gate=_gate(saved, "gate", lists, classes)), learned, about
