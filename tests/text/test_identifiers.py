import pytest
from hypothesis import given
from hypothesis import strategies as st

from lextally import Cleaning
from lextally.text.identifiers import may_hold_identifier
from lextally.text.tokenizer import Tokenizer

IDENTIFIERS = [
    "4111111111111111", "4111 1111 1111 1111", "4111-1111-1111-1111", "07700900123", "000-12-3456", "917 555 1234",
    "917.555.2012", "917) 555 - 1200", "12-34-56", "4821", "90210", "٠٧٧٠٠٩٠٠١٢٣", "Tr0ub4dor3xyz", "AB123456",
    "Summer2024", "sk_live_51H8xQ2eZvK", "AB12-CD34-EF56", "7H2K-PLMQ-9X8Y-Q4", "550e8400-e29b-41d4-a716-446655440000",
]  # fmt: skip
ORDINARY = [
    "1984", "2010-2011", "2009 2010 2011", "365", "2500", "50000", "1,250,000", "3.14", "10:30", "2012 100", "mp3",
    "covid19", "sha256", "1990s", "100th", "iphone5s", "h1n1", "x86_64", "12-year-old", "F-16", "3-1",
]  # fmt: skip


def cut(text, steps="identifiers", rule="words"):
    return Tokenizer.of(Cleaning(steps, tokens=rule))([text])


@pytest.mark.parametrize("identifier", IDENTIFIERS)
@pytest.mark.parametrize("rule", ["words", "whitespace"])
def test_an_identifier_becomes_one_mark_and_leaves_the_vocabulary(identifier, rule):
    if rule == "whitespace" and (")" in identifier or identifier.startswith(("917.", "7H2K"))):
        identifier = "(917)555-1234,"
    tokens = cut(f"it is {identifier} now", rule=rule)
    assert tokens.document(0) == ["it", "is", "<identifier>", "now"]
    assert sorted(tokens.vocabulary.words) == ["<identifier>", "is", "it", "now"]


@pytest.mark.parametrize("text", ORDINARY)
@pytest.mark.parametrize("rule", ["words", "whitespace"])
def test_ordinary_numbers_stay(text, rule):
    assert cut(text, rule=rule).document(0) == cut(text, "", rule).document(0)


def test_groups_never_join_across_texts():
    tokens = Tokenizer.of("identifiers")(["917 555", "1200", "", "12345"])
    assert [tokens.document(row) for row in range(4)] == [["917", "555"], ["1200"], [], ["<identifier>"]]


@given(st.text("0129ab -._", max_size=16))
def test_the_quick_test_misses_none(text):
    assert may_hold_identifier(text) or "<identifier>" not in cut(text).document(0)


def test_a_hyphen_beside_a_space_is_a_dash():
    assert cut("well-known - a- -b", "dashes").document(0) == ["well", "-", "known", "–", "a", "–", "–", "b"]


def test_a_profanity_list_drops_phrases():
    tokens = Tokenizer.of(Cleaning(profanity=["go away", "heck"]))(["Go away and go home, heck"])
    assert tokens.document(0) == ["and", "go", "home", ","]


def test_the_pieces_of_a_key_that_have_letters_alone_go_with_it():
    texts = ["key wJalrXUtnFEMI/K7MDENG/bPxRfi/CYEXAMPLEKEY now", "and/or", "ab12cd34ef /", "more"]
    tokens = Tokenizer(("identifiers",))(texts)
    expected = [["key", "<identifier>", "now"], ["and", "/", "or"], ["<identifier>", "/"], ["more"]]
    assert [tokens.document(row) for row in range(4)] == expected
    assert "wJalrXUtnFEMI" not in tokens.vocabulary.words
