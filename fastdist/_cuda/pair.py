"""One thread on one pair: the device functions that the kernels share."""

from types import ModuleType
from typing import Any

import numpy as np
from numba import cuda

from .._formulas import Column, Constants, arithmetic, run_length
from .._variant import CHEBYSHEV, Variant
from .ops import SIMULATED, inline, operations


def device_functions(variant: Variant) -> ModuleType:
    """Those of `_formulas`, and the loops over them."""
    ops = operations(variant.lane)
    f: Any = ModuleType("formulas")
    vars(f).update(vars(arithmetic(ops, variant)))
    real, run, summing = (
        np.dtype(variant.lane).type,
        run_length(variant),
        variant.formula != CHEBYSHEV,
    )
    zero, one, no_gap, needs_repair = real(0), real(1), f.no_gap, f.needs_repair
    weighted, scaled, omit, split = variant.weighted, variant.scaled, variant.omit, variant.split

    @inline
    def column_at(factors: Any, k: int) -> Column:
        weight = factors[0, k] if weighted else one
        return Column(weight, factors[1, k] if scaled else one, factors[2, k] if scaled else zero)

    @inline
    def cells(x: Any, y: Any, k: int) -> tuple[float, float]:
        if split:  # both are exact, so that their difference rounds only once
            return x[2 * k] - y[2 * k], y[2 * k + 1] - x[2 * k + 1]
        return x[k], y[k]

    @inline
    def sums(x: Any, y: Any, d: int, factors: Any, whole: int, zoom: float, c: Constants) -> Any:
        """In the tile kernel's order, so that a pair has the same bits from both."""
        total = part = present = present_part = zero
        for k in range(d):
            if summing and k > 0 and k % run == 0:
                total, part = f.add_run(total, part)
                present, present_part = f.add_run(present, present_part)
            (a, b), column = cells(x, y, k), column_at(factors, k)
            part = f.add_term(part, f.rescale(f.gap(a, b), column) * zoom, column, whole, c)
            if omit:
                present_part = f.add_presence(present_part, a, b, column)
        return total + part, present + present_part

    @inline
    def wide_distance(x: Any, y: Any, d: int, factors: Any, present: float, c: Constants) -> float:
        largest, total, part = no_gap, zero, zero
        for k in range(d):
            a, b = cells(x, y, k)
            largest = f.wider(f.wide_gap(a, b, column_at(factors, k), c), largest)
        for k in range(d):
            if k % run == 0:
                total, part = f.add_run(total, part)
            a, b = cells(x, y, k)
            part = f.add_wide_term(part, f.wide_gap(a, b, column_at(factors, k), c), largest, c)
        return f.third_tier(total + part, present, largest, c)

    def distance(x: Any, y: Any, d: int, factors: Any, whole: int, c: Constants) -> float:
        total, present = sums(x, y, d, factors, whole, one, c)
        result, doubtful = f.first_tier(total, present, c)
        if not (needs_repair and doubtful):
            return result
        largest = largest_scaled = zero
        for k in range(d):
            a, b = cells(x, y, k)
            gap = f.gap(a, b)
            largest = ops.larger_magnitude(largest, gap)
            largest_scaled = ops.larger_magnitude(
                largest_scaled, f.rescale(gap, column_at(factors, k))
            )
        if f.is_the_distance(largest):
            return largest
        unit = f.unit_for(largest_scaled)
        total, _ = sums(x, y, d, factors, whole, one / unit, c)
        result, doubtful = f.second_tier(total, present, unit, c)
        return wide_distance(x, y, d, factors, present, c) if doubtful else result

    f.column_at = column_at
    f.distance = distance if SIMULATED else cuda.jit(device=True)(distance)
    return f
