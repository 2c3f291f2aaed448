"""Suspect labels against cleanlab, on every classification set."""

import numpy as np
from threadpoolctl import threadpool_limits

import lextally as lt
from benchmarks.harness import Table, labelled
from benchmarks.peers import SETS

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


def precision(ranked, flipped):
    return flipped[ranked[: flipped.sum()]].sum() / flipped.sum()


def compare(data, name):
    texts, labels = labelled(data / f"classify/{name}/train.csv.gz")
    trials = [flip_labels(labels, seed) for seed in SEEDS]
    ours = [precision(suspects_by_lextally(texts, noisy), flipped) for noisy, flipped in trials]
    noisy, flipped = trials[0]
    with threadpool_limits(1):  # Several BLAS threads only slow its solver.
        peer = precision(suspects_by_cleanlab(texts, noisy, **PEER_FEATURES.get(name, {})), flipped)
    return [name, f"{ours[0]:.1%}", f"{peer:.1%}", f"{np.mean(ours):.1%} ({min(ours):.1%} to {max(ours):.1%})"]


def table(rows):
    return Table(
        "Label errors",
        "5% of each training file's labels are changed at random. The score is the share of true changes among the "
        "5% of rows ranked first; a random order gets 5%. The method's settings were chosen on these files, with other "
        "random changes. cleanlab ranks by five-fold TF-IDF logistic regression with C=10, on word 1-2-grams "
        "(characters for Chinese; on newsgroups, those in five posts or more).",
        ["Data", "lextally", "cleanlab", f"lextally, {len(SEEDS)} draws"],
        rows,
    )


def run(data):
    return [table([compare(data, name) for name in SETS])]
