import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from jinja2 import ChoiceLoader, DictLoader, UndefinedError

from lextally.report import page
from lextally.report.charts import bar_sizes, heat_grid, line_chart
from lextally.report.page import Report, number, percent, render_template
from lextally.runtime.errors import InputError

AWKWARD = '<script>document.title="run"</script> [red] $x^2$ =1+1'

EVERY_MACRO = """
{% extends "base.html" %}
{% import "macros.html" as ui %}
{% block title %}Evaluation of jobs.lxt{% endblock %}
{% block subtitle %}11,801 rows of {{ text }}{% endblock %}
{% block content %}
{{ ui.stats([("Accuracy", 0.783 | percent, "baseline 25.1%"), ("Rows", 11801), ("F1", 0.7712), ("Kappa", none)]) }}
{% call ui.section("Findings & advice", "The most serious first.") %}
  {% call ui.finding("serious", "A column gives the label away", text, "Leave it out.") %}
    {{ ui.table(["Row", "Text", "Label"], [[12, ui.text(text * 9), "Skill"], [1400, ui.text(""), "Skill"]]) }}
  {% endcall %}
  {{ ui.finding("warning", "1,113 rows are empty", "They hold no text.", "Training leaves them out.") }}
  {{ ui.finding("note", text) }}{{ ui.finding("good", "No conflicts") }}
{% endcall %}
{% call ui.section("Charts") %}
  {% call ui.grid() %}
    {% call ui.card("Calibration", "Is the confidence right?") %}
      {{ line_chart(([0.2, 0.5, 0.9], [0.25, 0.45, 0.93]), "Confidence", "Accuracy",
                    reference=(text, [0, 1], [0, 1]), percent_x=true, percent_y=true) }}
    {% endcall %}
    {% call ui.card("Zipf") %}
      {{ line_chart((ranks, 90000 / ranks), "Rank in $x^2$", "Count", log_x=true, log_y=true) }}
    {% endcall %}
  {% endcall %}
  {% call ui.grid(small=true) %}
    {% call ui.card("Length") %}{{ ui.histogram(bins[0], bins[1], "Words in a text") }}{% endcall %}
    {% call ui.card("Grades") %}{{ ui.histogram([7, 0, 20, 60], [1, 2, 3, text]) }}{% endcall %}
    {% call ui.card("Words") %}{{ ui.ranked([("the", 5120), ("of", 3344), (text, -900), ("a", 0)]) }}{% endcall %}
    {% call ui.card("Grid") %}
      {{ ui.heatmap([[0.71, 0.74], [0.78, none]], ["1", "1-2"], [0.1, 1], "n-grams", "C", as_percent=true) }}
    {% endcall %}
  {% endcall %}
{% endcall %}
{% call ui.section("Mistakes", nav=text) %}
  {{ ui.table(["Text", "Words", "Confidence"], [[ui.marked([("Win a ", 0), ("free", 1.8), (" lunch with ", none),
     (text, -0.6)]), ui.chips(["free", "lunch"]), "93.1%"], ["x" * 300, "", none], ["", "", 1]], limit=2) }}
  {% call ui.card("Few classes") %}{{ ui.confusion(matrix[:6].T[:6], classes[:6]) }}{% endcall %}
  {% call ui.card("Many classes") %}{{ ui.confusion(matrix, classes) }}{% endcall %}
  {% call ui.more("Nothing") %}{{ ui.table(["a"], []) }}{{ ui.ranked([]) }}{{ ui.histogram([], []) }}{% endcall %}
{% endcall %}
{% endblock %}
"""


def fill(source, **context):
    environment = page._environment()
    loader = environment.loader
    environment.loader = ChoiceLoader([DictLoader({"trial.html": source}), loader])
    try:
        return render_template("trial.html", **context)
    finally:
        environment.loader = loader


def macro(call, **context):
    return fill('{% import "macros.html" as ui %}{{ ui.' + call + " }}", **context)


def every_macro():
    random = np.random.default_rng(0)
    matrix = 35 * np.eye(77, dtype=int) + (random.random((77, 77)) < 0.05) * random.integers(1, 9, (77, 77))
    classes = [AWKWARD, *(f"card_payment_fee_{n}" for n in range(76))]
    bins = np.histogram(random.gamma(3, 5, 9000), np.arange(0, 62, 2))
    return fill(EVERY_MACRO, text=AWKWARD, matrix=matrix, classes=classes, bins=bins, ranks=np.arange(1, 20_000))


@pytest.fixture(scope="module")
def html():
    return every_macro()


def test_page_is_small_and_the_same_every_time(html):
    assert len(html) < 200_000
    assert html == every_macro()


@pytest.mark.parametrize(("width", "scheme"), [(380, "dark"), (1300, "light")])
def test_page_fits_the_screen_offline_and_shows_text_as_typed(html, tmp_path, new_page, width, scheme):
    (tmp_path / "page.html").write_text(html)
    tab = new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.goto((tmp_path / "page.html").as_uri())
    assert (len(requests), complaints) == (1, [])
    assert tab.title() == "Evaluation of jobs.lxt · lextally"
    assert tab.evaluate("document.documentElement.scrollWidth") == width
    assert tab.locator("nav a").all_inner_texts() == ["Findings & advice", "Charts", AWKWARD]
    assert tab.locator(".legend li").all_inner_texts() == ["Model", AWKWARD]
    assert "Rank in $x^2$" in tab.locator("svg text").all_text_contents()
    muted = tab.evaluate("getComputedStyle(document.querySelector('.lead')).color")
    assert tab.evaluate("getComputedStyle(document.querySelector('svg text')).fill") == muted


def test_no_macro_lets_markup_through(html):
    assert "<script>document" not in html
    assert "&lt;script&gt;" in html


def test_control_characters_are_spelled_out():
    assert r"a\x00\ud800\u202eb" in macro("text(value)", value="a\0\ud800\u202eb")


def test_a_missing_value_is_an_error():
    with pytest.raises(UndefinedError):
        fill("{{ absent }}")


def test_report_finds_its_page_saves_it_and_shows_in_a_notebook(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "lextally.report.trial", SimpleNamespace(render=lambda r: f'<p id="a">{r.word}'))
    report = Report(SimpleNamespace(page="trial", word="é"))
    report.save(tmp_path / "out.html")
    assert (tmp_path / "out.html").read_bytes() == '<p id="a">é'.encode()
    assert 'srcdoc="&lt;p id=&quot;a&quot;&gt;é"' in report._repr_html_()
    with pytest.raises(InputError, match="list has no report"):
        Report([])


def test_numbers_are_written_for_people():
    values = [1234, np.int64(5), 0.5214, np.float32(12.34), 12345.6, 2e-5, -0.0, None, float("nan"), "001"]
    assert list(map(number, values)) == ["1,234", "5", "0.521", "12.3", "12,346", "2e-05", "0.000", "–", "–", "001"]
    assert (percent(0.7832), percent(None)) == ("78.3%", "–")


def test_bars_are_proportional_and_small_ones_show():
    assert bar_sizes([200, -100, 0.1, 0, None], None) == [100, 50, 1, 0, 0]
    assert bar_sizes([0, 0], None) == [0, 0]
    assert re.findall(r"width:([\d.]+)%", macro("ranked([('a', 0.25)], top=1)")) == ["25.0"]


def test_a_huge_confusion_matrix_keeps_the_most_confused_classes():
    matrix = np.eye(500, dtype=int)
    matrix[400, 7] = 3
    grid = heat_grid(matrix, True, 2)
    assert grid.rows == [7, 400]
    assert [[value for value, _ in row] for row in grid.cells] == [[1, 0], [3, 1]]
    assert "80 of 500 classes" in macro("confusion(matrix, range(500))", matrix=matrix)


def test_charts_cope_with_little_or_no_data():
    assert "too little data" in line_chart(([0, 1], [1, None]), "x", "y", log_x=True)
    assert "<svg" in line_chart(([1], [1]), "x", "y", log_x=True, log_y=True)


def test_a_page_without_line_charts_does_not_import_matplotlib():
    code = "import sys, lextally.report.page as p; p.render_template('base.html'); print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_wrapped_heat_map_keeps_each_value_under_its_heading_and_one_scale():
    html = macro("heatmap([range(9) | list], ['row'], 'abcdefghi', digits=0, wrapped=true)")
    tables = html.split("<table")[1:]
    assert [re.findall(r'scope="col" title="(.)"', table) for table in tables] == [list("abcde"), list("fghi")]
    assert re.findall(r'class="h(\d)">(\d)<', tables[1]) == [("6", "5"), ("7", "6"), ("8", "7"), ("9", "8")]
