"""What kind of sentence is this line of a job advert? Naive Bayes three ways, at several sizes of vocabulary.

    python examples/job_sentences.py DATA

DATA is a CSV file with the columns `New_Sentence` and `Type`, as in Kaggle's "Ford sentence classification", or `text`
and `label`. Lemmas need the `lemmas` extra.
"""

import sys
import time

import polars as pl
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB

import lextally as lt

CLEANING = lt.Cleaning("html,urls,punctuation,stop-words,lemmas")
LEARNERS = {
    # Taken literally, no smoothing lets one unseen word rule a class out, and most sentences rule out every class.
    # lextally takes the limit of ever less smoothing instead: the class that has seen most of the words wins.
    "unsmoothed": lt.NaiveBayes(alpha=0),
    "Laplace": lt.NaiveBayes(alpha=1),
    "scikit-learn": MultinomialNB(alpha=1),
}


def main(path: str) -> None:
    rows = pl.read_csv(path, infer_schema=False).rename({"New_Sentence": "text", "Type": "label"}, strict=False)
    rows = rows.drop_nulls(["text", "label"]).unique("text", keep="first", maintain_order=True)  # No copy is tested.
    train, test = train_test_split(rows, test_size=0.2, random_state=0)
    print(f"Accuracy on {len(test):,} sentences, after training on {len(train):,}.")
    print("The agreement is between lextally with Laplace smoothing and scikit-learn.\n")
    print(*(f"{title:>12}" for title in ("words", *LEARNERS, "agreement", "seconds")))
    for size in (100, 1000, 10_000, None):
        started = time.perf_counter()
        vectorizer = lt.Vectorizer(cleaning=CLEANING, max_features=size)
        counts, test_counts = vectorizer.fit_transform(train["text"]), vectorizer.transform(test["text"])
        said = {name: learner.fit(counts, train["label"]).predict(test_counts) for name, learner in LEARNERS.items()}
        shares = [(answers == test["label"].to_numpy()).mean() for answers in said.values()]
        shares.append((said["Laplace"] == said["scikit-learn"]).mean())
        seconds = time.perf_counter() - started
        print(f"{counts.shape[1]:>12,}", *(f"{share:>12.1%}" for share in shares), f"{seconds:>12.1f}")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
