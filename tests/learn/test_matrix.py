import numpy as np
import pytest
from scipy import sparse

from lextally.learn.matrix import Matrix
from lextally.runtime.threads import use_threads


@pytest.mark.parametrize(
    ("rows", "density", "threads"), [(0, 0, 1), (1, 0.5, 1), (9, 0, 1), (50, 0.01, 1), (9000, 0.4, 3)]
)
def test_every_operation_equals_numpy(rows, density, threads):
    generator = np.random.default_rng(0)
    dense = generator.integers(1, 9, (rows, 300)) * (generator.random((rows, 300)) < density)
    matrix = Matrix.from_scipy(sparse.coo_array(dense))
    picked, keep = generator.integers(0, max(rows, 1), rows), generator.random(300) < 0.5
    with use_threads(threads):
        results = [
            (matrix, dense),
            (Matrix.from_dense(dense), dense),
            (matrix.take(picked), dense[picked]),
            (matrix.take(picked % 2 == 0), dense[picked % 2 == 0]),
            (matrix.keep_columns(keep), dense[:, keep]),
            (matrix.move_columns(np.arange(299, -1, -1, np.int32), 300), dense[:, ::-1]),
            (Matrix.side_by_side([matrix, matrix.take(picked)]), np.hstack([dense, dense[picked]])),
        ]
    for result, expected in results:
        result.to_scipy().check_format()
        assert np.array_equal(result.to_scipy().toarray(), expected)
    assert np.array_equal(matrix.document_frequency(), (dense > 0).sum(axis=0))
    assert np.array_equal(matrix.column_totals(), dense.sum(axis=0))


def test_one_row_that_holds_nearly_everything_is_shared_out_safely():
    dense = np.zeros((4, 400_000))
    dense[1] = dense[3, 0] = 1
    with use_threads(4):
        kept = Matrix.from_scipy(sparse.csr_array(dense)).keep_columns(np.arange(400_000) % 2 == 0)
    assert np.array_equal(kept.to_scipy().toarray(), dense[:, ::2])
