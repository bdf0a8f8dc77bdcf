"""One pair of vectors, on the same tile with one lane: for Python, and for users' `@njit` code."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import float64, types
from numba.extending import register_jitable
from numba.np.numpy_support import as_dtype

from .._rows import working_floats
from .._threads import loaded_once
from .._variant import CHEBYSHEV, FLOAT32_SCALES, FLOAT32_WEIGHTS, Variant, formula_for
from .flow import Variable, cases
from .jit import OPTIONS, array, compile_cached, vector_code
from .panels import Matrix
from .shapes import Shape
from .simd import Vec, constant
from .tile import Tile

register_jitable(formula_for)

PairFunction = Callable[[Any, Any, float, Any, Any], float]


@loaded_once
def pair_function(formula: int, u: np.dtype, v: np.dtype, weighted: bool, scaled: bool) -> Any:
    """`function(u, v, p, w, V)`, compiled. It raises ValueError for what it cannot serve."""
    w, V = (array(float, 1) if given else types.none for given in (weighted, scaled))
    vectors = array(u, 1), array(v, 1)
    function = implementation([formula], *vectors, weighted, scaled)
    return compile_cached(function, (*vectors, float64, w, V), formula)


def implementation(
    formulas: Sequence[int], u: types.Array, v: types.Array, weighted: bool, scaled: bool
) -> PairFunction:
    """Numba code for the vectors' types, which picks among `formulas` by p."""
    dtypes = as_dtype(u.dtype), as_dtype(v.dtype)
    lane = working_floats(dtypes)
    split = lane is None and max(dtype.itemsize for dtype in dtypes) == 8
    variant = Variant(
        0, "float64" if lane is None else lane.name, "", weighted, scaled, False, split
    )
    as_they_are = (
        lane is not None and dtypes[0] == dtypes[1] == lane and u.layout == v.layout == "C"
    )
    if weighted or scaled or not as_they_are:
        return _converting(formulas, variant, dtypes)
    distance = _distance(formulas, variant)

    def pair(u: Any, v: Any, p: float, w: Any, V: Any) -> float:
        _check(len(u), len(v), p)
        return distance((u, v, formula_for(p), p, u))

    return pair


@register_jitable(inline="always")
def _check(length: int, other_length: int, p: float) -> None:
    if length != other_length:
        raise ValueError("u, v and any w or V must have the same length")
    if not p > 0:
        raise ValueError("p must be greater than 0")


def _converting(
    formulas: Sequence[int], variant: Variant, dtypes: Sequence[np.dtype]
) -> PairFunction:
    """As `_problem.prepare` and `Rows.read` would, in code that Numba can compile."""
    distance, lane, split = _distance(formulas, variant), np.dtype(variant.lane).type, variant.split
    u_type, v_type = (np.uint64 if dtype.kind == "u" else np.int64 for dtype in dtypes)
    widened: Any = None
    if lane is np.float32 and (variant.weighted or variant.scaled):
        in_float64 = _converting(formulas, variant._replace(lane="float64"), dtypes)
        widened = register_jitable(**OPTIONS)(in_float64)
    may_widen = widened is not None

    def pair(u: Any, v: Any, p: float, w: Any, V: Any) -> float:
        d = len(u)
        _check(d, len(v), p)
        if w is not None:
            _check(d, len(w), p)
        if V is not None:
            _check(d, len(V), p)
        # Three rows of factors, and two each for u and v.
        cells = np.empty((7, d), lane)
        x, y = cells[3:5].ravel(), cells[5:].ravel()
        kept, fits = 0, True
        for k in range(d):
            weight = scale = 1.0
            if w is not None:
                weight = np.float64(w[k])
                if not 0 <= weight < math.inf:
                    raise ValueError("w must be finite and non-negative")
                if weight == 0:
                    continue
            if V is not None and not (V[k] == 0 and not (u[k] < v[k] or u[k] > v[k])):
                scale = math.sqrt(np.float64(V[k]))
                if not 0 < scale < math.inf:
                    raise ValueError("V must be finite, and positive where u and v differ")
            fits &= FLOAT32_WEIGHTS[0] < weight < FLOAT32_WEIGHTS[1]
            fits &= FLOAT32_SCALES[0] < scale < FLOAT32_SCALES[1]
            cells[0, kept], cells[1, kept], cells[2, kept] = weight, 1 / scale, 0
            if split:
                a, b = u_type(u[k]), v_type(v[k])
                low_a, low_b = a & u_type(0xFFFFFFFF), b & v_type(0xFFFFFFFF)
                x[2 * kept], x[2 * kept + 1] = a - low_a, low_a
                y[2 * kept], y[2 * kept + 1] = b - low_b, low_b
            else:
                x[kept], y[kept] = u[k], v[k]
            kept += 1
        if may_widen:  # noqa: SIM102 (Numba prunes only a bare condition)
            if not fits:
                return lane(widened(u, v, p, w, V))
        words = kept * (1 + split)
        return distance((x[:words], y[:words], formula_for(p), p, cells))

    return pair


def _distance(formulas: Sequence[int], variant: Variant) -> Any:
    def distance(x: Matrix, y: Matrix, formula: Vec, p: Vec, factors: Matrix) -> Vec:
        result = Variable(constant(0, variant.lane))
        for option in cases(formula, formulas):
            weighted = variant.weighted and option != CHEBYSHEV
            tile = Tile(
                variant._replace(formula=option, weighted=weighted),
                Shape(1, 1),
                x.columns,
                p,
                factors,
            )
            result.value = tile.one_pair(x, y)
        return result.value

    return vector_code(distance, getattr(types, variant.lane))
