"""A next-word model as one graph: read the text, add up the distribution, and spell the likeliest words that fit."""

from functools import partial
from pathlib import Path

import numpy as np

from lextally.export.graph import Graph, concatenate, where
from lextally.export.nextword.blocking import without_blocked
from lextally.export.nextword.checking import check
from lextally.export.nextword.distribution import distribution
from lextally.export.nextword.prefixes import completions
from lextally.export.nextword.reading import UNMARKED_STEPS, read
from lextally.export.nextword.spelling import spell
from lextally.export.writing import OnnxExport, write_checked
from lextally.nextword.model.word_model import WordModel
from lextally.runtime.errors import InputError, option

SUGGESTIONS = 5


def build(model: WordModel) -> Graph:
    if model.mixture.network:
        raise InputError(
            f"An ONNX graph cannot hold the neural method. Train the model again without {option('method')}."
        )
    graph, learned, blocklist = Graph(), model.learned, model.lexicon.blocklist
    words = [*model.lexicon.vocabulary.words, *learned.own.vocabulary.words]
    offered = {number: words[number] for number in np.flatnonzero(learned.allowed).tolist()}
    offered = {number: word for number, word in offered.items() if not blocklist.blocks(word)}

    reading = read(graph.input("text"), model, words)
    probabilities = without_blocked(distribution(reading.ids, model.predictor, len(words)), reading, blocklist, words)
    fitting = completions(reading.prefix, offered)
    # Where too few words fit, the spare places go to the unknown word, which is spelt as an empty string.
    scores = concatenate([probabilities.take(fitting), [0] * SUGGESTIONS])
    best, places = graph.op("TopK", scores, [SUGGESTIONS], dtype=(np.float32, np.int64))
    chosen = concatenate([fitting, [0] * SUGGESTIONS])[places].astype(np.int64)
    chosen = where(best > 0, chosen, model.mixture.unknown)
    graph.output("words", spell(chosen, reading, model, list(offered)), [SUGGESTIONS])
    graph.output("probabilities", best, [SUGGESTIONS])
    graph.output("replaces", reading.written.size.reshape(1), [1])
    return graph


def export_nextword(model: WordModel, path: str | Path) -> OnnxExport:
    left_out = [
        "the mending of typos",
        "suggestions of several words, such as phrases, compounds and elisions",
        "suggestions of words that only the typed text has",
    ]
    if set(UNMARKED_STEPS) & set(model.lexicon.tokenizer.steps):
        left_out.append("the marks for links and identifiers in the typed text")
    return write_checked(build(model), path, {"kind": model.kind}, partial(check, model), left_out)
