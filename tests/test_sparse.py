import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from support import EXPONENTS, FLOATS, assert_close, assert_same, inf, nan, points

import fastdist
from fastdist import reference


def mostly_zeros(rows, columns, dtype="float64"):
    X = np.where(points(rows, columns, seed=5) > 1, points(rows, columns), 0).astype(dtype)
    X[:, 0] = points(rows, 1)[:, 0] + 1000  # which every pair shares, so that sums cancel
    X[rows // 2 :, 0], X[3], X[4] = 0, 0, 0
    X[6], X[7] = X[5], X[5] * (1 + 1e-6)
    return X


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [*EXPONENTS, 0.3, 100])
def test_the_distances_of_dense_rows(p, dtype):
    X, limits = mostly_zeros(43, 30, dtype), np.finfo(dtype)
    X[30, 2], X[31, 2], X[32, 2] = nan, inf, inf
    X[33:36] *= limits.tiny * 1e4
    X[36:39] *= limits.max / 1e9
    S = sparse.csr_array(X)
    with np.errstate(over="ignore"):
        expected = reference.cdist(X, X, p=p)
    D = fastdist.cdist(S, S, p=p)
    assert D.dtype == dtype
    assert_close(D, expected, p)
    assert_same(D, D.T)
    assert_same(fastdist.pdist(S, p=p), D[np.triu_indices(43, 1)])
    assert_close(fastdist.paired(S[1:], S[:-1], p=p), expected.diagonal(1), p)


@pytest.mark.parametrize("p", [2, inf])
@pytest.mark.parametrize(
    "options",
    [
        {"w": np.arange(30.0) % 7, "scale": np.logspace(-3, 3, 30), "nan_policy": "omit"},
        {"nan_policy": "omit"},
        *({"scale": method} for method in ("std", "range", "mad")),
    ],
    ids=lambda options: " ".join(options),
)
def test_options(p, options):
    X = mostly_zeros(43, 30)
    X[10, 1:9], X[11], X[:, 20] = nan, nan, 0
    assert_close(
        fastdist.pdist(sparse.csr_array(X), p=p, **options), reference.pdist(X, p=p, **options)
    )


@pytest.mark.parametrize("density", [0.05, 0.3, 0.9])
def test_maxima_that_several_columns_attain(density):
    random = np.random.default_rng(0)
    X = random.integers(-1, 3, (200, 12)) * (random.random((200, 12)) < density)
    for rows in X, X != 0:
        assert_same(fastdist.pdist(sparse.csr_array(rows), p=inf), reference.pdist(rows, p=inf))


def test_formats_and_mixtures(backend):
    X = np.round(mostly_zeros(20, 9))
    expected, S = reference.cdist(X, X, "seuclidean"), sparse.coo_array(X)
    twice = sparse.csr_array(
        (np.repeat(S.data / 2, 2), np.repeat(S.col, 2), S.tocsr().indptr * 2), X.shape
    )
    for first, second in (S, sparse.csc_matrix(X)), (X, S.astype(int)), (twice, X):
        assert_close(fastdist.cdist(first, second, "seuclidean", backend=backend), expected)
    assert twice.nnz == 2 * S.nnz
    assert not fastdist.pdist(sparse.csr_array((3, 4)), scale="std", backend=backend).any()
    assert fastdist.pdist(sparse.csr_array([[2**60 + 1], [2**60 + 4]]), backend=backend)[0] == 3


def test_long_integers_under_a_fitted_scale():
    X, Y = np.array([[2**60 + 1]]), np.array([[2**60 + 4], [2**60 + 9]])
    assert_close(fastdist.cdist(sparse.csr_array(X), Y, "se"), fastdist.cdist(X, Y, "se"))


def test_errors_name_the_cell():
    S = sparse.csr_array([[0, 1, 0], [0, 0, nan]])
    with pytest.raises(ValueError, match="row 1, column 2"):
        fastdist.pdist(S, nan_policy="raise", w=[0, 1, 1])
    with pytest.raises(ValueError, match=r"varies.*column 1"):
        fastdist.pdist(S, "seuclidean", V=[0, 0, 0])
    with pytest.raises(TypeError, match="complex"):
        fastdist.pdist(S * 1j)


def test_searches():
    S = sparse.csr_array(np.round(mostly_zeros(60, 9)))
    D = fastdist.cdist(S[:9], S, p=1)
    assert_same(fastdist.knn(S[:9], S, k=5, p=1).indices, np.argsort(D, kind="stable")[:, :5])
    assert_same(fastdist.radius(S[:9], S, r=2, p=1).indices, np.nonzero(D <= 2)[1])


def test_a_million_columns_take_the_memory_of_their_entries():
    S = sparse.random_array(
        (5000, 10**6), density=5e-5, format="csr", random_state=np.random.default_rng(0)
    )
    fastdist.knn(S[:9], k=3, scale="std")
    tracemalloc.start()
    try:
        found = fastdist.knn(S, k=3, scale="std")
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    last = reference.cdist(S[-1:], S[found.indices[-1]], scale=fastdist.column_scale(S))
    assert_close(found.distances[-1], last[0])
