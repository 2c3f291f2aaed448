import asyncio
import csv
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import httpx
import pytest
from fastapi import FastAPI

import lextally as lt
from lextally.classify.model.classifier import TextClassifier
from lextally.classify.model.columns import Inputs
from lextally.classify.model.explanation import explain
from lextally.io.reading import read_table
from lextally.relevance.model import explaining
from lextally.relevance.search.catalog import Catalog
from lextally.runtime.results import to_plain
from lextally.samples import FOLDER
from lextally.web import create_app

TEXTS = ["I was charged twice", "", "where is my parcel", "NA", "ᚠᚢᚦ", "a\0b\nc", "<script>", "refund " * 30_000]


def test_health_and_model_information(client, models):
    assert client.get("/api/health").json() == {"status": "ok", "version": lt.__version__}
    assert client.get("/api/models").json() == [{"name": name, "kind": model.kind} for name, model in models.items()]
    assert client.get("/api/models/tickets").json()["classes"] == models["tickets"].classes
    assert client.get("/api/models/search").json()["catalog_rows"] == len(read_table(FOLDER / "catalog.csv"))


def test_openapi_types_every_call_and_states_the_limits(client):
    described = client.get("/api/openapi.json").json()
    calls = {path.split("}/")[1]: item["post"] for path, item in described["paths"].items() if "post" in item}
    for name in ("predict", "columns"):
        assert "application/octet-stream" in calls.pop(name)["requestBody"]["content"]
    assert set(calls) == {"suggest", "suggest/batch", "classify", "classify/batch", "classify/explain"} | {
        *("grade", "grade/batch", "grade/explain", "rank")
    }
    for call in calls.values():
        assert [parameter["name"] for parameter in call["parameters"]] == ["model"]
        for part in (call["requestBody"], call["responses"]["200"], call["responses"]["422"]):
            assert "$ref" in part["content"]["application/json"]["schema"]
    assert described["components"]["schemas"]["ClassifyBatch"]["properties"]["texts"]["maxItems"] == 100_000


def test_suggestions_are_the_librarys(ask, models):
    texts, replaced = ["", "thanks for the ", "Thanks for the upd", "see you at the cafe\u0301"], [0, 0, 3, 5]
    expected = [
        {"suggestions": list(map(asdict, models["keyboard"].suggest(text, 4))), "replaces": length}
        for text, length in zip(texts, replaced, strict=True)
    ]
    assert [ask("keyboard/suggest", text=text, k=4) for text in texts] == expected
    assert ask("keyboard/suggest/batch", texts=texts, k=4) == {"predictions": expected}


def test_what_one_visitor_wrote_reaches_no_other(ask, app):
    def words(**learned):
        return [suggestion["word"] for suggestion in ask("keyboard/suggest", text="meet Z", **learned)["suggestions"]]

    before = words()
    for name in [f"Zanzib{vowel}{consonant}" for vowel in "aeiou" for consonant in "dklmnprt"]:
        assert words(learned=f"We meet {name} today")[0] == name
    assert words() == words(learned="Nothing with that letter") == before
    assert len(app.state.services["keyboard"]._adapted) < 40


def test_classification_is_the_librarys(ask, files):
    model = lt.load(files["tickets"])
    batch = ask("tickets/classify/batch", texts=TEXTS)["predictions"]
    for text, row, label, chances in zip(TEXTS, batch, model.predict(TEXTS), model.predict_proba(TEXTS), strict=True):
        single = ask("tickets/classify", text=text, k=100)
        assert single["prediction"] == row["prediction"] == label
        assert single["probabilities"] == pytest.approx(dict(zip(model.classes_, chances, strict=True)))
        assert single["confidence"] == pytest.approx(row["confidence"], abs=1e-4) == max(chances)
        assert single["familiarity"] == pytest.approx(row["familiarity"], abs=1e-4)
        assert single["no_known_words"] == row["no_known_words"]
    assert [row["no_known_words"] for row in batch[:2]] == [False, True]


def test_empty_batches_have_empty_answers(ask):
    answers = [ask("tickets/classify/batch", texts=[]), ask("keyboard/suggest/batch", texts=[])]
    assert [*answers, ask("search/grade/batch", pairs=[])] == [{"predictions": []}] * 3


def test_an_explanation_is_the_librarys(ask, models):
    expected = to_plain(explain(models["tickets"], Inputs([["Charged twice!"]]), "delivery"))
    assert ask("tickets/classify/explain", text="Charged twice!", label="delivery") == expected
    assert "Its classes are" in ask("tickets/classify/explain", 422, text="hello", label="nothing")


def _concurrently(app, work):
    async def run():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost/api/models") as own:
            return await work(own)

    with ThreadPoolExecutor(1) as threads:  # Playwright may hold the event loop of this thread.
        return threads.submit(asyncio.run, run()).result()


def test_simultaneous_requests_share_a_call_and_each_gets_its_own_answer(app, ask, monkeypatch):
    bodies = [
        {"text": text, "k": 1 + at % 3} for at, text in enumerate(read_table(FOLDER / "tickets.csv").column("text"))
    ]
    expected = [ask("tickets/classify", **body) for body in bodies[:32]]
    sizes, answer = [], TextClassifier.answer

    def counting(self, rows, **options):
        sizes.append(len(rows))
        return answer(self, rows, **options)

    monkeypatch.setattr(TextClassifier, "answer", counting)

    async def work(client):
        return await asyncio.gather(*(client.post("/tickets/classify", json=body) for body in bodies[:32]))

    assert [response.json() for response in _concurrently(app, work)] == expected
    assert max(sizes) > 1


def test_typing_is_answered_while_a_large_batch_is_at_work(app, monkeypatch):
    started, typed, answer = threading.Event(), threading.Event(), TextClassifier.answer

    def held(self, rows, **options):
        started.set()
        assert typed.wait(30)
        return answer(self, rows, **options)

    async def work(client):
        batch = asyncio.create_task(client.post("/tickets/classify/batch", json={"texts": ["refund me"] * 10_000}))
        await asyncio.to_thread(started.wait, 30)
        suggested = await client.post("/keyboard/suggest", json={"text": "thanks ", "learned": "thanks again"})
        typed.set()
        return suggested.status_code, (await batch).status_code

    monkeypatch.setattr(TextClassifier, "answer", held)
    assert _concurrently(app, work) == (200, 200)


def test_grades_and_rankings_are_the_librarys(ask, models):
    grader, table = models["search"], read_table(FOLDER / "ratings.csv").take(slice(0, 20))
    pairs = [{"query": row.pop("query"), "text": row} for row in table.frame["query", *grader.columns.text].to_dicts()]
    predicted = grader.predict_table(table)
    expected = [{"prediction": p, "score": s} for p, s in zip(predicted["prediction"], predicted["score"], strict=True)]
    assert ask("search/grade/batch", pairs=pairs)["predictions"] == expected
    assert [ask("search/grade", **pair) for pair in pairs] == expected
    query, fields = pairs[0]["query"], list(pairs[0]["text"].values())
    assert ask("search/grade/explain", **pairs[0]) == to_plain(explaining.explain(grader, query, fields))
    ranking = Catalog(grader, read_table(FOLDER / "catalog.csv")).search(query, 3)
    assert ranking.hits
    assert ask("search/rank", query=query, k=3) == to_plain(ranking)


def test_columns_match_without_regard_to_case_and_a_wrong_one_is_named(ask):
    bare = ask("search/grade", query="lamp", text="desk lamp")
    assert ask("search/grade", query="lamp", text={" Title": "desk lamp"}) == bare
    assert "no column 'name'. It reads: title, description" in ask("search/grade", 422, query="a", text={"name": "b"})


def test_ranking_without_a_catalogue_says_how_to_give_one(files, connect):
    response = connect(create_app(files["search"])).post("/api/models/search/rank", json={"query": "lamp"})
    assert response.status_code == 404
    assert "--catalog" in response.json()["detail"]


def test_a_model_with_several_columns_and_several_labels_answers_as_predict_does(cli, tmp_path, connect):
    rows = read_table(FOLDER / "tickets.csv").frame
    rows.with_columns(label=rows["label"] + "|" + rows["channel"]).write_csv(data := tmp_path / "data.csv")
    options = ["--text", "text", "--category", "channel", "--label", "label", "--label-separator", "|"]
    cli("train", "classifier", data, *options, "--method", "svm", "-o", tmp_path / "tags.lxt")
    expected = [
        row["prediction"] for row in csv.DictReader(cli("predict", tmp_path / "tags.lxt", data).out.splitlines())
    ]
    client, sent = connect(create_app(tmp_path / "tags.lxt")), rows["text", "channel"].to_dicts()
    sent[0]["channel"] += " "
    batch = client.post("/api/models/tags/classify/batch", json={"texts": sent}).json()["predictions"]
    assert [row["prediction"] for row in batch] == expected
    assert client.post("/api/models/tags/classify", json={"text": sent[0]}).json()["prediction"] == expected[0]
    assert "|" in expected[0]


def test_the_factory_takes_fitted_estimators_and_labels_stay_text(connect):
    model = lt.Classifier(method="nb").fit(["red apple", "green pear", "blue plum"] * 3, ["001", "1", "NA"] * 3)
    client = connect(create_app({"früchte 1": model}))
    answer = client.post("/api/models/früchte 1/classify/batch", json={"texts": ["apple", "pear", "plum"]}).json()
    assert [row["prediction"] for row in answer["predictions"]] == ["001", "1", "NA"]


def test_the_factory_refuses_what_it_cannot_serve(files):
    for arguments, message in [
        ([[]], "no model"),
        ([[files["tickets"], files["tickets"]]], "both be served as 'tickets'"),
        ([{"a": lt.Classifier()}], "fitted"),
        ([{"a/b": files["tickets"]}], "web address"),
        ([[lt.load(files["tickets"])]], "needs a name"),
        ([files["tickets"], FOLDER / "catalog.csv"], "needs a relevance model"),
    ]:
        with pytest.raises(lt.InputError, match=message):
            create_app(*arguments)


def test_the_app_can_be_mounted_under_a_prefix(app, connect):
    outer = FastAPI()
    outer.mount("/ml", app)
    client = connect(outer)
    assert client.get("/ml/static/app.js").status_code == 200
    assert (
        client.post("/ml/api/models/tickets/classify", content='{"text": "charged"}').json()["prediction"] == "billing"
    )
