"""A model and an index keep the constants that shape their answers, and using them imports no training code."""

import subprocess
import sys
from dataclasses import replace

import pytest

import lextally as lt
from lextally.io.modelfile import read_model, save_model
from lextally.relevance.model.constants import CURRENT
from lextally.samples import FOLDER

CATALOG = FOLDER / "catalog.csv"


def with_constants(source, target, **changes):
    saved = read_model(source)
    save_model(target, saved.kind, saved.meta | {"constants": saved.meta["constants"] | changes}, saved.arrays)
    return lt.load(target)


def ranking(model, catalog=CATALOG):
    return [(hit.id, hit.score, hit.ranking_score) for hit in model.rank("cofee maker for the ofice", catalog).hits]


@pytest.mark.parametrize(
    "name", ["spelling_discount", "measure_k1", "tfidf_scale", "search_k1", "stop_word_weight", "latent_dimensions"]
)
def test_answers_follow_the_constants_in_the_file(grader, grader_file, tmp_path, name):
    value = getattr(CURRENT, name)
    assert ranking(with_constants(grader_file, tmp_path / "same.lxt", **{name: value})) == ranking(grader)
    smaller = type(value)(value / 10)
    assert ranking(with_constants(grader_file, tmp_path / "other.lxt", **{name: smaller})) != ranking(grader)


def test_a_model_outlasts_a_change_of_the_constants(grader, ratings, tmp_path, monkeypatch):
    monkeypatch.setattr("lextally.relevance.training.featurizing.CURRENT", replace(CURRENT, tfidf_scale=1.0, depth=2))
    later = lt.RelevanceModel("query", ["title", "description"]).fit(ratings, "grade")
    later.save(tmp_path / "later.lxt")
    monkeypatch.undo()
    assert ranking(lt.load(tmp_path / "later.lxt")) == ranking(later) != ranking(grader)


def test_an_index_with_other_constants_ranks_as_its_catalogue_does(grader, grader_file, tmp_path):
    other = with_constants(grader_file, tmp_path / "other.lxt", search_k1=0.3, latent_dimensions=4)
    other.index(CATALOG).save(tmp_path / "other.lxi")
    assert ranking(grader, tmp_path / "other.lxi") == ranking(grader) != ranking(other, tmp_path / "other.lxi")


@pytest.mark.parametrize("change", [{"depth": -1}, {"depth": 1.5}, {"view_weights": {}}, {"colour": 1}])
def test_impossible_constants_are_refused(grader_file, tmp_path, change):
    with pytest.raises(lt.InputError, match="damaged"):
        with_constants(grader_file, tmp_path / "bad.lxt", **change)


def test_grading_and_searching_import_no_training_code(grader_file):
    program = (
        "import sys, lextally as lt; model = lt.load(sys.argv[1]); "
        "model.explain('tent', 'Tent'); model.rank('tent', sys.argv[2]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, grader_file, CATALOG], text=True).split()
    assert "lextally.relevance.search.catalog" in loaded
    training = {"lextally.relevance.training", "lextally.learn.boosting", "lextally.learn.ridge", "lightgbm"}
    assert not training & set(loaded)
