import polars as pl

from lextally.samples import FOLDER


def test_an_engines_candidates_are_ordered_over_http(client, ask):
    ids = pl.read_csv(FOLDER / "catalog.csv", infer_schema=False)[-15:, 0].to_list()
    best = ask("search/rank", query="desk lamp")["hits"][0]["id"]
    ranking = ask("search/rank", query="desk lamp", candidates=[*ids, best, 0])
    assert ranking["hits"][0]["id"] == best
    assert {hit["id"] for hit in ranking["hits"]} == {*ids, best}
    assert ranking["unknown_ids"] == ["0"]
    for wrong in (best, [None], ids * 100):
        assert client.post("/api/models/search/rank", json={"query": "lamp", "candidates": wrong}).is_client_error
