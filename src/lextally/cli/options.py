"""Options that several commands share, each defined once. An option's name is its name in the library.

Most travel in groups, which `command` spells out for Typer. Help must stay instant, so a group imports the value that
it stands for only when asked for it.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lextally.cli.command import Only, Reads, Writes
from lextally.io.safety import guard
from lextally.runtime.errors import InputError
from lextally.text.cleaning import Cleaning

if TYPE_CHECKING:
    from lextally.io.reading import Reading
    from lextally.learn.folds import Validation


def flag(panel: str, name: str, metavar: str | None, text: str, **limits: Any) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel=panel, **limits)


def _check_table(path: Path) -> None:
    guard.check_spares_work(path)
    _check_sheet(path)


def _check_sheet(path: Path) -> None:
    from lextally.io.writing import check_table_name

    guard.check_spares_model(path)
    check_table_name(path)


# Every parameter that names a file carries one of these, by which `command` guards it.
INPUT = Reads()
MODEL_OUTPUT = Writes(guard.MODEL.check)
INDEX_OUTPUT = Writes(guard.INDEX.check)
REPORT_OUTPUT = Writes(guard.REPORT.check)
TABLE_OUTPUT = Writes(_check_table)
SHEET_OUTPUT = Writes(_check_sheet)  # A label sheet is resumed, so it may hold work already.

Data = Annotated[
    str, INPUT, Argument(metavar="DATA", help="A table, a text file, a folder per class, or - for standard input.")
]
ManyData = Annotated[
    list[str], INPUT, Argument(metavar="DATA...", help="Tables or text files, or - for standard input.")
]
ModelFile = Annotated[Path, INPUT, Argument(metavar="MODEL", help="A saved model.")]
ModelOutput = Annotated[Path, MODEL_OUTPUT, Option("-o", "--output", metavar="MODEL", help="Where to save the model.")]
Report = Annotated[
    Path | None, REPORT_OUTPUT, Option("--report", metavar="OUT.html", help="Also write an offline HTML report.")
]
OutOfFold = Annotated[
    Path | None, TABLE_OUTPUT, flag("Validation", "--out-of-fold", "OUT", "Write held-out predictions here.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
MaxSize = Annotated[str | None, Option("--max-size", metavar="SIZE", help="Shrink the model file to fit, e.g. 2MB.")]
Classes = Annotated[
    str | None, INPUT, flag("Few labels", "--classes", "FILE", "Class names, each with any description.")
]
Seed = Annotated[int, flag("Running", "--seed", "N", "Seeds folds and samples.", min=0)]


@dataclass(frozen=True)
class ColumnOptions:
    text: Annotated[list[str] | None, flag("Columns", "--text", "COL", "A text column. Repeat it for several.")] = None
    label: Annotated[str | None, flag("Columns", "--label", "COL", "The label column.")] = None
    label_separator: Annotated[
        str | None, flag("Columns", "--label-separator", "SEP", "Joins a row's several labels.")
    ] = None
    category: Annotated[
        list[str] | None, flag("Columns", "--category", "COL", "A column of categories. Repeatable.")
    ] = None
    embedding: Annotated[str | None, flag("Columns", "--embedding", "COL", "A column with each row's vector.")] = None
    query: Annotated[str | None, flag("Columns", "--query", "COL", "The query column.")] = None
    grade: Annotated[str | None, flag("Columns", "--grade", "COL", "The relevance grade column.")] = None
    grades: Annotated[str | None, flag("Columns", "--grades", "A,B,C", "Grade names, worst first.")] = None
    weight: Annotated[str | None, flag("Columns", "--weight", "COL", "A column of row weights.")] = None
    variance: Annotated[str | None, flag("Columns", "--variance", "COL", "Raters' variance, to weight rows by.")] = None
    position: Annotated[str | None, flag("Columns", "--position", "COL", "Each result's place in its list.")] = None


@dataclass(frozen=True)
class LabelledColumnOptions(ColumnOptions):
    """Commands that only read the labels can take them from several columns."""

    label: Annotated[
        list[str] | None, flag("Columns", "--label", "COL", "The label column. Repeat it for a 0/1 column per label.")
    ] = None  # type: ignore[assignment]


TextColumns = Annotated[ColumnOptions, Only("text")]


@dataclass(frozen=True)
class CollectionOptions:
    """The tables that judgements and results refer to by id."""

    queries: Annotated[str | None, INPUT, flag("Collection", "--queries", "FILE", "Queries, with their ids.")] = None
    catalog: Annotated[
        str | None, INPUT, flag("Collection", "--catalog", "FILE", "Products with their ids, or a saved index.")
    ] = None
    id: Annotated[str | None, flag("Collection", "--id", "COL", "The catalogue's column of ids.")] = None


@dataclass(frozen=True)
class FormatOptions:
    """How to read a file, for commands that need all of its rows."""

    encoding: Annotated[
        str | None, flag("Reading", "--encoding", "NAME", "The file's encoding, if it is not UTF-8.")
    ] = None
    no_header: Annotated[bool, flag("Reading", "--no-header", None, "The first row is data; columns are 1, 2, ...")] = (
        False
    )
    separator: Annotated[
        str | None, flag("Reading", "--separator", "SIGN", "Between columns, if the guess is wrong: e.g. ';' or tab.")
    ] = None
    sheet: Annotated[str | None, flag("Reading", "--sheet", "NAME", "The sheet of a workbook to read.")] = None

    def value(self) -> "Reading":
        from lextally.io.reading import Reading

        return Reading(**asdict(self))


@dataclass(frozen=True)
class ReadingOptions(FormatOptions):
    sample: Annotated[
        float | None, flag("Reading", "--sample", "SHARE", "Use a seeded share of the rows, e.g. 0.01.")
    ] = None
    seed: Seed = 0

    def sampling(self) -> "Reading":
        """Give `value` for a command in which the seed can only draw the sample."""
        if self.seed and self.sample is None:
            raise InputError("--seed only seeds the draw of --sample here. Leave it out.")
        return self.value()


_STEPS_HELP = (
    "Steps to add to the job's own: html, urls, emails, hashtags, mentions, dashes, identifiers, stretch, "
    "contractions, case, numbers, punctuation, stop-words, profanity, accents, stems, lemmas. "
    "no-STEP drops one; none drops all."
)


@dataclass(frozen=True)
class CleaningOptions:
    steps: Annotated[str | None, flag("Cleaning", "--clean", "STEPS", _STEPS_HELP)] = None
    language: Annotated[
        str, flag("Cleaning", "--language", "CODE", "The language of stems, lemmas and word lists.")
    ] = "en"
    stop_words: Annotated[
        str | None, INPUT, flag("Cleaning", "--stop-words", "LIST", "Remove these: english, or a file.")
    ] = None
    replace: Annotated[
        str | None, INPUT, flag("Cleaning", "--replace", "FILE", "A two-column table: phrase, replacement.")
    ] = None
    profanity: Annotated[
        str | None,
        INPUT,
        flag("Cleaning", "--profanity", "LIST", "Blocked words: english, a file, or english+FILE for both."),
    ] = None
    tokens: Annotated[
        str, flag("Cleaning", "--tokens", "RULE", "words, whitespace (already tokenised) or sklearn.")
    ] = "words"

    def value(self) -> Cleaning:
        given: dict[str, Any] = asdict(self) | {"steps": self.steps or ()}
        return Cleaning(**given)


@dataclass(frozen=True)
class FeatureOptions:
    """A classifier's features, and its learner's regularisation."""

    ngrams: Annotated[str | None, flag("Features", "--ngrams", "1-2", "The shortest and longest word n-grams.")] = None
    min_df: Annotated[
        str | None, flag("Features", "--min-df", "N", "Drop features in fewer rows (a count or a share).")
    ] = None
    max_df: Annotated[
        str | None, flag("Features", "--max-df", "N", "Drop features in more rows (a count or a share).")
    ] = None
    max_features: Annotated[
        int | None, flag("Features", "--max-features", "N", "Keep the N most frequent features.")
    ] = None
    weighting: Annotated[str | None, flag("Features", "--weighting", "W", "counts, binary or tfidf.")] = None
    length: Annotated[bool, flag("Features", "--length", None, "Add each text's length as a feature.")] = False
    alpha: Annotated[float | None, flag("Features", "--alpha", "A", "Naive Bayes smoothing.")] = None
    C: Annotated[float | None, flag("Features", "--C", "C", "Inverse regularisation of the linear learners.")] = None

    def given(self) -> dict[str, Any]:
        """The options that the user set, as keywords."""
        bounds = {"min_df": _row_bound("--min-df", self.min_df), "max_df": _row_bound("--max-df", self.max_df)}
        values = asdict(self) | bounds
        values["ngram_range"] = values.pop("ngrams")
        return {name: value for name, value in values.items() if value is not None and value is not False}


def _row_bound(name: str, value: str | None) -> float | None:
    """`5` is five rows, and `0.5` or `1.0` is a share of them."""
    if value is None:
        return None
    try:
        return int(value) if value.strip().isdecimal() else float(value)
    except ValueError:
        raise InputError(f"{name} is a number of rows, like 5, or a share, like 0.5, not {value!r}.") from None


@dataclass(frozen=True)
class EmbeddingOptions:
    encoder: Annotated[
        str | None, INPUT, flag("Features", "--encoder", "NAME", "A text encoder: hub name or folder.")
    ] = None
    vectors: Annotated[
        str | None, INPUT, flag("Features", "--vectors", "FILE", "Word vectors, as GloVe or word2vec text.")
    ] = None


@dataclass(frozen=True)
class ValidationOptions:
    holdout: Annotated[float | None, flag("Validation", "--holdout", "SHARE", "Score on this share of the rows.")] = (
        None
    )
    group: Annotated[
        str | None, flag("Validation", "--group", "COL", "Keep rows that share this value in one fold.")
    ] = None
    latest: Annotated[str | None, flag("Validation", "--latest", "COL", "Hold out the newest rows by this column.")] = (
        None
    )
    dates: Annotated[
        str | None, flag("Validation", "--dates", "ORDER", "How --latest reads 01/02/2024: day-first or month-first.")
    ] = None
    seed: Seed = 0

    def value(self) -> "Validation":
        from lextally.learn.folds import Validation

        return Validation(**asdict(self))


@dataclass(frozen=True)
class RunningOptions:
    """`command` applies `threads` itself."""

    threads: Annotated[int | None, flag("Running", "--threads", "N", "Threads to use. Default: every core.")] = None
    memory: Annotated[
        str | None, flag("Running", "--memory", "SIZE", "Memory budget, e.g. 4GB. Default: what is free.")
    ] = None
    scheduler: Annotated[str | None, flag("Running", "--scheduler", "ADDRESS", "Run on this Dask cluster.")] = None


LocalRunning = Annotated[RunningOptions, Only("threads", "memory")]
Threads = Annotated[RunningOptions, Only("threads")]


@dataclass(frozen=True)
class AnswerOptions:
    """What `predict` may ask of a classifier."""

    top_k: Annotated[int, Option("--top-k", "-k", min=1, metavar="N", help="Also write the N likeliest labels.")] = 1
    min_confidence: Annotated[
        float, Option("--min-confidence", min=0, max=1, metavar="P", help="Leave less confident predictions empty.")
    ] = 0.0
