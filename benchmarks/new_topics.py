"""How often explore notices a class that its data lacks, and how often it reports one that is not there."""

from dataclasses import dataclass

import numpy as np

from benchmarks.harness import Table, labelled
from benchmarks.relevance import read
from lextally.explore.checks.drift import find_drift
from lextally.explore.checks.new_topics import find_new_topics
from lextally.explore.scanning.roles import Roles
from lextally.explore.scanning.rows import KeptRows
from lextally.explore.scanning.words import ContentTokenizer
from lextally.io.containers import as_table

SETS = {"banking77": 100, "crowdflower": 100, "news_zh": 30, "jobs": 30}  # Each has this many trials.
NEW_ROWS, OLD_ROWS, SHARES = 400, 8000, (0.1, 0.05, 0)


@dataclass
class Trial:
    reported: bool
    caught: bool  # Most rows of some reported topic are of the new class.
    precision: float
    recall: float
    drifted: bool


def kept(texts):
    table = as_table({"text": texts.tolist()})
    return KeptRows(table, np.arange(len(table)), ["rows"], Roles(("text",)), ContentTokenizer.of(None))


def texts_and_classes(data, name):
    if name == "crowdflower":
        return read(data, "crowdflower")["product_title", "query"].get_columns()
    return labelled(data / f"classify/{name}/train.csv.gz")


def trials(data, name, count, first_seed=1000):
    """Hide one class from the old rows in each trial, and mix it into new ones at each of the shares."""
    texts, labels = (np.array(column, object) for column in texts_and_classes(data, name))
    classes, sizes = np.unique(labels, return_counts=True)
    classes = np.random.default_rng(first_seed).permutation(classes[sizes >= NEW_ROWS * max(SHARES)])
    found = {share: [] for share in SHARES}
    for trial in range(count):
        random, hidden = np.random.default_rng(first_seed + trial), labels == classes[trial % len(classes)]
        usual, unseen = random.permutation(texts[~hidden]), random.permutation(texts[hidden])
        old = kept(usual[NEW_ROWS:][:OLD_ROWS])
        for share in SHARES:
            planted = round(share * NEW_ROWS)
            new = kept(np.concatenate([unseen[:planted], usual[: NEW_ROWS - planted]]))
            topics = [np.array(topic.rows) < planted for topic in find_new_topics(old, new)]
            right, listed = sum(rows.sum() for rows in topics), sum(map(len, topics))
            caught, drifted = any(rows.mean() > 0.5 for rows in topics), find_drift(old, new).drifted
            found[share].append(Trial(bool(topics), caught, right / max(listed, 1), right / max(planted, 1), drifted))
    return found


def rate(found, outcome):
    return np.mean([getattr(trial, outcome) for trial in found])


def row(name, found):
    tenth, twentieth, none = found.values()
    caught = [trial for trial in tenth if trial.caught]
    rates = [rate(tenth, "caught"), rate(twentieth, "caught"), rate(none, "reported")]
    rates += [rate(caught, "precision"), rate(caught, "recall"), rate(tenth, "drifted")]
    return [name, len(none), *(f"{value:.0%}" for value in rates)]


def run(data):
    method = (
        f"In each trial, one class is left out of at most {OLD_ROWS:,} old rows, and makes up a tenth, a twentieth or "
        f"none of {NEW_ROWS} new ones. All come from the training file, and no labels are given. The class is caught "
        "if it has most of the rows of a reported topic. A false alarm is any topic in a file without the class. "
        "Precision and recall are those of the listed rows, where the class was caught at a tenth. The baseline is "
        "the check for drift. The method was chosen on these files, with other draws. The classes of crowdflower are "
        "its queries, and the texts are the titles that they found. Those of news_zh and jobs are few and broad."
    )
    header = [
        "Data",
        "Trials",
        "Caught at a tenth",
        "At a twentieth",
        "False alarms",
        "Precision",
        "Recall",
        "Drift, at a tenth",
    ]
    return [Table("New topics", method, header, [row(name, trials(data, name, count)) for name, count in SETS.items()])]
