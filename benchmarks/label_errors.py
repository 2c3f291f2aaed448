"""Suspect labels against cleanlab, on every classification set."""

from functools import partial

import numpy as np

import lextally as lt
from benchmarks.harness import Table, labelled, ratio, seconds, timed

SEEDS = range(5)
# With every bigram of newsgroups, the peer takes many minutes and 7 GB.
PEER_FEATURES = {"news_zh": {"analyzer": "char"}, "newsgroups": {"min_df": 5}}


def flip_labels(labels, seed):
    """Give 5% of the rows another class, drawn evenly. Returns the new labels and the mask of those changed."""
    random = np.random.default_rng(seed)
    names, codes = np.unique(labels, return_inverse=True)
    flipped = random.permutation(len(codes)) < len(codes) // 20
    return names[(codes + flipped * random.integers(1, len(names), len(codes))) % len(names)].tolist(), flipped


def suspects_by_cleanlab(texts, labels, **features):
    """Out-of-fold logistic self-confidence, which is cleanlab's default ranking."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    y = np.unique(labels, return_inverse=True)[1]
    matrix = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, **features).fit_transform(texts)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    chances = cross_val_predict(LogisticRegression(C=10, max_iter=300), matrix, y, cv=folds, method="predict_proba")
    return np.argsort(get_label_quality_scores(y, chances))


def suspects_by_lextally(texts, labels):
    return [suspect.row for suspect in lt.Profile(texts, label=labels).suspect_labels]


def run(data):
    def precision(ranked, flipped):
        return flipped[ranked[: flipped.sum()]].sum() / flipped.sum()

    rows = []
    for name in ("jobs", "exams", "banking77", "newsgroups", "sst2", "news_zh"):
        texts, labels = labelled(data / f"classify/{name}/train.csv.gz")
        trials = [flip_labels(labels, seed) for seed in SEEDS]
        ours = [precision(suspects_by_lextally(texts, noisy), flipped) for noisy, flipped in trials]
        noisy, flipped = trials[0]
        our_time, _ = timed(partial(suspects_by_lextally, texts, noisy))
        peer_time, ranked = timed(partial(suspects_by_cleanlab, texts, noisy, **PEER_FEATURES.get(name, {})))
        spread = f"{np.mean(ours):.1%} ({min(ours):.1%} to {max(ours):.1%})"
        peer = f"{precision(ranked, flipped):.1%}"
        rows.append([name, f"{ours[0]:.1%}", peer, spread, seconds(our_time), ratio(peer_time, our_time)])
    return [
        Table(
            "Label errors",
            "5% of each training file's labels are changed at random. The score is the share of true changes among the "
            "5% of rows ranked first; a random order gets 5%. The method's settings were chosen on these files, with "
            "other random changes. lextally's time is the whole `Profile`; cleanlab's includes its five-fold TF-IDF "
            "logistic regression (word 1-2-grams, or characters for Chinese; "
            "those in five posts or more on newsgroups; C=10).",
            ["Data", "lextally", "cleanlab", f"lextally, {len(SEEDS)} draws", "Time", "Speed"],
            rows,
        )
    ]
