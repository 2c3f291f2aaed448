"""A corpus with counters, stamps or hard wraps gives the model of its clean text, and clean text is left alone."""

import gzip
import textwrap

import numpy as np
import polars as pl
import pytest

from lextally import NextWordModel
from lextally.io.reading import Reading
from lextally.nextword.data.layout import LineLayout
from lextally.nextword.data.sources import Files, Texts


@pytest.fixture(scope="module")
def sentences(lines):
    """A few open with a number or a mark of their own, which must stay."""
    openings = ["", "", "", "", "", "3 ", '"', "- ", "", "note: "]
    return [f"{openings[n % 10]}{line.strip(' .!').capitalize()}." for n, line in enumerate(lines[:200])]


@pytest.fixture(scope="module")
def paragraphs(sentences):
    return [" ".join(sentences[at : at + 3 + at % 3]) for at in range(0, 195, 5)]


def wrapped(paragraphs, width):
    return "\n\n".join(textwrap.fill(paragraph, width) for paragraph in paragraphs)


def read(source, size=10**6):
    return [line for chunk in source.chunks(size) for line in chunk if line]


STAMPS = {
    "numbered": lambda n: f"{n + 1}\t",
    "shuffled ids": lambda n: f"{n * 7919 % 1000}\t",
    "list": lambda n: f"{n % 40 + 1:>4}. ",
    "verses": lambda n: f"{n // 20 + 1}:{n % 20 + 1} ",
    "chat": lambda n: f"[01.02.24, {10 + n // 60}:{n % 60:02}:00] {['Al', 'Bea Cole'][n % 2]}: ",
    "chat with am and pm": lambda n: f"1/{n // 30 + 1}/24, {n % 12 + 1}:05\u202f{'AP'[n % 2]}M - Al: ",
    "ids with a letter": lambda n: f"s{n:04}\t",
    "verses of books": lambda n: f"{['Gen', 'Ex'][n // 100]} {n // 20 + 1}:{n % 20 + 1} ",
    "system log": lambda n: f"Jan {n // 30 + 1:2} 10:{n % 60:02}:00 ",
    "lyrics": lambda n: f"[{n // 60:02}:{n % 60:02}.50]",
    "channel": lambda n: f"[10:{n // 9:02}] <al> ",
    "log, latest first": lambda n: f"2024-02-01T10:{59 - n // 60}:{59 - n % 60:02}Z ",
}


@pytest.mark.parametrize("kind", STAMPS)
def test_what_opens_most_lines_is_left_out(sentences, tmp_path, caplog, kind):
    (path := tmp_path / "a.txt").write_text("".join(f"{STAMPS[kind](n)}{line}\n" for n, line in enumerate(sentences)))
    assert read(Files([str(path), str(path)])) == 2 * sentences
    assert caplog.text.count("Most lines open with a counter or stamp") == 1


def test_subtitles_give_the_model_of_their_sentences(sentences, tmp_path, saved, caplog):
    cues = [f"{n + 1}\n00:00:{n % 60:02},000 --> 00:00:{n % 60:02},900\n{line}\n" for n, line in enumerate(sentences)]
    (tmp_path / "film.srt").write_text("\n".join(cues))
    expected = saved(NextWordModel().fit(sentences))
    assert "left out" not in caplog.text
    assert saved(NextWordModel().fit(tmp_path / "film.srt")) == saved(NextWordModel().fit(cues)) == expected
    assert "Lines with no words, such as '1', are left out" in caplog.text


def test_a_cue_with_settings_has_no_words(sentences):
    cues = [(f"00:{n % 60:02}.000 --> 01:00.000 align:start position:0%", line, "") for n, line in enumerate(sentences)]
    assert read(Texts(pl.Series([line for cue in cues for line in cue]))) == sentences


@pytest.mark.parametrize("width", [40, 72, 100])
@pytest.mark.parametrize("size", [30, 500, 10**6])
def test_paragraphs_are_joined_wherever_the_chunks_end(paragraphs, caplog, width, size):
    assert read(Texts(pl.Series(wrapped(paragraphs, width).split("\n"))), size) == paragraphs
    assert "Each paragraph is read as one line" in caplog.text


@pytest.mark.parametrize("sample", [None, 0.5])
def test_samples_and_the_parts_for_a_cluster_hold_whole_lines(paragraphs, sentences, tmp_path, sample):
    (tmp_path / "book.txt").write_text(wrapped(paragraphs, 60))
    (tmp_path / "list.txt").write_text("".join(f"{n}\t{line}\n" for n, line in enumerate(sentences)))
    files = Files([str(tmp_path / "book.txt"), str(tmp_path / "list.txt")], Reading(sample=sample))
    found, clean = read(files), [*paragraphs, *sentences]
    assert [line for part in files.parts(1000) for line in read(part, 1000)] == found
    assert set(found) <= set(clean)
    assert len(found) == pytest.approx((sample or 1) * len(clean), rel=0.2)


def test_lines_that_only_look_so_are_left_alone(lines, sentences):
    amounts = np.random.default_rng(0).integers(1, 9, 200)
    corpora = {
        "years": [f"In {1800 + n} {line}" for n, line in enumerate(lines[:200])],
        "recipes": [f"{amount} cups of {line}" for amount, line in zip(amounts, lines, strict=False)],
        "numbers": [f"{n} {n + 1} {n + 2}" for n in range(200)] + sentences[:10],
        "headlines of one length": [
            textwrap.shorten(" ".join(lines[n : n + 9]), 60, placeholder="") for n in range(99)
        ],
        "too few": ["1 one", "2 two", "3"],
        "sentences": sentences,
    }
    assert {name: LineLayout.of(pl.Series(corpus)) for name, corpus in corpora.items()} == dict.fromkeys(
        corpora, LineLayout()
    )


@pytest.mark.parametrize("name", ["hc", "ptb"])
def test_public_corpora_are_untouched(data, name):
    for path in (data / "text" / name).glob("*.gz"):
        with gzip.open(path, "rt", encoding="utf-8") as file:
            assert LineLayout.of(pl.Series(file.readlines(300_000)).str.strip_chars_end("\n")) == LineLayout()
