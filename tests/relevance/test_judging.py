import ir_measures
import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import dcg_score

import lextally as lt
from benchmarks.judging import simulate
from lextally.samples import FOLDER

ENGINES = FOLDER / "results_a.csv", FOLDER / "results_b.csv"


@pytest.fixture(scope="module")
def shop(searches):
    """A grader that counts shared words, and new results whose grades also follow something that it cannot see."""
    grader, random = lt.RelevanceModel("query", "title").fit(searches(400), "grade"), np.random.default_rng(0)
    rows = (
        searches(1000, queries=40, seed=1).with_row_index("doc_id").with_columns(query_id=pl.col("query").rank("dense"))
    )
    rows = rows.with_columns(words="grade", grade=(rows["grade"] / 2 + random.normal(1.2, 1, 1000)).round().clip(1, 4))

    def ordered(by):
        order = np.lexsort((random.random(1000), -rows[by].to_numpy()))
        return rows[order].with_columns(position=pl.int_range(pl.len()).over("query"))

    return grader, rows, ordered("grade"), ordered("words")


def blind(results):
    return results.select("query", "title", "position")


def fill(sheet, rows):
    return sheet.drop("grade").join(
        rows.select("query", "title", "grade"), on=["query", "title"], maintain_order="left"
    )


def write_trec(folder, rows, *engines):
    runs = [folder / f"{at}.trec" for at in range(len(engines))]
    for path, results in zip(runs, engines, strict=True):
        lines = results.select("query_id", "doc_id", "position").iter_rows()
        path.write_text("".join(f"{query} Q0 {doc} {at} {-at} run\n" for query, doc, at in lines))
    qrels = rows.select("query_id", "doc_id", "grade").iter_rows()
    (folder / "qrels").write_text("".join(f"{query} 0 {doc} {grade:.0f}\n" for query, doc, grade in qrels))
    return runs, folder / "qrels"


def trec_eval(qrels, run, depth=10):
    files = ir_measures.read_trec_qrels(str(qrels)), ir_measures.read_trec_run(str(run))
    return {row.query_id: row.value for row in ir_measures.iter_calc([ir_measures.nDCG @ depth], *files)}


@pytest.mark.parametrize(("lowest", "depth"), [(0, 10), (1, 5)])
def test_with_qrels_ndcg_equals_trec_evals(cli, shop, grader_file, tmp_path, lowest, depth):
    _, rows, perfect, matcher = shop
    engines = perfect.filter(pl.col("position") % 3 > 0), matcher.filter(pl.col("position") < 12)
    runs, qrels = write_trec(tmp_path, rows.with_columns(pl.col("grade") - 1 + lowest), *engines)
    result = cli("judge", grader_file, *runs, "--qrels", qrels, "--depth", depth, "--json").json
    first, second = (trec_eval(qrels, run, depth) for run in runs)
    assert {q["query"]: q["ndcg"] for q in result["queries"]} == {
        q: pytest.approx([first[q], second[q]]) for q in first
    }
    paired = stats.ttest_rel(list(first.values()), [second[query] for query in first])
    assert result["verdict"]["interval"] == pytest.approx(tuple(paired.confidence_interval()))
    assert (result["basis"], result["verdict"]["better"]) == ("rated", str(runs[0]))


def test_runs_find_their_texts_and_unrated_results_are_also_scored_as_trec_eval_does(cli, shop, tmp_path):
    grader, rows, perfect, matcher = shop
    grader.save(model := tmp_path / "m.lxt")
    runs, qrels = write_trec(tmp_path, rows.with_columns(pl.col("grade") - 1)[::2], perfect, matcher)
    assert "--catalog" in cli("judge", model, *runs, code=2).err
    assert (
        "--catalog"
        in cli("judge", model, *runs, "--qrels", qrels, "--to-rate", 50, "-o", tmp_path / "s.csv", code=2).err
    )
    rows.select("query_id", "query").unique().write_csv(tmp_path / "queries.csv")
    rows.select("doc_id", "title").write_csv(tmp_path / "catalog.csv")
    texts = "--queries", tmp_path / "queries.csv", "--catalog", tmp_path / "catalog.csv"
    result = cli("judge", model, *runs, "--qrels", qrels, *texts, "--json").json
    expected = [np.mean(list(trec_eval(qrels, run).values())) for run in runs]
    assert [engine["trec_ndcg"] for engine in result["engines"]] == pytest.approx(expected)
    unchecked = cli("judge", model, *runs, *texts, "--json").json["verdict"]["difference"]
    assert unchecked == pytest.approx(grader.judge(blind(perfect), blind(matcher)).verdict.difference)


def test_a_model_with_named_grades_takes_numbered_qrels(cli, shop, searches, tmp_path):
    _, rows, perfect, matcher = shop
    names = {1: "bad", 2: "poor", 3: "fair", 4: "good"}
    named = searches(100).with_columns(pl.col("grade").replace_strict(names))
    grader = lt.RelevanceModel("query", "title", grades=list(names.values()), method="baseline").fit(named, "grade")
    grader.save(model := tmp_path / "m.lxt")
    runs, qrels = write_trec(tmp_path, rows.with_columns(pl.col("grade") - 1), perfect, matcher)
    done = cli("judge", model, *runs, "--qrels", qrels, "--json")
    expected = [np.mean(list(trec_eval(qrels, run).values())) for run in runs]
    assert [engine["ndcg"] for engine in done.json["engines"]] == pytest.approx(expected)
    assert "position" not in done.err


def test_only_results_within_the_depth_need_a_grade_or_a_text(shop, tmp_path):
    grader, _, perfect, matcher = shop
    top = pl.concat([perfect, matcher]).filter(pl.col("position") < 10).unique("doc_id")
    runs, qrels = write_trec(tmp_path, top, perfect, matcher)
    expected = [np.mean(list(trec_eval(qrels, run).values())) for run in runs]
    assert [engine.ndcg for engine in grader.judge(*runs, qrels=qrels).engines] == pytest.approx(expected)
    with pytest.raises(lt.InputError, match="neither a grade nor the columns"):
        grader.judge(perfect.filter(pl.col("position") < 10), runs[1])


def test_a_sheet_beside_published_qrels_takes_their_scale(shop, tmp_path):
    grader, rows, *engines = shop
    some = write_trec(tmp_path, rows[:300])[1]
    sheet = fill(grader.judge(*engines, qrels=some).to_rate(1000), rows)
    mixed = grader.judge(*engines, qrels=[some, sheet])
    rated = rows.filter((pl.col("doc_id") < 300) | pl.col("title").is_in(sheet["title"].implode()))
    assert mixed.verdict.interval == pytest.approx(
        grader.judge(*engines, qrels=write_trec(tmp_path, rated)[1]).verdict.interval
    )


def test_the_model_alone_names_no_winner_and_people_overrule_it(shop):
    grader, rows, perfect, matcher = shop
    unchecked = grader.judge(perfect, matcher)
    assert unchecked.verdict.difference < -0.1
    assert (unchecked.verdict.better, unchecked.basis, unchecked.rated) == (None, "unchecked", 0)
    rated = grader.judge(perfect, matcher, grade="grade")
    assert (rated.verdict.better, rated.engines[0].ndcg) == ("the first", pytest.approx(1))
    assert grader.judge(blind(perfect), blind(matcher), qrels=rows).verdict.interval == pytest.approx(
        rated.verdict.interval
    )
    assert rated.baseline == pytest.approx(grader.evaluate(rows).baseline.ndcg)
    gaps = [query.ndcg[0] - query.ndcg[1] for query in rated.queries]
    assert gaps == sorted(gaps, reverse=True)


def test_ratings_that_were_not_drawn_at_random_name_a_winner_only_if_the_rest_cannot_matter(shop):
    grader, rows, perfect, matcher = shop
    flattering = grader.judge(perfect, matcher, qrels=rows.filter((pl.col("grade") - pl.col("words")).abs() < 1))
    assert flattering.verdict.difference < -0.1
    assert (flattering.basis, flattering.verdict.better) == ("partly rated", None)
    nearly_all = grader.judge(perfect, matcher, qrels=rows[20:])
    assert (nearly_all.basis, nearly_all.verdict.better) == ("partly rated", "the first")


def test_a_sheet_goes_out_blind_and_comes_back_with_the_verdict(cli, shop, tmp_path):
    grader, rows, perfect, matcher = shop
    files, sheet = [tmp_path / name for name in ("m.lxt", "a.csv", "b.csv")], tmp_path / "sheet.xlsx"
    grader.save(files[0])
    blind(perfect).write_csv(files[1])
    blind(matcher).write_csv(files[2])
    assert "unchecked" in cli("judge", *files, "--to-rate", 200, "-o", sheet).out
    assert "no grade yet" in cli("judge", *files, "--qrels", sheet, code=2).err
    drawn = lt.read(sheet)
    assert (drawn.columns, len(drawn.unique())) == (["query", "title", "grade", "sample_code"], 200)
    fill(drawn, rows).sort("title").rename({"sample_code": "Sample Code"}).write_excel(sheet)
    result = cli("judge", files[0], files[2], files[1], "--qrels", sheet, "--json").json
    assert (result["basis"], result["rated"], result["verdict"]["better"]) == ("sample", 200, str(files[1]))
    low, high = result["verdict"]["interval"]
    assert low < grader.judge(matcher, perfect, grade="grade").verdict.difference < high
    assert "holds people's grades" in cli("judge", *files, "--to-rate", 200, "-o", sheet, code=2).err
    other_depth = cli("judge", *files, "--qrels", sheet, "--depth", 5, "--json")
    assert other_depth.json["basis"] == "partly rated"
    assert "no random sample" in other_depth.err


@pytest.mark.parametrize(
    "saved",
    [
        lambda sheet: sheet.with_columns(grade=4, title=pl.lit("café")).write_csv().encode("cp1252"),
        lambda sheet: sheet.with_columns(grade=4).write_csv().encode("utf-16-le"),
        lambda sheet: (sheet.with_columns(grade=4).write_csv() + "too,many,fields,in,this,row,here\n").encode(),
        lambda sheet: sheet.with_columns(grade=4).drop("sample_code").write_csv().encode(),
        lambda sheet: sheet.with_columns(grade=4).rename({"grade": "stars"}).write_csv().encode(),
        lambda sheet: sheet.with_columns(second_rater=4).write_csv().encode(),
    ],
)
def test_a_new_sheet_replaces_only_a_blank_one(grader, tmp_path, saved):
    judgement, path = grader.judge(*ENGINES), tmp_path / "sheet.csv"
    judgement.to_rate(30, path)
    path.write_bytes(before := saved(judgement.to_rate(20, path)))
    with pytest.raises(lt.InputError, match="would be overwritten"):
        judgement.to_rate(20, path)
    assert path.read_bytes() == before


def test_a_half_filled_sheet_is_a_smaller_draw_and_a_second_sheet_continues_the_first(shop):
    grader, rows, *engines = shop
    engines = [blind(results) for results in engines]
    small, large = (fill(grader.judge(*engines).to_rate(count), rows) for count in (100, 200))
    half = large.with_columns(pl.when(pl.int_range(200) < 100).then("grade"))
    first = grader.judge(*engines, qrels=small)
    assert grader.judge(*engines, qrels=half).verdict == first.verdict
    both = grader.judge(*engines, qrels=[small, fill(first.to_rate(100), rows)])
    assert both.verdict == grader.judge(*engines, qrels=large).verdict


def test_seeded_draws_hold_the_truth_and_seldom_name_the_worse_engine(shop):
    grader, rows, perfect, matcher = shop
    chance = rows.sample(fraction=1, shuffle=True, seed=0).with_row_index("position")
    for engines in ((perfect, matcher), (matcher, chance)):
        result = simulate(grader.judge(*engines, grade="grade").pooled.pool, ratings=150, draws=60)
        assert result.covered >= 0.9
        assert result.worse <= 0.05 < result.better


def test_a_good_model_narrows_the_interval(searches, shop):
    rows = searches(1000, queries=40, seed=2)
    engines = [rows.sample(fraction=1, shuffle=True, seed=seed).with_row_index("position") for seed in (0, 1)]
    result = simulate(shop[0].judge(*engines, grade="grade").pooled.pool, ratings=100, draws=12)
    assert result.width < 0.7 * result.width_without_model


def test_ids_that_only_number_each_files_rows_are_not_products(shop):
    grader, _, *engines = shop
    numbered = [blind(results).with_row_index("id") for results in engines]
    assert grader.judge(*numbered).verdict == grader.judge(*map(blind, engines)).verdict


def test_the_models_own_scores_do_not_pass_for_ratings(grader, tmp_path):
    grader.predict_file(ENGINES[0], tmp_path / "graded.csv")
    with pytest.raises(lt.InputError, match="grade column"):
        grader.judge(*ENGINES, qrels=tmp_path / "graded.csv")


def test_the_unchecked_estimate_is_pooled_ndcg_of_the_models_scores(cli, grader, grader_file):
    result = cli("judge", grader_file, *ENGINES, "--position", "position", "--json").json
    lists = [pl.read_csv(path).with_columns(gain=grader.decision_function(path) - 1) for path in ENGINES]
    for query in result["queries"]:
        rows = [frame.filter(query=query["query"]) for frame in lists]
        pool = pl.concat(rows).unique("title")["gain"].to_list()
        expected = [dcg_score([r["gain"]], [-r["position"]], k=10) / dcg_score([pool], [pool], k=10) for r in rows]
        assert query["ndcg"] == pytest.approx(expected, abs=1e-5)
    assert result["verdict"]["better"] is None
    assert "the model's" in cli("judge", grader_file, ENGINES[0]).out


def test_row_order_and_case_do_not_matter_and_equals_have_no_winner(grader, ratings):
    results = pl.read_csv(ENGINES[0])
    other = results.reverse().with_columns(pl.col("query").str.to_uppercase())
    judgement = grader.judge(results, other, qrels=ratings)
    assert (judgement.verdict.better, judgement.verdict.wins) == (None, (0, 0))


def test_repeating_a_good_result_gains_nothing(grader):
    results = pl.read_csv(ENGINES[1])
    repeated = pl.concat([results, results.with_columns(position=pl.col("position") + 5)])
    assert grader.judge(repeated).engines[0].ndcg == pytest.approx(grader.judge(results).engines[0].ndcg)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*ENGINES, ENGINES[0]], "one or two engines"),
        ([FOLDER / "ratings.csv"], "--position"),
        ([ENGINES[0], "other.csv"], "no query in common"),
        ([*ENGINES, "--qrels", "other.csv"], "none of these results"),
        ([*ENGINES, "--qrels", "ids.csv"], "needs the columns query, title, description"),
        ([*ENGINES, "--grade", "stars"], "no column 'stars'"),
        ([*ENGINES, "--to-rate", 50], "go together"),
        ([*ENGINES, "--seed", 1], "--seed only"),
        ([*ENGINES, "--to-rate", 5, "-o", "sheet.xlsx"], "at least 20"),
        (["other.csv", "--grade", "grade", "--to-rate", 50, "-o", "sheet.xlsx"], "rated already"),
    ],
)
def test_refusals(cli, grader_file, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.csv").write_text("query,position,title,description,grade\nsofa,1,Sofa,,4\n")
    (tmp_path / "ids.csv").write_text("query_id,doc_id,grade\n1,1,1\n")
    assert message in cli("judge", grader_file, *arguments, code=2).err
    assert not (tmp_path / "sheet.xlsx").exists()
