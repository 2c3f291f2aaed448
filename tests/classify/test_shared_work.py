"""What keeps the classifier quick, checked by what it does and never by a clock."""

import threading

import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import Inputs
from lextally.classify.training.base_learners import BaseLearner
from lextally.classify.training.blocks import JoinedBlocks, count_blocks
from lextally.classify.training.recipe import Recipe
from lextally.runtime.threads import thread_count, use_threads
from lextally.text.tokenizer import Tokenizer
from lextally.web.classifier import ClassifierService


@pytest.mark.parametrize("way", ["predict", "predict_proba", "predict_top", "familiarity", "file", "http"])
def test_every_way_to_predict_shares_its_rows_among_threads(way, ticket_model, monkeypatch, tmp_path):
    texts, batches, scores = [f"my parcel {number} is late" for number in range(5000)], [], TextClassifier.scores

    def noted(model, inputs, *tokens):
        batches.append((len(inputs), threading.current_thread() is threading.main_thread()))
        return scores(model, inputs, *tokens)

    monkeypatch.setattr(TextClassifier, "scores", noted)
    with use_threads(2):
        if way == "file":
            pl.DataFrame({"text": texts}).write_csv(tmp_path / "in.csv")
            ticket_model.predict_file(tmp_path / "in.csv", tmp_path / "out.csv")
        elif way == "http":
            ClassifierService(ticket_model.model_).predictions(texts)
        else:
            getattr(ticket_model, way)(texts)
    assert [batch for batch in batches if batch[0]] == [(2500, False), (2500, False)]


@pytest.mark.parametrize("weighting", ["tfidf", "counts"])
def test_joined_blocks_weigh_as_each_block_does(weighting):
    inputs = Inputs([["my parcel is late late", "", "a refund"], ["today", "again", ""]], [["web", "mail", "web"]])
    tokens = [Tokenizer()(texts) for texts in inputs.texts]
    blocks, counts = zip(*count_blocks(inputs, tokens, Recipe(length=True)), strict=True)
    scales = [np.random.default_rng(0).random(part.width, np.float32) for part in counts]
    apart = [block.weigh(part, weighting, scale) for block, part, scale in zip(blocks, counts, scales, strict=True)]
    joined = JoinedBlocks.of(blocks, counts).weigh(weighting, scales)
    np.testing.assert_array_equal(joined.to_dense(), np.hstack([part.to_dense() for part in apart]))


def test_a_lone_learner_gets_every_thread(monkeypatch):
    threads, solve = [], BaseLearner._solve
    monkeypatch.setattr(BaseLearner, "_solve", lambda *given: threads.append(thread_count()) or solve(*given))
    texts = [f"word{row % 50} other{row}" for row in range(500)]
    lt.Classifier("svm", holdout=0.2, threads=2).fit(texts, np.arange(500) % 5)
    assert threads == [2, 2]
