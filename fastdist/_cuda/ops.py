"""The operations that `_formulas` is written in, on one thread's scalars."""

import math
from types import ModuleType
from typing import Any

import numpy as np
from numba import config, cuda

from .._polynomials import exp2_coefficients, log2_coefficients

SIMULATED = bool(config.ENABLE_CUDASIM)


def _as_python(function: Any) -> Any:
    return function


# The simulator runs the same source as Python, where a plain call is the quickest.
inline: Any = _as_python if SIMULATED else cuda.jit(device=True, forceinline=True)


def _primitives(real: Any, on_host: bool) -> tuple[Any, ...]:
    """fma, sqrt, rint and ldexp; and on tuples, estimates of log2, exp2 and 1 / x, and a max."""
    if on_host:
        stand_ins = (lambda x, f=f: f(*x) for f in (np.log2, np.exp2, np.reciprocal))
        return lambda a, b, c: a * b + c, np.sqrt, np.rint, np.ldexp, *stand_ins, None
    from numba.cuda import libdevice

    from .instructions import has_max_with_nan, instruction

    suffix = "f" if real is np.float32 else ""
    exact = (getattr(libdevice, name + suffix) for name in ("fma", "sqrt", "rint", "ldexp"))
    estimates = map(instruction, ("lg2.approx.ftz.f32", "ex2.approx.ftz.f32", "rcp.approx.ftz.f64"))
    has_max = real is np.float32 and has_max_with_nan()
    return *exact, *estimates, instruction("max.NaN.f32") if has_max else None


def _powers_by_hardware(jit: Any, rough_log2: Any, rough_exp2: Any) -> tuple[Any, ...]:
    """log2, log2_of_parts and exp2 in float32, where the estimates are off by at most 2**-22."""
    one = np.float32(1)
    return (
        jit(lambda x: rough_log2((x,))),
        jit(lambda fraction, exponent: rough_log2((fraction,)) + exponent),
        jit(lambda x: (one, rough_exp2((x,)))),
    )


def _powers_by_series(jit: Any, fma: Any, split: Any, rough_inverse: Any) -> tuple[Any, ...]:
    """The same in float64. libdevice's are slower, and its log2 too coarse for large exponents."""
    limits, digits = np.finfo(np.float64), np.finfo(np.float64).nmant
    lowest, highest = float(limits.minexp - 1), float(limits.maxexp)
    # Adding this rounds to a whole number, and leaves that in the lowest bits as an exponent.
    rounder = 1.5 * 2.0**digits + limits.maxexp - 1

    def polynomial(coefficients: list[float]) -> Any:
        first = coefficients[0]
        if len(coefficients) == 1:
            return jit(lambda x: first)
        rest = polynomial(coefficients[1:])
        return jit(lambda x: fma(rest(x), x, first))

    log2_series, exp2_series = polynomial(log2_coefficients(8)), polynomial(exp2_coefficients(8))

    @jit
    def log2_of_parts(fraction: float, exponent: float) -> float:
        inverse = rough_inverse((fraction + 1.0,))
        error = fma(-inverse, fraction + 1.0, 1.0)
        s = (fraction - 1.0) * fma(inverse, fma(error, error, error), inverse)
        return fma(s, log2_series(s * s), exponent)

    @jit
    def log2(x: float) -> float:
        fraction, exponent = split(x)
        return log2_of_parts(fraction, exponent if x == x else x)

    @jit
    def exp2(x: float) -> tuple[float, float]:
        x = lowest if x < lowest else highest if x > highest else x
        rounded = np.float64(x + rounder)
        power = np.int64(rounded.view(np.int64) << digits).view(np.float64)
        return power, exp2_series(x - (rounded - rounder))

    return log2, log2_of_parts, exp2


def operations(lane: str, on_host: bool = SIMULATED) -> ModuleType:
    """A module, because Numba looks up a module's attributes when it compiles."""
    real, whole, jit = np.dtype(lane).type, np.int32, _as_python if on_host else inline
    bits: Any = np.int32 if real is np.float32 else np.int64
    one, reach, digits = real(1), real(9999), np.finfo(lane).nmant
    root_half, fraction_bits = real(math.sqrt(0.5)).view(bits), bits(2**digits - 1)
    fma, sqrt, rint, scale, rough_log2, rough_exp2, rough_inverse, max_with_nan = _primitives(
        real, on_host
    )

    @jit
    def select(condition: bool, a: float, b: float) -> float:
        return a if condition else b

    @jit
    def maximum(a: float, b: float) -> float:
        return a if a > b else b

    @jit
    def minimum(a: float, b: float) -> float:
        return a if a < b else b

    @jit
    def ordered(a: float, b: float) -> bool:
        return (a == a) & (b == b)

    larger_magnitude = jit(  # NaN if either is
        (lambda magnitude, x: max_with_nan((magnitude, abs(x))))
        if max_with_nan
        else lambda magnitude, x: select((abs(x) > magnitude) | (x != x), abs(x), magnitude)
    )

    @jit
    def split(x: float) -> tuple[float, float]:
        shifted = bits(real(x).view(bits) - root_half)
        fraction = bits((shifted & fraction_bits) + root_half).view(real)
        return fraction, real(whole(shifted >> digits))

    log2, log2_of_parts, exp2 = (
        _powers_by_hardware(jit, rough_log2, rough_exp2)
        if real is np.float32
        else _powers_by_series(jit, fma, split, rough_inverse)
    )

    @jit
    def ldexp(fraction: float, exponent: float) -> float:
        return scale(fraction, whole(minimum(maximum(exponent, -reach), reach)))

    @jit
    def sqrt_factors(x: float) -> tuple[float, float]:
        return one, sqrt(x)

    @jit
    def exp2_of_parts(fraction: float, exponent: float) -> float:
        a, b = exp2(fraction)
        return ldexp(a * b, exponent)

    ops = ModuleType(f"ops_{lane}")
    vars(ops).update(
        inline=jit, fma=fma, sqrt=sqrt, log2=log2, rint=rint, select=select, maximum=maximum,
        minimum=minimum, ordered=ordered, larger_magnitude=larger_magnitude, exp2=exp2, split=split,
        ldexp=ldexp, sqrt_factors=sqrt_factors, log2_of_parts=log2_of_parts,
        exp2_of_parts=exp2_of_parts,
    )  # fmt: skip
    return ops
