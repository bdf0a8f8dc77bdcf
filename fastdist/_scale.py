"""Column scales fitted to data, without overflow, underflow or loss at an offset."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ._rows import BLOCK_CELLS, FLOAT64, HALVES, Array, Rows, working_dtype
from ._system import available_cpus
from ._threads import run_spans

METHODS = "std", "range", "mad"


class Scale(NamedTuple):
    """`fraction * 2**exponent` for each column: the range of finite numbers need not be one."""

    fraction: Array
    exponent: Array

    @classmethod
    def of(cls, values: Array, exponent: Array | int = 0) -> "Scale":
        """`values * 2**exponent`, or 1 where that is 0 or undefined."""
        usable = values > 0
        fraction, more = np.frexp(np.where(usable, values, 1))
        return cls(fraction, np.where(usable, exponent, 0) + more)

    def take(self, columns: Array) -> "Scale":
        return Scale(self.fraction[columns], self.exponent[columns])

    def values(self) -> Array:
        with np.errstate(over="ignore", under="ignore"):
            return np.ldexp(self.fraction, self.exponent)


def check_method(method: object) -> None:
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"a fitted scale must be one of {METHODS}, got {method!r}")


def fit_scale(sets: Sequence[Rows], method: str, workers: int | None = None) -> Scale:
    """The scale of each column over the rows of all the sets."""
    if working_dtype(sets) is HALVES:
        return fit_dense(sets, method, workers)
    special = (rows.fit_scale for rows in sets if hasattr(rows, "fit_scale"))
    return next(special, fit_dense)(sets, method, workers)


def fit_dense(sets: Sequence[Rows], method: str, workers: int | None) -> Scale:
    width, height = sets[0].width, sum(map(len, sets))
    dtype = working_dtype(sets)
    dtype = dtype if dtype is HALVES else np.promote_types(dtype, FLOAT64)
    scale = Scale.of(np.ones(width, np.finfo(dtype).dtype))

    def fit(columns: slice) -> None:
        parts = [rows.read_columns(dtype, columns) for rows in sets]
        values = parts[0] if len(parts) == 1 else np.hstack(parts)  # the statistics overwrite it
        del parts
        if dtype is HALVES:  # exact distances from the column's middle, each rounded once
            middle = (np.count_nonzero(values == values, axis=1, keepdims=True) - 1) // 2
            values = values - np.take_along_axis(np.sort(values), middle, axis=1)
            values = values.real + values.imag
        low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        refuse_infinite(sets[0], columns.start + np.flatnonzero(np.isinf(low) | np.isinf(high)))
        with np.errstate(all="ignore"):
            spread, exponent = _STATISTICS[method](values, low, high)
        fitted = Scale.of(np.where(high > low, spread, 0), exponent)
        scale.fraction[columns], scale.exponent[columns] = fitted

    if height:
        # A column is done whole, so that its scale has the same bits however columns are grouped.
        # Eight columns share a cache line, and all threads together hold eight blocks.
        step = max(BLOCK_CELLS // 4 // height, min(8, 4 * BLOCK_CELLS // height), 1)
        threads = min(workers or available_cpus(), max(1, 8 * BLOCK_CELLS // (step * height)))
        run_spans(fit, width, step, threads)
    return scale


def varies(sets: Sequence[Rows]) -> Array:
    """Which columns hold two different values."""
    dtype = working_dtype(sets)
    lows, highs = zip(*(rows.extremes(dtype) for rows in sets), strict=True)
    low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
    return (low != high) & (low == low)


def refuse_infinite(rows: Rows, columns: Array) -> None:
    if len(columns):
        raise ValueError(
            f"cannot fit a scale to column {rows.name_of(columns[0])}, which holds an infinite "
            "value: pass the scales yourself, or give the column weight 0"
        )


def _range(values: Array, low: Array, high: Array) -> tuple[Array, Array]:
    exponent = np.frexp(np.maximum(-low, high))[1]
    return np.ldexp(high, -exponent) - np.ldexp(low, -exponent), exponent


def _std(values: Array, low: Array, high: Array) -> tuple[Array, Array]:
    exponent = np.maximum(np.frexp(np.maximum(-low, high))[1], np.finfo(values.dtype).minexp)
    values *= np.ldexp(values.dtype.type(1), -exponent)[:, None]
    missing = np.divmod(np.flatnonzero(np.isnan(values)), values.shape[1])
    count = values.shape[1] - np.bincount(missing[0], minlength=len(values))
    for _ in range(2):  # far from the origin, the first mean is off by more than the spread allows
        values[missing] = 0
        values -= (values.sum(axis=1) / count)[:, None]
    values[missing] = 0
    return np.sqrt(np.square(values, out=values).sum(axis=1) / (count - 1)), exponent


def _mad(values: Array, low: Array, high: Array) -> tuple[Array, Array]:
    # Dividing by the largest value, as for the others, would lose the rest beside one outlier.
    headroom = 2 * (np.maximum(-low, high) > np.finfo(values.dtype).max / 4)
    np.ldexp(values, -headroom[:, None], out=values).sort()
    count = np.count_nonzero(values == values, axis=1)
    middles = np.stack([(count - 1) // 2, count // 2], axis=1)
    values -= np.take_along_axis(values, middles[:, :1], axis=1)  # the median may need another bit
    values -= np.take_along_axis(values, middles, axis=1).mean(axis=1, keepdims=True)
    deviations = np.abs(values, out=values)
    deviations.sort()
    median = np.take_along_axis(deviations, middles, axis=1).mean(axis=1)
    exponent = np.frexp(np.fmax.reduce(deviations, axis=1))[1]
    mean = (
        np.fmax(np.ldexp(values, -exponent[:, None], out=values), 0, out=values).sum(axis=1) / count
    )
    return np.where(median > 0, median, mean), np.where(median > 0, 0, exponent) + headroom


_STATISTICS = {"std": _std, "range": _range, "mad": _mad}
