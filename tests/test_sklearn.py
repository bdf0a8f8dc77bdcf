import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_wine
from sklearn.manifold import TSNE, Isomap
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import assert_close, assert_same, nan

import fastdist
from fastdist.sklearn import NeighborsTransformer

X, y = load_wine(return_X_y=True)


@parametrize_with_checks(
    [NeighborsTransformer(), NeighborsTransformer(scale="std", nan_policy="omit")]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"mode": "connectivity", "p": 3},
        {"metric": "sqeuclidean", "n_jobs": -2},
        {"p": 3, "metric_params": {"w": np.arange(13.0)}},
    ],
)
def test_the_graphs_of_scikit_learn(parameters):
    ours, theirs = (
        kind(**parameters).fit(X[::2]) for kind in (NeighborsTransformer, KNeighborsTransformer)
    )
    assert ours.get_params().items() >= theirs.get_params().items()
    for method, rows in ("transform", X[1::2]), ("transform", X[::2]), ("kneighbors_graph", None):
        got, expected = (getattr(each, method)(rows) for each in (ours, theirs))
        assert got.indices.tolist() == expected.indices.tolist()
        np.testing.assert_allclose(got.data, expected.data, atol=1e-6)


def test_a_named_scale_is_fitted_in_fit():
    table = load_wine(as_frame=True).data
    table.iloc[3, 4], w = nan, dict.fromkeys(table, 1) | {"ash": 0}
    options = {"w": w, "nan_policy": "omit"}
    transformer = NeighborsTransformer(scale="mad", **options).fit(table[::2])
    scale = fastdist.column_scale(table[::2], "mad")
    expected = fastdist.knn(table[1::2], table[::2], k=5, scale=scale, **options)
    assert_same(transformer.kneighbors(table[1::2]).distances, expected.distances)
    assert_close(NeighborsTransformer(metric="seuclidean").fit(X).scale_, X.std(axis=0, ddof=1))


def test_it_feeds_estimators():
    def after_ours(estimator):
        return make_pipeline(NeighborsTransformer(n_neighbors=35, scale="std"), estimator)

    classifier = after_ours(KNeighborsClassifier(metric="precomputed")).fit(X[::2], y[::2])
    assert classifier.score(X[1::2], y[1::2]) > 0.9
    isomap = after_ours(Isomap(n_neighbors=10, metric="precomputed")).fit_transform(X)
    assert_close(
        abs(isomap).round(6),
        abs(Isomap(n_neighbors=10).fit_transform(X / X.std(0, ddof=1))).round(6),
    )
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=250, random_state=0)
    assert np.isfinite(after_ours(tsne).fit_transform(X)).all()


def test_radius_feeds_dbscan():
    rows = np.vstack([X, X[:20]])
    labels = DBSCAN(eps=30, metric="precomputed").fit_predict(fastdist.radius(rows, r=30).tocsr())
    assert_same(labels, DBSCAN(eps=30).fit_predict(rows))
