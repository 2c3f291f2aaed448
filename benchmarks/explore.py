"""Explore: planted near duplicates, and the time of the whole report."""

import sys
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

import lextally as lt
from benchmarks.harness import Table, command, labelled, lines, megabytes, seconds, timed


def trigram_jaccard(first, second):
    a, b = (set(zip(words, words[1:], words[2:], strict=False)) for words in (first.split(), second.split()))
    return len(a & b) / len(a | b)


def plant_near_duplicates(pairs, template=0, seed=0):
    """Shuffled texts, each original with a near copy (Jaccard 0.80-0.85) and a decoy (0.45-0.58), and the true pairs.

    Every text starts with the same `template` words, which crowds the buckets of a hashing method.
    """
    random, texts = np.random.default_rng(seed), []
    start = [f"t{number}" for number in range(template)]

    def fresh(count):
        return [f"w{number}" for number in random.integers(0, 50_000, count)]

    def edited(words, low, high):
        text, changed = " ".join(start + words), list(words)
        while (similarity := trigram_jaccard(text, " ".join(start + changed))) > high or similarity < low:
            changed = list(words) if similarity < low else changed
            changed[random.integers(len(words))] = fresh(1)[0]
        return " ".join(start + changed)

    for _ in range(pairs):
        words = fresh(random.integers(30, 60))
        texts += [" ".join(start + words), edited(words, 0.80, 0.85), edited(words, 0.45, 0.58)]
    places = random.permutation(len(texts))
    return [texts[at] for at in np.argsort(places)], {
        tuple(sorted(pair)) for pair in places.reshape(-1, 3)[:, :2].tolist()
    }


def pair_scores(groups, planted):
    found = {pair for group in groups for pair in combinations(group, 2)}
    return len(found & planted) / len(planted), len(found & planted) / max(len(found), 1)


def near_duplicates():
    rows = []
    cases = [("Distinct texts", 1000, 0, 0), ("Ten times as many", 10_000, 0, 0)]
    cases += [("All share a 40-word opening", 3000, 40, 0), ("One more text, 100,000 times", 1000, 0, 100_000)]
    for name, pairs, template, copies in cases:
        texts, planted = plant_near_duplicates(pairs, template)
        elapsed, profile = timed(partial(lt.Profile, texts + ["thank you for your message"] * copies), repeats=2)
        scores = pair_scores([group for group in profile.near_duplicates if group[0] < len(texts)], planted)
        rows.append([name, f"{profile.rows:,}", *(f"{score:.3f}" for score in scores), seconds(elapsed)])
    return Table(
        "Near duplicates",
        "Synthetic texts, each with a planted copy at word-trigram Jaccard 0.80-0.85 and a decoy at 0.45-0.58. The "
        "time is the whole `Profile`.",
        ["Texts", "Rows", "Pair recall", "Pair precision", "Time"],
        rows,
    )


def whole_report(data):
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    svm = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    jobs, corpus = data / "classify/jobs/train.csv.gz", data / "text/hc/train.txt.gz"
    counter = CountVectorizer(ngram_range=(1, 3))
    cases = [
        (data / "original/job_sentences.csv.gz", "TF-IDF and LinearSVC on `jobs`", partial(svm.fit, *labelled(jobs))),
        (corpus, "CountVectorizer, 1-3-grams", partial(counter.fit_transform, lines(corpus))),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        explore = partial(command, sys.executable, "-m", "lextally", "explore", "--report", page)
        explore(jobs)  # Fills the kernels' cache.
        for path, peer, work in cases:
            elapsed = min(explore(path)[0] for _ in range(2))
            peer_time, _ = timed(work, repeats=2)
            ours = [seconds(elapsed), megabytes(page.stat().st_size)]
            rows.append([f"`{path.relative_to(data)}`", *ours, peer, seconds(peer_time), f"{elapsed / peer_time:.2f}"])
    return Table(
        "The whole report",
        "`lextally explore DATA --report OUT.html` as a process, start-up and reading included. The yardstick is timed "
        "on texts already in memory, without its imports.",
        ["Data", "Time", "Page", "Yardstick", "Its time", "Ours over its"],
        rows,
    )


def run(data):
    return [whole_report(data), near_duplicates()]
