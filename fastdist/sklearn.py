"""A stand-in for scikit-learn's `KNeighborsTransformer`."""

from typing import Any, Self

import numpy as np

from ._inputs import as_rows
from ._metric import parse_metric, parse_weights
from ._neighbors import knn
from ._problem import check_choice, prepare, whole_number
from ._system import available_cpus

try:
    from scipy.sparse import csr_matrix
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("fastdist.sklearn needs scikit-learn: pip install scikit-learn") from error

__all__ = ["NeighborsTransformer"]

_MODES = "distance", "connectivity"


class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turn rows into the sparse graph of their nearest neighbours among the fitted rows.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        What the graph holds. As in scikit-learn, a fitted row is its own neighbour, and
        "distance" gives one neighbour more to make up for that.
    n_neighbors : int
    algorithm, leaf_size
        Accepted, and without effect: the search is exhaustive and exact.
    metric, p, w, scale, V, nan_policy, backend
        As for `fastdist.cdist`. `p` counts for "minkowski" only. A named scale is fitted in
        `fit`, and so are the variances of "seuclidean". Missing values are an error by default.
    metric_params : dict, optional
        Any of `p`, `w`, `scale`, `V` and `nan_policy`, which then take precedence.
    n_jobs : int, optional
        Threads. None and -1 are all CPUs, and -2 all but one.

    Attributes
    ----------
    scale_ : ndarray of shape (n_features,) or None
        The scale that `fit` fitted, if any.
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from fastdist.sklearn import NeighborsTransformer
    >>> NeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        w: Any = None,
        scale: Any = None,
        V: Any = None,
        nan_policy: str = "raise",
        backend: str = "auto",
    ) -> None:
        self.mode, self.n_neighbors, self.n_jobs = mode, n_neighbors, n_jobs
        self.algorithm, self.leaf_size, self.backend = algorithm, leaf_size, backend
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.w, self.scale, self.V, self.nan_policy = w, scale, V, nan_policy

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows of `X`, and fit any named scale to them."""
        check_choice(self.mode, "mode", _MODES)
        whole_number(self.n_neighbors, "n_neighbors")
        metric, X = parse_metric(self.metric, None)[0], self._checked(X, reset=True)
        options: dict[str, Any] = {"p": self.p} if metric == "minkowski" else {}
        options |= {name: getattr(self, name) for name in ("w", "scale", "V", "nan_policy")}
        options |= self.metric_params or {}
        rows = as_rows(X, "X")
        scale = prepare([rows], metric, **options, **self._machine()).metric.scale
        self.scale_ = None
        named = isinstance(options["scale"], str) or (
            metric == "seuclidean" and options["V"] is None
        )
        if named and scale is not None:
            self.scale_ = options["scale"] = np.ones(rows.width)
            w = options["w"]
            self.scale_[slice(None) if w is None else parse_weights(w, [rows]) > 0] = scale.values()
            metric = "euclidean" if metric == "seuclidean" else metric
        self.effective_metric_, self.effective_metric_params_ = metric, options
        self._fit_X = X
        self.n_samples_fit_ = self._n_features_out = len(rows)
        return self

    def transform(self, X: Any) -> Any:
        """The graph, of shape (rows of `X`, fitted rows), with each row's nearest first."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """As `fastdist.knn`. Without `X`, each fitted row's neighbours other than itself."""
        check_is_fitted(self)
        queries, rows = (
            (self._fit_X, None) if X is None else (self._checked(X, reset=False), self._fit_X)
        )
        k = whole_number(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        if k > self.n_samples_fit_ - (X is None):
            raise ValueError(f"too few rows for {k} neighbours: n_samples = {self.n_samples_fit_}")
        options = self.effective_metric_params_ | self._machine()
        found = knn(queries, rows, self.effective_metric_, k=k, **options)
        return found if return_distance else found.indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """The result of `kneighbors` as a CSR matrix."""
        check_choice(mode, "mode", _MODES)
        distances, indices = self.kneighbors(X, n_neighbors)
        (m, k), values = indices.shape, distances if mode == "distance" else np.ones(indices.shape)
        arrays = values.ravel(), indices.ravel(), np.arange(0, m * k + 1, k)
        return csr_matrix(arrays, shape=(m, self.n_samples_fit_))

    def _checked(self, X: Any, reset: bool) -> Any:
        checked = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
        if self._refuses_missing() and self.w is None:  # `knn` itself names a missing cell
            assert_all_finite(checked, allow_nan=True, input_name="X")
        # scikit-learn's array has lost a table's names, a mask, and the digits of long integers.
        return X if hasattr(X, "columns") or isinstance(X, np.ndarray) else checked

    def _refuses_missing(self) -> bool:
        return (self.metric_params or {}).get("nan_policy", self.nan_policy) == "raise"

    def _machine(self) -> dict[str, Any]:
        jobs = self.n_jobs
        workers = max(1, available_cpus() + 1 + jobs) if jobs is not None and jobs < 0 else jobs
        return {"workers": workers, "backend": self.backend}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, not self._refuses_missing()
        return tags
