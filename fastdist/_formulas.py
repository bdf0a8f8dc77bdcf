"""The arithmetic of one pair of rows, written once for every kernel.

The functions here are straight-line code over a module of operations, `ops`: SIMD vectors on the
CPU, scalars on the GPU and for sparse rows. An `if` only ever tests what is the same for all pairs.

A distance is found in up to three tiers, each for the pairs that the one before cannot vouch for:

1. the plain sum of terms, trusted when nothing that matters left the floating-point range;
2. the same sum over gaps divided by the pair's largest gap;
3. a sum over wide numbers, which keep their exponent apart and so cannot leave the range.
"""

from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._variant import CHEBYSHEV, EUCLIDEAN, GENERAL, HALF, MANHATTAN, SQUARED, WHOLE, Variant

Real: TypeAlias = Any  # a float or a vector of them
Mask: TypeAlias = Any
Wide: TypeAlias = tuple[Real, Real]  # (fraction, exponent), both floats


class Column(NamedTuple):
    """A column's factors. 1 / scale is `inverse * 2**shift`, with no shift unless it is extreme."""

    weight: Real
    inverse: Real
    shift: Real


class Constants(NamedTuple):
    p: Real
    p_high: Real  # the leading half of p's bits: its products with exponents are exact
    inverse_p: Real
    one: Real  # opaque to the compiler, so that an addition can be issued to the FMA units
    weight: Real  # of all columns together
    lowest: Real  # the range of trusted sums
    highest: Real


def run_length(variant: Variant) -> int:
    """Columns summed plainly before Kahan's step. Each can cost a rounding, of 167 in 1e-5."""
    other_roundings = variant.formula == GENERAL or (variant.omit and variant.weighted)
    return 64 if other_roundings else 128


def arithmetic(ops: ModuleType, variant: Variant) -> SimpleNamespace:
    """The functions that a kernel for `variant` is assembled from."""
    formula, lane, _, weighted, scaled, omit, *_ = variant
    limits = np.finfo(lane)
    # A bare literal would turn float32 arithmetic into float64.
    real = limits.dtype.type
    zero, half, one, inf, nan = (real(value) for value in (0, 0.5, 1, np.inf, np.nan))
    tiny, huge, eps = limits.tiny, limits.max, limits.eps
    least_exponent, most_exponent = real(limits.minexp), real(limits.maxexp - 1)
    digits = real(limits.nmant)
    rounding = real(16) * eps
    least_weight_trusted = tiny / eps
    splitter = real(2 ** (limits.nmant // 2 + 1) + 1)
    # No result can tell a p beyond these from the limit itself.
    least_p, most_p = real(1e-18), real(1e18)

    @ops.inline
    def power_of_two(exponent: Real) -> Real:
        whole, fraction = ops.exp2(exponent)
        return whole * fraction

    @ops.inline
    def constants(p: Real, d: Real, weight: Real, least_weight: Real, shifts: Real) -> Constants:
        """`weight` and `shifts` are totals over the `d` columns, the latter of magnitudes."""
        p = ops.minimum(ops.maximum(p, least_p), most_p)
        # Below p = 1 the power shrinks the range, so that a lost gap is a larger term. These limits
        # also catch the gaps of 0 and inf that `ops` treats as the nearest normal number.
        shrink = ops.minimum(p, one)
        lowest = (weight + d + one) * (power_of_two(least_exponent * shrink) / eps)
        highest = power_of_two(most_exponent * shrink)
        extreme = (shifts > zero) | (least_weight < least_weight_trusted)
        spread = p * splitter
        return Constants(
            p,
            spread - (spread - p),
            one / p,
            p / p,
            weight,
            ops.select(extreme, inf, lowest),
            ops.select(p < one, highest * ops.minimum(least_weight, one), highest),
        )

    @ops.inline
    def gap(x: Real, y: Real) -> Real:
        if omit:
            return ops.select(ops.ordered(x, y), x - y, zero)
        return x - y

    @ops.inline
    def add_presence(present: Real, x: Real, y: Real, column: Column) -> Real:
        return ops.select(ops.ordered(x, y), present + column.weight, present)

    @ops.inline
    def rescale(t: Real, column: Column) -> Real:
        if scaled:
            return t * column.inverse
        return t

    @ops.inline
    def small_power(t: Real, n: int) -> Real:
        square = t * t
        power = t if n & 1 else one
        if n & 2:
            power = power * square
        if n & 4:
            power = power * (square * square)
        return power

    @ops.inline
    def factors(t: Real, whole: int, c: Constants) -> tuple[Real, Real]:
        """Two numbers whose product is |t| ** p. `whole` is the whole part of a small p."""
        if formula == MANHATTAN:
            return c.one, abs(t)
        if formula == EUCLIDEAN or formula == SQUARED:
            return t, t
        if formula == WHOLE:
            root = small_power(t, whole >> 1)
            if whole & 1:
                return root * root, abs(t)
            return root, root
        if formula == HALF:
            a, b = ops.sqrt_factors(abs(t))
            return small_power(abs(t), whole) * a, b
        return ops.exp2(ops.log2(abs(t)) * c.p)

    @ops.inline
    def add_term(total: Real, t: Real, column: Column, whole: int, c: Constants) -> Real:
        if formula == CHEBYSHEV:
            return ops.larger_magnitude(total, t)
        a, b = factors(t, whole, c)
        if weighted:
            a = a * column.weight
        return ops.fma(a, b, total)

    @ops.inline
    def add_run(total: Real, run: Real) -> tuple[Real, Real]:
        """Kahan's step: the new total, and what it lost, which the next run starts from."""
        new = total + run
        return new, ops.select(new < inf, run - (new - total), zero)

    @ops.inline
    def make_up(total: Real, present: Real, c: Constants) -> Real:
        """The sum that the missing columns would have brought about."""
        if not omit:
            return total
        if formula != CHEBYSHEV:
            total = total * (c.weight / present)
        return ops.select(present > zero, total, nan)

    @ops.inline
    def log_of_root(log: Real, exponent: Real, c: Constants) -> tuple[Real, Real]:
        """(exponent + log) / p, as a fraction and a whole number.

        Rounding it as one number would cost as many ulps as it is large.
        """
        whole = ops.rint((exponent + log) * c.inverse_p)
        rest = ops.fma(whole, c.p_high - c.p, ops.fma(whole, -c.p_high, exponent))
        return (rest + log) * c.inverse_p, whole

    @ops.inline
    def wide_root(fraction: Real, exponent: Real, c: Constants) -> Wide:
        rest, whole = log_of_root(ops.log2(fraction), exponent, c)
        return power_of_two(ops.minimum(ops.maximum(rest, -one), one)), whole

    @ops.inline
    def root(total: Real, c: Constants) -> Real:
        """Of NaN, or of a sum in the trusted range."""
        if formula == MANHATTAN or formula == SQUARED or formula == CHEBYSHEV:
            return total
        if formula == EUCLIDEAN:
            return ops.sqrt(total)
        fraction, exponent = ops.split(total)
        rest, whole = log_of_root(ops.log2_of_parts(fraction, zero), exponent, c)
        return ops.select(total < inf, ops.exp2_of_parts(rest, whole), total)

    @ops.inline
    def first_tier(total: Real, present: Real, c: Constants) -> tuple[Real, Mask]:
        """The distance, and whether it is in doubt. NaN never is: only the input can cause it."""
        full = make_up(total, present, c)
        doubtful = (total < c.lowest) | (full > c.highest)
        if omit:
            doubtful = doubtful & (present > zero)
        return root(full, c), doubtful

    @ops.inline
    def is_the_distance(largest_gap: Real) -> Mask:
        """Whether the largest gap, before any scale, settles the matter."""
        settled = (largest_gap == zero) | (largest_gap != largest_gap)
        if weighted or scaled:
            return settled  # an infinite gap may be an overflow that a small factor takes back
        return settled | (largest_gap == inf)

    @ops.inline
    def unit_for(largest_scaled_gap: Real) -> Real:
        return ops.minimum(ops.maximum(largest_scaled_gap, tiny), one / tiny)

    @ops.inline
    def second_tier(total: Real, present: Real, unit: Real, c: Constants) -> tuple[Real, Mask]:
        distance, doubtful = first_tier(total, present, c)
        if scaled:  # what the scale made underflow has been magnified since
            doubtful = doubtful | (total * unit < c.lowest)
        distance = distance * unit * unit if formula == SQUARED else distance * unit
        return distance, doubtful | ~(distance < inf)

    @ops.inline
    def widen(value: Real) -> Wide:
        subnormal = value < tiny
        fraction, exponent = ops.split(ops.select(subnormal, value / eps, value))
        return fraction, ops.select(subnormal, exponent - digits, exponent)

    @ops.inline
    def wide_gap(x: Real, y: Real, column: Column, c: Constants) -> Wide:
        """|x - y| / s * w ** (1 / p). Its exponent is -inf for 0 and inf for inf."""
        t = abs(gap(x, y))
        overflowed = t == inf
        t = ops.select(overflowed, abs(x * half - y * half), t)
        fraction, exponent = widen(t)
        exponent = ops.select(overflowed, exponent + one, exponent)
        if scaled:
            factor, shift = ops.split(column.inverse)
            fraction, exponent = fraction * factor, exponent + (shift + column.shift)
        if weighted:
            factor, shift = widen(column.weight)
            factor, shift = wide_root(factor, shift, c)
            fraction, exponent = fraction * factor, exponent + shift
        fraction, shift = ops.split(fraction)
        exponent = ops.select(t == zero, -inf, exponent + shift)
        return fraction, ops.select(t == inf, inf, exponent)

    @ops.inline
    def wider(a: Wide, b: Wide) -> Wide:
        first = (a[1] > b[1]) | ((a[1] == b[1]) & (a[0] > b[0]))
        return ops.select(first, a[0], b[0]), ops.select(first, a[1], b[1])

    @ops.inline
    def add_wide_term(total: Real, t: Wide, largest: Wide, c: Constants) -> Real:
        a, b = ops.exp2((ops.log2(t[0] / largest[0]) + (t[1] - largest[1])) * c.p)
        return ops.fma(a, b, total)

    @ops.inline
    def third_tier(total: Real, present: Real, largest: Wide, c: Constants) -> Real:
        fraction, exponent = largest
        if formula != CHEBYSHEV:
            a, shift = ops.split(total)
            if omit:
                everything, some = widen(c.weight), widen(present)
                a, shift = a * (everything[0] / some[0]), shift + (everything[1] - some[1])
            a, shift = wide_root(a, shift, c)
            fraction, exponent = fraction * a, exponent + shift
        if formula == SQUARED:
            fraction, exponent = fraction * fraction, exponent + exponent
        # Rounding must not carry a distance at the very top of the range over it.
        lower = ops.ldexp(fraction / (one + rounding * ops.maximum(c.inverse_p, one)), exponent)
        distance = ops.minimum(ops.ldexp(fraction, exponent), huge)
        return ops.select((largest[1] == inf) | (lower == inf), inf, distance)

    return SimpleNamespace(
        # These two are exact whatever the magnitudes.
        needs_repair=weighted or scaled or formula not in (MANHATTAN, CHEBYSHEV),
        no_gap=(one, -inf),
        constants=constants,
        gap=gap,
        add_presence=add_presence,
        rescale=rescale,
        add_term=add_term,
        add_run=add_run,
        first_tier=first_tier,
        is_the_distance=is_the_distance,
        unit_for=unit_for,
        second_tier=second_tier,
        wide_gap=wide_gap,
        wider=wider,
        add_wide_term=add_wide_term,
        third_tier=third_tier,
    )
