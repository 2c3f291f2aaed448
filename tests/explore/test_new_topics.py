import numpy as np
import polars as pl
import pytest
from scipy.stats import fisher_exact

import lextally as lt
from benchmarks.new_topics import rate, trials
from lextally.explore.checks.new_topics import corrected_p_values
from lextally.samples import FOLDER

TICKETS = FOLDER / "tickets.csv"
ASKED = ["How do I redeem", "I cannot redeem", "Where is", "Please resend", "Who sent", "I have lost"]
VOUCHERS = [f"{start} my gift voucher{end}" for start in ASKED for end in ("?", " from <b>Christmas</b>?")]


@pytest.fixture
def new_file(tmp_path):
    usual = pl.read_csv(FOLDER / "new_tickets.csv")["text"].to_list()
    pl.DataFrame({"text": ["", *VOUCHERS, VOUCHERS[0], *usual]}).write_csv(tmp_path / "new.csv")
    return tmp_path / "new.csv"


def test_a_new_topic_is_in_the_json_the_terminal_and_the_page(cli, new_file, tmp_path):
    (topic,) = cli("explore", TICKETS, "--test", new_file, "--json").json["new_topics"]
    assert sorted(topic["rows"]) == list(range(1, len(VOUCHERS) + 2))
    assert "gift voucher" in topic["phrases"]
    assert topic["share"] == pytest.approx((len(VOUCHERS) + 1) / (len(pl.read_csv(new_file)) - 1))
    assert all(example["text"] in VOUCHERS for example in topic["examples"])
    assert "gift voucher" in cli("explore", TICKETS, "--test", new_file, "--report", tmp_path / "a.html").out
    page = (tmp_path / "a.html").read_text()
    assert "New topics" in page
    assert "<b>Christmas" not in page


def test_usual_rows_and_copies_of_one_text_are_no_topic(tickets):
    assert tickets.new_topics == []
    usual = pl.read_csv(FOLDER / "new_tickets.csv")["text"].to_list()
    assert lt.Profile(TICKETS, test={"text": usual + VOUCHERS[:1] * 30}).new_topics == []


def test_texts_that_both_files_repeat_are_no_topic(corpus):
    replies = [f"thank you for message {number}" for number in range(20)]
    old, new = corpus(4000) + replies * 20, corpus(200, seed=1) + replies
    assert lt.Profile(old, test=new).new_topics == []


def test_the_correction_multiplies_fishers_p_value_by_the_groups_that_could_be_as_extreme():
    # Groups of two can never reach three test rows, so they do not count.
    found, sizes = np.array([6, 1, 0, 2, 2]), np.array([9, 9, 9, 2, 2])
    p = corrected_p_values(found, sizes, new=50, pooled=1000)
    assert p[0] == pytest.approx(3 * fisher_exact([[6, 44], [3, 947]], alternative="greater").pvalue)
    assert np.isinf(p[1:]).all()


@pytest.mark.parametrize("name", ["banking77", "crowdflower"])
def test_a_hidden_class_is_caught_and_its_rows_are_listed(data, name):
    tenth, twentieth, none = trials(data, name, 10).values()
    assert rate(tenth, "caught") >= 0.9
    assert rate(twentieth, "caught") >= 0.6
    assert rate(none, "reported") <= 0.1
    assert min(rate(tenth, "precision"), rate(tenth, "recall")) > 0.65
