"""A review sheet as people edit, sort and save it, applied to the data."""

import openpyxl
import polars as pl
import pytest

import lextally as lt
from lextally.runtime.errors import InputError
from lextally.samples import FOLDER

TICKETS = pl.read_csv(FOLDER / "tickets.csv", infer_schema=False).fill_null("")


def review(profile, folder):
    """Write the sheet, and give it back with its first two suggestions accepted."""
    profile.write_review(folder / "review.xlsx")
    header, *rows = openpyxl.load_workbook(folder / "review.xlsx").active.values
    sheet = pl.DataFrame(
        [["" if cell is None else str(cell) for cell in row] for row in rows], list(header), orient="row"
    )
    return sheet.with_columns(label=pl.when(pl.int_range(pl.len()) < 2).then("suggested").otherwise("label"))


@pytest.fixture(scope="module")
def sheet(tickets, tmp_path_factory):
    return review(tickets, tmp_path_factory.mktemp("review"))


@pytest.fixture
def corrected(tickets, tmp_path):
    """Apply a sheet, and give by id the label that each corrected text has in the clean copy."""

    def apply(sheet, profile=tickets):
        changes = profile.write_clean(tmp_path / "clean.csv", sheet)
        rows = profile.kept.frame[[change.row for change in changes if change.change == "label"]]
        clean = pl.read_csv(tmp_path / "clean.csv", infer_schema=False)
        return dict(rows["id", "text"].join(clean["text", "label"], on="text")["id", "label"].iter_rows())

    return apply


def accepted(sheet):
    return dict(sheet[:2]["id", "suggested"].iter_rows())


def test_the_command_applies_a_sheet_that_was_edited_in_place(cli, tickets, tmp_path):
    tickets.write_review(path := tmp_path / "review.xlsx")
    command = "explore", FOLDER / "tickets.csv", "--corrections", path, "--write-clean", tmp_path / "clean.csv"
    assert "changes no label" in cli(*command).err
    book, suspect = openpyxl.load_workbook(path), tickets.suspect_labels[0]
    book.active["C2"] = suspect.suggested
    book.save(path)
    changes = [change for change in cli(*command, "--json").json["changes"] if change["change"] == "label"]
    assert [change["row"] for change in changes] == [suspect.row]
    assert pl.read_csv(tmp_path / "clean.csv").filter(id=TICKETS["id"][suspect.row])["label"][0] == suspect.suggested
    assert "needs --write-clean" in cli(*command[:4], code=2).err
    assert "also an input" in cli(*command[:5], path, code=2).err


EDITS = {
    "sorted": lambda sheet: sheet.sort("text"),
    "shortened": lambda sheet: sheet[:2],
    "columns moved": lambda sheet: sheet.select(sheet.columns[::-1]),
    "few columns": lambda sheet: sheet.select("text", "label", "row"),
    "numbers left behind": lambda sheet: sheet.with_columns(pl.col("row", "place").reverse()),
    "without was": lambda sheet: sheet.drop("was"),
    "capitals": lambda sheet: sheet.with_columns(pl.col("label").str.to_titlecase() + " "),
    "a typo corrected": lambda sheet: sheet.with_columns(
        text=pl.when(pl.int_range(pl.len()) == 0).then(pl.col("text") + "s").otherwise("text")
    ),
    "cleared": lambda sheet: sheet.with_columns(label=pl.when(pl.int_range(pl.len()) < 2).then("label")),
    "pasted twice": lambda sheet: pl.concat([sheet, sheet]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_sheet_means_the_same_however_it_was_handled(sheet, corrected, tmp_path, edit):
    EDITS[edit](sheet).write_csv(tmp_path / "sheet.csv", separator=";", include_bom=True, line_terminator="\r\n")
    assert corrected(tmp_path / "sheet.csv") == accepted(sheet)


def test_the_data_may_be_in_another_order_or_corrected_already(sheet, corrected, tmp_path):
    assert corrected(sheet, lt.Profile(TICKETS.reverse(), "text", "label")) == accepted(sheet)
    assert corrected(sheet, lt.Profile(pl.read_csv(tmp_path / "clean.csv"), "text", "label")) == {}


def test_copies_share_a_correction_and_may_not_get_two(sheet, tmp_path):
    profile = lt.Profile(pl.concat([TICKETS, TICKETS.filter(id=sheet["id"][0])]), "text", "label")
    profile.write_clean(tmp_path / "clean.csv", sheet)
    assert pl.read_csv(tmp_path / "clean.csv").filter(text=sheet["text"][0])["label"].to_list() == [sheet["label"][0]]
    with pytest.raises(InputError, match="Choose one"):
        profile.write_clean(tmp_path / "clean.csv", pl.concat([sheet, sheet[:1].with_columns(label=pl.lit("other"))]))


def test_only_the_text_on_the_sheet_is_corrected(tmp_path):
    texts = ["it is now here", "it is nowhere", "we're open", "were open", "=a\x01b\r\nc"]
    profile = lt.Profile({"text": texts, "label": ["a"] * 5}, "text", "label")
    sheet = {"text": [texts[0], texts[2], "'=ab\nc "], "label": ["b"] * 3}
    assert [change.row for change in profile.write_clean(tmp_path / "clean.csv", sheet)] == [0, 2, 4]


@pytest.mark.parametrize("other", ["texts", "one text", "labels"])
def test_a_sheet_from_other_data_is_refused(sheet, tmp_path, other):
    last = pl.col("id") == sheet["id"][-1]
    data = {
        "texts": TICKETS.with_columns(pl.col("text").str.reverse()),
        "one text": TICKETS.filter(~last),
        "labels": TICKETS.with_columns(label=pl.when(last).then(pl.lit("decided since")).otherwise("label")),
    }[other]
    with pytest.raises(InputError, match="made from other data"):
        lt.Profile(data, "text", "label").write_clean(tmp_path / "clean.csv", sheet)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("spell", "dtype"), [(lambda n: n, pl.Int64), (lambda n: n.cast(str).str.zfill(3), pl.String)])
def test_labels_keep_their_type_and_spelling(tmp_path, spell, dtype):
    data = TICKETS.filter(pl.col("label") != "").with_columns(
        label=spell(pl.col("label").rank("dense").cast(int)), row=7
    )
    data.write_parquet(tmp_path / "data.parquet")
    profile = lt.Profile(tmp_path / "data.parquet", "text", "label")
    sheet = review(profile, tmp_path)
    profile.write_clean(tmp_path / "clean.parquet", sheet.with_columns(pl.col("label", "was").cast(int)))
    clean = pl.read_parquet(tmp_path / "clean.parquet")
    assert (clean["label"].dtype, set(clean["label"])) == (dtype, set(data["label"]))
    assert str(clean.filter(id=sheet["id"][0])["label"][0]) == sheet["suggested"][0]


def test_a_new_class_is_taken_with_a_notice(sheet, corrected, caplog):
    assert corrected(sheet[:1].with_columns(label=pl.lit("vouchers"))) == {sheet["id"][0]: "vouchers"}
    assert "'vouchers'" in caplog.text
