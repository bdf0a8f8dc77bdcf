"""Checking a result against the reference."""

import math
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from . import _numpy
from ._compute import stack_shape
from ._inputs import as_numbers
from ._metric import MetricName
from ._problem import Options, Problem, as_sets, prepare, whole_number
from ._rows import FLOAT32, Array
from ._threads import run_spans
from ._triangle import condensed_length, pairs_at

# Pairs times columns checked by default: about a second.
_DEFAULT_CELLS = 1 << 25


@dataclass(frozen=True)
class Report:
    """What `verify` found. It is true when `ok` is."""

    ok: bool
    checked: int  # entries
    max_relative_error: float
    tolerance: float
    worst_pair: tuple[int, ...] | None  # an index into the full matrix
    got: float | None = None  # at the worst pair
    expected: float | None = None

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        summary = (
            f"{self.checked:,} distances checked, largest relative error "
            f"{self.max_relative_error:.1e} (bound {self.tolerance:.0e})"
        )
        if self.ok:
            return f"ok: {summary}"
        return f"FAILED: {summary}: {self.got} at {self.worst_pair}, expected {self.expected}"


def verify(
    D: Any,
    XA: Any,
    XB: Any = None,
    metric: MetricName = "minkowski",
    *,
    sample: int | None = None,
    seed: int = 0,
    **options: Unpack[Options],
) -> Report:
    """Check a full or condensed distance matrix, from any source, against the reference.

    The bound on the relative error is 1e-5 if `D` is float32 and else 1e-13, divided by p when
    p is below 1. The other options are those of `cdist`.

    Parameters
    ----------
    sample : int, optional
        The most entries to check. When `D` has more they are drawn at random, and include the
        first and the last. The default takes about a second.
    seed : int
        Of that draw.

    Returns
    -------
    Report
        With `ok`, `checked`, `max_relative_error`, `tolerance`, and `worst_pair` with the value
        that it `got` and the one `expected`.

    Examples
    --------
    >>> import fastdist
    >>> report = fastdist.verify([[5.0, 9.0]], [[0, 0]], [[3, 4], [6, 8]])
    >>> report.ok, report.worst_pair, report.expected
    (False, (0, 1), 10.0)
    """
    sets = as_sets(XA, XB, ("XA", "XB"), stacks=True)
    problem = prepare(sets, metric, True, **options)
    D, mask = as_numbers(D, "D")
    return check_matrix(D, problem, sample, seed, mask)


def check_matrix(
    D: Array, problem: Problem, sample: int | None = None, seed: int = 0, mask: Array | None = None
) -> Report:
    full = stack_shape(problem.x, problem.y)
    shapes = [full] + [(condensed_length(full[0]),)] * (problem.one_set and len(full) == 2)
    if D.shape not in shapes:
        raise ValueError(f"D must have shape {' or '.join(map(str, shapes))}, got {D.shape}")
    if sample is None:
        sample = min(max(_DEFAULT_CELLS // max(1, problem.x.width), 64), 1 << 20)
    positions = _draw(D.size, whole_number(sample, "sample"), seed)
    index = np.unravel_index(positions, D.shape)
    got = D[index] if mask is None else np.where(mask[index], np.nan, D[index])
    return compare(got, pairs_at(positions, full[0]) if D.ndim == 1 else index, problem)


def _draw(size: int, sample: int, seed: int) -> Array:
    if size <= sample:
        return np.arange(size)
    inner = np.random.default_rng(seed).integers(size, size=max(0, sample - 2))
    return np.unique(np.concatenate([[0, size - 1][:sample], inner]))


def compare(got: Array, index: tuple[Array, ...], problem: Problem) -> Report:
    """Report on the values `got` for the entries `index` of the full matrix."""
    single = got.dtype.kind == "f" and got.dtype.itemsize <= 4
    tolerance = (1e-5 if single else 1e-13) / min(problem.metric.p, 1)
    if not len(got):
        return Report(True, 0, 0.0, tolerance, None)
    expected = _expected(index, problem)
    limits = np.finfo(FLOAT32 if single else expected.dtype)
    with np.errstate(all="ignore"):
        # Overflow is judged as the largest number, and subnormals by the smallest normal one.
        a, b = (np.minimum(values.astype(expected.dtype), limits.max) for values in (got, expected))
        errors = np.abs(a - b) / np.maximum(b, limits.tiny)
    errors[np.isnan(errors) | ((b == 0) & (a != 0))] = math.inf
    errors[np.isnan(a) & np.isnan(b)] = 0
    worst = errors.argmax()
    error, pair = float(errors[worst]), tuple(int(axis[worst]) for axis in index)
    values = float(got[worst]), float(expected[worst])
    return Report(error <= tolerance, len(got), error, tolerance, pair, *values)


def _expected(index: tuple[Array, ...], problem: Problem) -> Array:
    *axes, i, j = index
    i, j = (
        np.ravel_multi_index((*axes, own)[-len(rows.stack) :], rows.stack, mode="wrap")
        if rows.stack
        else own
        for rows, own in ((problem.x, i), (problem.y, j))
    )
    expected = np.zeros(len(i), np.promote_types(np.finfo(problem.work).dtype, float))

    def piece(part: slice) -> None:
        expected[part] = _numpy.pairs(problem, i[part], j[part])

    if problem.x.width:
        run_spans(piece, len(i), _numpy.pairs_per_step(problem), problem.threads, problem.progress)
    if problem.one_set:
        expected[i == j] = 0
    return expected
