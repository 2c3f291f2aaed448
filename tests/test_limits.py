"""Input far past each stated limit is refused, by a process that has too little memory to take it all in."""

import gzip
import json
import os
import subprocess
import sys

import httpx
import polars as pl
import pytest

from lextally.samples import FOLDER

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")

MEMORY = 1_000_000_000
TIMEOUT = 120
CAPPED = ["sh", "-c", f'ulimit -d {MEMORY // 1024} && exec "$@"', "sh", sys.executable]
# Threads' stacks and buffers count against the cap, so their number must not depend on the machine.
ENVIRONMENT = os.environ | {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
TICKETS = FOLDER / "tickets.csv"


def capped(*arguments, **options):
    words = [*CAPPED, *map(str, arguments)]
    return subprocess.run(words, env=ENVIRONMENT, capture_output=True, timeout=TIMEOUT, **options)


@pytest.fixture
def refusal(tmp_path):
    """Train under the caps, and give the message that ended it."""

    def train(kind, *arguments, **options):
        done = capped("-m", "lextally", "train", kind, *arguments, "-o", tmp_path / "model.lxt", **options)
        assert done.returncode == 2, done.stderr.decode()[-2000:]
        assert not (tmp_path / "model.lxt").exists()
        return done.stderr.decode().splitlines()[-1]

    return train


def endless(start, repeated):
    """A small gzip file that unpacks to twice the cap."""
    return gzip.compress(start) + gzip.compress(repeated * (10**6 // len(repeated))) * (2 * MEMORY // 10**6)


def test_the_cap_bites():
    assert b"MemoryError" in capped("-c", f"bytearray({MEMORY})").stderr


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.csv.gz", b"text,label\nfine,a\n"), ("a.jsonl.gz", b'{"text": "'), ("a.txt.gz", b""), ("-", b"text,label\n")],
)
def test_a_line_without_end(refusal, tmp_path, name, start):
    content = endless(start, b"word ")
    (tmp_path / name).write_bytes(content)
    assert "over the limit of 20" in refusal("classifier", name, input=content, cwd=tmp_path)


def test_a_file_of_a_folder_without_end(refusal, tmp_path):
    (tmp_path / "texts/spam").mkdir(parents=True)
    (tmp_path / "texts/spam/a.txt").write_bytes(endless(b"", b"word\n"))
    assert "over the limit of 20" in refusal("classifier", tmp_path / "texts")


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_cell_of_many_lines(refusal, tmp_path, name):
    frame = pl.DataFrame({"text": ["fine", "a line of text\n" * 2_000_000], "label": ["a", "b"]})
    (frame.write_csv if name == "a.csv" else frame.write_parquet)(tmp_path / name)
    assert "over the limit of 20" in refusal("classifier", tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", lambda: "ab," * 6_000_000),
        ("a.jsonl", lambda: json.dumps(dict.fromkeys(range(500_000), "a"))),
        ("a.jsonl", lambda: "".join(f'{{"{key}": "a"}}\n' for key in range(500_000))),
    ],
    ids=["cells", "keys of a line", "a new key on each line"],
)
def test_too_many_columns(refusal, tmp_path, name, content):
    (tmp_path / name).write_text(content())
    assert "more than 16,384 columns" in refusal("classifier", tmp_path / name)


@pytest.mark.parametrize("options", [[], ["--method", "nb"], ["--label-separator", "|"]])
def test_too_many_classes(refusal, tmp_path, options):
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(f"word{n} here,c{n // 2}\n" for n in range(400_000)))
    assert "The limit is 10,000 classes" in refusal("classifier", tmp_path / "a.csv", *options)


def test_too_many_classes_that_turn_up_a_few_in_each_chunk(refusal, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(f"some words,c{n // 40}\n" for n in range(1_000_000)))
    assert "The limit is 10,000 classes" in refusal("classifier", tmp_path / "a.csv", "--method=nb", "--memory=300MB")


def test_too_long_ngrams(refusal):
    assert "from 1 to 12" in refusal("classifier", TICKETS, "--ngrams", f"1-{10**9}")


def test_too_high_an_order(refusal):
    assert "1, 2, 3, 4, 5, 6" in refusal("nextword", FOLDER / "messages.txt", "--order", 10**9)


def test_too_large_requests_leave_the_server_answering(cli, tmp_path):
    cli("train", "classifier", TICKETS, "--method", "nb", "-o", tmp_path / "tickets.lxt")
    words = [*CAPPED, "-m", "lextally", "serve", tmp_path / "tickets.lxt", "--port", "0"]
    requests = [
        ("classify", (b" " * 10**6 for _ in range(50)), 413),  # Chunked, so it declares no length.
        ("predict", (b"a\n" * 500_000 for _ in range(110)), 413),
        ("predict", endless(b"text\n", b"a\n"), 413),
        ("classify/batch", json.dumps({"texts": [""] * 4_000_000}), 422),
        ("classify/batch", json.dumps({"texts": [[]] * 4_000_000}), 422),
        ("classify", json.dumps({"text": "a" * 19_000_000}), 422),
        ("classify", json.dumps({"text": "I was charged twice"}), 200),
    ]
    with subprocess.Popen(words, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(word for word in server.stdout.readline().split() if word.startswith("http://"))
            for call, body, status in requests:
                answer = httpx.post(f"{url}api/models/tickets/{call}", content=body, timeout=TIMEOUT, trust_env=False)
                assert (answer.status_code, len(answer.content) < 1000) == (status, True), answer.text[:300]
        finally:
            server.kill()


def test_a_pile_of_marks_on_one_letter_is_cut_short():
    code = r"import lextally as lt; print(*map(len, lt.Vectorizer().fit(['q' + '\u0301\u0316' * 10**6]).vocabulary_))"
    assert capped("-c", code).stdout.split() == [b"201"]
