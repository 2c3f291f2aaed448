import numpy as np
import pytest

import lextally as lt
from lextally.explore.describing.context import find_contexts

HOSTILE = [
    "</script><script>document.title='x'</script>",
    "<!--contexts--> [red] $x^2$",
    "=1+1 <img src=x onerror=f()>",
]


@pytest.fixture
def opened(new_page, tmp_path):
    def open_page(profile, width=1200):
        lt.Report(profile).save(tmp_path / "page.html")
        page, errors = new_page(viewport={"width": width, "height": 800}), []
        page.on("pageerror", errors.append)
        page.goto((tmp_path / "page.html").as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert not errors
        return page

    return open_page


def test_contexts_mark_the_word_as_it_was_typed():
    profile = lt.Profile(
        ["A category of Cats, running", "cats sleep", "北京大学"], label=["a", "b", "c"], cleaning="stems"
    )
    asked = [("cat", "b"), ("cat run", None), ("北京", None), ("sleep", "a"), ("absent", None)]
    found = [[snippet[:3] for snippet in snippets] for snippets in find_contexts(profile.kept, asked, 2)]
    assert found == [
        [("", "cats", " sleep")],
        [("A category of ", "Cats, running", "")],
        [("", "北京", "大学")],
        [],
        [],
    ]


def test_clicking_a_word_shows_it_in_context(opened, tickets):
    page = opened(tickets)
    page.locator("#classes button", has_text="invoice").first.click()
    assert [text.lower() for text in page.locator("dialog mark").all_inner_texts()] == ["invoice"] * 3
    assert all(text.endswith("billing") for text in page.locator("dialog small").all_inner_texts())
    page.get_by_text("Close", exact=True).click()
    assert not page.locator("dialog").is_visible()


def test_options_in_advice_are_set_as_code(opened, tickets):
    assert "--write-clean OUT" in opened(tickets).locator(".advice code").all_inner_texts()


def test_users_text_is_shown_as_typed(opened):
    page = opened(lt.Profile(HOSTILE * 2, label=HOSTILE * 2, inspect=HOSTILE, cleaning="no-html"))
    assert all(text in page.inner_text("#findings") for text in HOSTILE)
    page.locator("#phrases button", has_text="document").first.click()
    assert HOSTILE[0] in page.inner_text("dialog")
    assert page.title().startswith("What is in")
    assert page.locator("img").count() == 0


def test_a_narrow_page_does_not_scroll_sideways(opened, tickets):
    long = lt.Profile(["x" * 199 + " y", "z"] * 6, label=["L" * 300, "a_" * 90] * 6)
    for profile in (tickets, long):
        assert opened(profile, 360).evaluate("document.documentElement.scrollWidth") == 360


def test_the_page_stays_small_whatever_the_data():
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("𐐨𐐩𐐪𐐫"), 45)) for _ in range(4000)]
    texts = [' "<&> '.join(random.choice(words, 6)) for _ in range(1200)]
    assert len(lt.Report(lt.Profile(texts, label=[f"{n % 150}{'😀<' * 90}" for n in range(1200)])).html.encode()) < 2e6


def test_a_profile_shows_in_a_notebook(tickets):
    assert tickets._repr_html_().startswith("<iframe")
    assert repr(tickets).startswith("Profile of 294 rows")
