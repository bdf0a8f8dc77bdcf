"""SciPy code keeps working, on real data."""

import inspect

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial import distance
from sklearn import datasets
from support import FLOATS, assert_close, assert_same, nan, points

import fastdist

NAMES = ["minkowski", "euclidean", "sqeuclidean", "cityblock", "chebyshev", "seuclidean"]


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits"])
def test_real_data(name):
    X = getattr(datasets, f"load_{name}")().data
    for metric in NAMES[:-1]:
        assert_close(fastdist.pdist(X, metric), distance.pdist(X, metric))
    for p in 0.5, 1.7, 3:
        assert_close(fastdist.pdist(X[:400], p=p), distance.pdist(X[:400], "minkowski", p=p), p)
    # The digits have constant columns, on which SciPy gives NaN throughout.
    varying = X[:, np.ptp(X, axis=0) > 0]
    assert_close(fastdist.pdist(X, "seuclidean"), distance.pdist(varying, "seuclidean"))


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_the_same_tree(load, method):
    X = load().data
    assert_close(linkage(fastdist.pdist(X), method), linkage(distance.pdist(X), method))


@pytest.mark.parametrize("name", NAMES)
def test_names_signatures_and_weights(name):
    X, Y, w = points(6, 4), points(5, 4), [1, 0, 2.5, 3]
    ours, theirs = getattr(fastdist, name), getattr(distance, name)
    assert [(p.name, p.default) for p in inspect.signature(ours).parameters.values()] == [
        (p.name, p.default) for p in inspect.signature(theirs).parameters.values()
    ]
    for metric in [*distance._METRICS[name].aka, name.upper(), ours]:
        assert_close(fastdist.cdist(X, Y, metric), distance.cdist(X, Y, name))
    options = {"V": [1, 2, 3, 4]} if name == "seuclidean" else {"w": w}
    assert_close(fastdist.cdist(X, Y, name, **options), distance.cdist(X, Y, name, **options))
    for u, v in (X[0], Y[0]), ([1, 2, 3, 4], (4, 0, 1, 9)):
        assert_close(ours(u, v, **options), theirs(u, v, **options))


@pytest.mark.parametrize(
    ("alias", "p"), [("manhattan", 1), ("L1", 1), ("l2", 2), ("infinity", np.inf)]
)
def test_scikit_learns_names(alias, p):
    assert_same(fastdist.pdist(points(5, 3), alias), fastdist.pdist(points(5, 3), p=p))


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda m: m.cdist(np.ones(3), np.ones((2, 3)))),
        (ValueError, lambda m: m.cdist(np.ones((2, 2)), np.ones((2, 3)))),
        (ValueError, lambda m: m.pdist(np.ones((2, 2)), "nonsense")),
        (ValueError, lambda m: m.pdist(np.ones((2, 2)), "euclidean", w=[1, -1])),
        (ValueError, lambda m: m.pdist(np.ones((3, 2)), out=np.empty(2))),
        (TypeError, lambda m: m.pdist(np.ones((2, 2)), "euclidean", p=3)),
        (TypeError, lambda m: m.pdist(np.ones((2, 2)), "cityblock", colour=3)),
        (ValueError, lambda m: m.cityblock([[1.0, 2]], [[3.0, 4]])),
        (ValueError, lambda m: m.euclidean([1, 2], [3, 4, 5])),
        (ValueError, lambda m: m.minkowski([1, 2], [3, 4], 0)),
        (TypeError, lambda m: m.seuclidean([1, 2], [3, 4], [1])),
        (ValueError, lambda m: m.squareform(np.ones(4))),
        (ValueError, lambda m: m.squareform(np.ones((2, 3)))),
        (ValueError, lambda m: m.squareform(np.ones((2, 2, 2)))),
        (ValueError, lambda m: m.squareform(np.ones(3), "tovector")),
        (ValueError, lambda m: m.squareform(np.zeros((2, 2)), "tomatrix")),
    ],
)
def test_error_types(error, call):
    for module in distance, fastdist:
        with pytest.raises(error):
            call(module)


@pytest.mark.parametrize("dtype", [*FLOATS, "int16", "bool", ">f8"])
@pytest.mark.parametrize("n", [0, 1, 2, 7, 16, 17, 33, 130, 531])
def test_squareform(n, dtype):
    vector = (points(1, n * (n - 1) // 2)[0] * 9).astype(dtype)
    square = fastdist.squareform(vector)
    assert_same(square, distance.squareform(vector))
    assert_same(fastdist.squareform(square), vector)
    assert_same(fastdist.squareform(square.T), vector)


@pytest.mark.parametrize("dtype", [*FLOATS, "float16"])
@pytest.mark.parametrize("cell", [(0, 1), (599, 0), (300, 420), (598, 599), (77, 77)])
def test_squareform_checks(dtype, cell):
    square = fastdist.cdist(points(600, 2)).astype(dtype)
    square[3, 500] = square[500, 3] = nan
    assert np.isnan(fastdist.squareform(square)).sum() == 1
    square[cell] = nan
    with pytest.raises(ValueError, match="zero diagonal" if cell == (77, 77) else "symmetric"):
        fastdist.squareform(square)
    assert_same(fastdist.squareform(square, checks=False), square[np.triu_indices(600, 1)])
