"""The typing view's editing rules (static/editing.js), apart from the page and the network.

A case is a text with `|` for the cursor, then keys. `[tom>tomorrow]` accepts a suggestion for the prefix `tom`,
`{...}` is a paste, and `<` is Backspace.
"""

import re
from importlib import resources

import pytest

from lextally.io.scripts import UNSPACED_LETTER

SOURCE = resources.files("lextally.web").joinpath("static/editing.js").read_text(encoding="utf-8")
_PLAY = """async ([source, start, steps]) => {
  const rules = await import(`data:text/javascript,${encodeURIComponent(source)}`);
  let draft = rules.newDraft(start.replace("|", ""));
  let cursor = start.indexOf("|");
  const byBrowser = (from, insert, origin) => {
    const text = draft.text.slice(0, from) + insert + draft.text.slice(cursor);
    return rules.changeTo(draft, text, from + insert.length, origin);
  };
  for (const [prefix, word, pasted, key] of steps) {
    let edit;
    if (word) edit = rules.accepting(draft, cursor - prefix.length, cursor, word);
    else if (pasted) edit = byBrowser(cursor, pasted, rules.PASTED);
    else if (key === "<") edit = byBrowser(cursor - 1, "", rules.TYPED);
    else edit = rules.typing(draft, cursor, key) ?? byBrowser(cursor, key, rules.TYPED);
    draft = rules.applied(draft, edit);
    cursor = edit.start + edit.insert.length;
    if (draft.notes.length !== draft.text.length) throw new Error("The notes do not match the text.");
  }
  return { text: `${draft.text.slice(0, cursor)}|${draft.text.slice(cursor)}`, ...rules.keystrokes(draft) };
}"""
_FITTING = """async ([source, asked, answer, now]) => {
  const rules = await import(`data:text/javascript,${encodeURIComponent(source)}`);
  return rules.fitting(rules.offerFor(asked, answer), now);
}"""


@pytest.fixture(scope="module")
def run(browser):
    with browser.new_page() as page:
        yield lambda script, *arguments: page.evaluate(script, [SOURCE, *arguments])


@pytest.fixture
def play(run):
    return lambda start, keys: run(_PLAY, start, re.findall(r"\[(.*?)>(.*?)\]|\{(.*?)\}|(.)", keys))


@pytest.mark.parametrize(
    ("start", "keys", "expected"),
    [
        # Words around the cursor
        ("I went to the |shop", "big[big>big]", "I went to the big |shop"),
        ("I went to the |shop", "[>big]", "I went to the big |shop"),
        ("the big |shop", "<[big>bigger]", "the bigger |shop"),
        ("we |in May", "beg[beg>begin]", "we begin |in May"),
        ("I do|n't know", "[do>don't]", "I don't |know"),
        ("I don'|t know", "[don'>don't]", "I don't |know"),
        ("see you tom|orow then", "[tom>tomorrow]", "see you tomorrow |then"),
        ("mon beau|-frère est", "[beau>beau-frère]", "mon beau-frère |est"),
        ("a wel|-known fact", "[wel>well]", "a well|-known fact"),
        ("🙂 the upd| today", "[upd>update]", "🙂 the update |today"),
        ("one\ntw|\nthree", "[tw>two]", "one\ntwo|\nthree"),
        ("|", "l[l>let me know]", "let me know |"),
        ("我们|学校", "[>去]", "我们去|学校"),
        ("我们去|学校", "[去>去了]", "我们去了|学校"),
        # Spaces around marks
        ("your mes|, John", "[mes>message]", "your message|, John"),
        ("your mes|", "[mes>message], John", "your message, John|"),
        ("your mes| John", "[mes>message],", "your message,| John"),
        ("(see you tom|", "[tom>tomorrow])", "(see you tomorrow)|"),
        ("(see you tom|)", "[tom>tomorrow]", "(see you tomorrow|)"),
        ("Jo|", "[Jo>John]'s", "John's|"),
        ("we|", "[we>well]-known", "well-known|"),
        ("we|", "[we>well] - no", "well - no|"),
        ("(yesterday)|", "[>and]", "(yesterday) and |"),
        ("(yesterday)a|", "[a>and]", "(yesterday) and |"),
        ("(|", "[>and]", "(and |"),
        ("Done.|", "[>Next]", "Done. Next |"),
        ("cats &|", "[>dogs]", "cats & dogs |"),
        ("wait -|", "[>no]", "wait - no |"),
        ("well-|", "[>known]", "well-known |"),
        ("so fun 👍🏽|", "[>see]", "so fun 👍🏽 see |"),
        ("example.c|", "[c>com]", "example.com |"),
        ("he sa|", '[sa>said]"[>yes]"[>and]', 'he said "yes" and |'),
        ("see|", "[see>see] you", "see you|"),
        ("see|", "[see>see]  you", "see  you|"),
        ("see |", ",", "see ,|"),
    ],
)
def test_the_text_after_keys(play, start, keys, expected):
    assert play(start, keys)["text"] == expected


@pytest.mark.parametrize(
    ("keys", "saved", "needed"),
    [
        ("See you tom[tom>tomorrow]", 5, 17),
        ("See you tom[tom>tomorrow].", 4, 17),
        ("See you tom[tom>tomorrow] ", 4, 17),
        ("See you tom[tom>tomorrow]<<<<<<", 0, 11),
        ("{A long pasted line }tom[tom>tomorrow]", 5, 9),
        ("recieve[recieve>receive]", 0, 8),
        ("🙂[>𠮷野家]", 2, 4),
    ],
)
def test_keystrokes_saved(play, keys, saved, needed):
    counted = play("|", keys)
    assert (counted["saved"], counted["all"]) == (saved, needed)


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ("🙂 to", ["tomorrow", "today", "tôt", "two"]),
        ("🙂 tom", ["tomorrow"]),
        ("🙂 tot", ["tôt"]),
        ("🙂 tox", []),
        ("🙂 to ", []),
        ("🙂 t", []),
        ("and to", []),
    ],
)
def test_an_offer_narrows_while_the_next_is_on_its_way(run, now, expected):
    answer = {"suggestions": [{"word": word} for word in ("tomorrow", "today", "tôt", "two")], "replaces": 2}
    assert run(_FITTING, "🙂 to", answer, now) == expected


def test_the_unspaced_scripts_are_the_librarys():
    assert UNSPACED_LETTER in SOURCE.replace("sc=", "")


def test_a_whole_phrase_takes_the_last_place(run):
    suggestions = [{"word": "let", "continuation": "me know"}, {"word": "less"}, {"word": "left"}]
    assert run(_FITTING, "le", {"suggestions": suggestions, "replaces": 2}, "le") == ["let", "less", "let me know"]
