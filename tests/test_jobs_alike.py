"""The three kinds of model have one shape of result and one protocol."""

import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import lextally as lt
from lextally.api.models import KINDS
from lextally.samples import FOLDER

COMMON = ["metric", "score", "interval", "baseline", "rows", "method"]
# For each kind: its sample, and settings that change the model.
JOBS = {
    "classifier": ("tickets.csv", "label", ["--method", "svm", "--C", "0.3", "--clean", "stems", "--seed", "3"]),
    "relevance": ("ratings.csv", "grade", ["--method", "baseline", "--clean", "no-stems", "--seed", "3"]),
    "nextword": ("messages.txt", None, ["--order", "2", "--clean", "contractions", "--no-quantise"]),
}


def numbers(model, table):
    if isinstance(model, lt.NextWordModel):
        return model.score_samples(table["text"])
    return model.predict_proba(table) if isinstance(model, lt.Classifier) else model.decision_function(table)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_any_kind_reports_and_refits_alike(kind, cli, tmp_path):
    name, y, options = JOBS[kind]
    path, table = tmp_path / "model.lxt", lt.read(FOLDER / name)
    trained = cli("train", kind, FOLDER / name, "-o", path, "--json", *options).json
    held_out = trained["held_out"]
    assert list(held_out)[: len(COMMON)] == COMMON
    assert held_out["interval"][0] <= held_out["score"] <= held_out["interval"][1]
    assert 0 < held_out["rows"] <= trained["rows"] <= len(table)
    info = cli("info", path, "--json").json
    assert (info["rows"], info["held_out"]) == (trained["rows"], held_out)
    evaluation = cli("evaluate", path, FOLDER / name, "--json").json
    assert evaluation["rows"] >= trained["rows"]
    assert "baseline" in evaluation
    assert not {"top_3", "trained_rows"} & set(evaluation)

    loaded = lt.load(path)
    again = pickle.loads(pickle.dumps(clone(loaded).fit(X=table, y=y)))
    assert numbers(again, table) == pytest.approx(numbers(loaded, table), abs=1e-6)
    assert set(again.feature_names_in_) <= set(table.columns)
    assert again.score(table, y, sample_weight=np.full(len(table), 2.0)) == pytest.approx(again.score(table, y))
    assert loaded.held_out_.to_dict() == held_out
    for estimator in (loaded, again):
        assert getattr(estimator.held_out_, held_out["metric"]) == pytest.approx(held_out["score"])
        assert re.match("<table|<iframe", estimator.held_out_._repr_html_())


@pytest.mark.parametrize("kind", KINDS)
def test_a_released_model_opens_with_the_same_attributes(kind):
    loaded = pickle.loads(pickle.dumps(lt.load(Path(__file__).parent / "released" / "format-1" / f"{kind}.lxt")))
    remembered = loaded.model_.info()["held_out"]
    assert (loaded.held_out_ and loaded.held_out_.to_dict()) == remembered
    assert not hasattr(loaded.held_out_, "mistakes")


def test_a_tuned_model_has_the_score_of_its_tuning_and_refits_alike():
    table = lt.read(FOLDER / "tickets.csv")
    tuning = lt.tune(table, "label", {"ngrams": ["1", "1-2"]}, method="nb")
    assert tuning.model.held_out_.accuracy == tuning.model.held_out_.score == tuning.accuracy
    assert (clone(tuning.model).fit(table, "label").predict(table) == tuning.model.predict(table)).all()


@pytest.mark.parametrize("estimator", [lt.Classifier, lt.NextWordModel])
def test_a_dask_client_breaks_neither_clone_nor_pickle(estimator):
    from distributed import Client

    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=0, processes=False, set_as_default=False, **loopback) as client:
        model = estimator(scheduler=client)
        assert clone(model).scheduler is model.scheduler is client
        assert pickle.loads(pickle.dumps(model)).scheduler == client.scheduler.address


@pytest.mark.parametrize("name", [name for name in lt.__all__ if hasattr(getattr(lt, name), "get_params")])
def test_an_estimator_documents_every_parameter(name):
    estimator = getattr(lt, name)
    described = re.findall(r"\w+", estimator.__doc__)
    assert [parameter for parameter in inspect.signature(estimator).parameters if parameter not in described] == []


def test_an_error_names_the_parameter_in_python_and_the_flag_in_a_terminal(cli, tmp_path):
    with pytest.raises(lt.InputError, match=r"^sample is"):
        lt.read(FOLDER / "tickets.csv", sample=2)
    assert "--sample is" in cli("explore", FOLDER / "tickets.csv", "--sample", 2, code=2).err
