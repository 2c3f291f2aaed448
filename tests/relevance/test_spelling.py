import pytest
from spellchecker import SpellChecker

import lextally as lt
from lextally.relevance.model.spelling import could_be_real

TITLES = ["PlayStation console", "PlayStation games", "Blu-ray player", "Blu ray disc", "Steel refrigerator"]
TITLES += ["Paper towel", "Bath towel", "Shavel rack", "Shavel hook", "Paisley tie", "Paisley rug"]
TITLES += ["Toy rocket", "Rocket lamp", "Pokémon mug", "Crème brûlée dish", "Garden hose"]


def train(**options):
    rows = {"query": [f"q{letter}" for letter in "abcdefghijklmnop"], "title": TITLES}
    return lt.RelevanceModel("query", "title", **options).fit(rows, [1, 2] * 8)


@pytest.fixture(scope="module")
def shop():
    return train()


@pytest.mark.parametrize(
    ("typed", "title", "read"),
    [
        ("play station", "console", "playstation"),
        ("bluray", "disc", "blu ray"),
        ("refrigirator", "fridge", "refrigerator"),
        ("16GB", "card", "16 gb"),
        ("towl", "cloth", "towel"),
        ("towl", "Towl brand fan", "towl"),
        ("play station", "Toddler play station", "play station"),
    ],
)
def test_queries_are_corrected_from_the_products_words(shop, typed, title, read):
    assert shop.explain(typed, title).mended_query == read


@pytest.mark.parametrize("query", ["shovel", "parsley", "tennis racket", "garden hoe", "tower", "garden house"])
def test_a_real_word_is_left_alone(shop, query):
    assert shop.explain(query, "Shavel paisley rocket towel hose").mended_query == query


@pytest.mark.parametrize("language", ["en", "ru"])
def test_the_dictionary_has_the_spell_checkers_words(language):
    assert all(could_be_real(word, language, is_long=True) for word in SpellChecker(language))
    assert not could_be_real("towl", language, is_long=False)


def test_without_a_dictionary_only_long_words_are_corrected():
    shop = train(cleaning=lt.Cleaning(language="sv"))
    assert shop.explain("towl refrigirator", "").mended_query == "towl refrigerator"


@pytest.mark.parametrize(("query", "title"), [("pokemon", "Pokémon mug"), ("BRÛLÉE", "creme brulee torch")])
def test_accents_do_not_matter(shop, query, title):
    assert shop.explain(query, title).missing == []
    assert shop.rank(query, {"title": ["kettle", title]}).hits[0].fields["title"] == title


def test_a_corrected_word_is_weaker_evidence_than_a_typed_one(grader):
    typed = grader.explain("wireless mouse", "Nimbo Wireless Mouse")
    corrected = grader.explain("wirless mouse", "Nimbo Wireless Mouse")
    assert 1 + 0.8 * (typed.score - 1) < corrected.score < typed.score - 0.1
    assert {r.feature: r.effect for r in corrected.reasons}["corrected spelling"] == pytest.approx(
        corrected.score - typed.score, abs=1e-5
    )
    assert grader.explain("wire less mouse", "Nimbo Wireless Mouse").score == typed.score  # No letter was changed.


def test_ratings_confirm_a_correction(ratings):
    rows = ratings.with_columns(ratings["query"].replace("wireless mouse", "wirless mouse"))
    grader = lt.RelevanceModel("query", "title").fit(rows, "grade")
    assert (
        grader.explain("wirless mouse", "Wireless Mouse").score
        == grader.explain("wireless mouse", "Wireless Mouse").score
    )


def test_a_language_without_a_stemmer(cli, tmp_path):
    rows = "".join(
        f"{query},{title},{1 + (query in title)}\n" for query in "书笔茶" for title in ("好书", "红笔", "绿茶")
    )
    (tmp_path / "zh.csv").write_text("query,title,grade\n" + rows, encoding="utf-8")
    arguments = "train", "relevance", tmp_path / "zh.csv", "--language", "zh", "-o", tmp_path / "m.lxt"
    assert "stems" not in cli(*arguments, "--json").json["cleaning"]
    assert "no stemmer" in cli(*arguments, "--clean", "stems", code=2).err
