"""Speed of the relevance grader beside the usual tutorial, and as its input grows."""

from pathlib import Path

import polars as pl

import lextally as lt
from benchmarks.harness import Table, ratio, seconds, timed
from benchmarks.relevance import FIELDS, GRADE, Peer, kappa, read, splits


def _beside_peer(train: pl.DataFrame, test: pl.DataFrame) -> Table:
    ours = lt.RelevanceModel("query", FIELDS)
    ours.fit(train[:200], GRADE).predict(test[:200])  # Kernels and libraries load once.
    times, rows = [], []
    for name, model in (("TF-IDF + SVD + SVC", Peer()), ("lextally", ours)):
        fitting, _ = timed(lambda model=model: model.fit(train, GRADE))
        batch, predicted = timed(lambda model=model: model.predict(test))
        times.append((fitting, batch, timed(lambda model=model: model.predict(test[:1]), 50)[0]))
        rows.append([name, f"{kappa(test, predicted):.3f}", *map(seconds, times[-1])])
    rows.append(["times faster", "", *map(ratio, *times)])
    method = (
        f"The first five-fold split of crowdflower: {len(train):,} rows to train on and {len(test):,} to grade, from "
        "a data frame, with no encoder. Best of up to five runs. lextally's training includes its cross-validation "
        "for seen and unseen queries, and it reads the descriptions, which the peer leaves out."
    )
    return Table("Relevance: speed", method, ["", "kappa", "train", "grade the batch", "grade one row"], rows)


def _growth(frame: pl.DataFrame) -> Table:
    rows, one_query = [], frame.with_columns(search_term=pl.lit("white door handle"))
    for shape, source in (("many queries", frame), ("one query", one_query)):
        for size in (4_400, 44_000):
            part, model = source[:size], lt.RelevanceModel("search_term", "product_title")
            fitting, _ = timed(lambda model=model, part=part: model.fit(part, "relevance"), 1)
            grading, _ = timed(lambda model=model, part=part: model.predict(part), 2)
            indexing, index = timed(lambda model=model, part=part: model.index(part), 2)
            ranking, _ = timed(lambda model=model, index=index: model.rank("white door handle", index))
            rows.append([shape, f"{size:,}", *map(seconds, (fitting, grading, indexing, ranking))])
    method = "homedepot's rows as they are, and all given the same query. The same rows serve as the catalogue."
    return Table("Relevance: ten times the rows", method, ["shape", "rows", "train", "grade", "index", "rank"], rows)


def run(data: Path) -> list[Table]:
    homedepot = pl.concat([read(data, "homedepot/train"), read(data, "homedepot/test")])
    return [_beside_peer(*next(splits(read(data, "crowdflower"), "five-fold", 0))), _growth(homedepot)]
