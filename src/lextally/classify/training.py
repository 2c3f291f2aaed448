"""Training: score the members on held-out rows, blend them, then refit on all rows and add their tables up."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lextally.classify.blending import Blend, cross_fitted
from lextally.classify.design import Design, Fold
from lextally.classify.evaluation import Evaluation, Tally
from lextally.classify.examples import Columns, Examples, Labels, check_classes, class_weights
from lextally.classify.holding import MOST_HELD_SCORES, choose_folds, draws
from lextally.classify.members import Member, members_for
from lextally.classify.model import Answers, TextClassifier
from lextally.classify.recipe import Recipe
from lextally.classify.shrinking import Rounding, shrink, size_of, with_weights
from lextally.io.table import Table
from lextally.learn.embedding import Embedding
from lextally.learn.folds import ALWAYS_TRAINED, Validation
from lextally.learn.linear import linear_scores
from lextally.learn.matrix import Matrix
from lextally.runtime.errors import InputError
from lextally.runtime.memory import check_fits, memory_budget
from lextally.runtime.notices import progress
from lextally.runtime.threads import map_threads
from lextally.text.tokenizer import Tokenizer

MOST_FINGERPRINTS = 200_000
_CURVE = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)


@dataclass(frozen=True, eq=False)
class Trained:
    model: TextClassifier
    held: np.ndarray  # The rows, among the examples, that were scored without being learned from.
    answers: Answers
    evaluation: Evaluation | None


def lowest_hashes(hashes: np.ndarray) -> np.ndarray:
    """One more than a model keeps, as the first one left out tells what share of all hashes the others cover."""
    ordered = np.sort(hashes)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]][: MOST_FINGERPRINTS + 1]


def train(
    examples: Examples,
    recipe: Recipe,
    validation: Validation,
    table: Table | None = None,
    *,
    embedding: Embedding | None = None,
    every_row: bool = False,
    report: bool = False,
    memory: str | int | None = None,
) -> Trained:
    """`table` has the columns that `validation` names. `every_row` holds each row out once, however many there are."""
    labels = examples.labels
    check_classes(examples.columns, labels.classes, labels.sizes(), len(labels), examples.total)
    if embedding is not None and recipe.method in ("nb", "nbsvm"):
        raise InputError(f"Method {recipe.method} counts words and cannot use vectors. Use auto, svm or logistic.")
    if recipe.class_weight is not None:
        factors = class_weights(labels.classes, labels.sizes(labels.weights), recipe.class_weight)
        weights = labels.weights * np.append(factors, 1)[labels.strata()]
        examples = replace(examples, labels=replace(labels, weights=weights))
    design = Design.of(examples, recipe).trimmed()
    if (needed := memory_needed(design)) > 200e6 or memory is not None:
        check_fits(needed, memory_budget(memory), "Training", "use --method nb, which streams, or --sample")
    if embedding is not None:
        texts = examples.inputs.joined()
        embedding = embedding.fit(texts)
        design = replace(design, embedded=Matrix.from_dense(embedding(texts)))
    if table is not None and (validation.group or validation.latest):
        table = table.take(examples.kept)
    run = Run(design, examples.columns, examples.tokenizer, examples.hashes, validation, embedding)
    return run.train(lowest_hashes(examples.hashes), table, every_row, examples if report else None)


def memory_needed(design: Design) -> float:
    classes = len(design.labels.classes)
    held = min(design.rows * classes, MOST_HELD_SCORES)
    jointly = not design.multi_label and any(member.learner == "logistic" for member in members_for(design))
    return 24 * design.entries + (16 * design.width + (18 if jointly else 1) * design.rows) * classes + 40 * held


@dataclass(frozen=True, eq=False)
class Run:
    design: Design
    columns: Columns
    tokenizer: Tokenizer
    hashes: np.ndarray
    validation: Validation
    embedding: Embedding | None = None

    def train(
        self,
        fingerprints: np.ndarray,
        table: Table | None = None,
        every_row: bool = False,
        report: Examples | None = None,
    ) -> Trained:
        """With `report`, the evaluation also quotes mistakes from those examples, and has a learning curve."""
        design, recipe, members = self.design, self.design.recipe, members_for(self.design)
        folds, quick = choose_folds(design, self.hashes, self.validation, table, every_row)
        held = folds != ALWAYS_TRAINED
        labels = design.labels.take(held)
        everything = Fold(design, held if quick else np.zeros_like(held), lenient=quick)
        everything.check_vocabulary()
        parts = [] if quick else [Fold(design, folds == number) for number in np.unique(folds[held])]
        with progress("Training", (len(parts) + 1) * len(members)) as advance:
            if quick:
                scores, weights = members[0].score_then_finish(everything)
                scores = scores[None]
            else:
                scores, curve = self._cross_validate(members, parts, held, report is not None, advance)
            blend = Blend.fit(scores, labels, design.multi_label)
            weights = blend.fold_into(weights if quick else _blended_table(members, everything, blend, advance))
        if quick:
            curve = _learning_curve(members[0], Fold(design, held)) if report else []
        about = {"method": recipe.method, "rows": design.rows, "ngrams": list(recipe.ngrams), "learning_curve": curve}
        names = [name for member in members for name in member.names()]
        about["members"] = {name: round(factor, 3) for name, factor in zip(names, blend.factors.tolist(), strict=True)}
        whole = self._model(everything, weights, blend, fingerprints, about)
        model = whole if quick else with_weights(whole, weights, everything.known)
        errors = None
        if recipe.max_size is not None and size_of(model) + 1000 > recipe.max_size:
            model, coarseness = shrink(whole, Rounding(everything, weights), recipe.max_size)
            # Shrinking changes the scores, so each fold's model is shrunk alike, then scored and calibrated afresh.
            if parts:
                shrunk = _gather([_shrunk_scores(members, fold, blend, coarseness) for fold in parts], parts, held)[0]
                errors = ((shrunk - blend.scores(scores)) / blend.gains).astype(np.float32)
                blend = Blend.fit(scores, labels, design.multi_label, errors)
                model = replace(model, decision=blend.decision)
        return self._scored(model, scores, errors, blend, labels, held, report)

    def _cross_validate(
        self, members: list[Member], parts: list[Fold], held: np.ndarray, curve: bool, advance: Any
    ) -> tuple[np.ndarray, list[list[float]]]:
        def score(task: tuple[Member, Fold] | None) -> Any:
            if task is None:
                auto = self.design.recipe.method == "auto"
                wanted = parts and (auto or curve) and not self.design.multi_label
                return _learning_curve(Member("svm", "words", (1,)) if auto else members[0], parts[0]) if wanted else []
            scores = task[0].score(task[1])
            advance(1)
            return scores

        *scores, points = map_threads(score, [*((member, fold) for member in members for fold in parts), None])
        if not parts:
            return np.zeros((sum(len(m.values) for m in members), 0, len(self.design.labels.classes))), []
        return _gather([np.concatenate(scores[at :: len(parts)]) for at in range(len(parts))], parts, held), points

    def _model(
        self, fold: Fold, weights: np.ndarray, blend: Blend, fingerprints: np.ndarray, about: dict[str, Any]
    ) -> TextClassifier:
        design, labels = self.design, self.design.labels
        sizes = labels.sizes(labels.weights) + (design.summed.sizes if design.summed else 0)
        capped = len(fingerprints) > MOST_FINGERPRINTS
        return TextClassifier(
            self.columns,
            self.tokenizer,
            str(design.recipe.weighting),
            [replace(block, scale=scale) for block, scale in zip(design.blocks, fold.scales, strict=True)],
            self.embedding,
            weights,
            labels.classes,
            sizes / (labels.weights.sum() if design.multi_label else sizes.sum()),
            blend.decision,
            fingerprints[:MOST_FINGERPRINTS],
            float(fingerprints[-1]) / 2.0**64 if capped else 1.0,
            about=about,
        )

    def _scored(
        self,
        model: TextClassifier,
        scores: np.ndarray,
        errors: np.ndarray | None,
        blend: Blend,
        labels: Labels,
        held: np.ndarray,
        report: Examples | None,
    ) -> Trained:
        multi_label = self.design.multi_label
        if len(scores) > 1 or multi_label:
            halves = draws(self.hashes[held], self.validation.seed + 2) < 0.5
            probabilities, thresholds = cross_fitted(scores, labels, halves, multi_label, errors)
        else:  # Calibration alone cannot change which class wins.
            probabilities = blend.decision.probabilities(scores[0] if errors is None else scores[0] + errors)
        answers = Answers.of(probabilities, thresholds if multi_label else None, np.zeros(len(labels), bool))
        if not len(labels):
            return Trained(replace(model, about=model.about | {"held_out": None}), held, answers, None)
        tally = Tally.of(
            model, answers, labels, report and report.inputs.take(np.flatnonzero(held)), report and report.kept[held]
        )
        evaluation = tally.evaluation(model, held_out=True)
        return Trained(
            replace(model, about=model.about | {"held_out": evaluation.summary()}), held, answers, evaluation
        )


def _gather(scores: list[np.ndarray], parts: list[Fold], held: np.ndarray) -> np.ndarray:
    """Each fold's scores, put back in the order of the rows."""
    order = np.argsort(np.concatenate([np.flatnonzero(fold.held[held]) for fold in parts]))
    return np.concatenate(scores, axis=1)[:, order]


def _blended_table(members: list[Member], fold: Fold, blend: Blend, advance: Any = lambda amount: None) -> np.ndarray:
    factors = np.split(blend.factors, np.cumsum([len(member.values) for member in members])[:-1])
    used = [(member, share) for member, share in zip(members, factors, strict=True) if share.any()]

    def fit(task: tuple[Member, np.ndarray]) -> np.ndarray:
        table = task[0].weights(fold, task[1])
        advance(1)
        return table

    total = np.zeros((fold.design.width + 1, len(fold.design.labels.classes)), np.float32)
    for (member, _), table in zip(used, map_threads(fit, used), strict=True):
        total[fold.columns(member.view)] += table
    return total


def _shrunk_scores(members: list[Member], fold: Fold, blend: Blend, coarseness: float) -> np.ndarray:
    rounded = Rounding(fold, blend.fold_into(_blended_table(members, fold, blend))).at(coarseness)
    return linear_scores(fold.held_rows("all", rounded.keeps), rounded.table)[None]


def _learning_curve(member: Member, fold: Fold) -> list[list[float]]:
    """Training rows and held-out accuracy, as one learner is given ever more of the rows."""
    turns = np.random.default_rng(0).random(len(fold.weights))
    stages = [(member.values[0], weights) for share in _CURVE if (weights := fold.weights * (turns < share)).any()]
    if not fold.held.any() or not stages:
        return []
    right = member.score(fold, stages).argmax(axis=2) == fold.design.labels.codes[fold.held]
    return [
        [int(np.count_nonzero(stage[1])), round(float(row.mean()), 4)] for stage, row in zip(stages, right, strict=True)
    ]
