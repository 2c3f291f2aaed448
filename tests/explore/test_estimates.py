"""Each figure that explore estimates, against fresh or planted rows, over several draws."""

import numpy as np
import polars as pl
import pytest

import lextally as lt
from benchmarks.label_errors import flip_labels
from lextally.explore.checks.drift import EXPECTED_SHARE

SEEDS = range(5)


@pytest.fixture(scope="module", params=["exams", "jobs"])
def rows(request, data):
    return lt.read(data / "classify" / request.param / "train.csv.gz").unique("text", maintain_order=True)


def draw(rows, seed, size=400):
    """Rows to explore, and as many fresh ones."""
    drawn = rows.sample(2 * size, shuffle=True, seed=seed)
    return drawn[:size], drawn[size:]


def test_fresh_rows_are_unfamiliar_as_often_as_the_page_says(rows):
    drifts = [lt.Profile(data["text"], test=fresh["text"]).test_drift for data, fresh in (draw(rows, s) for s in SEEDS)]
    assert np.mean([len(d.unfamiliar_rows) / d.rows for d in drifts]) == pytest.approx(EXPECTED_SHARE, abs=0.015)
    assert not any(drift.drifted for drift in drifts)


@pytest.mark.parametrize("purity", [0.85, 0.95])
def test_a_leak_is_as_accurate_as_it_was_planted(rows, purity):
    gaps = []
    for seed in SEEDS:
        data, random = draw(rows, seed)[0], np.random.default_rng(seed)
        labels = data["label"].to_numpy()
        queues = np.where(random.random(len(data)) < purity, labels, random.permutation(labels))
        profile = lt.Profile(data.with_columns(queue=pl.Series(queues.tolist()), noise=random.random(len(data))))
        (leak,) = profile.leaks
        commonest, chance = (share := rows["label"].unique_counts() / len(rows)).max(), (share**2).sum()
        gaps.append([leak.accuracy - (purity + (1 - purity) * chance), leak.baseline - commonest])
    assert np.mean(gaps, axis=0) == pytest.approx([0, 0], abs=0.025)


def test_the_agreement_with_labels_is_no_higher_than_a_classifier_gets_on_fresh_rows(rows):
    gaps = []
    for seed in SEEDS:
        data, fresh = draw(rows, seed)
        gaps.append(lt.Profile(data).label_check.accuracy - lt.Classifier().fit(data).score(fresh))
    assert -0.05 < np.mean(gaps) < 0.015


def test_planted_wrong_labels_are_far_likelier_to_be_suspects_than_the_others(rows):
    suspected, planted = [], []
    for seed in SEEDS:
        data = draw(rows, seed)[0]
        labels, flipped = flip_labels(data["label"].to_list(), seed)
        suspects = lt.Profile(data["text"], label=labels).suspect_labels
        suspected += np.isin(np.arange(len(data)), [suspect.row for suspect in suspects]).tolist()
        planted += flipped.tolist()
    suspected, planted = np.array(suspected), np.array(planted)
    assert suspected[planted].mean() > 0.5
    assert suspected[~planted].mean() < 0.06


def test_the_share_of_copies_in_a_sample_is_that_of_the_whole(corpus):
    texts = [f"{line} n{row}" for row, line in enumerate(corpus(4000))]
    profiles = [lt.Profile(texts + texts[:1000], memory="2MB", seed=seed) for seed in SEEDS]
    assert all(profile.checked_rows < profile.rows / 2 for profile in profiles)
    assert np.mean([p.repeated_rows / p.checked_rows for p in profiles]) == pytest.approx(0.2, abs=0.02)
