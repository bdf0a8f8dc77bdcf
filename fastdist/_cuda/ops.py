"""The operations that `_formulas` is written in, on one thread's scalars."""

import math
from types import ModuleType
from typing import Any

import numpy as np
from numba import config, cuda

SIMULATED = bool(config.ENABLE_CUDASIM)

# The simulator runs the same source as Python, where a plain call is the quickest.
inline: Any = (lambda function: function) if SIMULATED else cuda.jit(device=True, forceinline=True)


def _primitives(real: Any) -> tuple[Any, ...]:
    """fma, sqrt, log2, exp2, rint, frexp and ldexp."""
    if SIMULATED:
        return lambda a, b, c: a * b + c, np.sqrt, np.log2, np.exp2, np.rint, np.frexp, np.ldexp
    from numba.cuda import libdevice

    names = "fma", "sqrt", "log2", "exp2", "rint", "frexp", "ldexp"
    if real is np.float32:  # the hardware's log2 is off by at most 2**-22
        names = "fmaf", "sqrtf", "fast_log2f", "exp2f", "rintf", "frexpf", "ldexpf"
    return tuple(getattr(libdevice, name) for name in names)


def operations(lane: str) -> ModuleType:
    """A module, because Numba looks up a module's attributes when it compiles."""
    real, whole = np.dtype(lane).type, np.int32
    bits = np.int32 if real is np.float32 else np.int64
    unsigned = bits(np.iinfo(bits).max)
    one, two, root_half, reach = (real(value) for value in (1, 2, math.sqrt(0.5), 9999))
    fma, sqrt, log2, power_of_two, rint, frexp, scale = _primitives(real)

    @inline
    def select(condition: bool, a: float, b: float) -> float:
        return a if condition else b

    @inline
    def maximum(a: float, b: float) -> float:
        return a if a > b else b

    @inline
    def minimum(a: float, b: float) -> float:
        return a if a < b else b

    @inline
    def ordered(a: float, b: float) -> bool:
        return (a == a) & (b == b)

    @inline
    def larger_magnitude(magnitude: float, x: float) -> float:
        """As integers, NaNs sort above infinity."""
        return bits(max(real(magnitude).view(bits), real(x).view(bits) & unsigned)).view(real)

    @inline
    def exp2(x: float) -> tuple[float, float]:
        return one, power_of_two(x)

    @inline
    def split(x: float) -> tuple[float, float]:
        fraction, exponent = frexp(x)
        low = fraction < root_half
        return select(low, fraction * two, fraction), select(
            low, real(exponent) - one, real(exponent)
        )

    @inline
    def ldexp(fraction: float, exponent: float) -> float:
        return scale(fraction, whole(minimum(maximum(exponent, -reach), reach)))

    @inline
    def sqrt_factors(x: float) -> tuple[float, float]:
        return one, sqrt(x)

    @inline
    def log2_of_parts(fraction: float, exponent: float) -> float:
        return log2(fraction) + exponent

    @inline
    def exp2_of_parts(fraction: float, exponent: float) -> float:
        return ldexp(power_of_two(fraction), exponent)

    ops = ModuleType(f"ops_{lane}")
    vars(ops).update(
        inline=inline, fma=fma, sqrt=sqrt, log2=log2, rint=rint, select=select, maximum=maximum,
        minimum=minimum, ordered=ordered, larger_magnitude=larger_magnitude, exp2=exp2, split=split,
        ldexp=ldexp, sqrt_factors=sqrt_factors, log2_of_parts=log2_of_parts,
        exp2_of_parts=exp2_of_parts,
    )  # fmt: skip
    return ops
