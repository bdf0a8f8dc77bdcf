import numpy as np
import pytest
from support import assert_close, assert_same, inf, nan, points

import fastdist

METHODS = ["std", "range", "mad"]


def test_statistics_skip_missing_cells():
    X = np.where(points(41, 6, seed=1) > 1, nan, points(41, 6))
    assert_close(fastdist.column_scale(X), np.nanstd(X, axis=0, ddof=1))
    assert_close(fastdist.column_scale(X, "range"), np.nanmax(X, 0) - np.nanmin(X, 0))
    assert_close(fastdist.column_scale(X, "mad"), np.nanmedian(abs(X - np.nanmedian(X, 0)), 0))


def test_mad_falls_back_on_the_mean_deviation():
    assert fastdist.column_scale([[1], [1], [1], [9]], "mad")[0] == 2


def test_mad_is_not_lost_beside_an_outlier():
    assert_close(fastdist.column_scale([[0], [1e-300], [2e-300], [3e-300], [1e308]], "mad"), 1e-300)


@pytest.mark.parametrize("method", METHODS)
def test_columns_without_two_values_get_one(method):
    X = [[0.1, nan, nan], [0.1, 5, nan], [0.1, nan, nan]]
    assert_same(fastdist.column_scale(X, method), np.ones(3))
    assert_same(fastdist.column_scale(np.empty((0, 2)), method), np.ones(2))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("offset", "unit"), [(2**62, 1), (2.0**52, 1), (0, 2.0**1000), (0, 2.0**-1000)]
)
def test_statistics_at_any_offset_and_size(method, offset, unit):
    X = np.array([[0], [1], [4], [6], [11], [12]])
    assert_close(
        fastdist.column_scale(offset + X * unit, method), fastdist.column_scale(X, method) * unit
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("unit", [1.7e308, 5e-324])
def test_a_scale_beyond_the_range_of_floats(backend, method, unit):
    X, options = np.array([[-1.0], [1], [-1], [1]]), {"scale": method, "backend": backend}
    assert_close(fastdist.pdist(X * unit, **options), fastdist.pdist(X, **options))


def test_a_scale_that_cannot_be_returned_is_an_error():
    with pytest.raises(ValueError, match="within the range of float64"):
        fastdist.column_scale([[-1.7e308], [1.7e308]], "range")


def test_a_named_scale_is_the_fitted_one(backend):
    X = points(30, 5, "float32") * 1000
    named = fastdist.pdist(X, scale="mad", backend=backend)
    assert_same(named, fastdist.pdist(X, scale=fastdist.column_scale(X, "mad"), backend=backend))


def test_infinite_cells_and_zero_variances_name_their_column():
    X = np.array([[1, 5, inf], [2, 5, 0]])
    with pytest.raises(ValueError, match="column 2"):
        fastdist.pdist(X, scale="std", w=[0, 1, 1])
    with pytest.raises(ValueError, match=r"varies.*column 0"):
        fastdist.pdist(X[:, :2], "seuclidean", V=[0, 0])
    with pytest.raises(ValueError, match="varies"):
        fastdist.seuclidean([1.0], [2.0], [0])
    assert fastdist.pdist(X, scale="range", w=[1, 1, 0])[0] == 1
    assert fastdist.pdist(X, "seuclidean", V=[4, 0, 0], w=[1, 1, 0])[0] == 0.5
    assert fastdist.seuclidean([1.0, 5], [2.0, 5], [4, 0]) == 0.5


@pytest.mark.parametrize(
    "call",
    [
        lambda X: fastdist.cdist(X, X, scale="std"),
        lambda X: fastdist.paired(X, X, scale="range"),
        lambda X: fastdist.paired(X, X, "seuclidean"),
        lambda X: fastdist.blocks(X, X, "seuclidean"),
        lambda X: fastdist.knn(X, X, "seuclidean", k=1),
        lambda X: fastdist.radius(X, X, scale="mad", r=1),
    ],
)
def test_a_named_scale_with_two_sets_is_refused(call):
    with pytest.raises(ValueError, match=r"scale=fastdist\.column_scale\(train"):
        call(points(4, 2))
