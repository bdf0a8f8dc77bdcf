"""The distance between two vectors, with SciPy's signatures. All work inside `@njit` code too."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._backends import cpu_kernels
from ._compute import fill_paired
from ._inputs import as_one_row, match_columns
from ._metric import parse_metric
from ._problem import prepare
from ._rows import FLOAT32, FLOAT64, Array, working_floats
from ._variant import SQUARED, formula_for


def minkowski(u: Any, v: Any, p: float = 2, w: Any = None) -> np.floating:
    """Compute ``sum(w * abs(u - v) ** p) ** (1 / p)``, for any p above 0.

    Examples
    --------
    >>> import fastdist
    >>> print(fastdist.minkowski([0, 0], [1, 1], p=0.5))
    4.0
    """
    return _distance("minkowski", u, v, p, w, None)


def euclidean(u: Any, v: Any, w: Any = None) -> np.floating:
    """Compute ``sqrt(sum(w * (u - v) ** 2))``.

    Examples
    --------
    >>> import fastdist
    >>> print(fastdist.euclidean([1.7e9, 5], [1.7e9 + 3, 9]))
    5.0
    """
    return _distance("euclidean", u, v, None, w, None)


def sqeuclidean(u: Any, v: Any, w: Any = None) -> np.floating:
    """Compute ``sum(w * (u - v) ** 2)``."""
    return _distance("sqeuclidean", u, v, None, w, None)


def cityblock(u: Any, v: Any, w: Any = None) -> np.floating:
    """Compute the Manhattan distance, ``sum(w * abs(u - v))``."""
    return _distance("cityblock", u, v, None, w, None)


def chebyshev(u: Any, v: Any, w: Any = None) -> np.floating:
    """Compute ``max(abs(u - v))``, over the positions where `w` is positive."""
    return _distance("chebyshev", u, v, None, w, None)


def seuclidean(u: Any, v: Any, V: Any) -> np.floating:
    """Compute ``sqrt(sum((u - v) ** 2 / V))``, where `V` holds the variances."""
    return _distance("seuclidean", u, v, None, None, V)


def _distance(metric: str, u: Any, v: Any, p: Any, w: Any, V: Any) -> np.floating:
    try:
        return _directly(metric, u, v, p, w, V)
    except (TypeError, ValueError):
        pass  # the usual way serves more kinds of input, and says better what is wrong
    x = as_one_row(u, "u")
    sets = [x, match_columns(x, as_one_row(v, "v"))]
    if metric == "seuclidean" and not isinstance(V, Mapping) and np.shape(V) != (x.width,):
        raise TypeError(f"V must have shape ({x.width},), like u and v, got {np.shape(V)}")
    problem = prepare(sets, metric, p=p, w=w, V=V)
    out = np.empty(1, problem.dtype)
    fill_paired(problem, out)
    return out[0]


def _directly(metric: str, u: Any, v: Any, p: Any, w: Any, V: Any) -> np.floating:
    u, v = _plain(u), _plain(v)
    if w is not None:
        w = _plain(w).astype(FLOAT64, casting="safe", copy=False)
    if metric == "seuclidean":
        V = _plain(V).astype(FLOAT64, casting="safe", copy=False)
    function, p, scalar = _compiled(metric, p, u.dtype, v.dtype, w is not None, V is not None)
    return scalar(function(u, v, p, w, V))


def _plain(vector: Any) -> Array:
    if type(vector) is not np.ndarray:
        if type(vector) not in (list, tuple):
            raise TypeError
        vector = np.array(vector)
        if vector.dtype == FLOAT64 and not np.vdot(vector, vector) < 2.0**105:
            raise TypeError  # perhaps integers, rounded
    return np.asarray(vector, order="C")


@functools.lru_cache(256)
def _compiled(metric: str, p: Any, u: np.dtype, v: np.dtype, weighted: bool, scaled: bool) -> Any:
    p, kernels = parse_metric(metric, p)[1], cpu_kernels()
    if not kernels or not all(t.isnative and t.char in "fd?bBhHiIlLqQ" for t in (u, v)):
        raise TypeError
    formula = SQUARED if metric == "sqeuclidean" else formula_for(p)
    scalar = np.float32 if working_floats((u, v)) is FLOAT32 else np.float64
    return kernels.pair_function(formula, u, v, weighted, scaled), p, scalar
