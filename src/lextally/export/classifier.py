"""Export a classifier: its scores, then its probabilities, answers and familiarity."""

import random
import unicodedata
from pathlib import Path

import numpy as np

from lextally.classify.model.blocks import CATEGORY
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import Inputs
from lextally.classify.model.decision import Decision
from lextally.classify.model.familiarity import Familiarity
from lextally.export.graph import Graph, Value, concatenate, exp, log, maximum, minimum, where
from lextally.export.lookup import lookup
from lextally.export.scores import Field, score
from lextally.export.tokens import keys
from lextally.export.writing import OnnxExport, Run, require_same, write_checked
from lextally.learn.probabilities import LEADERS, Calibration, CrowdCalibration
from lextally.runtime.errors import InputError, option
from lextally.text.scanning import LINK_MARKS
from lextally.text.tokens import END, START

TOLERANCE = 1e-4
_OUTPUTS = ("probabilities", "label", "chosen", "familiarity")
_PLACEHOLDERS = (START, END, *LINK_MARKS.values(), "<identifier>", "<number>")
_CHECKED_ROWS = 200
_ODD_TEXTS = ("", " ?! ", "qzxjv", "It’s C++ - 42", "ΟΔΟΣ İz Ａﬁn", "中文 น้ำ 👍🏽🇩🇪")


def input_names(model: TextClassifier) -> list[str]:
    return model.columns.names if len(model.columns.names) > 1 else ["text"]


def export_classifier(model: TextClassifier, path: str | Path) -> OnnxExport:
    if model.has_vectors:
        raise InputError(
            "An ONNX graph cannot hold this model's encoder or vectors. Train it again with "
            f"{option('distil', True)}, which teaches a model that needs neither."
        )
    if taken := [name for name in input_names(model) if name in _OUTPUTS]:
        raise InputError(f"The column {taken[0]!r} has the name of an output of the graph. Rename it and train again.")
    metadata = {"kind": model.kind, "classes": model.classes}
    left_out = [] if model.familiarity else ["familiarity, which this model does not measure"]
    return write_checked(_build(model), path, metadata, lambda run: _check(model, run), left_out)


def _build(model: TextClassifier) -> Graph:
    graph, shape = Graph(), ("texts", len(model.classes))
    inputs, texts = [graph.input(name) for name in input_names(model)], len(model.columns.text)
    fields = [Field.of(text, model) for text in inputs[:texts]]
    scores, unknown = score(model, fields, inputs[texts:])
    probabilities = where(unknown, model.priors, _probabilities(model.decision, scores, len(model.classes)))
    graph.output("probabilities", probabilities.astype(np.float32), shape)
    if (thresholds := model.decision.thresholds) is not None:
        graph.output("chosen", probabilities >= thresholds, shape)
    else:
        thresholds = model.decision.class_thresholds
        best = (probabilities if thresholds is None else probabilities / thresholds).argmax(axis=1)
        graph.output("label", graph.constant(np.array(model.classes, object))[best], ["texts"])
    if model.familiarity:
        graph.output("familiarity", _familiarity(model.familiarity, fields, probabilities), ["texts"])
    return graph


def _probabilities(decision: Decision, scores: Value, classes: int) -> Value:
    scores = scores.astype(np.float64)
    if decision.multi_label:
        return 1 / (1 + exp(-scores))
    if isinstance(calibration := decision.calibration, CrowdCalibration):
        odds = exp(-_crowd_penalties(calibration, scores, classes))
    else:
        odds = exp(-_margin_penalties(calibration, scores, classes))
    return odds / odds.sum(axis=1, keepdims=True)


def _leaders(scores: Value, count: int) -> Value:
    return scores.graph.op("TopK", scores, [count], dtype=(scores.dtype, np.int64))[0]


def _margin_penalties(calibration: Calibration, scores: Value, classes: int) -> Value:
    leaders = _leaders(scores, min(classes, 2))
    best = leaders[:, :1]
    gaps = best - scores
    margin = minimum(best - leaders[:, -1:], gaps)  # The best class has no penalty.
    bent_margin, bent_gaps = log(1 + margin / calibration.knee), log(1 + gaps / calibration.knee)
    a, b, c, d = calibration.factors
    return (a - c) * margin + (b - d) * bent_margin + c * gaps + d * bent_gaps


def _crowd_penalties(calibration: CrowdCalibration, scores: Value, classes: int) -> Value:
    leaders = _leaders(scores, min(classes, LEADERS))
    best = leaders[:, :1]
    gaps = best - scores
    shares = minimum(gaps / maximum(best - scores.mean(axis=1, keepdims=True), 1e-6), 1)
    above = scores * 0
    for rank in range(min(classes, LEADERS) - 1):
        above += (leaders[:, rank : rank + 1] > scores).astype(np.float64)
    ranks = where(scores > leaders[:, -1:], above + 1, LEADERS)
    squares = shares * shares
    a, b, c, d = calibration.crowd_factors
    return a * gaps + b * shares + c * squares * squares + d * log(ranks)


def _familiarity(measure: Familiarity, fields: list[Field], probabilities: Value) -> Value:
    # Placeholders are not words, and an IDF of 0 leaves them out.
    words = np.append((keys(_PLACEHOLDERS).view(np.uint64) >> 32).astype(np.int64), measure.words)
    idfs = np.append(np.zeros(len(_PLACEHOLDERS), np.int64), measure.idfs)
    words, firsts = np.unique(words, return_index=True)
    hashes = concatenate([field.hashes for field in fields]).astype(np.uint64)
    found = lookup(words, idfs[firsts], idfs[-1], (hashes >> 32).astype(np.int64))
    sums = lengths = probabilities.graph.constant(0)
    for field in fields:
        size = field.hashes.size
        own, found = found[:size] * field.tokens.has_letter.astype(np.int64), found[size:]
        sums, lengths = sums + field.totals(own * own), lengths + field.totals(own > 0)
    means = where(lengths > 0, sums.astype(np.float64) / maximum(lengths, 1).astype(np.float64), idfs[-1] ** 2)
    typicality = measure.confidence_weight * probabilities.max(axis=1) - means / (measure.idf_steps**2 * measure.spread)
    reached = (typicality.astype(np.float32)[:, None] >= measure.quantiles).astype(np.float32)
    return (reached.sum(axis=1) + 1) / (len(measure.quantiles) + 1)


def _sample(model: TextClassifier) -> Inputs:
    """Make rows of the model's own features, as it keeps no texts."""
    rng, columns = random.Random(0), model.columns
    cells = [list(_ODD_TEXTS) for _ in columns.names]
    for block in model.blocks:
        if block.features.width and (block.is_text or block.kind == CATEGORY):
            drawn = rng.choices(range(block.features.width), k=5 * _CHECKED_ROWS)
            names = block.features.names(np.array(drawn))
            if block.is_text:
                cells[block.column] += [name.replace(START, "").replace(END, "") for name in names]
            else:
                cells[len(columns.text) + block.column] += [name.removeprefix("=") for name in names]
    texts = [
        [*_ODD_TEXTS, *(" ".join(rng.choices(parts, k=rng.randint(1, 12))) for _ in range(_CHECKED_ROWS))]
        for parts in cells[: len(columns.text)]
    ]
    categories = [rng.choices(names, k=len(texts[0])) for names in cells[len(texts) :]]
    rows = [[unicodedata.normalize("NFC", cell) for cell in column] for column in texts + categories]
    return Inputs(rows[: len(texts)], rows[len(texts) :])


def _check(model: TextClassifier, run: Run) -> None:
    inputs = _sample(model)
    found = run(dict(zip(input_names(model), [*inputs.texts, *inputs.categories], strict=True)))
    answers = model.answer(inputs)
    require_same(abs(found["probabilities"] - answers.probabilities) <= TOLERANCE, "probabilities")

    # Rounding may tip an answer or a rank that is on the very edge, so either side of the edge will do.
    if model.decision.multi_label:
        on_edge = abs(answers.probabilities - model.decision.thresholds) <= TOLERANCE
        require_same((found["chosen"] == answers.chosen) | on_edge, "labels")
    else:
        chosen = np.array([model.classes.index(name) for name in found["label"]])
        favoured = answers.probabilities + 2 * TOLERANCE * (np.arange(len(model.classes)) == chosen[:, None])
        require_same(model.decision.answer(favoured).chosen == chosen, "labels")
    if measure := model.familiarity:
        rarity, room = measure.mean_squared_idf(model.tokenise(inputs)), 10 * TOLERANCE * measure.spread
        low, high = (measure(rarity + change, answers.probabilities) for change in (room, -room))
        require_same(abs(found["familiarity"] - found["familiarity"].clip(low, high)) <= TOLERANCE, "familiarity")
