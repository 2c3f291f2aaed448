"""The files that people have, beyond a tidy CSV: each gives the rows of the clean file."""

import bz2
import datetime as dt
import gzip
import io
import json
import lzma
import zipfile
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import lextally as lt
from lextally.io.containers import as_table, as_texts
from lextally.io.reading import Reading, read_chunks, read_table, split_source, unpacks_beyond
from lextally.runtime.errors import InputError

ROWS = [("my café card was charged", "billing"), ("where is my parcel now", "delivery"), ("I cannot log in", "login")]
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])
RECORDS = FRAME.to_dict("records")
CSV = FRAME.to_csv(index=False)
ARROW = pa.Table.from_pandas(FRAME, preserve_index=False)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def arrow_stream(buffer):
    with pa.ipc.new_stream(buffer, ARROW.schema) as writer:
        writer.write_table(ARROW)


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.csv", CSV)


SAVED_AS = {
    "array.json": json.dumps(RECORDS),
    "indented.json": json.dumps(RECORDS, indent=1),
    "array.jsonl": json.dumps(RECORDS, indent=1),
    "array-without-suffix": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"version": 2, "tags": ["x"], "data": RECORDS}),
    "wrapped-indented.json": json.dumps({"data": RECORDS}, indent=2),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "by-id.json": json.dumps({f"a{number}": record for number, record in enumerate(RECORDS)}),
    **{f"{orient}.json": FRAME.to_json(orient=orient) for orient in ("columns", "index", "split")},
    "table.json": FRAME.to_json(orient="table", index=False),
    "pandas.jsonl": FRAME.to_json(),
    "lines.json": FRAME.to_json(orient="records", lines=True),
    "first.txt": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "tabs.tsv": "".join(f"__label__{label}\t{text}\n" for text, label in ROWS),
    "last.train": "".join(f"{text}\t__label__{label}\n" for text, label in ROWS),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.CSV.XZ": lzma.compress(CSV.encode()),
    "a.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "unpacked-by-a-browser.csv.gz": CSV,
    "a.json.gz": gzip.compress(json.dumps(RECORDS).encode()),
    "a.pq": saved(lambda buffer: pq.write_table(ARROW, buffer)),
    "a.feather": saved(lambda buffer: pyarrow.feather.write_feather(ARROW, buffer)),
    "stream.arrow": saved(arrow_stream),
    "unicode.txt": FRAME.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "big-endian.csv": ("\ufeff" + CSV).encode("utf-16-be"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_each_format_gives_the_clean_rows(write, name):
    table = read_table(write(name, SAVED_AS[name]))
    assert (table.columns, table.frame.rows()) == (["text", "label"], ROWS)


@pytest.mark.parametrize("name", ["one.json", "one.jsonl"])
def test_a_lone_record_is_one_row_whatever_it_holds(write, name):
    path = write(name, json.dumps({"text": "Ann", "entities": [{"start": 0}, {"start": 1}]}))
    assert read_table(path).column("text").to_list() == ["Ann"]


def test_a_document_on_one_line_may_be_longer_than_a_cell(write):
    assert len(read_table(write("long.json", json.dumps({"data": [{"text": "a" * 10_000}] * 2100})))) == 2100


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[\n{"text": "a"},\n{"text": }\n]', "line 3 of .* not valid JSON"),
        ("a.json", json.dumps({"train": RECORDS, "test": RECORDS}), r"several arrays of records \(train, test\)"),
        ("a.json", '[{"text": "a"}, 3]', "Record 2 of"),
        ("a.json", "[]", "is empty"),
        ("a.csv.zip", saved(zipped), r"is a \.zip archive"),
        ("a.tar.gz", gzip.compress(b"x"), r"is a \.tar archive"),
        ("zip.csv", saved(zipped), "not text but a zip archive"),
        ("parquet.csv", SAVED_AS["a.pq"], "not text but a Parquet file"),
        ("a.csv.bz2", SAVED_AS["a.csv.bz2"][:-9], "damaged or incomplete"),
        ("a.csv.xz", SAVED_AS["a.CSV.XZ"][:-9], "damaged or incomplete"),
        ("a.csv.zst", SAVED_AS["a.csv.zst"][:-9], "damaged or incomplete"),
        ("a.arrow", CSV, "not an Arrow file"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_file_is_refused_even_in_an_encoding_that_takes_any_bytes(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write(name, content), Reading("latin-1"))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_the_unpacked_size_is_known_for_every_compression(write, compress):
    path = write("a.csv", compress(b"a" * 5000))
    assert (unpacks_beyond(path, 4999), unpacks_beyond(path, 5000)) == (True, False)


def test_fasttext_labels_may_be_several_and_stand_anywhere(write):
    table = read_table(write("a.txt", "__label__a __label__b one two\nthree __label__c four\nfive\n"))
    assert table.frame.rows() == [("one two", "a|b"), ("three four", "c"), ("five", "")]


@pytest.mark.parametrize("chunk_bytes", [10, 10_000])
def test_a_text_that_spills_into_unnamed_columns_is_made_whole(write, caplog, chunk_bytes):
    rows = [("ham", f"message number {number} here") for number in range(8)]
    path = write(
        "spam.csv", "v1,v2,,,\n" + "".join(f"{a},{b},,,\n" for a, b in rows) + "spam,win now, a prize,,today\n"
    )
    found = [row for table in read_chunks(path, chunk_bytes=chunk_bytes) for row in table.frame.rows()]
    assert found == [*rows, ("spam", "win now, a prize,,today")]
    assert "first on line 10" in caplog.text


@pytest.mark.parametrize("rows_above", [3, 3000])
def test_a_note_beside_a_label_is_a_column_and_not_part_of_the_label(write, rows_above):
    table = read_table(write("a.csv", "text,label,,\n" + "some text,a,,\n" * rows_above + "more text,b,check this,\n"))
    assert table.frame.rows()[-2:] == [("some text", "a", ""), ("more text", "b", "check this")]


@pytest.mark.parametrize(("name", "sign", "given"), [("a.csv", ":", ":"), ("a.txt", "~", "~"), ("a.csv", "\t", "tab")])
def test_the_separator_can_be_named(write, name, sign, given):
    path = write(name, f"first{sign}second\na,b,c{sign}1\nd,e,f{sign}2\n")
    assert lt.read(path, separator=given).rows() == [("a,b,c", "1"), ("d,e,f", "2")]


@pytest.mark.parametrize("sign", ["", "::", "a", '"', "§"])
def test_a_separator_that_cannot_work_is_refused(sign):
    with pytest.raises(InputError, match="one ASCII sign"):
        Reading(separator=sign)


def test_bytes_are_decoded_strictly_and_only_where_they_are_used(tmp_path):
    latin = "café crème".encode("latin-1")
    pq.write_table(pa.table({"text": ["a"], "raw": [latin]}), path := tmp_path / "a.parquet")
    for table in (read_table(path), as_table({"text": ["a"], "raw": [latin]})):
        assert table.column("text").to_list() == ["a"]
        with pytest.raises(InputError, match=r"'raw' .* not UTF-8"):
            table.column("raw")
    assert lt.read(path).columns == ["text"]
    pq.write_table(pa.table({"id": [1], "body": [latin]}), tmp_path / "b.parquet")
    with pytest.raises(InputError, match="not UTF-8"):
        lt.read(tmp_path / "b.parquet")
    assert lt.read(path, encoding="latin-1")["raw"].to_list() == ["café crème"]
    assert as_texts(["café".encode()]) == ["café"]
    with pytest.raises(InputError, match="not UTF-8"):
        as_texts([latin])


def test_typed_cells_of_a_workbook_read_as_a_person_sees_them(tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["text", "day", "time", "took", "long", "tiny", "spill", "sum"])
    values = [dt.date(2024, 1, 2), dt.time(13, 30), dt.timedelta(hours=30), 0.123456789012, 1.234e-12]
    book.active.append(["a", *values, "#SPILL!", "=1+1"])
    book.active["G2"].data_type = "e"
    book.save(tmp_path / "a.xlsx")
    texts = ("a", "2024-01-02", "13:30:00", "30:00:00", "0.123456789012", "1.234e-12", "", "")
    assert read_table(tmp_path / "a.xlsx").frame.rows() == [texts]
    assert "such as #N/A: 1." in caplog.text
    assert "a.xlsx: 1. They are read as empty" in caplog.text


def test_a_fixed_offset_and_a_decimal_read_as_they_are_written(tmp_path):
    at = pa.array([dt.datetime(2024, 1, 2, 3, tzinfo=dt.UTC)], pa.timestamp("us", "+05:30"))
    fee = pa.array([Decimal("10.50")], pa.decimal128(38, 18))
    pq.write_table(pa.table({"at": at, "fee": fee}), tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").frame.rows() == [("2024-01-02 08:30:00+05:30", "10.5")]


def test_times_that_python_cannot_hold_still_have_a_text(tmp_path):
    pq.write_table(pa.table({"at": pa.array([10**18], pa.timestamp("us", "UTC"))}), tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").column("at")[0].startswith("+33658-09-27")
    assert as_texts([pd.Timedelta("25h"), dt.timedelta(seconds=-61.5)]) == ["25:00:00", "-0:01:01.500000"]


def test_a_folder_of_tables_is_one_table_whose_rows_name_their_files(write, tmp_path):
    write("data/old.jsonl", FRAME[:2].to_json(orient="records", lines=True))
    write("data/new.csv", "Label,Text\nlogin,I cannot log in\n")
    write("data/README.md", "About")
    table = read_table(tmp_path / "data")
    assert list(zip(table.column("text"), table.column("label"), strict=True)) == [ROWS[2], *ROWS[:2]]
    assert [table.row_name(row) for row in (0, 2)] == ["line 2 of new.csv", "line 2 of old.jsonl"]


def test_partitioned_parquet_gets_its_column_back(tmp_path):
    pq.write_to_dataset(ARROW, tmp_path, partition_cols=["label"])
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).frame.rows() == ROWS


def test_tables_of_different_shapes_are_not_joined(write):
    with pytest.raises(InputError, match="cannot be read as one table"):
        read_table([write("a.csv", CSV), write("b.csv", "sentence,label\na,b\n")])


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        (["train/neg/1", "train/pos/1", "train/unsup/1", "train/urls"], ["neg", "pos", ""]),
        (["news-train/a/1", "news-train/b/1"], ["a", "b"]),
        (["billing/1", "testing/1", "training/1"], ["billing", "testing", "training"]),
        (["bus/1", "train/1"], ["bus", "train"]),
        (["train/1", "train/2"], None),
        (["a test", "a train", "an essay"], None),
    ],
)
def test_the_folders_of_a_split_are_never_labels(write, tmp_path, files, labels):
    for name in files:
        write(f"{name}.txt", "words")
    table = read_table(tmp_path)
    assert table.frame.to_dict(as_series=False).get("label") == labels
    assert table.row_name(0) == f"file {files[0]}.txt"


@pytest.mark.parametrize(
    "files",
    [
        ["train.csv", "test.csv", "sample_submission.csv"],
        ["sms_train.csv", "sms_dev.csv"],
        ["data/train-00000-of-00001.csv", "data/test-00000-of-00001.csv"],
        ["train/part.csv", "validation/part.csv"],
        ["split=train/part.csv", "split=test/part.csv"],
        ["train/pos/1.txt", "test/neg/1.txt", "unsup/1.txt"],
        ["news-train/a/1.txt", "news-test/b/1.txt"],
        ["pos/train/1.txt", "pos/test/1.txt", "neg/train/1.txt"],
        ["training_set/pos/1.txt", "test_set/pos/1.txt"],
        ["train/pos/1.txt", "test/pos/1.txt", "docs/1.txt"],
        ["train.txt", "test.txt", "vocab.txt"],
        ["training_set/part.csv", "test_set/part.csv"],
        ["train/part.csv", "test/part.csv", "extra/part.csv"],
        ["pos/train.csv", "pos/test.csv", "neg/train.csv"],
        ["ptb.train.txt", "ptb.test.txt", "README.md"],
    ],
)
def test_a_folder_of_several_splits_is_refused_until_they_are_named(write, tmp_path, files):
    paths = [write(name, CSV) for name in files]
    with pytest.raises(InputError, match=r"separate splits .*train"):
        read_table(tmp_path)
    assert len(read_table(paths[:2])) == 2 * len(read_table(paths[0]))


def test_shards_of_one_split_and_classes_named_like_splits_are_joined(write, tmp_path):
    write("label=testing/train-0.csv", "text\na\n")
    write("label=training/train-1.csv", "text\nb\n")
    write("label=dev/0.csv", "text\nc\n")
    assert read_table(tmp_path).column("label").to_list() == ["dev", "testing", "training"]


@pytest.mark.parametrize("classes", [["billing", "dev", "training"], ["test", "work", "x-val"], ["bus", "train"]])
def test_a_folder_of_tables_for_each_class_may_have_classes_named_like_splits(write, tmp_path, classes):
    for name in classes:
        write(f"{name}/part.csv", "text\na\n")
    assert read_table(tmp_path).column("folder").to_list() == classes


@pytest.mark.parametrize("sample", [None, 0.3])
def test_rows_of_several_files_keep_their_names_in_samples_chunks_and_parts(write, sample):
    paths = [
        write("a.csv", "text\n" + "".join(f"line {line} of a.csv\n" for line in range(2, 300))),
        write("b.txt", "".join(f"line {line} of b.txt\n" for line in range(1, 300))),
    ]
    reading = Reading(sample=sample)
    parts = split_source(paths, reading, 1000)
    whole = read_table(paths, reading)
    assert len(whole) == pytest.approx(597 * (sample or 1), abs=40 if sample else 0)
    for tables in ([whole], read_chunks(paths, reading, 500), [t for part in parts for t in part.read_chunks()]):
        assert [table.row_name(row) for table in tables for row in range(len(table))] == whole.column("text").to_list()


def test_a_document_over_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr("lextally.io.formats.records.MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(InputError, match=r"over the limit .* Save it as JSON Lines"):
        read_table(write("a.json", SAVED_AS["array.json"]))


def test_records_are_found_inside_two_wrappers(write):
    path = write("a.json", json.dumps({"status": "ok", "result": {"count": 2, "items": RECORDS}}))
    assert read_table(path).frame.to_dicts() == RECORDS


def test_a_fault_in_a_part_names_its_line_in_the_whole_file(write):
    path = write("a.jsonl", '{"text": "a"}\n' * 9000 + "{broken\n")
    with pytest.raises(InputError, match=r"line 9001 of \S+ is not valid JSON"):
        list(split_source(path, Reading(), 10_000)[-1].read_chunks())
