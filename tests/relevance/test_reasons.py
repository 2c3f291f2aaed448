import numpy as np
import pytest

import lextally as lt

PLAIN = {"words matched", "words missing", "phrase", "other words in the product", "meaning"}
PLAIN |= {"similar rated products", "corrected spelling"}


def effects(explanation):
    return {reason.feature: reason.effect for reason in explanation.reasons}


def test_a_full_match_gains_by_its_words_and_a_stranger_loses_by_them(grader):
    same, stranger = (effects(grader.explain("coffee maker", title)) for title in ("Coffee maker", "Garden hose"))
    assert same["words matched"] > 0.3
    assert stranger["words missing"] < -0.3
    assert not {"words missing", "other words in the product"} & set(same)
    assert not {"words matched", "phrase"} & set(stranger)


@pytest.mark.parametrize("method", ["auto", "baseline"])
def test_reasons_are_few_add_up_and_have_sensible_signs(ratings, method):
    grader, random = lt.RelevanceModel(method=method).fit(ratings, "grade"), np.random.default_rng(0)
    queries = [*ratings["query"].unique().sort(), "cofee makr", "steel kettle", "lamp", ""]
    for query, row in zip(random.choice(queries, 150), random.integers(len(ratings), size=150), strict=True):
        result = grader.explain(str(query), *ratings.select("title", "description").row(row))
        found = effects(result)
        assert set(found) <= PLAIN
        assert result.base + sum(found.values()) == pytest.approx(result.score, abs=1e-9)
        assert result.base == pytest.approx(ratings["grade"].mean(), abs=0.15)
        assert found.get("words matched", 0) >= 0 >= found.get("words missing", 0)
        assert found.get("other words in the product", 0) <= 0
        assert result.fields[0].missing or "words missing" not in found
        assert np.abs(list(found.values())).tolist() == sorted(np.abs(list(found.values())), reverse=True)
