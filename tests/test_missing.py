import numpy as np
import pytest
from sklearn.metrics.pairwise import nan_euclidean_distances
from support import EXPONENTS, assert_close, assert_same, inf, nan, points

import fastdist


def test_omit_is_scikit_learns_rule(backend):
    X = np.where(points(50, 6, seed=1) > 0.3, nan, points(50, 6))
    D = fastdist.cdist(X, X, nan_policy="omit", backend=backend)
    np.testing.assert_allclose(D, nan_euclidean_distances(X), atol=1e-6)


@pytest.mark.parametrize("p", EXPONENTS)
def test_omit(backend, p):
    X = [[3, nan, 1], [nan, 5, nan], [0, 7, nan], [inf, nan, nan], [inf, 1, 1]]
    D = fastdist.cdist(X, p=p, nan_policy="omit", w=[1, 2, 5], scale=[3, 1, 1], backend=backend)
    assert_close(D[0], [0, nan, 8 ** (1 / p), inf, inf])
    assert np.isnan(D[3, 4])


def test_omit_changes_nothing_for_complete_rows(backend):
    X = points(30, 200)
    assert_same(*(fastdist.pdist(X, nan_policy=n, backend=backend) for n in ("omit", "propagate")))


def test_the_diagonal_is_zero_whatever_the_rows_hold(backend):
    X = np.array([[nan, nan], [inf, 1]])
    for policy in "propagate", "omit":
        assert_same(fastdist.cdist(X, nan_policy=policy, backend=backend).diagonal(), np.zeros(2))
    assert np.isnan(fastdist.cdist(X, X, backend=backend)).all()


def test_raise_names_the_cell():
    Y = points(5, 4)
    Y[3, 2] = nan
    with pytest.raises(ValueError, match=r"XB .* row 3, column 2"):
        fastdist.cdist(Y[:2], Y, nan_policy="raise", w=[0, 1, 1, 1])
    assert np.isfinite(fastdist.pdist(Y, nan_policy="raise", w=[1, 1, 0, 1])).all()


@pytest.mark.parametrize(
    "X",
    [
        [[2**60, None], [2**60 + 3, 1]],
        np.ma.array([[2**60, 7], [2**60 + 3, 1]], mask=[[0, 1], [0, 0]]),
        [np.ma.array([0.0, 7], mask=[0, 1]), np.ma.array([3.0, 1])],
    ],
)
def test_other_kinds_of_missing(backend, X):
    assert np.isnan(fastdist.pdist(X, backend=backend)[0])
    assert fastdist.pdist(X, p=1, nan_policy="omit", backend=backend)[0] == 6
    with pytest.raises(ValueError, match="row 0, column 1"):
        fastdist.pdist(X, nan_policy="raise")


def test_masks_in_nested_lists():
    stacks = [[np.ma.array([3.0, -9999], mask=[0, 1])]]
    assert np.isnan(fastdist.cdist(stacks, np.zeros((1, 2)))).all()
