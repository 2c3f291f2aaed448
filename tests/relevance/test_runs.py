"""Judging the untidy runs of real engines: queries with no results, results with no grade, ties and numbered ids."""

import ir_measures
import numpy as np
import polars as pl
import pytest

import lextally as lt
from lextally.samples import FOLDER

CATALOG = FOLDER / "catalog.csv"


def random_run(random):
    """Scores by query and document. Some queries are missing, and many scores tie."""
    scores = [-np.inf, -1.5, 0, 1, 2, 3e5, np.inf]
    return {
        f"q{query}": {
            f"d{doc}": float(random.choice(scores)) for doc in random.permutation(30)[: random.integers(1, 25)]
        }
        for query in range(14)
        if random.random() < 0.7
    }


@pytest.mark.parametrize("seed", range(8))
def test_random_runs_score_as_in_ir_measures(grader, tmp_path, seed):
    random, paths = np.random.default_rng(seed), [tmp_path / "a.trec", tmp_path / "b.trec"]
    qrels = {f"q{q}": {f"d{d}": int(random.integers(-1, 4)) for d in random.permutation(30)[:12]} for q in range(3, 17)}
    runs, depth = [random_run(random) for _ in paths], int(random.integers(3, 15))
    lines = [f"{query} 0 {doc} {grade}\n" for query, grades in qrels.items() for doc, grade in grades.items()]
    (tmp_path / "qrels").write_text("# judged in March\n" + "".join(lines))
    for path, run, word in zip(paths, runs, ["Q0", "iter"], strict=True):
        lines = [
            f"{query} {word} {doc} 0 {score} x\n" for query, scores in run.items() for doc, score in scores.items()
        ]
        path.write_text("# a run\n" + "".join(random.permutation([*lines, "  # remark\n"])))
    for count in (1, 2):
        judgement = grader.judge(*paths[:count], qrels=tmp_path / "qrels", depth=depth)
        for at, (engine, run) in enumerate(zip(judgement.engines, runs, strict=False)):
            expected = {row.query_id: row.value for row in (ir_measures.nDCG @ depth).iter_calc(qrels, run)}
            assert {query.query: query.ndcg[at] for query in judgement.queries} == pytest.approx(expected)
            assert engine.ndcg == engine.trec_ndcg == pytest.approx(np.mean(list(expected.values())))
            assert set(engine.unanswered) == set(qrels) - set(run)
            top = {q: sorted(run[q], key=lambda d: (run[q][d], d))[-depth:] for q in run if q in qrels}
            assert engine.rated_share == pytest.approx(np.mean([d in qrels[q] for q in top for d in top[q]]))


def test_an_engine_that_answers_few_queries_loses(grader):
    rated = pl.DataFrame({"query": [f"thing {n}" for n in range(30)], "title": "good", "description": "", "grade": 4})
    good, bad = rated.with_columns(position=2), rated.with_columns(title=pl.lit("bad"), grade=1, position=1)
    judgement = grader.judge(good[:10], pl.concat([good, bad]), grade="grade")
    assert [engine.ndcg for engine in judgement.engines] == pytest.approx([1 / 3, 1 / np.log2(3)])
    assert judgement.verdict.better == "the second"
    assert "20 of 30" in judgement.warnings[0]
    assert grader.judge(good[:10], qrels=rated).engines[0].ndcg == pytest.approx(1 / 3)
    assert grader.judge(good[:10], qrels=rated, queries=rated[:20, "query"].to_list()).engines[0].ndcg == 0.5


@pytest.mark.parametrize("name", ["run.trec", "run.csv", "run.xlsx", "run.jsonl", "run.parquet"])
def test_the_output_of_rank_keeps_a_query_that_found_nothing(grader, tmp_path, name):
    queries, texts = ["tent", "zzzz"], {"queries": ["tent", "zzzz"], "catalog": CATALOG}
    grader.rank_queries(queries, CATALOG, output=tmp_path / name)
    grader.rank_queries(queries[:1], CATALOG, output=(alone := tmp_path / f"alone_{name}"))
    expected = grader.judge(alone, queries=queries[:1], catalog=CATALOG).engines[0].ndcg / 2
    for given in [texts] if name == "run.trec" else [texts, {}]:
        (engine,) = grader.judge(tmp_path / name, **given).engines
        assert (engine.ndcg, engine.unanswered) == (pytest.approx(expected), ["zzzz"])
    if name == "run.trec":
        assert {line.query_id for line in ir_measures.read_trec_run(str(tmp_path / name))} == {"1", "2"}


def test_an_engine_that_found_nothing_at_all_scores_zero(grader):
    nothing, qrels = grader.rank_queries(["zzzz"], CATALOG), {"query_id": ["1"], "doc_id": ["P001"], "grade": [1]}
    assert grader.judge(nothing).engines[0].ndcg == grader.judge(nothing, qrels=qrels, catalog=CATALOG).baseline == 0


def test_a_result_that_the_catalogue_lacks_keeps_its_place(grader):
    run = {"query_id": ["1", "1"], "doc_id": ["gone", "P001"], "position": [1, 2]}
    qrels = {"query_id": ["1", "1"], "doc_id": ["gone", "P001"], "grade": [0, 1]}
    judgement = grader.judge(run, qrels=qrels, queries=["wireless mouse"], catalog=CATALOG)
    assert judgement.engines[0].ndcg == pytest.approx(1 / np.log2(3))


@pytest.mark.parametrize(
    "order", [lambda rows: rows.reverse(), lambda rows: pl.concat([rows[:60], rows[60:].reverse()])]
)
def test_row_numbers_are_not_taken_for_ids(grader, order):
    catalog, queries = pl.read_csv(CATALOG).drop("sku"), FOLDER / "queries.csv"
    first, second = (grader.rank_queries(queries, rows, k=100) for rows in (catalog, order(catalog)))
    named = pl.concat([first, second]).select("doc_id", "title", "description").unique()
    assert len(named) == named["doc_id"].n_unique() == named.n_unique(["title", "description"])

    # Another engine may number the products by their rows.
    first, second = (
        grader.rank_queries(queries, rows.with_row_index("id"), k=100) for rows in (catalog, order(catalog))
    )
    rated = first.select("query_id", "query", "doc_id", "title", "description", grade="prediction")
    for qrels in (None, rated):
        assert grader.judge(first, second, qrels=qrels).verdict.difference == pytest.approx(0, abs=0.01)
    with pytest.raises(lt.InputError, match="as row numbers would"):
        grader.judge(first, second, qrels=rated.select("query_id", "doc_id", "grade"))


def test_real_ids_outlast_an_edited_title(grader):
    first = grader.rank_queries(["tent", "yoga mat"], CATALOG)
    second = first.with_columns(title=pl.when(position=1).then(pl.lit("New!")).otherwise("title"))
    judgement = grader.judge(first, second, qrels=first.select("query_id", "doc_id", grade="prediction"))
    assert (judgement.basis, judgement.verdict.difference) == ("rated", 0)


def test_a_file_of_qrels_may_hold_only_missed_queries(grader):
    run = {"query_id": ["1"], "doc_id": ["a"], "position": [1]}
    qrels = [pl.DataFrame({"query_id": [query], "doc_id": ["a"], "grade": [1]}) for query in "12"]
    judgement = grader.judge(run, qrels=qrels)
    assert judgement.engines[0].ndcg == 0.5
    assert any("none of these results" in warning for warning in judgement.warnings)


def test_a_run_may_open_with_a_long_comment(grader, tmp_path):
    (tmp_path / "run.trec").write_text("# a setting of the engine, with its value\n" * 1000 + "1 Q0 a 1 2 r\n")
    assert (
        grader.judge(tmp_path / "run.trec", qrels={"query_id": ["1"], "doc_id": ["a"], "grade": [1]}).engines[0].ndcg
        == 1
    )
