"""`lextally label`: the calls behind its page, the page in Chromium, and the way without a page."""

import errno
import signal
import threading
import time
from contextlib import closing

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect

from lextally.io.reading import read_table
from lextally.io.writing import write_table
from lextally.label.journal import Journal
from lextally.label.labeller import Labeller
from lextally.label.session import Session
from lextally.label.sheet import Sheet
from lextally.samples import FOLDER
from lextally.web.label import create_label_app

TICKETS = read_table(FOLDER / "tickets.csv").frame
TRUTH = dict(zip(TICKETS["text"], TICKETS["label"], strict=True))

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
    with closing(sheet), Session(sheet, Labeller(sheet.texts, classes), classes) as session:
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
    training, done, restore = threading.Event(), threading.Event(), Labeller.restore

    def held(*arguments):
        training.set()
        assert done.wait(30)
        restore(*arguments)

    monkeypatch.setattr(Labeller, "restore", held)
    state = tab.answer(tab.question())
    assert training.wait(30)
    for _ in range(10):
        state = tab.answer(state["question"])
    done.set()
    assert state["labelled"] == 11


def test_a_slow_estimate_holds_up_no_question(tab, monkeypatch):
    done = threading.Event()
    monkeypatch.setattr(Labeller, "estimate", lambda self: done.wait(60) and None)
    for _ in range(70):  # More than one queue holds.
        state = tab.answer(tab.question())
    done.set()
    assert state["labelled"] == 70


def test_a_second_tab_overwrites_nothing(tab):
    question = tab.question()
    first = tab.answer(question, "a")["change"]
    assert "labelled 'a' meanwhile" in tab.answer(question, "b", 409)
    assert "labelled 'a' meanwhile" in tab.call("skip", 409, row=question["row"])
    assert tab.answer(question, "a")["labelled"] == 1  # As when a reply is lost and the request repeated.
    tab.call("rename", old="a", new="c")
    assert "no class 'a' any more" in tab.answer(tab.question(), "a", 409, new=False)
    assert "changed again" in tab.call("undo", 409, change=first)
    assert counts(tab.call("state")) == {"given": 0, "c": 1}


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
        write_table(filled.sort("asked", descending=True), path)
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


def test_the_page_by_keyboard_alone(visit, path):
    page = visit()
    text, keys = page.locator(".reading .text"), page.keyboard

    def press(key, typed=""):
        """Give the text that was on show, once another has taken its place."""
        expect(page.locator(".skip")).to_be_enabled()
        shown = text.inner_text()
        keys.type(typed)
        keys.press(key)
        expect(text).not_to_have_text(shown)
        return shown

    given = {press("Enter", "billing"): "billing", press("Shift+Enter", "bill"): "bill"}
    given[press("Enter", "/<b>2</b>")] = "<b>2</b>"
    expect(page.locator(".choices .name")).to_have_text(["<b>2</b>", "bill", "billing"])
    given[press("3")] = "billing"
    given[press("Enter", "LLIN")] = "billing"
    press("ArrowRight")
    mistake = press("1")
    press("ArrowLeft")
    expect(text).to_have_text(mistake)

    keys.press("F2")
    keys.press("ArrowDown")
    keys.press("Tab")
    keys.type("billing")
    expect(page.locator("dialog .primary")).to_have_text("Merge")
    keys.press("Enter")
    expect(page.locator(".known tr")).to_have_text(["billing4", "<b>2</b>1"])
    given = {shown: "billing" if label == "bill" else label for shown, label in given.items()}
    Tab(httpx.Client(base_url=page.url, trust_env=False)).wait(lambda _: labelled(path) == given)


def test_the_page_on_a_phone_beside_a_second_tab(visit):
    phone, other = visit(viewport={"width": 390, "height": 740}, has_touch=True, is_mobile=True), visit()
    phone.locator(".find").fill("a_class_with_a_very_long_name_that_goes_on_and_on_and_on")
    phone.locator(".choices .new").tap()
    expect(phone.locator(".progress")).to_contain_text("1 of")
    expect(phone.locator(".choices button")).to_be_in_viewport()
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    assert phone.locator(".sheet pre").evaluate("command => command.scrollWidth <= command.clientWidth")
    other.keyboard.type("late\n")
    expect(other.get_by_role("alert")).to_contain_text("Not saved. That text was labelled")
    expect(other.locator(".reading .text")).to_have_text(phone.locator(".reading .text").inner_text())
