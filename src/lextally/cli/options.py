"""Options that several commands share, each defined once. A parameter's name is its name in the library."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lextally.runtime.errors import InputError
from lextally.runtime.notices import notice

if TYPE_CHECKING:
    from lextally.text.cleaning import Cleaning


def option(panel: str, flag: str, metavar: str | None, text: str) -> Any:
    return Option(flag, metavar=metavar, help=text, rich_help_panel=panel)


Data = Annotated[
    str, Argument(metavar="DATA", help="A table, a text file, a folder per class, or - for standard input.")
]
ManyData = Annotated[list[str], Argument(metavar="DATA...", help="Tables or text files, or - for standard input.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
ModelOutput = Annotated[Path, Option("-o", "--output", metavar="MODEL", help="Where to save the model.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Report = Annotated[Path | None, Option("--report", metavar="OUT.html", help="Also write an offline HTML report.")]
MaxSize = Annotated[str | None, Option("--max-size", metavar="SIZE", help="Shrink the model file to fit, e.g. 2MB.")]

Text = Annotated[list[str] | None, option("Columns", "--text", "COL", "A text column. Repeat it for several.")]
Label = Annotated[str | None, option("Columns", "--label", "COL", "The label column.")]
Query = Annotated[str | None, option("Columns", "--query", "COL", "The query column.")]
Grade = Annotated[str | None, option("Columns", "--grade", "COL", "The relevance grade column.")]
Grades = Annotated[str | None, option("Columns", "--grades", "A,B,C", "Grade names, worst first.")]
Weight = Annotated[str | None, option("Columns", "--weight", "COL", "A column of row weights.")]
Category = Annotated[list[str] | None, option("Columns", "--category", "COL", "A column of categories. Repeatable.")]
LabelSeparator = Annotated[str | None, option("Columns", "--label-separator", "SEP", "Joins a row's several labels.")]

Encoding = Annotated[str | None, option("Reading", "--encoding", "NAME", "The file's encoding, if it is not UTF-8.")]
NoHeader = Annotated[bool, option("Reading", "--no-header", None, "The first row is data; columns are 1, 2, ...")]
Sample = Annotated[float | None, option("Reading", "--sample", "SHARE", "Use a seeded share of the rows, e.g. 0.01.")]

Clean = Annotated[
    str | None,
    option(
        "Cleaning",
        "--clean",
        "STEPS",
        "Steps to add to the job's own: html, urls, emails, hashtags, mentions, stretch, contractions, case, numbers, "
        "punctuation, stop-words, profanity, stems, lemmas. no-STEP drops one; none drops all.",
    ),
]
Language = Annotated[str, option("Cleaning", "--language", "CODE", "The language of stems, lemmas and word lists.")]
StopWords = Annotated[str | None, option("Cleaning", "--stop-words", "LIST", "Remove these: english, or a file.")]
Replace = Annotated[str | None, option("Cleaning", "--replace", "FILE", "A two-column table: phrase, replacement.")]
Profanity = Annotated[
    str | None, option("Cleaning", "--profanity", "LIST", "Blocked words: english, a file, or english+FILE for both.")
]
TokenRule = Annotated[str, option("Cleaning", "--tokens", "RULE", "words, whitespace (already tokenised) or sklearn.")]

Ngrams = Annotated[str | None, option("Features", "--ngrams", "1-2", "The shortest and longest word n-grams.")]
MinDf = Annotated[str | None, option("Features", "--min-df", "N", "Drop features in fewer rows (a count or a share).")]
MaxDf = Annotated[str | None, option("Features", "--max-df", "N", "Drop features in more rows (a count or a share).")]
MaxFeatures = Annotated[int | None, option("Features", "--max-features", "N", "Keep the N most frequent features.")]
Alpha = Annotated[float | None, option("Features", "--alpha", "A", "Naive Bayes smoothing.")]
Cost = Annotated[float | None, option("Features", "--C", "C", "Inverse regularisation of the linear learners.")]
Encoder = Annotated[
    str | None, option("Features", "--encoder", "NAME", "An ONNX sentence encoder: hub name or folder.")
]
Vectors = Annotated[str | None, option("Features", "--vectors", "FILE", "Word vectors, as GloVe or word2vec text.")]

Holdout = Annotated[float | None, option("Validation", "--holdout", "SHARE", "Score on this share of the rows.")]
Group = Annotated[str | None, option("Validation", "--group", "COL", "Keep rows that share this value in one fold.")]
Latest = Annotated[str | None, option("Validation", "--latest", "COL", "Hold out the newest rows by this column.")]
OutOfFold = Annotated[Path | None, option("Validation", "--out-of-fold", "OUT", "Write held-out predictions here.")]

Threads = Annotated[int | None, option("Running", "--threads", "N", "Threads to use. Default: every core.")]
Memory = Annotated[str | None, option("Running", "--memory", "SIZE", "Memory budget, e.g. 4GB. Default: what is free.")]
Scheduler = Annotated[str | None, option("Running", "--scheduler", "ADDRESS", "Run on this Dask cluster.")]
Seed = Annotated[int, Option("--seed", min=0, metavar="N", help="Seeds folds and samples.", rich_help_panel="Running")]


def cleaning(
    clean: str | None, language: str, stop_words: str | None, replace: str | None, profanity: str | None, tokens: str
) -> "Cleaning":
    from lextally.text.cleaning import Cleaning

    return Cleaning(clean or (), language, stop_words, replace, profanity, tokens)


def row_bound(option: str, value: str | None) -> float | None:
    """`5` is five rows, and `0.5` or `1.0` is a share of them."""
    try:
        return None if value is None else int(value) if value.strip().isdecimal() else float(value)
    except ValueError:
        raise InputError(f"{option} is a number of rows, like 5, or a share, like 0.5, not {value!r}.") from None


def save_report(result: Any, path: Path | None) -> None:
    if path is not None:
        from lextally.report.page import Report

        Report(result).save(path)
        notice(f"Wrote the report to {path}.")
