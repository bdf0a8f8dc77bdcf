"""The operations that `_formulas` is written in, on SIMD vectors."""

import functools
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from .._polynomials import exp2_coefficients, log2_coefficients
from . import avx512, target
from .simd import Operand, Vec, apply, builder, constant, math, maximum, minimum, select

__all__ = ["maximum", "minimum", "select"]

F = TypeVar("F")


def inline(function: F) -> F:
    return function


def fma(a: Operand, b: Operand, c: Operand) -> Vec:
    # Never left to the compiler's choice, which could differ between two kernels.
    return math("fma", a, b, c) if target.FMA else a * b + c  # type: ignore[operator,return-value]


def sqrt(x: Vec) -> Vec:
    return math("sqrt", x)


def sqrt_factors(x: Vec) -> tuple[Operand, Vec]:
    """Two factors of about sqrt(x). Beyond the normal numbers, perhaps of the nearest one."""
    if not target.AVX512:
        return 1.0, sqrt(x)
    # Correcting an estimate takes the multipliers half the time that the divider takes.
    limits = np.finfo(x.dtype)
    x = select(x < limits.tiny, limits.tiny, x)
    x = select(x > limits.max, limits.max, x)
    inverse = avx512.inverse_sqrt(x)
    root = x * inverse
    if x.dtype == np.float32:
        half_inverse = (_bits(inverse) - 2**limits.nmant).view(x.dtype)
        return root, fma(-root, half_inverse, 1.5)
    return root, _horner(fma(-root, inverse, 1), [1, 1 / 2, 3 / 8, 5 / 16])


def ordered(a: Vec, b: Vec) -> Vec:
    """Where neither is NaN."""
    return apply(functools.partial(builder().fcmp_ordered, "ord"), a, b, dtype=bool)


def larger_magnitude(magnitude: Vec, x: Vec) -> Vec:
    """max(magnitude, |x|), and NaN if either is: as integers, NaNs sort above infinity."""
    if target.ARM:
        return math("maximum", magnitude, abs(x))
    return math("smax", _bits(magnitude), _bits(abs(x))).view(x.dtype)


def rint(x: Vec) -> Vec:
    """The nearest whole number, for |x| below 2**22."""
    return (x + _rounder(x)) - _rounder(x)


def nearest_int32(x: Vec) -> Vec:
    """For |x| below 2**22. Unlike a conversion, it is arbitrary but defined for the rest."""
    return (_bits(x + _rounder(x)) - _bits(constant(_rounder(x), x.dtype))).astype(np.int32)


def split(x: Vec) -> tuple[Vec, Vec]:
    """A positive normal number as fraction * 2**exponent, with the fraction in [0.707, 1.414)."""
    digits = np.finfo(x.dtype).nmant
    root_half = np.array(0.5**0.5, x.dtype).view(f"i{x.dtype.itemsize}")[()]
    shifted = _bits(x) - root_half
    fraction = ((shifted & (2**digits - 1)) + root_half).view(x.dtype)
    if x.dtype == np.float32 or target.AVX512 or target.ARM:
        return fraction, (shifted >> digits).astype(x.dtype)
    # AVX2 can neither shift 64-bit integers with their sign nor convert them.
    biased = apply(builder().lshr, shifted + (1023 << 52), 52) | ((1023 + 52) << 52)
    return fraction, biased.view(x.dtype) - (2.0**52 + 1023)


def log2(x: Vec) -> Vec:
    """For normal numbers. Others give about the lowest or highest exponent."""
    return log2_of_parts(*split(x))


def log2_of_parts(fraction: Vec, exponent: Operand) -> Vec:
    """Of a number as `split` gives it."""
    s = (fraction - 1) / (fraction + 1)
    return fma(s, _horner(s * s, log2_coefficients(s.dtype.itemsize)), exponent)


def exp2(x: Vec) -> tuple[Vec, Vec]:
    """Two factors of 2**x, which ends at 0 and inf where the normal numbers do."""
    limits = np.finfo(x.dtype)
    x = minimum(maximum(x, limits.minexp - 1), limits.maxexp)
    rounded = x + _rounder(x, biased=True)
    fraction = x - (rounded - _rounder(x, biased=True))
    return _into_exponent(rounded), _horner(fraction, exp2_coefficients(x.dtype.itemsize))


def exp2_of_parts(fraction: Vec, whole: Vec) -> Vec:
    """2**(whole + fraction), if that is a normal number and |fraction| is at most a half."""
    power = _horner(fraction, exp2_coefficients(fraction.dtype.itemsize))
    return (_bits(power) + _bits(_into_exponent(whole + _rounder(whole)))).view(power.dtype)


def ldexp(fraction: Vec, exponent: Vec) -> Vec:
    """fraction * 2**exponent, for a fraction near 1 and any whole exponent."""
    limits = np.finfo(fraction.dtype)
    exponent = minimum(maximum(exponent, 2 * limits.minexp + 8), 2 * limits.maxexp - 8)
    first = rint(exponent * 0.5)
    for part in first, exponent - first:
        fraction = fraction * _into_exponent(part + _rounder(part, biased=True))
    return fraction


def _bits(x: Vec) -> Vec:
    return x.view(f"i{x.dtype.itemsize}")


def _rounder(x: Vec, biased: bool = False) -> float:
    """Adding this rounds to a whole number, and leaves that in the lowest bits."""
    limits = np.finfo(x.dtype)
    return 1.5 * 2.0**limits.nmant + biased * (limits.maxexp - 1)


def _into_exponent(rounded: Vec) -> Vec:
    return (_bits(rounded) << np.finfo(rounded.dtype).nmant).view(rounded.dtype)


def _horner(x: Vec, coefficients: Sequence[float]) -> Vec:
    total = fma(x, coefficients[-1], coefficients[-2])
    for coefficient in coefficients[-3::-1]:
        total = fma(total, x, coefficient)
    return total
