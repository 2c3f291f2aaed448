"""The typing view's editing rules (static/editing.js), apart from the page and the network.

A case is a text with `|` for the cursor, then keys. `[tom>tomorrow]` accepts a suggestion for the prefix `tom`,
`{...}` is a paste, and `<` is Backspace.
"""

import re
from dataclasses import asdict
from importlib import resources
from pathlib import Path

import pytest

from lextally import NextWordModel
from lextally.io.columns.scripts import UNSPACED_LETTER
from lextally.samples import FOLDER

SOURCE = resources.files("lextally.web").joinpath("static/editing.js").read_text(encoding="utf-8")
TYPIST = Path(__file__).with_name("typist.js").read_text(encoding="utf-8")
_LOAD = """async (sources) => {
  const load = (source) => import(`data:text/javascript,${encodeURIComponent(source)}`);
  [rules, typist] = await Promise.all(sources.map(load));
}"""
_PLAY = """([start, steps]) => {
  const writer = new typist.Writer(rules, start.replace("|", ""), start.indexOf("|"));
  for (const [prefix, word, pasted, key] of steps) {
    if (word) writer.accept({ start: writer.question.length - prefix.length }, word);
    else if (pasted) writer.type(pasted, 0, rules.PASTED);
    else if (key === "<") writer.type("", 1);
    else writer.type(key);
  }
  const { draft, cursor, question } = writer;
  return { text: `${draft.text.slice(0, cursor)}|${draft.text.slice(cursor)}`, question, ...rules.keystrokes(draft) };
}"""
_FITTING = "([asked, answer, now]) => rules.fitting(rules.offerFor(asked, answer), now)"


@pytest.fixture(scope="module")
def page(browser):
    with browser.new_page() as page:
        page.evaluate(_LOAD, [SOURCE, TYPIST])
        yield page


@pytest.fixture
def run(page):
    return lambda script, *arguments: page.evaluate(script, list(arguments))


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
        ("I live in l|ondon now", "<L[L>London]", "I live in London |now"),
        ("I live in l|ondn now", "<L[L>London]", "I live in London |now"),
        ("I live in l|ondon now", "<[>London]", "I live in London |now"),
        ("I live in |ondon now", "L[L>London]", "I live in London |now"),
        ("I live in |on Friday", "[>London]", "I live in London |on Friday"),
        ("le| me know soon", "[le>let me know]", "let me know |soon"),
        ("|me know soon", "[>let me know]", "let me know |soon"),
        ("le| me see", "[le>let me know]", "let me know |see"),
        ("le| men know", "[le>let me know]", "let me know |men know"),
        ("la co|l·leció és", "[co>col·lecció]", "la col·lecció |és"),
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
        ("(yesterday)a|", "[a>and]", "(yesterday)and |"),
        ("$1,0|", "[0>000]", "$1,000 |"),
        ("at 10:|", "[>30]", "at 10:30 |"),
        ("in 2010.|", "[>Then]", "in 2010. Then |"),
        ("at |", "[>10]:30", "at 10:30|"),
        ("see |.", "[>you]later", "see you later|."),
        ("see |.", "[>you][>later]", "see you later|."),
        ("see |.", "[>you] later", "see you later|."),
        ("it |", "[>is]-5", "it is -5|"),
        ("6-|", "[>foot]-2", "6-foot-2|"),
        ("the '60s |", "[>and]'70s", "the '60s and '70s|"),
        ("he |", "[>said]'so", "he said 'so|"),
        ("he |", "[>said]'[>yes]' [>and]", "he said 'yes' and |"),
        ("the |", "[>dogs]' [>food]", "the dogs' food |"),
        ("the users' |", "[>list]'final'", "the users' list 'final'|"),
        ('a 27" |', '[>screen]"final"', 'a 27" screen "final"|'),
        ("2*3 |", "[>is]*now*", "2*3 is *now*|"),
        ("the users' 'big |", "[>list]'", "the users' 'big list'|"),
        ("the |", "[>report](a) end", "the report (a) end|"),
        ("the |", "[>report](s)", "the report(s)|"),
        ("the |", "[>report]- it is", "the report - it is|"),
        ("|", "[>the] [>report]- it is", "the report - it is|"),
        ("so |", "[>good]:)", "so good :)|"),
        ("|", "[>so] [>good]:)", "so good:)|"),
        ("|", "[>so] [>very][>good]:)", "so very good :)|"),
        ("|", "[>it] [>is]-5", "it is -5|"),
        ("|", "[>he] [>said]'so", "he said 'so|"),
        ("we|", "[we>well]-[>known]", "well-known |"),
        ("hel|", "[hel>help].<", "help|"),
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


def test_a_word_keeps_the_capitals_and_the_apostrophe_that_were_typed(run):
    def offered(typed, word):
        return run(_FITTING, typed, {"suggestions": [{"word": word}], "replaces": len(typed)}, typed)

    assert offered("YouT", "Youtube") == ["YouTube"]
    assert offered("don’", "don't") == ["don’t"]


@pytest.mark.parametrize(
    ("start", "keys", "expected"),
    [("hel|", "[hel>help].", "help. "), ("see |.", "[>you]", "see you "), ("we|", "[we>well]-", "well-")],
)
def test_the_model_is_asked_about_the_text_as_it_will_be_spaced(play, start, keys, expected):
    assert play(start, keys)["question"] == expected


def test_a_simulated_writer_ends_with_the_line_that_they_meant(page):
    marked = [
        "It costs $1,000 at 10:30, or 2.5 times that.",
        "It is -5 in the U.S. today - a well-known fact :)",
        "She said 'see you soon' and \"thanks for the update\" (twice).",
        "Let me know... John's dog isn't here, is it? *Thanks* for the help!",
    ]
    lines = (FOLDER / "messages.txt").read_text(encoding="utf-8").splitlines()
    model = NextWordModel().fit(lines[10:] + marked).model_

    def suggest(text):
        suggestions, replaces = model.offer(text)
        return {"suggestions": [asdict(item) for item in suggestions], "replaces": replaces}

    page.expose_function("suggest", suggest)
    passes = page.evaluate("(lines) => typist.passes(rules, suggest, lines)", lines[:10] + marked * 3)
    assert {name: result["damaged"] for name, result in passes.items()} == {"typing": [], "trusting": [], "mending": []}
    assert min(result["accepted"] for result in passes.values()) > 10
