"""The nearest rows, and the rows within a radius, without the matrix."""

from typing import Any, NamedTuple, Unpack

from ._inputs import is_lazy
from ._matches import Matches
from ._metric import MetricName, real_number
from ._problem import Options, as_sets, prepare
from ._search import check_k, nearest, within
from ._small import small_knn, small_radius


class Neighbors(NamedTuple):
    """What `knn` found: two arrays of shape (m, k), nearest first."""

    distances: Any
    indices: Any


def knn(
    X: Any, Y: Any = None, metric: MetricName = "minkowski", *, k: int, **options: Unpack[Options]
) -> Neighbors:
    """Find the `k` nearest rows of `Y` for each row of `X`.

    The result is exactly that of a stable sort of each row of `cdist`: ties go to the lower
    index, and NaN comes last. Without `Y` the other rows of `X` are searched: a row is not its
    own neighbour, but its duplicates are. The options are those of `cdist`.

    Examples
    --------
    >>> import fastdist
    >>> distances, indices = fastdist.knn([[0, 0]], [[5, 5], [3, 4], [0, 1]], k=2)
    >>> distances, indices
    (array([[1., 5.]]), array([[2, 1]]))
    """
    if found := small_knn(X, Y, metric, k, options):
        return Neighbors(*found)
    if is_lazy(X) or is_lazy(Y):
        from . import _dask

        return Neighbors(*_dask.knn(X, Y, metric, k, options))
    sets = as_sets(X, Y, ("X", "Y"))
    k = check_k(k, len(sets[-1]), Y is None)
    problem = prepare(sets, metric, **options)
    return Neighbors(*map(problem.wrap, nearest(problem, k)))


def radius(
    X: Any, Y: Any = None, metric: MetricName = "minkowski", *, r: float, **options: Unpack[Options]
) -> Matches:
    """Find the rows of `Y` at a distance of at most `r` from each row of `X`.

    The pairs are exactly those where ``cdist(X, Y) <= r``, with `r` rounded to the result's
    dtype. Without `Y` the other rows of `X` are searched. The options are those of `cdist`.

    Returns
    -------
    Matches
        With `distances`, `indices`, `indptr`, `shape` and `tocsr()`.

    Examples
    --------
    >>> import fastdist
    >>> found = fastdist.radius([[0], [1], [5]], r=1)
    >>> found.indices, found.indptr
    (array([1, 0]), array([0, 1, 2, 2]))
    """
    if not real_number(r, "r") >= 0:
        raise ValueError(f"r must be at least 0, got {r!r}")
    if found := small_radius(X, Y, metric, abs(r), options):
        return found
    return within(prepare(as_sets(X, Y, ("X", "Y")), metric, **options), abs(r))
