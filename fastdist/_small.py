"""Short calls on plain arrays, where checking the options would take longer than the distances.

Each combination of options goes through the usual checks once, and its kernel is remembered.
Whatever is unusual or wrong gives None, and so takes the usual way with its usual messages.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._backends import backend_for
from ._matches import Matches
from ._metric import MetricName
from ._problem import prepare
from ._rows import FLOAT32, FLOAT64, Array, Rows
from ._search import rounded
from ._variant import FLOAT32_WEIGHTS, is_streamed

_PLAIN_OPTIONS = {"p", "w", "workers", "backend"}
_NEVER_SMALL = 1 << 22
_TYPICAL_WIDTH = 16


def small_cdist(XA: Any, XB: Any, metric: MetricName, options: Mapping[str, Any]) -> Array | None:
    if XB is None:
        square = _matrix(XA, XA, False, metric, options)
        if square is not None:
            square.flat[:: len(square) + 1] = 0
        return square
    return _matrix(XA, XB, False, metric, options)


def small_pdist(X: Any, metric: MetricName, options: Mapping[str, Any]) -> Array | None:
    row = _matrix(X, X, True, metric, options)
    return None if row is None else row[0]


def small_knn(
    X: Any, Y: Any, metric: MetricName, k: Any, options: Mapping[str, Any]
) -> tuple[Array, Array] | None:
    if not (type(k) is int and type(Y) is np.ndarray and Y.ndim == 2 and 0 < k <= len(Y)):
        return None
    search = _search_for(X, Y, metric, options)
    return search and search.nearest(X, Y, k)


def small_radius(
    X: Any, Y: Any, metric: MetricName, r: float, options: Mapping[str, Any]
) -> Matches | None:
    search = _search_for(X, Y, metric, options)
    found = search and search.within(X, Y, rounded(r, X.dtype))
    return Matches(found[0], found[1], found[2], (len(X), len(Y))) if found else None


def _search_for(x: Any, y: Any, metric: MetricName, options: Mapping[str, Any]) -> Any:
    if not (_is_ready(x) and _is_ready(y) and x.dtype is y.dtype and x.shape[1] == y.shape[1]):
        return None
    if options and ("w" in options or not options.keys() <= _PLAIN_OPTIONS):
        return None
    try:
        return _direct_search(x.dtype, x.shape[1], metric, **options)
    except (TypeError, ValueError):
        return None


def _is_ready(rows: Any) -> bool:
    if type(rows) is not np.ndarray or rows.ndim != 2 or not rows.size:
        return False
    flags = rows.flags
    return (rows.dtype is FLOAT32 or rows.dtype is FLOAT64) and flags.c_contiguous and flags.aligned


def _matrix(
    x: Any, y: Any, condensed: bool, metric: MetricName, options: Mapping[str, Any]
) -> Array | None:
    if type(x) is not np.ndarray or type(y) is not np.ndarray or x.dtype is not y.dtype:
        return None
    if options and not options.keys() <= _PLAIN_OPTIONS:
        return None
    try:
        (m, d), (n, width) = x.shape, y.shape
        # The additions stand for the cost of transposing y, of empty lanes, and of a result.
        cells, dtype, w = (m + 6) * (n + 8) * (d + 2), x.dtype, options.get("w")
        if not (d == width > 0 and m and n and cells <= _NEVER_SMALL):
            return None
        if dtype is not FLOAT64 and dtype is not FLOAT32:
            x, y, dtype = _exact_floats(x), _exact_floats(y), FLOAT64
        if w is not None:
            options = {**options, "w": True}
        call = _direct_call(dtype, condensed, is_streamed(m, n), metric, **options)
        kernel, p, factors, layout, most_cells = call
        if cells > most_cells:
            return None
        if w is not None:
            factors = _ordinary_weights(w, d, dtype)
        out = np.empty((1, n * (n - 1) // 2) if condensed else (m, n), dtype)
        kernel(np.ascontiguousarray(x), np.ascontiguousarray(y), p, factors, out, 0, 0, n, layout)
    except (TypeError, ValueError):
        return None
    return out


def _exact_floats(integers: Array) -> Array:
    if integers.dtype.kind not in "iu" or integers.size > 4096:
        raise TypeError
    floats = integers.astype(FLOAT64)
    if np.vdot(floats, floats) >= 2.0**105:  # quicker than a maximum
        raise ValueError
    return floats


def _ordinary_weights(w: Any, d: int, dtype: np.dtype) -> Array:
    if type(w) is not np.ndarray or w.shape != (d,) or w.dtype.kind not in "fi" or w.itemsize > 8:
        raise TypeError
    values = w.tolist()
    if not (FLOAT32_WEIGHTS[0] < min(values) and sum(values) < FLOAT32_WEIGHTS[1]):
        raise ValueError
    return w.astype(dtype)[None]


@functools.lru_cache(256, typed=True)
def _direct_call(
    dtype: np.dtype, condensed: bool, streamed: bool, metric: MetricName, **options: Any
) -> Any:
    if options.get("w"):
        options["w"] = np.ones(_TYPICAL_WIDTH)
    problem = prepare([Rows(np.empty((0, _TYPICAL_WIDTH), dtype), "X")], metric, **options)
    direct_call = getattr(backend_for(problem), "direct_call", None)
    if direct_call is None or problem.metric.scale is not None:
        return None, None, None, None, 0
    return direct_call(problem, condensed, streamed)


@functools.lru_cache(256, typed=True)
def _direct_search(dtype: np.dtype, d: int, metric: MetricName, **options: Any) -> Any:
    problem = prepare([Rows(np.empty((0, d), dtype), "X")], metric, **options)
    search = problem.metric.scale is None and getattr(backend_for(problem), "DirectSearch", None)
    return search(problem) if search else None
