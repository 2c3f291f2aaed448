"""Next-word accuracy, perplexity and size."""

import random
import re
import tempfile
from pathlib import Path

import lextally as lt
from benchmarks.harness import Table, labelled, lines, megabytes
from lextally.io.reading import Reading, read_table

WORD = re.compile(r"\w+(?:'\w+)*")
PLAIN = {"method": "kneser-ney"}
# The figures that come with the data set, from ranking KenLM's whole vocabulary at each word. They are not rerun.
KENLM = [
    ("KenLM, unpruned (reference figures)", "16.36", "26.75", "118 MB"),
    ("KenLM, `--prune 0 0 1` (reference figures)", "16.33", "26.54", "24 MB"),
]
CHOICES = [
    {"order": 2}, {"order": 3}, {"order": 4}, {"min_count": "1"}, {"min_count": "2,2,3"},
    {"max_size": "6MB"}, {"max_size": "3MB"},
]  # fmt: skip


def targets(texts: list[str]) -> list[tuple[str, str]]:
    """Each word, after the raw line up to it."""
    return [(text[: word.start()], word[0].lower()) for text in texts for word in WORD.finditer(text.replace("’", "'"))]


def accuracy(model: lt.NextWordModel, texts: list[str]) -> tuple[str, str, str]:
    """Top-1 and top-3 of the saved and reloaded model, and its size."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.lxt"))
        model, size = lt.load(path), path.stat().st_size
    known = {*model.model_.lexicon.vocabulary.words, *model.model_.learned.own.vocabulary.words}
    first, three, asked = 0, 0, targets(texts)
    for before, word in asked:
        if word in known:  # Otherwise it is a miss, even if the line has held it before and the cache offers it.
            offered = [item.word.lower() for item in model.suggest(before)]
            first, three = first + (offered[:1] == [word]), three + (word in offered)
    return f"{100 * first / len(asked):.2f}", f"{100 * three / len(asked):.2f}", megabytes(size)


def _flags(settings: dict[str, object]) -> str:
    return "`" + " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items()) + "`"


def _adaptation(general: lt.NextWordModel, data: Path) -> Table:
    train, test = (labelled(data / "classify" / "banking77" / f"{part}.csv.gz")[0] for part in ("train", "test"))
    random.Random(0).shuffle(train)
    rows = [("the `hc` model", *accuracy(general, test))]
    for count in (100, 1000, len(train)):
        adapted = lt.NextWordModel.from_model(general.model_).learn(train[:count])
        rows.append((f"adapted to {count:,} texts", *accuracy(adapted, test)))
    rows.append((f"trained on the {len(train):,} alone", *accuracy(lt.NextWordModel().fit(train), test)))
    method = "The same protocol, on the test texts of `banking77`, after learning some of its training texts."
    return Table("Adapting to a domain", method, ["Model", "Top-1 %", "Top-3 %", "Size"], rows)


def _perplexity(data: Path) -> Table:
    train, valid, test = (data / "text" / "ptb" / f"{part}.txt.gz" for part in ("train", "valid", "test"))
    cleaning = lt.Cleaning(tokens="whitespace")
    plain = lt.NextWordModel(**PLAIN, quantise=False, cleaning=cleaning).fit(train).evaluate(test)
    mixed = lt.NextWordModel(cleaning=cleaning).fit(train, tune_on=valid)
    results = {
        "Kneser-Ney, unpruned and unquantised": plain,
        "mixture, each line alone": mixed.evaluate(test),
        "mixture, the cache spanning lines": mixed.evaluate(test, across_lines=True),
    }
    rows = [(name, f"{result.perplexity:.2f}", megabytes(result.size_bytes)) for name, result in results.items()]
    method = (
        f"Order 5, over the {plain.tokens:,} test tokens; the mixture is tuned on the validation file. "
        "Published: 141.2 for Kneser-Ney, and 125.7 with a cache."
    )
    return Table("Perplexity on the Penn Treebank", method, ["Model", "Perplexity", "Size"], rows)


def run(data: Path) -> list[Table]:
    train, test = data / "text" / "hc" / "train.txt.gz", lines(data / "text" / "hc" / "valid.txt.gz")

    def row(settings: dict[str, object]) -> tuple[str, ...]:
        return _flags(settings), *accuracy(lt.NextWordModel(**settings).fit(train), test)

    default = lt.NextWordModel().fit(train)
    result, scores = default.evaluate(test), accuracy(default, test)
    header = ["Model", "Top-1 %", "Top-3 %", "Size"]
    method = (
        f"Trained on `hc`: blogs, news and tweets. `suggest` sees the raw line up to each of {len(targets(test)):,} "
        "held-out words and none of its letters. Unknown and blocked words are misses. With three suggestions and "
        f"completions, the default model saves {result.keystrokes_saved:.1%} of keystrokes."
    )
    others = [{"max_size": "12MB"}, PLAIN, {"method": "stupid-backoff"}]
    headline = Table("Next word", method, header, [("default", *scores), *map(row, others), *KENLM])
    choices = [("default: order 5, counts 1,1,2, all lines", *scores), *map(row, CHOICES)]
    for share in (0.01, 0.1, 0.5):
        model = lt.NextWordModel().fit(read_table(train, Reading(sample=share)))
        choices.append((_flags({"sample": share}), *accuracy(model, test)))
    choosing = Table("Choosing settings", "The same protocol, changing one setting at a time.", header, choices)
    return [headline, choosing, _adaptation(default, data), _perplexity(data)]
