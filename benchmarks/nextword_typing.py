"""What a person typing gets from the default next-word model: typos forgiven, and keys saved by phrases."""

import random
import re
import string
from pathlib import Path

import lextally as lt
from benchmarks.harness import Table, lines
from benchmarks.nextword import WORD, targets

LETTERS = 5
TYPED_LINES = 1000


def with_typo(letters: str, seeded: random.Random) -> str:
    """A letter changed, left out or added, or two swapped, each as often."""
    while True:
        at, letter = seeded.randrange(len(letters)), seeded.choice(string.ascii_lowercase)
        before, here, after = letters[:at], letters[at], letters[at + 1 :]
        mistyped = before + seeded.choice([letter + after, after, letter + here + after, after[:1] + here + after[1:]])
        if mistyped != letters:
            return mistyped


def typos(model: lt.NextWordModel, texts: list[str]) -> Table:
    asked, seeded = (
        [(text, word) for text, word in targets(texts) if len(word) > LETTERS and word.isalpha()],
        random.Random(0),
    )
    rows = []
    for name, typed in [
        ("typed cleanly", lambda letters: letters),
        ("with one typo", lambda letters: with_typo(letters, seeded)),
    ]:
        found = sum(
            word in [item.word.lower() for item in model.suggest(text + typed(word[:LETTERS]))] for text, word in asked
        )
        rows.append((name, f"{100 * found / len(asked):.1f}"))
    method = (
        f"The first five letters of the {len(asked):,} longer words of the held-out `hc` lines. A typo is a seeded "
        "letter changed, left out or added, or two swapped, anywhere among the five."
    )
    return Table("Typos", method, ["Five letters", "Top-3 %"], rows)


def _choices(model: lt.NextWordModel, text: str, phrases: bool) -> list[str]:
    offered = model.suggest(text)
    choices = [item.word.lower() for item in offered]
    return [offered[0].phrase.lower(), *choices[:2]] if phrases and offered and offered[0].continuation else choices


def keys_to_type(model: lt.NextWordModel, text: str, phrases: bool) -> int:
    """The words of a line, each with a space, by someone who takes any choice that is right."""
    keys = done = 0
    for word in WORD.finditer(text):
        if word.start() < done:
            continue
        rest = text[word.start() :].lower()
        for letters in range(len(word[0])):
            choices = _choices(model, text[: word.start() + letters], phrases)
            right = [
                choice for choice in choices if rest.startswith(choice) and not re.match(r"'?\w", rest[len(choice) :])
            ]
            if right:
                keys, done = keys + letters + 1, word.start() + len(right[0])
                break
        else:
            keys += len(word[0]) + 1
    return keys


def phrases(model: lt.NextWordModel, texts: list[str]) -> Table:
    texts = [text.replace("’", "'") for text in texts[:TYPED_LINES]]
    by_hand = sum(len(word) + 1 for text in texts for word in WORD.findall(text))
    rows = [
        (name, f"{100 * (1 - sum(keys_to_type(model, text, shown) for text in texts) / by_hand):.2f}")
        for name, shown in [("three words", False), ("a phrase, when there is one, in place of the third", True)]
    ]
    method = f"Typing the first {TYPED_LINES:,} held-out lines. Taking any choice costs one key."
    return Table("Phrases", method, ["Choices", "Keystrokes saved %"], rows)


def run(data: Path) -> list[Table]:
    model = lt.NextWordModel().fit(data / "text" / "hc" / "train.txt.gz")
    test = lines(data / "text" / "hc" / "valid.txt.gz")
    return [typos(model, test), phrases(model, test)]
