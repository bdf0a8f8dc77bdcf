"""The reference backend: the formulas in plain NumPy, sharing no arithmetic with the kernels."""

import numpy as np

from ._metric import Metric
from ._problem import Problem
from ._rows import FLOAT64, HALVES, Array, Index, numbers_of
from ._threads import run_spans, spans
from ._triangle import pairs_at

# Pairs times columns in one step. Its temporaries stay in the cache.
CELLS = 1 << 16


def distances(x: Array, y: Array, metric: Metric) -> Array:
    """The distance along the last axis of two arrays that broadcast."""
    p = metric.p
    w = np.ones(x.shape[-1]) if metric.weights is None else metric.weights
    s = 1 if metric.scale is None else metric.scale.values()

    gaps, present = _gaps(x, y), np.True_
    if metric.omit:
        present = (x == x) & (y == y)
        gaps = np.where(present, gaps, 0)
    scaled = gaps / s
    if p == np.inf:
        terms = scaled
        total = result = terms.max(axis=-1)
    else:
        terms = w * scaled**p
        total = terms.sum(axis=-1)
        if metric.omit:
            total = total * (w.sum() / (w * present).sum(axis=-1))
        result = total if metric.squared else total ** (1 / p)

    # That is the definition. It stands unless some step came near the ends of the range.
    lost = (gaps > 0) & ((terms < 1e-20) | (scaled < 1e-290))
    redo = (
        lost.any(axis=-1) | (np.maximum(total, result) > 1e20) | _extreme(w) | _extreme(s)
    ) | np.isnan(total)
    redo &= ~np.isnan(gaps).any(axis=-1)
    if redo.any():
        x, y = (np.broadcast_to(side, gaps.shape)[redo] for side in (x, y))
        result[redo] = _distances_by_exponents(x, y, gaps[redo], w, metric)
    if metric.omit:
        result[~np.any(present, axis=-1)] = np.nan
    return result


def _gaps(x: Array, y: Array) -> Array:
    difference = x - y
    return np.abs(difference.real + difference.imag if x.dtype == HALVES else difference)


def _extreme(factors: Array | int) -> bool:
    return bool(np.min(factors) < 1e-100 or np.max(factors) > 1e100)


def _distances_by_exponents(x: Array, y: Array, gaps: Array, w: Array, metric: Metric) -> Array:
    """The same, as (largest term) * (sum of terms / largest), with exponents kept apart."""
    p = metric.p
    overflowed = np.isinf(gaps)
    fraction, exponent = np.frexp(np.where(overflowed, _gaps(x / 2, y / 2), gaps))
    exponent = exponent + overflowed
    if metric.scale is not None:
        fraction, exponent = fraction / metric.scale.fraction, exponent - metric.scale.exponent
    factor, shift = _root(np.frexp(w), p)
    fraction, more = np.frexp(fraction * factor)
    exponent = np.where(fraction == 0, -1e300, exponent + shift + more)

    top = exponent.max(axis=-1, keepdims=True)
    largest = np.where(exponent == top, fraction, 0).max(axis=-1, keepdims=True)
    logs = np.log2(fraction / largest) + (exponent - top)
    total = np.where(logs == 0, 1, np.exp2(p * logs)).sum(axis=-1)
    total, shift = np.frexp(total)
    if metric.omit:
        everything, some = np.frexp(w.sum()), np.frexp((w * ((x == x) & (y == y))).sum(axis=-1))
        total, shift = total * everything[0] / some[0], shift + everything[1] - some[1]
    factor, shift = _root((total, shift), p)
    degree = 2 if metric.squared else 1
    shift = np.clip((top[:, 0] + shift) * degree, -99999, 99999).astype(np.int32)
    result = np.ldexp((largest[:, 0] * factor) ** degree, shift)
    result[(gaps == 0).all(axis=-1)] = 0
    result[np.isinf(fraction).any(axis=-1)] = np.inf
    return result


def _root(number: tuple[Array, Array], p: float) -> tuple[Array, Array]:
    """(fraction * 2**exponent) ** (1 / p), in the same form."""
    fraction, exponent = number
    rest = np.fmod(exponent.astype(fraction.dtype), p)  # exact, unlike exponent / p
    log = (rest + np.log2(fraction)) / p
    return np.exp2(log - np.rint(log)), np.rint((exponent - rest) / p) + np.rint(log)


def pairs(problem: Problem, rows: Index, columns: Index, outer: bool = False) -> Array:
    """The distances of the rows side by side or, if `outer`, each with each. Not yet rounded."""
    work = problem.work if problem.work is HALVES else np.promote_types(problem.work, FLOAT64)
    x, y = problem.x.read(work, rows), problem.y.read(work, columns)
    with np.errstate(all="ignore"):
        return distances(x[:, None] if outer else x, y, problem.metric)


def pairs_per_step(problem: Problem) -> int:
    return max(1, CELLS // problem.x.width)


def _store(out: Array, index: Index | tuple[slice, slice], values: Array) -> None:
    with np.errstate(over="ignore", under="ignore"):
        out[index] = values


def matrix(problem: Problem, out: Array) -> None:
    (m, n), step = out.shape, pairs_per_step(problem)

    def band(rows: slice) -> None:
        for columns in spans(n, step):
            _store(out, (rows, columns), pairs(problem, rows, columns, outer=True))

    run_spans(band, m, step // n, problem.threads, problem.progress)


def condensed(problem: Problem, out: Array) -> None:
    def piece(positions: slice) -> None:
        i, j = pairs_at(numbers_of(positions), len(problem.x))
        _store(out, positions, pairs(problem, i, j))

    run_spans(piece, len(out), pairs_per_step(problem), problem.threads, problem.progress)


def paired(problem: Problem, out: Array) -> None:
    def piece(rows: slice) -> None:
        _store(out, rows, pairs(problem, rows, rows))

    run_spans(piece, len(out), pairs_per_step(problem), problem.threads, problem.progress)
