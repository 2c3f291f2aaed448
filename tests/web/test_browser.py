"""The three views in headless Chromium, against `lextally serve --demo`."""

import csv
import re

import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect

import lextally as lt
from lextally.io.reading import read_table
from lextally.relevance.search.catalog import Catalog
from lextally.samples import FOLDER

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def url(browser, serving):
    with serving("--demo") as server:
        yield server.url


@pytest.fixture
def visit(new_page, url):
    """Open a view. Any script error, breach of the security policy or request elsewhere fails the test."""
    faults = []

    def open_view(name, address=url, **options):
        page = new_page(**options)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: address in request.url or faults.append(request.url))
        page.goto(f"{address}#{name}")
        return page.locator(".view:visible")

    yield open_view
    assert faults == []


def words(models, text):
    suggestions = models["keyboard"].suggest(text)
    plain = [suggestion.word for suggestion in suggestions]
    return [*plain[:2], suggestions[0].phrase] if suggestions and suggestions[0].continuation else plain


def hold_replies(page, call, marker):
    """Requests whose body ends its text with the marker wait in the list until the test lets them go."""
    held = []
    page.route(
        f"**/{call}", lambda route: held.append(route) if f'{marker}"' in route.request.post_data else route.continue_()
    )
    return held


def release(page, held):
    with page.expect_event("requestfinished", lambda request: request == held[0].request):
        held[0].continue_()
    page.wait_for_timeout(200)


def test_suggestions_follow_each_keystroke_and_tab_completes_the_word(visit, models):
    view = visit("keyboard")
    box, offered = view.locator("textarea"), view.locator(".suggestions button:enabled")
    text = "Thanks for the up"
    for length, key in enumerate(text, 1):
        box.press_sequentially(key)
        expect(offered).to_have_text(words(models, text[:length]))
    assert words(models, text)[0] == "update"
    box.press("Tab")
    expect(box).to_have_value("Thanks for the update ")
    expect(view.locator(".stats dd")).to_have_text(["4", "18%"])  # One key gave "date ", of 22 characters in all.
    box.press(",")
    expect(box).to_have_value("Thanks for the update,")
    expect(view.locator(".saved")).to_have_text("3")


def test_any_suggestion_can_be_taken_by_keyboard_or_mouse_and_focus_is_never_trapped(visit, models):
    view = visit("keyboard")
    box, offered, text = view.locator("textarea"), view.locator(".suggestions button"), "Thanks for the "
    box.fill(text)
    expect(offered).to_have_text(words(models, text))
    for key in ("ArrowDown", "ArrowDown", "ArrowUp", "Tab"):
        box.press(key)
    expect(box).to_have_value(text := f"{text}{words(models, text)[1]} ")
    expect(offered).to_have_text(words(models, text))
    offered.nth(2).click()
    expect(box).to_have_value(text := f"{text}{words(models, text)[2]} ")
    expect(box).to_be_focused()
    expect(offered).to_have_text(words(models, text))
    box.press("Escape")
    box.press("Tab")
    expect(offered.first).to_be_focused()
    expect(box).to_have_value(text)


def test_a_word_is_completed_in_the_middle_of_a_text(visit):
    view = visit("keyboard")
    box = view.locator("textarea")
    box.fill("🙂 Thanks for the upd today")
    for _ in " today":
        box.press("ArrowLeft")
    expect(view.locator(".suggestions button").first).to_have_text("update")
    box.press("Tab")
    expect(box).to_have_value("🙂 Thanks for the update today")


def test_a_late_reply_never_overwrites_a_newer_one(visit, models):
    view = visit("keyboard")
    held, offered = hold_replies(view.page, "suggest", "the w"), view.locator(".suggestions button:enabled")
    view.locator("textarea").fill("Thanks for the w")
    view.locator("textarea").fill("Thanks for the up")
    expect(offered).to_have_text(words(models, "Thanks for the up"))
    release(view.page, held)
    assert offered.all_inner_texts() == words(models, "Thanks for the up") != words(models, "Thanks for the w")


def test_a_typist_ahead_of_the_server_accepts_what_is_shown(visit):
    view = visit("keyboard")
    box, first = view.locator("textarea"), view.locator(".suggestions button").first
    box.fill("See you tomo")
    expect(first).to_have_text("tomorrow")
    view.page.route("**/suggest", lambda route: None)  # From here on, the server is frozen.
    for key in ("r", "Tab", "a", "t", "Tab", " "):
        box.press(key)
    expect(box).to_have_value("See you tomorrow at ")
    expect(view.get_by_role("alert")).to_contain_text("The server does not answer")


def test_no_key_outage_or_reload_loses_a_draft(visit):
    view = visit("keyboard")
    page, box = view.page, view.locator("textarea")
    box.fill("First message")
    box.press("Enter")
    page.route("**/suggest", lambda route: route.abort())
    page.keyboard.type("Zyxqw")
    page.keyboard.press("Tab")
    page.keyboard.type("x see you tom")
    expect(view.get_by_role("alert")).to_be_visible()
    page.unroute("**/suggest")
    expect(view.get_by_role("alert")).to_be_hidden()  # With no further key.
    expect(view.locator(".suggestions button").first).to_have_text("tomorrow")
    page.keyboard.press("Control+a")
    page.keyboard.press("Tab")
    page.reload()
    expect(box).to_have_value("Zyxqwx see you tom")
    expect(view.locator(".learned li")).to_have_text(["First message"])


def test_undo_takes_back_the_word_and_its_savings(visit):
    view = visit("keyboard")
    box, saved = view.locator("textarea"), view.locator(".saved")
    box.press_sequentially("See you tom")
    expect(view.locator(".suggestions button").first).to_have_text("tomorrow")
    box.press("Tab")
    expect(saved).to_have_text("5")
    box.press("Control+z")
    expect(saved).to_have_text("0")
    box.press("Control+Shift+z")
    expect(saved).to_have_text("5")
    box.press("Control+z")
    box.press("b")
    expect(box).to_have_value("See you tomb")


def test_on_a_phone_long_words_are_whole_and_a_double_tap_accepts_once(visit):
    view = visit("keyboard", **PHONE)
    long = ["responsibility", "responsibilities", "responsiveness"]
    answer = {"suggestions": [{"word": word} for word in long], "replaces": 0}
    view.page.route("**/suggest", lambda route: route.fulfill(json=answer))
    view.locator("textarea").fill("Our ")
    offered = view.locator(".suggestions button")
    expect(offered).to_have_text(long)
    assert offered.evaluate_all("all => all.every(b => b.scrollWidth <= b.clientWidth && b.clientHeight < 50)")
    offered.first.evaluate("async b => { b.click(); await new Promise(go => setTimeout(go, 150)); b.click() }")
    expect(view.locator("textarea")).to_have_value("Our responsibility ")


def test_a_tap_on_an_empty_place_leaves_the_cursor_in_the_box(visit):
    view = visit("keyboard", **PHONE)
    view.locator("textarea").fill("Zyxqw")
    expect(view.locator(".suggestions button:disabled")).to_have_count(3)
    view.locator(".suggestions button").first.tap(force=True)
    view.page.keyboard.type("ab")
    expect(view.locator("textarea")).to_have_value("Zyxqwab")


@pytest.mark.parametrize("key", ["Tab", "Enter"])
def test_keys_belong_to_the_input_method_while_it_composes(visit, key):
    view = visit("keyboard")
    box, ime = view.locator("textarea"), view.page.context.new_cdp_session(view.page)
    box.fill("Thanks for the ")
    ime.send("Input.imeSetComposition", {"text": "up", "selectionStart": 2, "selectionEnd": 2})
    expect(view.locator(".suggestions button").first).to_have_text("update")
    box.dispatch_event("keydown", {"key": key, "isComposing": True})
    ime.send("Input.insertText", {"text": "東京"})
    expect(box).to_have_value("Thanks for the 東京")


def test_a_tap_accepts_while_a_phone_keyboard_is_composing(visit):
    view = visit("keyboard", **PHONE)
    box, ime = view.locator("textarea"), view.page.context.new_cdp_session(view.page)
    box.fill("Thanks for the ")
    ime.send("Input.imeSetComposition", {"text": "upd", "selectionStart": 3, "selectionEnd": 3})
    expect(view.locator(".suggestions button").first).to_have_text("update")
    view.locator(".suggestions button").first.tap()
    expect(box).to_have_value("Thanks for the update ")
    expect(box).to_be_focused()


def test_adapting_stays_with_the_visitor_until_they_forget(visit, models):
    writer, other = visit("keyboard"), visit("keyboard")
    writer.locator("textarea").fill("We fly to Tashkent on Friday")
    writer.locator("textarea").press("Enter")
    expect(writer.locator(".learned li")).to_have_text(["We fly to Tashkent on Friday"])
    writer.locator("textarea").fill("We fly to Ta")
    expect(writer.locator(".suggestions button").first).to_have_text("Tashkent")
    other.locator("textarea").fill("We fly to Ta")
    writer.get_by_role("button", name="Forget all").click()
    for view in (other, writer):
        expect(view.locator(".suggestions button:enabled")).to_have_text(words(models, "We fly to Ta"))


def test_the_classifier_shows_probabilities_and_deciding_words(visit, files):
    view, model, text = visit("tickets"), lt.load(files["tickets"]), "<b>I was charged twice</b> for the parcel"
    view.locator("textarea").fill(text)
    expect(view.locator(".verdict")).to_contain_text("billing")
    ranked = sorted(zip(model.predict_proba([text])[0], model.classes_, strict=True), reverse=True)
    expect(view.locator(".classes button")).to_have_text([f"{label}{chance:.1%}" for chance, label in ranked])
    expect(view.locator(".why .text")).to_have_text(text)
    expect(view.locator(".why .text mark:not(.against)", has_text="charged")).to_be_visible()
    view.get_by_role("button", name="delivery").press("Enter")
    expect(view.locator(".why .text mark:not(.against)", has_text="parcel")).to_be_visible()
    expect(view.locator(".why .text mark.against", has_text="charged")).to_be_visible()
    expect(view.get_by_role("button", name="delivery")).to_be_focused()


def test_a_dropped_file_comes_back_with_predictions(visit, files):
    view, source = visit("tickets"), FOLDER / "new_tickets.csv"
    dropped = view.page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'May.v2.CSV')); return data }",
        source.read_text(),
    )
    with view.page.expect_download() as download:
        view.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    assert download.value.suggested_filename == "May.v2-predictions.csv"
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [row["prediction"] for row in rows] == list(
        lt.load(files["tickets"]).predict(read_table(source).column("text"))
    )
    expect(view.locator(".outcome")).to_contain_text(f"Predicted {len(rows)} rows")


def test_an_option_runs_its_file_again_and_ends_with_it(visit):
    view, content = visit("tickets"), "text\nMy café order is late\n".encode("cp1252")
    view.locator("[type=file]").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": content})
    expect(view.get_by_role("alert")).to_contain_text("Line 2 of the file is not UTF-8")
    view.get_by_label("Encoding").fill("cp1252")
    with view.page.expect_download() as download:
        view.get_by_label("Encoding").press("Enter")
    assert "café" in download.value.path().read_text()
    utf8 = {"name": "b.csv", "mimeType": "text/csv", "buffer": "text\nMy café is cold\n".encode()}
    with view.page.expect_download() as download:
        view.locator("[type=file]").set_input_files(utf8)
    assert "café" in download.value.path().read_text()


def upload(view, name, content):
    """Choose a file, and give the list that its downloads go to."""
    downloads = []
    view.page.on("download", lambda download: downloads.append(download))
    view.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
    return downloads


def predict_again(view):
    with view.page.expect_download() as download:
        view.get_by_role("button", name="Predict and download").dblclick()
    return download.value.path()


def test_any_column_can_be_chosen_it_outlasts_a_new_encoding_and_only_the_button_downloads(visit):
    view, question = visit("tickets"), "Qué " + "would you like to tell us about your order? " * 3 + "Be frank."
    cells = {f"q{number}": "I was charged twice" for number in range(70)} | {question: "The parcel never arrived"}
    downloads = upload(view, "survey.csv", pl.DataFrame([cells] * 3).write_csv().encode("cp1252"))
    expect(view.get_by_role("alert")).to_contain_text("“Encoding: cp1252”")
    column, encoding = view.get_by_label("Column for text"), view.get_by_label("Encoding")
    encoding.fill("cp437")
    encoding.blur()
    expect(column.locator("option")).to_have_count(72)
    for key in ("ArrowDown", "ArrowDown", "End"):
        column.press(key)
    encoding.fill("cp1252")
    saved = predict_again(view)
    expect(view.locator(".outcome")).to_contain_text(f"from the column “{question}”")
    assert set(pl.read_csv(saved)["prediction"]) == {"delivery"}
    assert question in saved.read_text("utf-8")
    assert saved.read_bytes().startswith("\ufeff".encode())
    assert len(downloads) == 1


def test_a_sheet_can_be_chosen_with_its_own_columns(visit, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "months.xlsx") as book:
        book.add_worksheet("May").write_column(0, 0, ["text", *["I was charged twice"] * 6])
        book.add_worksheet("June").write_column(0, 0, ["body", *["The parcel never arrived"] * 7])
    view = visit("tickets")
    upload(view, "months.xlsx", (tmp_path / "months.xlsx").read_bytes())
    expect(view.locator(".outcome")).to_contain_text("“Sheet”")
    view.get_by_role("combobox", name="Sheet").select_option("June")
    expect(view.get_by_label("Column for text").locator("option")).to_have_text(["Automatic", "body"])
    saved = predict_again(view)
    assert read_table(saved.rename(saved.with_suffix(".xlsx"))).column("prediction").to_list() == ["delivery"] * 7


def test_the_figures_beside_the_results_are_in_order(visit, models):
    view, catalog = visit("search"), Catalog(models["search"], read_table(FOLDER / "catalog.csv"))
    for query in read_table(FOLDER / "ratings.csv").column("query").unique().sort()[:8]:
        view.locator(".query").fill(query)
        expect(view.locator(".results .title")).to_have_text(
            [hit.fields["title"] for hit in catalog.search(query).hits]
        )
        figures = list(map(float, view.locator(".results .figure").all_inner_texts()))
        assert len(figures) > 1
        assert figures == sorted(figures, reverse=True)


def test_a_word_that_only_the_title_lacks_is_shown_as_missing_from_it(visit):
    view, reasons = visit("search"), {"reasons": [{"feature": "words missing", "effect": -0.5}]}
    view.page.route("**/grade/explain", lambda route: route.fulfill(json=route.fetch().json() | reasons))
    view.get_by_role("textbox", name="title").fill("Wireless doorbell")
    view.get_by_role("textbox", name="description").fill("Quiet as a mouse")
    expect(view.locator(".matched span")).to_have_text(["wireless", "mouse"])
    missing = view.locator(".words .line", has_text="Missing from title").locator(".missing span")
    expect(missing).to_have_text(["mouse"])
    expect(view.locator(".reasons")).to_contain_text("words missing from title")
    view.page.unroute_all(behavior="wait")


def test_tabbing_through_the_page_keeps_the_opened_result(visit):
    view = visit("search")
    view.get_by_role("textbox", name="title").fill("My own mouse")
    expect(view.locator(".graded")).to_have_text("My own mouse")
    view.locator(".results button").last.press("Enter")
    expect(view.locator(".graded")).to_have_text(title := view.locator(".results .title").last.inner_text())
    for _ in range(3):
        view.page.keyboard.press("Tab")
    expect(view.get_by_role("button", name="Grade this product")).to_be_focused()
    expect(view.locator(".results button").last).to_have_attribute("aria-pressed", "true")
    expect(view.locator(".graded")).to_have_text(title)
    view.page.keyboard.press("Enter")
    expect(view.locator(".graded")).to_have_text("My own mouse")


def test_relevance_gives_the_grade_and_the_matched_and_missing_words(visit, models):
    view, grader = visit("search"), models["search"]
    view.get_by_role("textbox", name="title").fill("Oak desk with a lamp")
    view.get_by_role("textbox", name="description").clear()
    view.locator(".query").fill("brass lamp")
    expect(view.locator(".matched span")).to_have_text(["lamp"])
    expect(view.locator(".missing span")).to_have_text(["brass"])
    grade = grader.predict_table(grader.table("brass lamp", ["Oak desk with a lamp"]))["prediction"][0]
    expect(view.locator(".verdict")).to_have_text(re.compile(f"^{grade} "))


def test_the_catalogue_is_ranked_and_a_result_can_be_explained(visit, models):
    view = visit("search")
    example = view.locator(".examples button").nth(1)
    hits = Catalog(models["search"], read_table(FOLDER / "catalog.csv")).search(example.inner_text()).hits
    example.click()
    expect(view.locator(".results .title")).to_have_text([hit.fields["title"] for hit in hits])
    view.locator(".results button").nth(1).click()
    expect(view.locator(".graded")).to_have_text(hits[1].fields["title"])
    expect(view.locator(".detail")).to_contain_text(f"Score {hits[1].score:.2f}")


def test_a_result_never_overwrites_a_typed_product_nor_outlasts_its_search(visit):
    view = visit("search", **PHONE)
    expect(view.locator(".graded")).not_to_be_empty()
    view.locator(".query").fill("zzzzqqq")
    expect(view.locator(".verdict")).to_have_text("–")
    title = view.get_by_role("textbox", name="title")
    title.fill("My own mouse")
    view.locator(".query").fill("wireless mouse")
    expect(view.locator(".graded")).to_have_text("My own mouse")
    view.locator(".results button").first.tap()
    expect(view.locator(".graded")).to_have_text(view.locator(".results .title").first.inner_text())
    expect(view.locator(".verdict")).to_be_in_viewport()
    expect(title).to_have_value("My own mouse")


def test_after_back_the_answer_is_for_the_restored_text(visit, url):
    view = visit("tickets")
    view.locator("textarea").fill("The parcel never arrived")
    view.page.goto(f"{url}api/health")
    view.page.go_back()
    expect(view.locator("textarea")).to_have_value("The parcel never arrived")
    expect(view.locator(".why .text")).to_have_text("The parcel never arrived")


def test_each_file_has_its_own_options_and_columns_can_be_matched(visit, models):
    view = visit("search")
    contents = {"ours.csv": "query,title,description\nlamp,Desk lamp,Brass\n", "theirs.csv": "q,name\nlamp,Café lamp\n"}
    view.locator("[type=file]").set_input_files(
        [{"name": name, "mimeType": "text/csv", "buffer": text.encode()} for name, text in contents.items()]
    )
    ours, theirs = view.locator(".file").all()
    expect(ours).to_contain_text("Predicted 1 row")
    expect(theirs.get_by_role("alert")).to_be_in_viewport()
    theirs.get_by_label("Column for query").select_option(label="q")
    theirs.get_by_label("Column for title").select_option(label="name")
    theirs.get_by_label("Column for description").select_option(label="None: leave it empty")
    with view.page.expect_download(lambda download: "theirs" in download.suggested_filename) as download:
        theirs.get_by_role("button", name="Predict").click()
    expect(theirs).to_contain_text("from the columns “q” and “name”")
    (row,) = csv.DictReader(download.value.path().read_text().splitlines())
    grader = models["search"]
    assert list(row) == ["q", "name", "prediction", "score"]
    assert float(row["score"]) == grader.predict_table(grader.table("lamp", ["Café lamp"]))["score"][0]


def test_the_first_refusal_is_in_view_and_a_later_drop_loses_no_file(visit):
    view = visit("search", **PHONE)

    def choose(text, *names):
        files = [{"name": name, "mimeType": "text/csv", "buffer": text.encode()} for name in names]
        view.locator("[type=file]").set_input_files(files)

    choose("q,name\nlamp,Desk lamp\n", "a.csv", "b.csv", "c.csv")
    expect(view.get_by_role("alert")).to_have_count(3)
    expect(view.get_by_role("alert").first).to_be_in_viewport(ratio=1)
    held = []
    view.page.route("**/predict?format=tsv*", lambda route: held.append(route))
    choose("query\ttitle\tdescription\nlamp\tDesk lamp\tBrass\n", "slow.tsv")
    choose("query,title,description\nlamp,Desk lamp,Brass\n", "quick.csv")
    expect(view.locator(".outcome a")).to_have_text(["quick-predictions.csv"])
    release(view.page, held)
    expect(view.locator(".outcome a")).to_have_text(["slow-predictions.tsv", "quick-predictions.csv"])


def test_an_index_with_its_own_column_names_is_shown_and_graded(visit, serving, cli, files, tmp_path):
    lt.read(FOLDER / "catalog.csv").rename({"title": "Name", "description": "Body"}).write_csv(tmp_path / "shop.csv")
    index = tmp_path / "shop.lxi"
    cli("index", files["search"], tmp_path / "shop.csv", "--text", "Name", "--text", "Body", "-o", index)
    with serving(files["search"], "--catalog", index) as server:
        view = visit("", server.url)
        view.locator(".query").fill("wireless mouse")
        expect(view.locator(".results .title").first).to_contain_text("Mouse")
        expect(view.locator(".graded")).to_contain_text("Mouse")


def test_a_long_column_name_breaks_only_between_its_words(visit, serving, tmp_path):
    ratings = lt.read(FOLDER / "ratings.csv").rename({"title": "translated_product_description"})
    lt.RelevanceModel("query", "translated_product_description").fit(ratings, "grade").save(tmp_path / "long.lxt")
    with serving(tmp_path / "long.lxt") as server:
        view = visit("", server.url, **PHONE)
        view.locator("textarea").fill("Desk lamp")
        view.locator(".query").fill("lamp")
        lines_of_each_part = """(name) => [...name.childNodes].filter((part) => part.data).map((part) => {
            const range = new Range();
            range.selectNode(part);
            return range.getClientRects().length;
        })"""
        assert view.locator(".words bdi").evaluate(lines_of_each_part) == [1, 1, 1]


def test_several_labels_each_show_their_probability_and_any_class_can_be_found(visit, serving, tmp_path):
    names = [f"topic_{letter}" for letter in "abcdefghijkl"]
    pairs = [(first, second) for first in names for second in names if first < second]
    texts = [f"{first[-1] * 3} {second[-1] * 3}" for first, second in pairs]
    model = lt.Classifier(method="svm", label_separator="|").fit(texts, ["|".join(pair) for pair in pairs])
    model.save(tmp_path / "tags.lxt")
    chances = dict(zip(model.classes_, model.predict_proba(["aaa ccc"])[0], strict=True))
    with serving(tmp_path / "tags.lxt") as server:
        view = visit("", server.url)
        view.locator("textarea").fill("aaa ccc")
        expect(view.locator(".verdict > span")).to_have_count(2)
        assert set(view.locator(".verdict > span").all_inner_texts()) == {
            f"{name} {chances[name]:.1%}" for name in ("topic_a", "topic_c")
        }
        expect(view.locator(".classes button")).to_have_count(12)
        classes = view.locator(".classes")
        classes.locator("button").last.click()
        expect(classes.locator("button").last).to_have_attribute("aria-pressed", "true")
        assert classes.evaluate("list => list.scrollTop") > 0
        view.locator("textarea").fill("bbb ddd")
        expect(classes).to_have_js_property("scrollTop", 0)
        view.get_by_label("Find a class").fill("topic-k")
        view.locator(".classes button", has_text="needs").click()
        expect(view.locator(".why b")).to_have_text("topic_k")


def test_every_view_fits_a_phone(visit):
    page = visit("", **PHONE).page
    for name in ("search", "tickets", "keyboard"):
        page.get_by_role("link", name=name).tap()
        view = page.locator(f".view[data-model={name}]")
        view.locator(".examples button").first.tap()
        view.locator(".results li, .why mark, .suggestions button:enabled").first.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_labels_and_names_are_shown_as_typed_and_a_lost_server_is_reported(visit, serving, tmp_path):
    labels = ["<script>alert(1)</script>", "[red]", "=1+1"]
    lt.Classifier(method="nb").fit(["apple", "pear", "plum"] * 3, labels * 3).save(path := tmp_path / "<i>a #1.lxt")
    with serving(path) as server:
        view = visit("", server.url)
        view.locator("textarea").fill("apple")
        expect(view.locator(".verdict")).to_contain_text(labels[0])
        expect(view.page.get_by_role("navigation")).to_contain_text("<i>a #1")
    view.locator("textarea").fill("pear")
    expect(view.get_by_role("alert")).to_contain_text("The server does not answer")
