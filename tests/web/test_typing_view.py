"""The typing view in headless Chromium, with real keys and taps."""

import pytest
from playwright.sync_api import expect

from lextally import NextWordModel

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def url(browser, serving, tmp_path_factory):
    path = tmp_path_factory.mktemp("typing") / "keyboard.lxt"
    NextWordModel().fit(["Thanks for the help. The end", "I live in London now", "See you later."] * 3).save(path)
    with serving(path) as server:
        yield server.url


class View:
    def __init__(self, page, url):
        self.page, self.faults = page, []
        page.on("pageerror", lambda error: self.faults.append(error))
        page.goto(url)
        self.box, self.offered = page.locator("textarea"), page.locator(".suggestions button")
        self.messages = page.locator(".learned li")

    def press(self, *keys):
        for key in keys:
            self.box.press(key)

    def accept(self, word):
        expect(self.offered.first).to_have_text(word)
        self.press("Tab")

    def always_offer(self, *words):
        answer = {"suggestions": [{"word": word} for word in words], "replaces": 0}
        self.page.route("**/suggest", lambda route: route.fulfill(json=answer))


@pytest.fixture
def view(request, new_page, url):
    view = View(new_page(**getattr(request, "param", {})), url)
    yield view
    assert view.faults == []


def test_a_word_after_a_full_stop_starts_a_sentence(view):
    view.box.press_sequentially("Thanks for the hel")
    view.accept("help")
    view.press(".")
    view.accept("The")
    expect(view.box).to_have_value("Thanks for the help. The ")


def test_a_word_whose_first_letter_was_changed_is_replaced_whole(view):
    view.box.fill("I live in london now")
    view.press(*["ArrowLeft"] * len("ondon now"), "Backspace", "L")
    view.accept("London")
    expect(view.box).to_have_value("I live in London now")


@pytest.mark.parametrize("composed", [False, True])
def test_a_word_typed_after_one_accepted_before_a_full_stop_gets_its_space(view, composed):
    view.box.fill("See yo.")
    view.press("ArrowLeft")
    view.accept("you")
    if composed:
        ime = view.page.context.new_cdp_session(view.page)
        ime.send("Input.imeSetComposition", {"text": "lat", "selectionStart": 3, "selectionEnd": 3})
        ime.send("Input.insertText", {"text": "later"})
    else:
        view.page.keyboard.type("later")
    expect(view.box).to_have_value("See you later.")


def test_arrows_go_round_the_suggestions_and_count_as_keys(view):
    view.always_offer("first", "second", "thirteenth")
    view.box.press_sequentially("a ")
    expect(view.offered.first).to_have_text("first")
    view.press("ArrowUp", "ArrowUp", "ArrowDown", "Tab")
    expect(view.box).to_have_value("a thirteenth ")
    expect(view.page.locator(".saved")).to_have_text("7")  # Four keys gave eleven characters.


def test_undo_brings_a_finished_message_back(view):
    view.box.press_sequentially("See you soon")
    view.press("Enter")
    expect(view.messages).to_have_text(["See you soon"])
    view.press("Control+z")
    expect(view.box).to_have_value("See you soon")
    expect(view.messages).to_have_count(0)
    view.press("Control+Shift+z")
    expect(view.box).to_have_value("")
    expect(view.messages).to_have_text(["See you soon"])


@pytest.mark.parametrize("view", [PHONE], indirect=True)
def test_the_box_scrolls_to_an_accepted_word(view):
    view.always_offer("incomprehensibilities")
    view.box.fill("one\ntwo\nthree\nfour\nfive ")
    for _ in range(4):
        view.accept("incomprehensibilities")
    assert view.box.evaluate("box => box.scrollTop > 0 && box.scrollHeight - box.scrollTop - box.clientHeight < 2")


@pytest.mark.parametrize("view", [PHONE], indirect=True)
def test_a_double_tap_does_not_reach_what_moves_under_the_finger(view):
    view.always_offer("responsibility", "responsibilities", "responsiveness")
    view.box.fill("Our ")
    expect(view.offered.last).to_have_text("responsiveness")
    view.page.evaluate("""() => {
      for (const target of [".suggestions button:last-child", ".finish"]) {
        document.querySelector(target).dispatchEvent(new MouseEvent("click", { bubbles: true, clientX: 300 }));
      }
    }""")
    expect(view.box).to_have_value("Our responsiveness ")
    expect(view.messages).to_have_count(0)
