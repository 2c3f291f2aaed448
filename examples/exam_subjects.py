"""Which subject is an exam question from? Search 264 settings, then list each subject's most telling words.

    python examples/exam_subjects.py DATA

DATA is a table of questions and subjects, such as Kaggle's IIT-JEE/NEET file with its columns `eng` and `Subject`.
"""

import sys
from pathlib import Path

import lextally as lt


def main(path: str) -> None:
    grid = Path(__file__).with_name("exam_grid.toml")
    result = lt.tune(path, grid=grid, cleaning=lt.Cleaning(tokens="sklearn"))
    print(f"{len(result.trials)} settings on {result.rows:,} questions in {result.seconds:.1f} s\n")

    print("The best of each learner, cross-validated:")
    for method in ("logistic", "svm", "nb"):
        trial = next(trial for trial in result.trials if trial.setting["method"] == method)
        print(f"  {trial.mean:.1%} ± {trial.spread:.1%}  {trial.options}")
    print(f"Held-out accuracy, on rows that had no say in the choice: {result.accuracy:.1%}\n")

    # The winner may be Naive Bayes, whose largest weights are on rare words. An SVM finds the typical ones.
    model = lt.Classifier("svm", ngram_range=(1, 1), min_df=3, cleaning="punctuation,stop-words").fit(Path(path))
    for subject in model.strongest_words(10).classes:
        print(f"{subject.label}: {', '.join(word.word for word in subject.strongest_for)}")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
