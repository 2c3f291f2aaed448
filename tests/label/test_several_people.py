"""Several pages share one session, and its random sample stays what one person's would be."""

from contextlib import closing

import polars as pl
import pytest

from lextally.io.tables.table import Table
from lextally.label.choosing import dealing
from lextally.label.choosing.labeller import ActiveLearner
from lextally.label.session import Session
from lextally.label.sheet.sheet import Sheet


@pytest.fixture
def pool(make_texts):
    return make_texts(1000)


@pytest.fixture
def session(pool, tmp_path):
    with closing(Sheet(Table(pl.DataFrame({"text": pool[0]})), tmp_path / "labels.csv")) as sheet:
        session = Session(sheet, ActiveLearner(sheet.texts), {})
        session.retrain()
        yield session


def test_three_people_share_the_random_draws_of_one(session, pool):
    (texts, truth), drawn = pool, []
    for turn in range(30):
        questions = {page: session.question(page) for page in ("ann", "bo", "cy")}
        assert len({question.row for question in questions.values()}) == 3
        session.retrain()
        for page, question in questions.items():
            assert session.question(page) == question
            if page == "cy" and question.asked == "random" and turn < 25:  # This page is closed without an answer.
                session.leave(page)
                continue
            session.answer(question.row, truth[question.row], question.asked, new=True, by=page)
            drawn += [question.row] * (question.asked == "random")
    alone, counts = ActiveLearner(texts), session.sheet.log.counts()
    draws = [row for row in alone.next(150) if alone.asked_as(row) == "random"]
    assert set(drawn) == set(draws[: len(drawn)])
    assert abs(len(drawn) - counts.labelled / 5) <= 1
    assert (counts.people["ann"], counts.people["bo"]) == (30, 30)


def test_a_silent_page_gives_up_its_row(session, monkeypatch):
    first, second = session.question("gone"), session.question("here")
    session.skip(second.row)
    monkeypatch.setattr(dealing, "_SILENCE", 0)
    assert (session.question("here"), session.pages) == (first, 1)


def test_an_undone_answer_returns_to_its_own_page(session):
    first = session.question("ann")
    change = session.answer(first.row, "a", first.asked, new=True)
    following = session.question("ann")
    session.undo(change, "ann")
    assert (session.question("bo"), session.question("ann")) == (following, first)


def test_a_row_that_is_given_up_during_a_retraining_is_not_dropped(session, monkeypatch):
    first, restore = session.question("gone"), ActiveLearner.restore
    monkeypatch.setattr(ActiveLearner, "restore", lambda *arguments: session.leave("gone") or restore(*arguments))
    session.retrain()
    assert session.question("here") == first


def test_the_queue_outlasts_retrainings_that_get_slower(session, pool, monkeypatch):
    choose, answers_meanwhile = ActiveLearner.next, iter([10, 20, 40, 70, 110])

    def choose_slowly(*arguments, **options):
        for _ in range(next(answers_meanwhile)):
            question = session.question("ann")
            assert question is not None
            session.answer(question.row, pool[1][question.row], question.asked, new=True)
        return choose(*arguments, **options)

    monkeypatch.setattr(ActiveLearner, "next", choose_slowly)
    for _ in range(5):
        session.retrain()


@pytest.mark.parametrize(("typed", "kept"), [(" cafe\u0301 ", "café"), ("['a']", "a"), ("(none)", "(none)")])
def test_a_class_is_named_as_the_sheet_will_be_read(session, typed, kept):
    session.answer(0, typed, "chosen", new=True)
    assert session.classes() == {kept: 1}


def test_pages_keep_their_rows_through_a_restart(session):
    shown = {page: session.question(page) for page in ("ann", "bo", "cy")}
    restarted = Session(session.sheet, ActiveLearner(session.sheet.texts), {})
    restarted.retrain()
    for page, question in reversed(shown.items()):
        restarted.resume(page, question.row, question.asked)
        assert restarted.question(page).row == question.row
    restarted.resume("late", shown["ann"].row, shown["ann"].asked)
    assert restarted.question("late").row not in {question.row for question in shown.values()}
