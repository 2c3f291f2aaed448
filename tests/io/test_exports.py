"""Files as annotation tools, survey tools and spreadsheets export them."""

import codecs
import json

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import lextally as lt
from lextally.classify.data.asked import answered_rows
from lextally.classify.model.columns import ColumnNames
from lextally.io.columns.choosing import choose_text
from lextally.io.containers import as_table
from lextally.io.reading import Reading, read_table
from lextally.io.writing import write_table
from lextally.runtime.errors import InputError


def test_a_sheet_is_chosen_by_name(tmp_path, caplog):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        for name in ("January", "February"):
            book.add_worksheet(name).write_column(0, 0, ["text", *[f"sent in {name}"] * 6])
        book.add_worksheet("Notes")
    assert lt.read(path)["text"][0] == "sent in January"
    assert "name it with sheet: February, Notes" in caplog.text
    assert lt.read(path, sheet="february")["text"][0] == "sent in February"
    with pytest.raises(InputError, match=r"no sheet 'March'. Its sheets are: January, February, Notes"):
        lt.read(path, sheet="March")
    with pytest.raises(InputError, match=r"sheet 'Notes' .* is empty"):
        lt.read(path, sheet="Notes")


@pytest.mark.parametrize(("name", "header"), [("a.csv", "text\n"), ("a.txt", "")])
def test_text_from_a_code_page_is_written_with_the_mark_that_excel_needs(tmp_path, name, header):
    (tmp_path / name).write_bytes(f"{header}café at 5 €\n".encode("cp1252"))
    table = read_table(tmp_path / name, Reading(encoding="cp1252"))
    write_table(table.original(), tmp_path / "out.csv", like=table)
    assert (tmp_path / "out.csv").read_bytes() == codecs.BOM_UTF8 + "text\ncafé at 5 €\n".encode()


TICKETS = [
    (f"{words} on day {day}", label)
    for day in range(12)
    for words, label in [("card was declined", "billing"), ("parcel is late", "shipping"), ("cannot sign in", "login")]
]
CLASSES = ["billing", "shipping", "login"]


def saved(tmp_path, records, name="a.jsonl"):
    path = tmp_path / name
    if name.endswith(".csv"):
        pd.DataFrame(records).to_csv(path, index=False)
    elif name.endswith(".parquet"):
        pl.DataFrame(records).write_parquet(path)
    else:
        path.write_text(json.dumps(records) if name.endswith(".json") else "\n".join(map(json.dumps, records)))
    return path


def learned(data):
    """The names of the text and label columns that are chosen, and each row's label."""
    table = as_table(data)
    columns = ColumnNames().choose(table)
    return [*columns.text, columns.label], columns.labels(table).to_list(), columns.label_separator


SCORES = {
    "integers": lambda label: [int(label == name) for name in CLASSES],
    "floats": lambda label: [float(label == name) for name in CLASSES],
    "booleans": lambda label: [label == name for name in CLASSES],
    "probabilities": lambda label: [0.4 if label == name else 0.3 for name in CLASSES],
    "names": lambda label: {name: float(label == name) for name in CLASSES},
    "true and false": lambda label: {name: label == name for name in CLASSES},
}


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet", None])
@pytest.mark.parametrize("form", SCORES)
def test_a_score_for_every_class_gives_the_label(tmp_path, form, name):
    named = isinstance(SCORES[form]("login"), dict)
    records = [{"text": text, "cats" if named else "label": SCORES[form](label)} for text, label in TICKETS]
    _, labels, separator = learned(saved(tmp_path, records, name) if name else records)
    assert (labels, separator) == ([label if named else str(CLASSES.index(label)) for _, label in TICKETS], None)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([[1, 1, 0], [0, 0, 0], [0, 0, 1]], ["0|1", "", "2"]),
        ([{"spam": 1.0}, {"spam": 0.0}], ["spam", ""]),
        ([[0, 1], [1], [0]], ["0|1", "1", "0"]),  # These differ in length, so they are the numbers of classes.
    ],
)
def test_scores_may_give_a_row_several_labels_or_none(tmp_path, cells, labels):
    assert learned(saved(tmp_path, [{"text": "a b", "label": cell} for cell in cells]))[1:] == (labels, "|")


@pytest.mark.parametrize("odd", [[0, None, 1], [0, 1], [0, 2, 0]])
def test_one_damaged_vector_does_not_turn_the_others_into_class_numbers(odd):
    with pytest.raises(InputError, match="3 scores from 0 to 1, but one has"):
        learned({"text": ["a b"] * 4, "label": [[1, 0, 0], [0, 1, 0], [0, 0, 1], odd]})


def test_one_mistyped_verdict_does_not_let_rejected_labels_in():
    verdicts = ["Accept ", "reject", "reject.", "accept"]
    assert learned({"text": ["a b"] * 4, "label": list("abcd"), "answer": verdicts})[1] == ["a", "", "", "d"]


def test_a_structure_is_never_a_label(tmp_path):
    records = [{"text": text, "labels": [{"name": label, "colour": "red"}]} for text, label in TICKETS]
    with pytest.raises(InputError, match=r"line 1 .* structure .* labels\.name, labels\.colour"):
        learned(saved(tmp_path, records))
    with pytest.raises(InputError, match="structure"):
        lt.Classifier().fit([text for text, _ in TICKETS], [{"name": label} for _, label in TICKETS])


def test_rejected_labels_are_not_learned_or_scored(tmp_path, caplog):
    wrong = [{"text": f"card was declined {n} times", "label": "login", "answer": "reject"} for n in range(40)]
    records = [*({"text": text, "label": label, "answer": "accept"} for text, label in TICKETS), *wrong]
    for data in (saved(tmp_path, records), pd.DataFrame(records)):
        model = lt.Classifier(method="nb").fit(data)
        assert (model.predict(["card was declined"])[0], model.score(data)) == ("billing", 1)
    assert "Left out the labels of 40 of 76 rows" in caplog.text


def test_a_rejected_row_is_not_a_row_to_which_no_label_applies(tmp_path):
    records = [{"text": text, "accept": [label, "new"], "answer": "accept"} for text, label in TICKETS]
    path = saved(tmp_path, [*records, {"text": "parcel is late", "accept": [], "answer": "ignore"}])
    model = lt.Classifier(method="svm").fit(path)
    assert (model.fitted.info()["rows"], model.evaluate(path).rows) == (36, 36)


def test_a_number_with_a_point_joins_the_same_number_without(caplog):
    assert learned({"text": ["a b"] * 5, "label": ["1", "1.0", "2.0", "001", "1.5"]})[1] == [
        "1",
        "1",
        "2",
        "001",
        "1.5",
    ]
    assert "one class: '1.0' and '1'." in caplog.text
    assert learned({"text": ["a b"] * 2, "label": ["1.0", "2.0"]})[1] == ["1.0", "2.0"]


def test_spellings_of_a_number_are_joined_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr("lextally.io.chunks._LARGEST", 500)
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, point in zip(paths, ["", ".0"], strict=True):
        path.write_text("text,label\n" + "".join(f"{text},{CLASSES.index(label)}{point}\n" for text, label in TICKETS))
    assert lt.Classifier(method="nb").fit(tmp_path).classes_.tolist() == ["0", "1", "2"]


ANSWERS = [[f"2024-03-01 10:{n:02}:00", str(100 + n), text, label] for n, (text, label) in enumerate(TICKETS)]
QUESTIONS = ["What went wrong?", "Which team, if any, should have helped you with it?"]
HEADERS = {
    "Qualtrics": [
        ["StartDate", "Duration", "Q1", "Q2"],
        ["Start Date", "Duration", *QUESTIONS],
        [json.dumps({"ImportId": name}) for name in ("startDate", "duration", "QID1_TEXT", "QID2")],
    ],
    "Qualtrics for Excel": [["StartDate", "Duration", "Q1", "Q2"], ["Start Date", "Duration", *QUESTIONS]],
    "old Qualtrics": [["V1", "V2", "Q1", "Q2"], ["StartDate", "Duration", *QUESTIONS]],
    "SurveyMonkey": [["Start Date", "Respondent ID", *QUESTIONS], ["", "", "Open-Ended Response", "Response"]],
    "Google Forms": [["Timestamp", "Score", *QUESTIONS]],
}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("title", [[], [["Spring survey", "", "", ""]]])
@pytest.mark.parametrize("tool", HEADERS)
def test_a_survey_keeps_its_header_and_a_question_names_its_column(tmp_path, caplog, tool, title, suffix):
    frame, path = pd.DataFrame(title + HEADERS[tool] + ANSWERS), tmp_path / f"a.{suffix}"
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path, header=False, index=False)
    table = read_table(path)
    assert (table.columns, table.frame.rows()) == (HEADERS[tool][0], list(map(tuple, ANSWERS)))
    assert list(zip(*map(table.column, QUESTIONS), strict=True)) == TICKETS
    assert ("sub-headings" in caplog.text) == (len(HEADERS[tool]) > 1)


def test_a_question_with_several_columns_names_each_by_its_sub_heading(tmp_path):
    rows = "".join(f"{n},7,Email,,{text}\n" for n, (text, _) in enumerate(TICKETS))
    (path := tmp_path / "a.csv").write_text("Respondent ID,Collector ID,How?,,\n,,Email,Phone,Other\n" + rows)
    table = read_table(path)
    assert (table.columns[2:], len(table)) == (["How?", "How? - Phone", "How? - Other"], 36)


def test_a_sub_heading_may_stand_above_ratings(tmp_path):
    rows = "".join(f"{n},{n % 5},{text}\n" for n, (text, _) in enumerate(TICKETS))
    (path := tmp_path / "a.csv").write_text("Respondent ID,Stars?,Why?\n,Response,Open-Ended Response\n" + rows)
    assert read_table(path).column("Why?").to_list() == [text for text, _ in TICKETS]


def test_a_survey_may_have_hundreds_of_long_questions(tmp_path):
    rows = [["Q{}"], ["How much do you agree? " * 10 + "{}"], ['{{"ImportId":"QID{}"}}'], *[["agree"]] * 5]
    pd.DataFrame([[cell.format(n) for n in range(400)] for (cell,) in rows]).to_csv(
        tmp_path / "a.csv", header=False, index=False
    )
    assert read_table(tmp_path / "a.csv").column("Q399").to_list() == ["agree"] * 5


def test_a_date_is_not_taken_for_the_label():
    texts, labels = zip(*TICKETS, strict=True)
    assert learned({"Start": ["2024-03-01 10:00", "2024-03-02 10:00"] * 18, "Q1": texts, "Q2": labels})[0] == [
        "Q1",
        "Q2",
    ]


@pytest.mark.parametrize("method", ["auto", "nb"])
def test_classes_name_the_positions_of_a_vector(tmp_path, method):
    records = [{"text": text, "topics": SCORES["integers"](label)} for text, label in TICKETS]
    path, frame = saved(tmp_path, records), pd.DataFrame(records)
    for data in [(path,), (frame,), (frame["text"], frame["topics"])]:
        lt.Classifier(method=method, classes=CLASSES).fit(*data).save(tmp_path / "a.lxt")
        model = lt.load(tmp_path / "a.lxt")
        assert (model.predict(["cannot sign in"])[0], model.score(*data)) == ("login", 1)
    with pytest.raises(InputError, match="3 labels in each row, but 2 are named"):
        lt.Classifier(classes=CLASSES[:2]).fit(path)


@pytest.mark.parametrize("first", [["", ""], ["n/a", "n/a"], ["unknown", "7"], ["soon", "none"]])
def test_a_first_row_that_only_lacks_its_numbers_is_data(tmp_path, first):
    rows = [[*first, "my screen is blank", "login"], *ANSWERS]
    pd.DataFrame(rows, columns=["sent", "id", "text", "label"]).to_csv(tmp_path / "a.csv", index=False)
    assert read_table(tmp_path / "a.csv").frame.rows() == list(map(tuple, rows))


@pytest.mark.parametrize("vector", [[0.25, -1.5, 3e-05], "[ 0.25 -1.5\n  0.1 ]", " ".join(["-0.25"] * 8)])
def test_vectors_are_refused_as_texts(vector):
    with pytest.raises(InputError, match="'embedding' of the data holds vectors"):
        lt.Classifier(text="embedding").fit({"embedding": [vector] * 4, "label": list("abab")})
    with pytest.raises(InputError, match="holds vectors"):
        lt.Classifier().fit([vector] * 4, list("abab"))


def label_studio_task(number, text, label):
    def entry(choice, **more):
        return {"id": number, "result": [{"value": {"choices": [choice]}, "type": "choices"}], **more}

    return {
        "id": number,
        "annotations": [entry(label, was_cancelled=False), entry("spam", was_cancelled=True)],
        "predictions": [entry(CLASSES[number % 2])],
        "data": {"text": text},
        "updated_by": number % 2,
    }


@pytest.mark.parametrize("name", ["a.json", "a.parquet", None])
def test_nested_fields_are_columns(tmp_path, name):
    tasks = [label_studio_task(number, *ticket) for number, ticket in enumerate(TICKETS)]
    columns, labels, _ = learned(saved(tmp_path, tasks, name) if name else tasks)
    assert (columns, labels) == (["data.text", "annotations.result.value.choices"], [label for _, label in TICKETS])


def test_a_table_from_read_keeps_its_nested_label(tmp_path):
    tasks = [label_studio_task(number, *ticket) for number, ticket in enumerate(TICKETS)]
    assert learned(lt.read(saved(tmp_path, tasks)))[1] == [label for _, label in TICKETS]


def test_nested_records_are_written_as_they_came_and_keep_their_fields_in_csv(tmp_path):
    tasks = [label_studio_task(number, *ticket) for number, ticket in enumerate(TICKETS)]
    table = read_table(saved(tmp_path, tasks))
    for name in ("out.json", "out.csv"):
        write_table(table.original(), tmp_path / name)
    assert json.loads((tmp_path / "out.json").read_text()) == tasks
    assert read_table(tmp_path / "out.csv").column("data.text").equals(table.column("data.text"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.yaml", "- text: a\n  label: b\n", "is YAML"),
        ("a.csv", "'text','label'\n'late, again','shipping'\n'it''s broken','login'\n", "single quotes"),
        ("a.csv", "text,label\n" + "late,shipping\n" * 5 + "'late, again',shipping\n", "single quotes.* line 7"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / name)


@pytest.mark.parametrize(("described", "chosen"), [(False, "Summary"), (True, "Description")])
def test_mostly_empty_comments_give_way_to_a_full_text(described, chosen):
    texts = [text for text, _ in TICKETS]
    comments = [text if number % 4 == 0 else "" for number, text in enumerate(texts)]
    columns = {
        "Summary": texts,
        "Description": texts if described else [""] * 36,
        "Comment": comments,
        "Comment_2": comments,
    }
    assert choose_text(as_table(columns), None) == [chosen]


@pytest.mark.parametrize(
    ("header", "first", "row"),
    [
        ("text,label,age,score,", "hello there,login,,,check this", "{text},{label},{n},{n},"),
        (",message,team,age,size", "a0,hello there,login,,", "a{n}x,{text},{label},{n},{n}"),
        ("id,text,label", ",thanks that fixed it,response", "{n},{text},{label}"),
        ("review,stars,price,team", "broke on day one,unknown,free,other", "{text},{n},{n},{label}"),
        ("Q1,Q2", "why is it late?,other", "{text},{label}"),
        ("text,label", "'hello there',login", "'{text}',{label}"),
    ],
)
def test_an_odd_first_row_is_kept(tmp_path, header, first, row):
    rows = [row.format(n=n, text=text, label=label) for n, (text, label) in enumerate(TICKETS)]
    (path := tmp_path / "a.csv").write_text("\n".join([header, first, *rows]))
    assert read_table(path).frame.rows() == [tuple(line.split(",")) for line in [first, *rows]]


@pytest.mark.parametrize(("code", "name", "cell"), [("", "", ""), ("id,", "Respondent,", "7,")])
def test_questions_under_their_codes_are_not_data(tmp_path, code, name, cell):
    rows = "".join(f"{cell}{text},{label}\n" for text, label in TICKETS)
    (path := tmp_path / "a.csv").write_text(f"{code}Q1,Q2\n{name}What went wrong?,Which team?\n{rows}")
    assert read_table(path).column("Which team?").to_list() == [label for _, label in TICKETS]


def test_votes_are_refused_and_a_vector_may_be_a_string():
    with pytest.raises(InputError, match="lists of counts"):
        learned({"text": ["a b"] * 3, "label": [[3, 0, 0], [0, 2, 1], [0, 1, 2]]})
    assert learned({"text": ["a b"] * 2, "label": [[3, 0, 1], [0, 2, 1]]})[1] == ["3|0|1", "0|2|1"]
    assert learned({"text": ["a b"] * 2, "label": ["1,0,0", "0,1,1"]})[1:] == (["0", "1|2"], "|")


@pytest.mark.parametrize(
    ("cells", "answered"),
    [
        ([[1, 1, 0], [0, 0, 0], None], [1, 1, 0]),
        ([{"a": 1, "b": 1}, {"a": 0, "b": 0}, {}], [1, 1, 0]),
        ([{"a": 1, "b": 1}, {"a": 1}, {}], [1, 1, 1]),
    ],
)
def test_a_row_without_scores_is_not_a_row_to_which_no_label_applies(tmp_path, cells, answered):
    table = as_table(saved(tmp_path, [{"text": "a b", "label": cell} for cell in cells]))
    columns = ColumnNames().choose(table)
    assert answered_rows(columns.labels(table), columns, table).tolist() == answered


def test_an_own_label_column_wins_beside_a_nested_text():
    records = [{"ticket": {"text": text, "type": "ab"[n % 2]}, "intent": c} for n, (text, c) in enumerate(TICKETS)]
    assert learned(records)[0] == ["ticket.text", "intent"]


def test_a_copied_label_tab_is_not_read_in_place_of_the_original(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "labels.xlsx") as book:
        for name in ("Backup", "Labels"):
            book.add_worksheet(name).write_column(0, 0, ["lextally_id", name])
    with pytest.raises(InputError, match="'Backup' and 'Labels'"):
        read_table(path)
    assert read_table(path, Reading(sheet="Labels")).frame.item(-1, 0) == "Labels"
