import gzip
import json
import tempfile
from itertools import product

import polars as pl
import pytest

from lextally.io.reading import read_table
from lextally.io.writing import write_table
from lextally.samples import FOLDER
from lextally.web import files as upload


@pytest.fixture
def send(client, tmp_path_factory, monkeypatch):
    """Post a file, and check that the server keeps nothing of it."""
    folder = tmp_path_factory.mktemp("server")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))

    def post(content, status=200, model="tickets", **options):
        response = client.post(f"/api/models/{model}/predict", content=content, params=options)
        assert response.status_code == status, response.text
        assert not list(folder.iterdir())
        assert str(folder) not in response.text + str(response.headers)
        return response if status == 200 else response.json()["detail"]

    return post


@pytest.mark.parametrize(
    ("model", "sample", "suffix"),
    [
        *product(["tickets"], ["new_tickets.csv"], ["csv", "tsv", "jsonl", "parquet", "xlsx", "csv.gz"]),
        ("search", "ratings.csv", "csv"),
    ],
)
def test_a_file_comes_back_as_predict_writes_it(send, cli, files, tmp_path, model, sample, suffix):
    kind, rows = suffix.removesuffix(".gz"), read_table(FOLDER / sample).frame
    source, expected, got = tmp_path / f"in.{suffix}", tmp_path / f"expected.{kind}", tmp_path / f"got.{kind}"
    write_table(rows, source)
    cli("predict", files[model], source, "-o", expected)
    response = send(source.read_bytes(), model=model, format=kind)
    got.write_bytes(response.content)
    assert read_table(got).frame.equals(read_table(expected).frame)
    read = ["text"] if model == "tickets" else ["query", "title", "description"]
    summary = {"rows": rows.height, "columns": read, "notices": [], "format": kind}
    assert json.loads(response.headers["lextally-summary"]) == summary


def test_every_row_comes_back_unchanged_and_in_order(send):
    rows = pl.DataFrame({"id": ["001", "01", "1", "NA"], "text": ["two\nlines", "", "late " * 40_000, "=1+1"]})
    back = pl.read_csv(send(rows.write_csv()).content, infer_schema=False).fill_null("")
    assert back["id", "text"].rows() == [*rows.rows()[:3], ("NA", "'=1+1")]


def test_a_file_as_a_spreadsheet_saves_it_gives_the_clean_result(send):
    clean = send("id,text\n1,My café order is late\n2,Charged twice\n").content
    saved = send("\ufeffsep=;\r\nid;text\r\n1;My café order is late\r\n\r\n2;Charged twice\r\n").content
    assert saved == "\ufeffsep=;\n".encode() + clean.replace(b",", b";")
    latin = "id,text\n1,My café order is late\n2,Charged twice\n".encode("cp1252")
    assert send(latin, encoding="cp1252").content == "\ufeff".encode() + clean  # Excel needs the mark.
    assert send(latin, 422).startswith("Line 2 of the file is not UTF-8 text. Name the file's encoding")


def test_notices_go_to_the_visitor_and_not_to_the_log(send, caplog):
    response = send("geheim–ü,number\n" + "".join(f"my parcel number {n} is very late,{n}\n" for n in range(9)))
    assert "Using column 'geheim–ü' as the text." in json.loads(response.headers["lextally-summary"])["notices"]
    assert "geheim" not in caplog.text


@pytest.mark.parametrize(
    ("content", "options", "control"),
    [
        ("text\ncafé\n".encode("cp1252"), {}, "“Encoding: cp1252”"),
        (b"text\nlate\n", {"separator": "ab"}, "“Separator”"),
        (b"a,b\n1,2\n3,4\n", {}, "“Column for text”"),
    ],
)
def test_a_refusal_names_the_control_to_the_page_and_the_parameter_to_a_program(send, content, options, control):
    assert control in send(content, 422, page=True, **options)
    assert "“" not in send(content, 422, **options)


def test_every_column_is_listed_and_nothing_is_kept(client, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    names = [f"Question {number}: {'what do you think? ' * 10}".strip() for number in range(300)]
    content = pl.DataFrame(dict.fromkeys(names, "1")).write_csv()
    assert client.post("/api/models/tickets/columns", content=content).json()["columns"] == names
    assert client.post("/api/models/tickets/columns", content=b"").json()["problem"] == "The file is empty."
    assert not list(tmp_path.iterdir())


def test_bad_files_and_options_are_refused_plainly(send):
    assert send(b"", 422) == "The file is empty."
    assert "line 3" in send("id,text\n1,a\n2,b,c,d\n3,e\n", 422).lower()
    assert "not a Parquet file" in send("text\na\n", 422, format="parquet")
    assert "not an Excel workbook" in send("text\na\n", 422, format="xlsx")
    assert "damaged" in send(gzip.compress(b"text\n" + b"a\n" * 99)[:-9], 422)
    assert "has no column 'body'" in send("text\na\n", 422, text="body")
    assert "unknown" in send("text\na\n", 422, encoding="nope")
    assert "format: Input should be 'csv'" in send("text\na\n", 422, format="../other.csv")


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "csv.zst", "xlsx", "parquet", "arrow"])
def test_a_file_that_unpacks_past_the_limit_is_refused(send, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(upload, "UNPACKED_BYTES", 100_000)
    write_table(pl.DataFrame({"text": ["late " * 100] * 1000}), path := tmp_path / f"in.{suffix}")
    assert path.stat().st_size < 100_000
    assert "Once unpacked" in send(path.read_bytes(), 413, format=suffix.partition(".")[0])
