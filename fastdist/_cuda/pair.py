"""One thread on one pair: the device functions that the kernels share."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from .._formulas import Column, Constants, arithmetic, run_length
from .._variant import CHEBYSHEV, Variant
from .ops import SIMULATED, inline, operations


class Sets(NamedTuple):
    """m rows and n rows of d columns, and the columns' factors. The arrays are flat."""

    x: Any
    y: Any
    factors: Any
    m: int
    n: int
    d: int


def device_functions(variant: Variant, whole: int) -> ModuleType:
    """Those of `_formulas`, and the loops over them. `whole` is the whole part of a small p."""
    ops = operations(variant.lane)
    f: Any = ModuleType("formulas")
    vars(f).update(vars(arithmetic(ops, variant)))
    real, run = np.dtype(variant.lane).type, run_length(variant)
    zero, one, nan, no_gap = real(0), real(1), real(np.nan), f.no_gap
    weighted, scaled, omit, split = variant.weighted, variant.scaled, variant.omit, variant.split
    summing = variant.formula != CHEBYSHEV

    @inline
    def column_at(sets: Sets, k: int) -> Column:
        factors, d = sets.factors, sets.d
        return Column(
            factors[k] if weighted else one,
            factors[d + k] if scaled else one,
            factors[2 * d + k] if scaled else zero,
        )

    @inline
    def plain(value: float) -> float:
        """With one NaN for all, results sort as their bits do."""
        return value if value == value else nan

    @inline
    def cells(sets: Sets, i: int, j: int, k: int) -> tuple[float, float]:
        x, y, a, b = sets.x, sets.y, i * sets.d + k, j * sets.d + k
        if split:  # both are exact, so that their difference rounds only once
            return x[2 * a] - y[2 * b], y[2 * b + 1] - x[2 * a + 1]
        return x[a], y[b]

    @inline
    def sums(sets: Sets, i: int, j: int, zoom: float, c: Constants) -> Any:
        total = part = present = present_part = zero
        for k in range(sets.d):
            if summing and k > 0 and k % run == 0:
                total, part = f.add_run(total, part)
                present, present_part = f.add_run(present, present_part)
            (a, b), column = cells(sets, i, j, k), column_at(sets, k)
            part = f.add_term(part, f.rescale(f.gap(a, b), column) * zoom, column, whole, c)
            if omit:
                present_part = f.add_presence(present_part, a, b, column)
        return total + part, present + present_part

    @inline
    def wide_distance(sets: Sets, i: int, j: int, present: float, c: Constants) -> float:
        largest, total, part = no_gap, zero, zero
        for k in range(sets.d):
            a, b = cells(sets, i, j, k)
            largest = f.wider(f.wide_gap(a, b, column_at(sets, k), c), largest)
        for k in range(sets.d):
            if k % run == 0:
                total, part = f.add_run(total, part)
            a, b = cells(sets, i, j, k)
            part = f.add_wide_term(part, f.wide_gap(a, b, column_at(sets, k), c), largest, c)
        return f.third_tier(total + part, present, largest, c)

    def repair(sets: Sets, i: int, j: int, c: Constants) -> float:
        """The distance of a pair that the first tier left in doubt."""
        largest = largest_scaled = zero
        for k in range(sets.d):
            a, b = cells(sets, i, j, k)
            gap = f.gap(a, b)
            largest = ops.larger_magnitude(largest, gap)
            largest_scaled = ops.larger_magnitude(
                largest_scaled, f.rescale(gap, column_at(sets, k))
            )
        if f.is_the_distance(largest):
            return plain(largest)
        unit = f.unit_for(largest_scaled)
        total, present = sums(sets, i, j, one / unit, c)
        result, doubtful = f.second_tier(total, present, unit, c)
        return plain(wide_distance(sets, i, j, present, c) if doubtful else result)

    f.column_at, f.plain = column_at, plain
    f.repair = repair if SIMULATED else cuda.jit(device=True)(repair)
    return f
