import gzip

import ir_measures
import polars as pl
import pytest

from lextally.io.trec import read_trec_or_table, write_run
from lextally.runtime.errors import InputError

QRELS = "q1 0 007 1\nq1 0 7 0\n\nq2  Q0\tNA -1\n"


@pytest.mark.parametrize("name", ["qrels.txt", "qrels", "dev.tsv", "qrels.txt.gz"])
@pytest.mark.parametrize("written", [QRELS, "\ufeff" + QRELS.replace("\n", "\r\n"), QRELS.replace(" ", "\t")])
def test_qrels_are_read_by_their_content(tmp_path, name, written):
    (tmp_path / name).write_bytes(gzip.compress(written.encode()) if name.endswith(".gz") else written.encode())
    table = read_trec_or_table(tmp_path / name)
    assert table.columns == ["query_id", "doc_id", "grade"]
    assert table.frame.rows() == [("q1", "007", "1"), ("q1", "7", "0"), ("q2", "NA", "-1")]
    assert table.place(2).startswith("line 4 of")


@pytest.mark.parametrize(("written", "line"), [(QRELS + "q3 0 8\n", 5), ("q3 0 8 1 1\n" + QRELS, 1)])
def test_a_ragged_line_is_named(tmp_path, written, line):
    (tmp_path / "qrels.txt").write_text(written)
    with pytest.raises(InputError, match=f"Line {line} of .* fields"):
        read_trec_or_table(tmp_path / "qrels.txt")


def test_a_table_of_four_columns_stays_a_table(tmp_path):
    (tmp_path / "labels.tsv").write_text("id\tquery_id\tproduct_id\tlabel\n0\t0\t25\t2\n1\t0\t26\t1\n")
    assert read_trec_or_table(tmp_path / "labels.tsv").columns == ["id", "query_id", "product_id", "label"]


def test_a_run_is_ordered_as_trec_eval_orders_it(tmp_path):
    run = tmp_path / "run.trec"
    run.write_text("1 Q0 a 1 0.5 x\n1 Q0 b 2 9 x\n1 Q0 c 3 0.5 x\n1 Q0 d 4 -1e-3 x\n2 Q0 a 1 1 x\n")
    for query, document, position in read_trec_or_table(run).frame.rows():
        scores = ir_measures.pytrec_eval.calc_aggregate(
            [ir_measures.RR], {query: {document: 1}}, ir_measures.read_trec_run(str(run))
        )
        assert scores[ir_measures.RR] == pytest.approx(1 / int(position))


def test_a_written_run_keeps_its_order_when_scores_tie(tmp_path):
    results = pl.DataFrame({"query_id": "1", "doc_id": ["a", "b", "c"], "position": [1, 2, 3], "score": [2.0, 2.0, -1]})
    write_run(results, tmp_path / "run.trec")
    assert read_trec_or_table(tmp_path / "run.trec").column("position").to_list() == ["1", "2", "3"]
    with pytest.raises(InputError, match="'a b' is empty or has a space"):
        write_run(results.with_columns(doc_id=pl.lit("a b")), tmp_path / "run.trec")
