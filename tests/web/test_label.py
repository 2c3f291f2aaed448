"""`lextally label`: the calls behind its page, the page in Chromium, and the way without a page."""

import errno
import re
import signal
import threading
import time
from contextlib import closing
from functools import partial

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect

from lextally.io.reading import read_table
from lextally.io.writing import write_table
from lextally.label.choosing.labeller import ActiveLearner
from lextally.label.session import Session
from lextally.label.sheet.journal import Journal
from lextally.label.sheet.sheet import Sheet
from lextally.samples import FOLDER
from lextally.web.label import create_label_app

TICKETS = read_table(FOLDER / "tickets.csv").frame
TRUTH = dict(zip(TICKETS["text"], TICKETS["label"], strict=True))
PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=20_000)


@pytest.fixture
def pool(tmp_path):
    TICKETS.drop("label").write_csv(tmp_path / "tickets.csv")
    return tmp_path / "tickets.csv"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.csv"


def labelled(path):
    rows = read_table(path).frame.filter(pl.col("label") != "")
    return dict(zip(rows["text"], rows["label"], strict=True))


class Tab:
    """Calls the server as the page does."""

    def __init__(self, client):
        self._client = client
        self._pool = client.get("/").text.split('data-pool="')[1].split('"')[0]

    def call(self, name, status=200, **body):
        response = self._client.post(f"/api/{name}", json={"pool": self._pool} | body)
        assert response.status_code == status, response.text
        return response.json() if status == 200 else response.json()["detail"]

    def wait(self, until):
        for _ in range(3000):
            if until(state := self.call("state")):
                return state
            time.sleep(0.01)
        raise AssertionError(state)

    def question(self):
        return self.wait(lambda state: state["question"] or state["finished"])["question"]

    def answer(self, question, label=None, status=200, new=True):
        label = TRUTH[question["text"]] if label is None else label
        return self.call("answer", status, row=question["row"], asked=question["asked"], label=label, new=new)


@pytest.fixture
def tab(pool, path, connect):
    classes = {"given": "Named beforehand."}
    sheet = Sheet(read_table(pool), path)
    with closing(sheet), Session(sheet, ActiveLearner(sheet.texts, classes), classes) as session:
        yield Tab(connect(create_label_app(session, train_command="", hosts=["localhost"])))


def counts(state):
    return {each["name"]: each["rows"] for each in state["classes"]}


def test_a_fifth_of_the_questions_are_random_and_give_the_estimate(tab, path):
    asked = []
    for _ in range(100):
        asked.append(question := tab.question())
        tab.answer(question)
    state = tab.wait(lambda state: state["estimates"] and state["estimates"][-1]["labelled"] == 100)
    random = sum(question["asked"] == "random" for question in asked)
    assert len({question["text"] for question in asked}) == 100
    assert 15 <= random <= 25
    estimate = state["estimates"][-1]
    assert estimate["rows"] >= random
    assert estimate["low"] <= estimate["score"] <= estimate["high"]
    assert estimate["score"] > estimate["baseline"]
    tab.wait(lambda _: len(labelled(path)) == 100)


def test_answers_go_on_while_the_model_is_retrained(tab, monkeypatch):
    training, done, restore = threading.Event(), threading.Event(), ActiveLearner.restore

    def held(*arguments):
        training.set()
        assert done.wait(30)
        restore(*arguments)

    monkeypatch.setattr(ActiveLearner, "restore", held)
    state = tab.answer(tab.question())
    assert training.wait(30)
    for _ in range(10):
        state = tab.answer(state["question"])
    done.set()
    assert state["labelled"] == 11


def test_a_slow_estimate_holds_up_no_question(tab, monkeypatch):
    done = threading.Event()
    monkeypatch.setattr(ActiveLearner, "estimate", lambda self: done.wait(60) and None)
    for _ in range(70):  # More than one queue holds.
        state = tab.answer(tab.question())
    done.set()
    assert state["labelled"] == 70


def test_a_second_tab_overwrites_nothing(tab):
    question = tab.question()
    first = tab.answer(question, "a")["change"]
    for label in ("a", "b"):
        assert "has the label 'a' already" in tab.answer(question, label, 409)
    assert "has the label 'a' already" in tab.call("skip", 409, row=question["row"])
    tab.call("skip", row=(skipped := tab.question()["row"]))
    assert "been skipped already" in tab.call("skip", 409, row=skipped)
    tab.call("rename", old="a", new="c")
    assert "no class 'a' any more" in tab.answer(tab.question(), "a", 409, new=False)
    assert "changed again" in tab.call("undo", 409, change=first)
    assert counts(tab.call("state")) == {"given": 0, "c": 1}


def test_a_call_that_is_sent_again_takes_effect_once(tab):
    def twice(name, **body):
        first, second = (tab.call(name, id=name, **body) for _ in range(2))
        assert (first["change"], first["classes"]) == (second["change"], second["classes"])
        return second

    twice("answer", row=tab.question()["row"], asked="chosen", label="a", new=True)
    renamed = twice("rename", old="a", new="b")
    assert counts(twice("undo", change=renamed["change"])) == {"given": 0, "a": 1}


def test_a_merge_an_answer_and_a_skip_are_each_undone(tab):
    tab.answer(tab.question(), "given", new=False)
    skipped = tab.call("skip", row=(first := tab.question())["row"])
    answered = tab.answer(second := tab.question(), "b")
    merged = tab.call("rename", old="given", new="b")
    assert counts(merged) == {"b": 2}
    assert counts(tab.call("undo", change=merged["change"])) == {"given": 1, "b": 1}
    assert tab.call("undo", change=answered["change"])["question"] == second
    state = tab.call("undo", change=skipped["change"])
    assert (state["question"], counts(state)) == (first, {"given": 1})


def test_an_answer_that_the_disk_refuses_is_not_acknowledged_and_can_be_given_again(tab, monkeypatch):
    def full(*arguments, **settings):
        raise OSError(errno.ENOSPC, "No space left on device")

    question = tab.question()
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", full)
        assert "No space left" in tab.answer(question, "a", 507)
    assert (tab.call("state")["labelled"], tab.question()) == (0, question)
    assert tab.answer(question, "a")["labelled"] == 1


def test_wrong_calls_get_clear_messages(tab):
    question = tab.question()
    assert "no row -1" in tab.answer(question | {"row": -1}, "a", 422)
    assert "needs a name" in tab.answer(question, " ", 422)
    assert "Reload this page" in tab.call("skip", 410, row=0, pool="of another file")
    assert "cannot be undone" in tab.call("undo", 409, change="of an earlier run")


def test_acknowledged_answers_outlast_a_kill_and_the_input_is_never_changed(serving, pool, path):
    before, given = pool.read_bytes(), {}
    for stop in (signal.SIGKILL, signal.SIGKILL, signal.SIGINT):
        with serving(pool, "-o", path, verb="label") as server, httpx.Client(base_url=server.url, trust_env=False) as c:
            tab = Tab(c)
            assert tab.call("state")["labelled"] == len(given)
            for _ in range(5):
                question = tab.question()
                tab.answer(question)
                given[question["text"]] = TRUTH[question["text"]]
            server.process.send_signal(stop)
            out, _ = server.process.communicate(timeout=30)
    assert labelled(path) == given
    assert f"15 of {len(TICKETS)} rows are labelled" in out
    assert pool.read_bytes() == before


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
def test_rounds_in_a_spreadsheet_lead_to_a_model(cli, pool, tmp_path, name):
    path, waiting = tmp_path / name, (pl.col("asked") != "") & (pl.col("label") == "")
    for done in (0, 40, 80):
        result = cli("label", pool, "-o", path, "--next", 40, "--json").json
        assert result["labelled"] == done
        again = cli("label", pool, "-o", path, "--next", 40, "--json").json
        assert sorted(again["marked"]) == sorted(result["marked"])
        rows = read_table(path).frame
        assert sorted(rows.filter(waiting)["text"]) == sorted(TICKETS["text"].gather(result["marked"]))
        filled = rows.with_columns(label=pl.when(waiting).then(pl.col("text").replace(TRUTH)).otherwise("label"))
        write_table(filled.sort("asked", descending=True), copy := tmp_path / f"copy-{name}")
        copy.replace(path)
    assert "Estimated accuracy" in cli("label", pool, "-o", path, "--next", 1).out
    trained = cli("train", "classifier", path, "-o", tmp_path / "model.lxt", "--json").json
    assert trained["classes"] == sorted(set(TRUTH.values()))


def test_mistakes_on_the_command_line_leave_files_alone(cli, pool, path):
    assert "also an input" in cli("label", pool, "-o", pool, "--next", 1, code=2).err
    assert "must be a file" in cli("label", pool, "-o", "-", "--next", 1, code=2).err
    assert "--port does not apply" in cli("label", pool, "-o", path, "--next", 1, "--port", 1, code=2).err
    cli("label", pool, "-o", path, "--next", 1)
    before = path.read_bytes()
    assert "not a label sheet of" in cli("label", FOLDER / "new_tickets.csv", "-o", path, "--next", 1, code=2).err
    assert path.read_bytes() == before


@pytest.fixture
def visit(new_page, serving, pool, path):
    faults = []
    with serving(pool, "-o", path, verb="label") as server:

        def open_page(**options):
            page = new_page(**options)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
            page.goto(server.url)
            expect(page.locator(".skip")).to_be_enabled()
            return page

        yield open_page
    assert faults == []


def answered(page, key, typed=""):
    """Type, press a key, and give the text that was on show once another has taken its place."""
    expect(page.locator(".skip")).to_be_enabled()
    shown = page.locator(".reading .text").inner_text()
    page.keyboard.type(typed)
    page.keyboard.press(key)
    expect(page.locator(".reading .text")).not_to_have_text(shown)
    return shown


def wait_for_sheet(page, path, labels):
    with httpx.Client(base_url=page.url, trust_env=False) as client:
        Tab(client).wait(lambda _: labelled(path) == labels)


def test_the_page_by_keyboard_alone(visit, path):
    page = visit()
    text, keys, press = page.locator(".reading .text"), page.keyboard, partial(answered, page)
    given = {press("Enter", "billing"): "billing", press("Shift+Enter", "bill"): "bill"}
    given[press("Enter", "/<b>2</b>")] = "<b>2</b>"
    expect(page.locator(".choices .name")).to_have_text(["billing", "bill", "<b>2</b>"])
    given[press("1")] = "billing"
    given[press("Enter", "/LLIN")] = "billing"
    press("ArrowRight")
    mistake = press("1")
    press("ArrowLeft")
    expect(text).to_have_text(mistake)

    keys.press("F2")
    keys.press("ArrowDown")
    keys.press("Tab")
    keys.type("billing")
    expect(page.locator(".renaming .primary")).to_have_text("Merge")
    keys.press("Enter")
    expect(page.locator(".known tr")).to_have_text(["billing4", "<b>2</b>1"])
    given = {shown: "billing" if label == "bill" else label for shown, label in given.items()}
    wait_for_sheet(page, path, given)


def test_digits_record_what_they_show_and_may_start_a_name(visit, path):
    page = visit()
    press = partial(answered, page)
    given = {press("Enter", name): name for name in ("1", "/0", "other")}
    given = {shown: name.removeprefix("/") for shown, name in given.items()}
    given |= {press(key): name for key, name in [("1", "1"), ("0", "0"), ("2", "other")]}
    given |= {press("Enter", "2fa"): "2fa" for _ in range(2)}  # First as a new class, and then as a known one.
    given[press("Shift+Enter", "10")] = "10"
    page.reload()
    expect(page.locator(".choices button")).to_have_text(["00", "11", "2other", "32fa", "410"])
    given[press("2")] = "other"
    wait_for_sheet(page, path, given)


def test_a_letter_soon_after_a_digit_takes_its_answer_back(visit, path):
    page = visit()
    given = {answered(page, "Enter", "billing"): "billing"}
    page.evaluate("performance.now = () => Infinity")  # However slow this machine is, the letter comes in time.
    shown = answered(page, "1")
    page.keyboard.type("st")
    expect(page.locator(".question .find")).to_have_value("1st")
    assert answered(page, "Enter") == shown
    wait_for_sheet(page, path, given | {shown: "1st"})


def test_a_double_tap_on_any_button_acts_once(visit):
    page = visit(**PHONE)
    for name in ("a", "b"):
        answered(page, "Shift+Enter", name)
    calls = []
    page.on("request", lambda request: request.url.endswith("/state") or calls.append(request.url.rpartition("/")[2]))
    # The second tap comes once the first has been answered, with the time of a double tap.
    double_tap = """async (selector) => {
        const tap = (timeStamp) => document.querySelector(selector).dispatchEvent(
            Object.defineProperty(new Event("click"), "timeStamp", { value: timeStamp }));
        const last = document.querySelector(".last");
        window.clock = (window.clock ?? 0) + 1000;
        await new Promise((shown) => { new MutationObserver(shown).observe(last, { childList: true }); tap(clock); });
        tap(clock + 250);
    }"""
    for button in (".skip", ".choices button", ".undo", ".undo"):
        page.evaluate(double_tap, button)
    expect(page.locator(".question .last")).to_contain_text("Undone. Skipped")
    assert calls == ["skip", "answer", "undo", "undo"]


def test_a_lost_reply_is_not_called_unsaved_and_its_answer_can_be_undone(visit):
    page = visit()

    def lose_reply(route):
        route.fetch()
        route.abort()

    page.route("**/api/answer", lose_reply)
    shown = page.locator(".reading .text").inner_text()
    page.keyboard.type("billing\n")
    expect(page.get_by_role("alert")).to_contain_text("may or may not be saved")
    page.unroute_all(behavior="wait")
    expect(page.locator(".question .last")).to_contain_text("billing: ")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator(".progress")).to_contain_text("1 of")
    answered(page, "ArrowLeft")
    expect(page.locator(".reading .text")).to_have_text(shown)
    expect(page.locator(".progress")).to_have_text(re.compile("^0 of"))


def test_on_a_phone_the_box_fits_each_text(visit):
    page, heights = visit(**PHONE), []
    for words in (3, 35, 400, 3):

        def with_text(route, request, words=words):
            state = route.fetch().json()
            state["question"]["text"] = "parcel " * words
            route.fulfill(json=state)

        page.route("**/api/skip", with_text)
        answered(page, "ArrowRight")
        heights.append(page.locator(".reading").evaluate("box => [box.clientHeight, box.scrollHeight]"))
    assert [shown == whole for shown, whole in heights] == [True, True, False, True]
    assert heights[0] == heights[-1]


def test_the_page_on_a_phone_beside_a_second_tab(visit):
    phone, other = visit(**PHONE), visit()
    phone.locator(".question .find").fill("a_class_with_a_very_long_name_that_goes_on_and_on_and_on")
    phone.locator(".choices .new").tap()
    expect(phone.locator(".progress")).to_contain_text("1 of")
    expect(phone.locator(".choices button")).to_be_in_viewport()
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    assert phone.locator(".sheet pre").evaluate("command => command.scrollWidth <= command.clientWidth")
    assert answered(other, "Enter", "late") != phone.locator(".reading .text").inner_text()
    expect(phone.locator(".progress")).to_contain_text("2 of")


def test_with_many_classes_the_likeliest_get_the_keys_and_a_hyphen_finds_an_underscore(new_page, serving, pool, path):
    (classes := path.with_name("classes.txt")).write_text("\n".join([*"abcdefghijk", "top_up"]))
    with serving(pool, "-o", path, "--classes", classes, verb="label") as server:
        (page := new_page()).goto(server.url)
        given = {answered(page, "Enter", "top-up"): "top_up"}
        expect(page.locator(".choices kbd")).to_have_text(list("123456789"))
        third = page.locator(".choices .name").nth(2).inner_text()
        given[answered(page, "3")] = third
        wait_for_sheet(page, path, given)


def test_three_pages_lose_no_answer_and_their_answers_are_listed_and_corrected(tab):
    def question(page):
        return tab.call("state", page=page)["question"]

    rows = []
    for _ in range(10):
        for page, shown in {page: question(page) for page in ("ann", "bo", "cy")}.items():
            tab.call("answer", page=page, by=page, row=shown["row"], asked=shown["asked"], label="given")
            rows.append(shown["row"])
    listed = tab.call("review", start=27)
    assert ([each["row"] for each in listed["rows"]], listed["found"]) == (rows[2::-1], 30)
    corrections = [{"row": row, "was": ["given"], "label": "split"} for row in rows[:3]]
    assert "no class 'split'" in tab.call("correct", 409, rows=corrections)
    state = tab.call("correct", rows=corrections, new=True, by="dee")
    assert counts(state) == {"given": 27, "split": 3}
    assert state["counts"]["people"] == {"ann": 9, "bo": 9, "cy": 9, "dee": 3}
    assert "changed in another tab" in tab.call("correct", 409, rows=corrections)
    assert "takes one label" in tab.call("correct", 422, rows=[{"row": rows[5], "was": ["given"], "label": []}])
    assert counts(tab.call("undo", change=state["change"])) == {"given": 30}


def test_a_page_from_before_a_restart_keeps_its_row(tab):
    assert tab.call("state", page="ann", showing={"row": 7, "asked": "chosen"})["question"]["row"] == 7
    assert "no row -1" in tab.call("state", 422, page="bo", showing={"row": -1, "asked": "chosen"})


def test_the_chart_outlasts_a_restart(pool, path, connect):
    for total in (60, 120):
        sheet = Sheet(read_table(pool), path)
        with closing(sheet), Session(sheet, ActiveLearner(sheet.texts), {}) as session:
            tab = Tab(connect(create_label_app(session, train_command="", hosts=["localhost"])))
            for _ in range(60):
                tab.answer(tab.question())
            state = tab.wait(lambda now: now["estimates"] and now["estimates"][-1]["labelled"] == now["labelled"])
            sheet.save()
        assert state["labelled"] == total
    assert state["estimates"][0]["labelled"] <= 60
    assert state["gain"]["answers"] == 100


@pytest.fixture
def mislabelled(tmp_path):
    """The sample with every label, and the one text whose label is wrong."""
    labels = TICKETS["label"].clone()
    row = TICKETS["text"].is_unique().arg_true()[5]
    labels[row] = min(set(labels) - {labels[row]})
    TICKETS.with_columns(labels).write_csv(tmp_path / "tickets.csv")
    return tmp_path / "tickets.csv", TICKETS["text"][row]


def test_a_labelled_file_is_cleaned_by_keyboard_and_a_class_is_split_by_touch(new_page, serving, mislabelled, path):
    data, wrong = mislabelled
    with serving(data, "-o", path, verb="label") as server:
        (page := new_page()).goto(server.url)
        expect(page.locator(".reading .text")).to_contain_text("Every text has been labelled")
        page.keyboard.press("F4")
        page.get_by_label("Order", exact=True).select_option("suspect")
        row = page.locator(".answers li", has_text=wrong)
        expect(row).to_contain_text(f"looks like {TRUTH[wrong]}")
        before = row.locator(".given").inner_text()
        for _ in range(page.locator(".answers .text").all_inner_texts().index(wrong) + 1):
            page.keyboard.press("ArrowDown")
        for keys, label in ((["Enter"] * 2, TRUTH[wrong]), (["ArrowLeft"], before), (["Enter"] * 2, TRUTH[wrong])):
            for key in keys:
                page.keyboard.press(key)
            expect(row.locator(".given")).to_have_text(label)
        wait_for_sheet(page, path, TRUTH)

        (phone := new_page(**PHONE)).goto(server.url)
        phone.get_by_role("link", name="Review").tap()
        phone.get_by_role("searchbox").fill("refund")
        split = [text for text in TICKETS["text"] if "refund" in text.lower()]
        expect(phone.locator(".found")).to_contain_text(f"of {len(split)} texts")
        phone.locator(".found").tap()
        phone.locator(".change").tap()
        phone.locator(".correcting .find").fill("money back")
        phone.locator(".correcting .new").tap()
        wait_for_sheet(page, path, TRUTH | dict.fromkeys(split, "money back"))
        assert phone.evaluate("document.documentElement.scrollWidth") == 390


def test_several_labels_and_a_name_by_keyboard(new_page, serving, pool, path):
    with serving(pool, "-o", path, "--label-separator", "|", verb="label") as server:
        (page := new_page()).goto(server.url)
        page.locator(".person").press_sequentially("ann 1\n")
        given = {answered(page, "Enter", "late\nlost\n"): "late|lost"}
        given[answered(page, "Enter", "211")] = "lost"
        page.keyboard.press("Enter")  # With nothing ticked, this is no answer.
        given[answered(page, "-")] = "|"
        wait_for_sheet(page, path, given)
        assert set(read_table(path).column("lextally_by")) == {"", "ann 1"}

        page.keyboard.press("F4")
        expect(page.locator(".given")).to_have_text(["None of these", "lost", "late, lost"])
        for key in ("ArrowDown", "ArrowDown", "Shift+ArrowDown", "Enter"):
            page.keyboard.press(key)
        page.keyboard.type("lost\ngone\n")
        page.keyboard.press("Control+Enter")
        expect(page.locator(".given")).to_have_text(["None of these", "gone", "late, gone"])
