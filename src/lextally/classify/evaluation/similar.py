"""An explanation by example: the labelled rows that are most like a text."""

from dataclasses import dataclass

import numpy as np

from lextally.classify.evaluation.scoring import LabelledRows
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import Inputs
from lextally.classify.model.explanation import Explanation, explain
from lextally.learn.matrix import idf
from lextally.runtime.errors import InputError

_SHOWN_ROWS = 5


@dataclass(frozen=True)
class SimilarRow:
    row: int  # This counts from 0, among the rows that were read.
    place: str  # This says where a person finds the row in the file.
    text: str
    label: str
    similarity: float


@dataclass(frozen=True)
class ExplanationWithRows(Explanation):
    """The words behind one prediction, as in `Explanation`, and the rows that are most like the text.

    Attributes
    ----------
    similar_rows : list of SimilarRow
        Up to five rows, the most similar first, each with its `place`, `text`, `label` and `similarity` from 0 to 1.
    """

    similar_rows: list[SimilarRow]


def explain_with_rows(
    model: TextClassifier, inputs: Inputs, label: str | None, data: LabelledRows
) -> ExplanationWithRows:
    """Explain one row as `explain` does, and add the most similar rows. Copies with one label are listed once."""
    explanation = explain(model, inputs, label)
    if not data.answered.any():
        raise InputError("No row of the data has a label. Give the rows that the model was trained on.")
    similarities = _similarities(model, inputs, data.inputs) * data.answered
    found: dict[tuple[str, str], SimilarRow] = {}
    for row in np.argsort(-similarities, kind="stable").tolist():
        if not similarities[row] or len(found) == _SHOWN_ROWS:
            break
        text, name = data.inputs.row(row).joined()[0], data.names[row]
        place = f"row {row + 1}" if data.table is None else data.table.row_name(row)
        found.setdefault((text, name), SimilarRow(row, place, text, name, round(float(similarities[row]), 4)))
    return ExplanationWithRows(**vars(explanation), similar_rows=list(found.values()))


def _similarities(model: TextClassifier, one: Inputs, rows: Inputs) -> np.ndarray:
    """Average the cosines of one row with the others over the model's blocks of words and characters."""
    one_tokens, tokens, cosines = model.tokenise(one), model.tokenise(rows), []
    for block in model.blocks:
        if block.is_text and len((own := block.features.count(block.source(one, one_tokens))).indices):
            # The IDF comes from these rows, since a model of raw counts has none.
            counts = block.features.count(block.source(rows, tokens))
            scale = idf(counts.document_frequency(), len(rows))
            vector = block.weigh(own, "tfidf", scale).to_dense()[0]
            cosines.append(block.weigh(counts, "tfidf", scale).to_scipy() @ vector)
    return np.mean(cosines, axis=0) if cosines else np.zeros(len(rows))
