"""Jobs for the integer micro-kernel: 8-bit rows as they are, and float rows rounded to a grid."""

import math
from typing import Any

import numpy as np

from .._problem import Problem
from .._rows import FLOAT32, HALVES, Array, Index, Rows
from .._variant import MANHATTAN, Variant
from . import kernels, target
from .codes import LARGEST_CODE, has_own_terms, threes_in
from .encoder import LARGEST_RADIUS
from .job import Job


def job_for(problem: Problem) -> Job:
    x, y = problem.x, problem.y
    if x.dtype.itemsize == 1 and x.dtype == y.dtype and x.mask is None and y.mask is None:
        p, _, _, weights, scale = problem.metric
        if p in (1, 2) and weights is None and scale is None and x.width * 255**2 < 2**31:
            return ByteJob(problem)
    return Job(problem)


class CodeJob(Job):
    """Rows read as `source`, and coded as `(row - centre) * gain`."""

    def __init__(
        self, problem: Problem, source: np.dtype, centre: Any, gain: Any, exact: bool
    ) -> None:
        super().__init__(problem)
        self.manhattan, d = self.variant.formula == MANHATTAN, problem.x.width
        lane = "int64" if self.manhattan else "int32"
        result = problem.dtype.name if exact else lane
        self.variant = Variant(self.variant.formula, lane, result, streamed=self.variant.streamed)
        self.factors = np.empty((3, 0), lane)
        self._words = -(-d // (8 if self.manhattan else 2)) + has_own_terms(self.variant)
        self.row_bytes = self._words * self.factors.itemsize
        self._source, self._radius = source, math.inf if exact else LARGEST_RADIUS
        self._grid = np.zeros((3, d + 16), np.promote_types(source, FLOAT32))
        self._grid[0, :d], self._grid[1, :d] = centre, gain
        threes = threes_in(self._words - 1, self.variant) or 0
        self._grid[2, : 6 * threes].reshape(threes, 6)[:, 2:4] = 1

    def is_ready(self, rows: Rows) -> bool:
        return False

    def read(self, rows: Rows, index: Index | None = None) -> Array:
        block = rows.read(self._source, index)
        codes = np.empty((len(block) + 4, self._words), self.variant.lane)
        encode = kernels.encode(self._source, self.manhattan, has_own_terms(self.variant))
        encode(block, self._grid, self._radius, codes)
        return codes[: len(block)]


class ByteJob(CodeJob):
    """Exact distances between rows of 8-bit integers."""

    def __init__(self, problem: Problem) -> None:
        signed = problem.x.dtype.kind == "i"
        super().__init__(
            problem, np.dtype("i1" if signed else "u1"), 128 * (not signed), 1, exact=True
        )

    def is_ready(self, rows: Rows) -> bool:
        return self.manhattan and rows.width == self.row_bytes and rows.is_clean(np.dtype("u1"))

    def read(self, rows: Rows, index: Index | None = None) -> Array:
        if self.is_ready(rows):
            return rows.read(rows.dtype, index).view(np.int64)
        return super().read(rows, index)


class Sieve(CodeJob):
    """A cheap lower bound on distances, from rows rounded to a grid.

    Rounding moves a row by at most half a step in each column, so by the triangle inequality

        distance * steps_per_unit >= the codes' distance - error.

    At p = 1 that error is d. A row that in fact moved by r adds floor(d / 2 - r) to its keys, which
    keeps the inequality and, on average, takes half of the slack out of it.

    The grid is fitted to a sample. A poor one makes the bound weak, but never wrong.
    """

    block_bytes = 1 << 20  # so that the codes are still in the cache when they are read

    def __init__(self, problem: Problem, centre: Array, factors: Array, extent: float) -> None:
        d, manhattan = problem.x.width, problem.metric.p == 1
        self._steps_per_unit = (127 if manhattan else LARGEST_RADIUS) / extent
        gain = factors * self._steps_per_unit
        super().__init__(problem, problem.work, centre, gain, exact=False)
        eps = float(np.finfo(problem.work).eps)
        self._error = d * 1.001 if manhattan else d**0.5 + LARGEST_RADIUS * (d + 8) * eps
        # What a search adds to the kth key so as to be likely to get past `key_above`.
        # At p = 1 the rows' own terms put about half of the error into the keys already.
        self.margin = 0.53 * d + 3 * d**0.5 if manhattan else 1.1 * self._error + 3
        # It stops paying where more than this share of the pairs gets through.
        self.most_passed = 1 / 16 if manhattan else 1 / 40

    def serves(self, queries: Array) -> Array:
        """Which queries the bound holds for: all but those that are not finite, or nearly so."""
        centre, gain = self._grid[:2, : queries.shape[1]]
        with np.errstate(all="ignore"):
            return np.abs((queries - centre) * gain).max(axis=1) < 1e9

    def key_above(self, distances: Any) -> Any:
        """A key that no pair within these distances exceeds."""
        with np.errstate(all="ignore"):
            distances = np.asarray(distances, float) + np.finfo(self.problem.dtype).tiny
            lengths = np.sqrt(distances) if self.problem.metric.squared else distances
            # The kernel's own rounding is below this factor.
            steps = lengths * (self._steps_per_unit * 1.00003) + self._error
            return steps if self.manhattan else steps**2


def is_worth_sifting(job: Job, m: int, n: int, kept: int, threads: int) -> bool:
    """For m queries that each keep about `kept` of n rows."""
    problem, size = job.problem, job.row_bytes
    p, _, omit, _, _ = problem.metric
    if n < 1024 + 20 * kept or size > 32768 or p not in (1, 2):
        return False
    if isinstance(job, ByteJob) or omit or problem.work is HALVES:
        return False
    # Only x86 sums byte differences in one instruction, and short rows take few without it.
    if p == 1 and not (target.X86 and size >= 32):
        return False
    return _time_saved(problem, m, n, kept, threads) > 0


def _time_saved(problem: Problem, m: int, n: int, kept: int, threads: int) -> float:
    """In nanoseconds, fitted to timings with and without a sieve on a thousand random shapes."""
    size = problem.x.width * problem.work.itemsize
    if problem.metric.p == 1:
        floats, candidate = 0.008 * size - 0.15, 60 + 0.09 * size
    else:
        floats, candidate = 0.0064 * size + 0.09 * problem.work.itemsize - 0.3, 11 + 0.04 * size
    saved = m * n * (floats - 0.012 * problem.x.width)
    encoding, fitting = n * (6 + 0.05 * size), threads * (170_000 + 180 * size)
    return saved - fitting - encoding - m * (kept + 3) * candidate


def sieve_for(problem: Problem) -> Sieve | None:
    """With a grid fitted to a sample of the rows, if they allow one."""
    (p, _, _, weights, scale), x, y = problem.metric, problem.x, problem.y
    limit = float(np.finfo(problem.work).max) ** 0.4

    def moderate(values: Array) -> bool:
        """So that the gains are normal numbers, and only a far outlier can overflow."""
        return bool(1 / limit < values.min() <= values.max() < limit)

    with np.errstate(all="ignore"):
        factors = np.ones(x.width) if weights is None else weights ** (1 / p)
        factors = factors if scale is None else factors / scale.values()
        if not moderate(factors):
            return None
        sample = np.vstack([_sample(y, 96, problem.work), _sample(x, 32, problem.work)])
        if len(sample) < 64:
            return None
        offsets = np.empty_like(sample)  # used twice: fresh memory costs more than the arithmetic

        def sizes_from(centre: Array) -> Array:
            np.multiply(np.subtract(sample, centre, offsets), factors.astype(problem.work), offsets)
            return np.abs(offsets, offsets).max(axis=1)

        sizes = sizes_from(np.sort(sample[:: len(sample) // 9], axis=0)[4])
        usual = sizes <= 8 * _middle(sizes)  # outliers must not coarsen the grid
        centre = sample.mean(axis=0, dtype=float, where=usual[:, None]).astype(problem.work)
        sizes = sizes_from(centre)[usual]
        if p == 1:
            extent = 1.1 * _middle(sizes) * (1 + 8 / x.width)
        else:
            extent = np.vecdot(offsets, offsets)[usual].max() ** 0.5 * (1 + 4 / x.width**0.5)
            extent = max(extent, sizes.max() * (1.1 * LARGEST_RADIUS / LARGEST_CODE))
        if not (moderate(extent / factors) and moderate(np.abs(centre) + 1)):
            return None
    return Sieve(problem, centre, factors, float(extent))


def _sample(rows: Rows, count: int, dtype: np.dtype) -> Array:
    """Those of `count` evenly spaced rows that are finite."""
    sample = rows.read(dtype, np.arange(count) * (len(rows) - 1) // (count - 1))
    finite = np.isfinite(sample).all(axis=1)
    return sample if finite.all() else sample[finite]


def _middle(values: Array) -> Any:
    return np.sort(values)[len(values) // 2]
