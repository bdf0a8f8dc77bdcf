"""The polynomials behind log2 and exp2, on the CPU and the GPU."""

import functools
from math import factorial, log

from numpy.polynomial import Chebyshev, Polynomial

# By the size of the float: the lowest degrees that leave about one rounding's worth of error.
LOG2_DEGREE = {4: 2, 8: 6}
EXP2_DEGREE = {4: 5, 8: 10}


def _economize(series: list[float], low: float, high: float, degree: int) -> list[float]:
    """The polynomial of `degree` that is nearly the closest to a power series on an interval."""
    chebyshev = Polynomial(series).convert(kind=Chebyshev, domain=[low, high])
    return chebyshev.cutdeg(degree).convert(kind=Polynomial).coef.astype(float).tolist()


@functools.cache
def log2_coefficients(itemsize: int) -> list[float]:
    """log2(f) / s as a polynomial in s * s, where s = (f - 1) / (f + 1)."""
    series = [2 / log(2) / (2 * k + 1) for k in range(14)]
    return _economize(series, 0, (3 - 8**0.5) ** 2, LOG2_DEGREE[itemsize])


@functools.cache
def exp2_coefficients(itemsize: int) -> list[float]:
    """The first is exactly 1, so that whole exponents give exact powers."""
    series = [log(2) ** k / factorial(k) for k in range(1, 17)]
    return [1, *_economize(series, -0.5, 0.5, EXP2_DEGREE[itemsize] - 1)]
