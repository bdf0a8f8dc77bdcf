"""Makes the one-pair functions callable from `@njit` code.

Numba calls `register` through the package's entry point, before it first compiles anything.
"""

import math
from collections.abc import Sequence
from typing import Any

from . import _vector
from ._variant import CHEBYSHEV, EUCLIDEAN, GENERAL, MANHATTAN, SQUARED


def register() -> None:
    from numba.extending import overload

    def minkowski(u, v, p=2, w=None):  # type: ignore[no-untyped-def]
        pair = _pair([f for f in range(GENERAL + 1) if f != SQUARED], u, v, w, None)
        return lambda u, v, p=2, w=None: pair(u, v, float(p), w, None)

    def with_fixed(formula: int, p: float) -> Any:
        def function(u, v, w=None):  # type: ignore[no-untyped-def]
            pair = _pair([formula], u, v, w, None)
            return lambda u, v, w=None: pair(u, v, p, w, None)

        return function

    def seuclidean(u, v, V):  # type: ignore[no-untyped-def]
        pair = _pair([EUCLIDEAN], u, v, None, V)
        return lambda u, v, V: pair(u, v, 2.0, None, V)

    overload(_vector.minkowski)(minkowski)
    overload(_vector.euclidean)(with_fixed(EUCLIDEAN, 2.0))
    overload(_vector.sqeuclidean)(with_fixed(SQUARED, 2.0))
    overload(_vector.cityblock)(with_fixed(MANHATTAN, 1.0))
    overload(_vector.chebyshev)(with_fixed(CHEBYSHEV, math.inf))
    overload(_vector.seuclidean)(seuclidean)


def _pair(formulas: Sequence[int], u: Any, v: Any, w: Any, V: Any) -> Any:
    import numba
    from numba import types
    from numba.core.errors import TypingError

    from ._cpu.pair import implementation

    absent = type(None), types.NoneType, types.Omitted
    weighted, scaled = (not isinstance(given, absent) for given in (w, V))
    for vector in [u, v] + [w] * weighted + [V] * scaled:
        real = isinstance(
            getattr(vector, "dtype", None), types.Float | types.Integer | types.Boolean
        )
        if not (isinstance(vector, types.Array) and vector.ndim == 1 and real):
            raise TypingError(f"fastdist needs 1-D arrays of real numbers here, got {vector}")
    # Under the caller's fastmath, the checks for NaN and inf would be dropped.
    jit = numba.njit(fastmath=False, error_model="numpy")
    return jit(implementation(formulas, u, v, weighted, scaled))
