import contextlib
import csv
import gzip
import io
import json
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lextally.io.formats.stream import MAX_CELL_BYTES
from lextally.io.reading import Reading, read_chunks, read_table, split_source
from lextally.io.tables.cells import MAX_COLUMNS
from lextally.runtime.errors import InputError

ROWS = [("NA", "001"), ("null", "01"), ("None", "1"), ("nan", "NA"), ("café, then; more", "1"), ('a 27" one', "01")]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


def delimited(rows=(("text", "label"), *ROWS), separator=",", end="\n", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return out.getvalue()


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def write(content, name="data.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return write


def cells(table):
    return list(zip(table.column("text"), table.labels("label"), strict=True))


def all_rows(tables):
    return [row for table in tables for row in table.frame.rows()]


CLEAN = delimited()
SAVED_AS = {
    "clean.csv": CLEAN,
    "capitals.CSV": CLEAN,
    "glob[1].csv": CLEAN,
    "no-suffix": CLEAN,
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": delimited(end="\r\n"),
    "cr.csv": delimited(end="\r"),
    "doubled-cr.csv": delimited(end="\r\r\n"),
    "no-last-line-end.csv": CLEAN.rstrip(),
    "semicolons.csv": delimited(separator=";"),
    "bars.csv": delimited(separator="|"),
    "tabs.csv": delimited(separator="\t"),
    "tabs.tsv": delimited(separator="\t"),
    "tabs.txt": delimited(separator="\t"),
    "all-quoted.csv": delimited(quoting=csv.QUOTE_ALL),
    "declared.csv": "sep=;\n" + delimited(separator=";"),
    "title.csv": "Export of May\n" + CLEAN,
    "padded-title.csv": "Export of May,\n,\n" + CLEAN,
    "blank-rows.csv": "\n" + CLEAN.replace("\n", "\n\n,\n"),
    "trailing-column.csv": delimited(end=",\n"),
    "headers.csv": CLEAN.replace("text,label", " Text , LABEL "),
    "padded-labels.csv": delimited([("text", "label"), *((text, f" {label} ") for text, label in ROWS)]),
    "unquoted-inch.csv": CLEAN.replace('"a 27"" one"', 'a 27" one'),
    "ctrl-z.csv": CLEAN + "\x1a",
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "zipped-unnamed.csv": gzip.compress(CLEAN.encode()),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "windows.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_rows(write, name):
    table = read_table(write(SAVED_AS[name], name))
    assert (cells(table), len(table.columns)) == (ROWS, 2)


@pytest.mark.parametrize("name", ["clean.csv", "tabs.tsv", "zipped.csv.gz", "lines.jsonl"])
def test_standard_input(write, monkeypatch, name):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(write(SAVED_AS[name]).read_bytes())))
    assert cells(read_table("-")) == ROWS


def test_parquet_cells_become_the_text_that_a_person_would_see(tmp_path):
    columns = {"text": ["NA", None], "id": [1, None], "grade": [2.0, 2.5], "tags": [["a", "b"], []], "ok": [True, None]}
    pq.write_table(pa.table(columns), tmp_path / "a[1].parquet")
    assert read_table(tmp_path / "a[1].parquet").frame.rows() == [
        ("NA", "1", "2", "a|b", "true"),
        ("", "", "2.5", "", ""),
    ]


def test_a_workbook_with_a_title_blank_rows_and_mixed_cells(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Export of May"], [], ["text", "label"], *ROWS, [], [12, 3]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    assert cells(table) == [*ROWS, ("12", "3")]
    assert table.place(6).startswith("row 11 of")


def test_a_cover_sheet_is_passed_over(tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["Exported in May"])
    sheet = book.create_sheet("Tickets")
    for row in [["text", "label"], *ROWS]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert cells(read_table(tmp_path / "a.xlsx")) == ROWS
    assert "Reading 'Tickets'" in caplog.text


def test_a_folder_per_class(tmp_path):
    for name, text in {
        "b/2.txt": "two\r\nlines\r\n",
        "a/1.txt": "\ufeffone",
        "a/.DS_Store": "x",
        "a/0.txt": "",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    assert cells(read_table(tmp_path)) == [("", "a"), ("one", "a"), ("two\nlines", "b")]


def test_plain_lines_keep_commas_quotes_blanks_and_control_characters(write):
    lines = ["x^2, she said", '"no partner', "", "a\0b\x1ac", "Yes, it is"]
    assert read_table(write("\r\n".join(lines), "a.txt")).column("text").to_list() == lines


def test_nul_and_ctrl_z_do_not_end_a_table(write):
    assert cells(read_table(write("text,label\na\0b,x\nc\x1ad,y\ne,z\n"))) == [
        ("a\0b", "x"),
        ("c\x1ad", "y"),
        ("e", "z"),
    ]


def test_json_keys_may_come_late_and_values_may_have_types(write):
    path = write('{"text": "a", "n": 1.0}\n{"text": null, "tags": ["x", 2]}\n', "a.jsonl")
    assert read_table(path).frame.rows() == [("a", "1", ""), ("", "", "x|2")]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 6), ("utf-32", 1), ("utf-16-le", 1)])
def test_another_encoding_needs_its_name(write, encoding, line):
    path = write(CLEAN.encode(encoding))
    with pytest.raises(InputError, match=f"Line {line} of .*encoding"):
        read_table(path)
    assert cells(read_table(path, Reading(encoding))) == ROWS


@pytest.mark.parametrize(("name", "row"), [("a.csv", b"a b,x\n"), ("a.txt", b"a b\n"), ("a.jsonl", b'{"a": "b"}\n')])
def test_a_bad_byte_deep_in_a_file_is_placed(write, name, row):
    with pytest.raises(InputError, match=r"Line 30001 of .*encoding"):
        list(read_chunks(write(row * 30_000 + row.replace(b"b", b"\xe9"), name), chunk_bytes=50_000))


def test_stray_quotes_never_merge_the_rows_of_a_tsv(write):
    rows = [("ham", "fine"), ("ham", '"it starts'), ("spam", "between"), ("ham", 'it ends"'), ("spam", '"Hi" he said')]
    assert read_table(write("".join(f"{a}\t{b}\n" for a, b in rows), "a.tsv")).frame.rows() == rows


def test_the_published_sms_file_keeps_every_row(data, caplog):
    table = read_table(data / "original/sms_spam.tsv.gz")
    assert (len(table), set(table.labels("1"))) == (5_574, {"ham", "spam"})
    assert "looks like data" in caplog.text


def test_a_doubtful_header_is_announced_and_can_be_overruled(write, caplog):
    path = write("apple,red\nbanana,yellow\nlime,green\n")
    assert read_table(path).columns == ["apple", "red"]
    assert "no_header=True" in caplog.text
    assert read_table(path, Reading(no_header=True)).column("1").to_list() == ["apple", "banana", "lime"]


def test_line_breaks_empty_texts_and_long_cells_keep_their_rows_and_lines(write):
    rows = [("two\nlines", "a"), ("", "b"), ("long\n" * 40_000, "a"), ("last", "b")]
    table = read_table(write(delimited([("text", "label"), *rows])))
    assert (cells(table), table.lines.tolist()) == (rows, [2, 4, 5, 40_006])


def test_a_short_row_is_kept_and_announced(write, caplog):
    assert cells(read_table(write(CLEAN + "alone\n")))[-1] == ("alone", "")
    assert "line 8" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'text,label\n"two\nlines",x\nb,y\nc,d,z\ne,x\n', "Line 5 of .* has 3 fields"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": \n', "line 3 of .* not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n[1]\n', "line 2 of .* not a JSON object"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "damaged or incomplete compressed"),
        ("a.parquet", CLEAN, "not a Parquet file"),
        ("a.xlsx", CLEAN, "not an Excel workbook"),
        ("a.csv", "a," * MAX_COLUMNS + "a\n", "more than 16,384 columns"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_bad_file_is_refused_with_its_cause(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write(content, name))


@pytest.mark.parametrize("name", ["long.txt", "long.csv"])
def test_a_text_over_the_limit_is_refused(write, name):
    with pytest.raises(InputError, match=r"line 3 of .* over the limit of 20\.0 MB"):
        read_table(write(b"text\nshort\n" + b"a" * (MAX_CELL_BYTES + 1), name))


def test_bad_names_and_options_are_refused(tmp_path):
    for action, message in [
        (lambda: read_table(tmp_path / "absent.csv"), "does not exist"),
        (lambda: read_table(tmp_path), "holds no files"),
        (lambda: Reading("utf-9"), "unknown"),
        (lambda: Reading(sample=10), "share"),
    ]:
        with pytest.raises(InputError, match=message):
            action()


@given(
    st.lists(st.tuples(st.text('ab ,;\t"\n\ré\0', max_size=12), st.sampled_from(["x", "01", "a,b"])), max_size=12),
    st.sampled_from(",;"),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 60),
)
def test_what_the_csv_module_writes_is_read_back_whole_in_chunks_and_in_parts(write, rows, separator, end, size):
    rows = [(text.rstrip("\r"), label) for text, label in rows]  # Unquoted, a last CR counts as a line end's half.
    path = write(delimited([("text", "label"), *rows], separator, end))
    assert read_table(path).frame.rows() == rows
    assert all_rows(read_chunks(path, chunk_bytes=size)) == rows
    assert all_rows(table for part in split_source(path, Reading(), size) for table in part.read_chunks()) == rows


PIECES = [
    b"a",
    b"1",
    b" ",
    b",",
    b";",
    b"\t",
    b'"',
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"text,label\n",
    b'{"a": 1}\n',
    b"{}",
]


@given(
    st.lists(st.sampled_from(PIECES), max_size=25), st.sampled_from(["csv", "tsv", "txt", "jsonl"]), st.integers(1, 9)
)
def test_any_bytes_are_refused_or_give_the_same_rows_wherever_they_are_cut(write, pieces, suffix, size):
    path = write(b"".join(pieces), f"any.{suffix}")
    with contextlib.suppress(InputError):
        whole = read_table(path).frame.rows()
        assert all_rows(read_chunks(path, chunk_bytes=size)) == whole


@pytest.mark.parametrize("suffix", ["csv", "txt", "jsonl", "parquet"])
@pytest.mark.parametrize("sample", [None, 0.2])
def test_parts_and_samples_do_not_depend_on_the_cuts(tmp_path, suffix, sample):
    path, texts = tmp_path / f"a.{suffix}", [f"row {number}" for number in range(2000)]
    if suffix == "parquet":
        pq.write_table(pa.table({"text": texts}), path, row_group_size=300)
    else:
        lines = {"csv": ["text", *texts], "txt": texts, "jsonl": [json.dumps({"text": text}) for text in texts]}
        path.write_text("\n".join(lines[suffix]))
    reading = Reading(sample=sample)
    whole, parts = read_table(path, reading).frame.rows(), split_source(path, reading, 3000)
    assert len(whole) == pytest.approx(2000 * (sample or 1), abs=50 if sample else 0)
    assert len(parts) > 2
    assert all_rows(table for part in parts for table in part.read_chunks(700)) == whole
