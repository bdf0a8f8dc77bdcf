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

FEWEST_SIFTED = 24  # queries, to repay the encoding of y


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


def sieve_for(job: Job, kept: float) -> Sieve | None:
    """A filter for a search that keeps about `kept` rows a query, if one is likely to pay."""
    problem = job.problem
    (p, _, omit, weights, scale), x, y = problem.metric, problem.x, problem.y
    if isinstance(job, ByteJob) or p not in (1, 2) or omit or problem.work is HALVES:
        return None
    # Only x86 sums byte differences in one instruction, and short rows take few without it.
    if p == 1 and not (target.X86 and job.row_bytes >= 32):
        return None
    m, n = len(x), len(y)
    if m < FEWEST_SIFTED or n < 2048 + 64 * kept or m * n < 150_000 or job.row_bytes > 32768:
        return None
    with np.errstate(all="ignore"):
        factors = np.ones(x.width) if weights is None else weights ** (1 / p)
        factors = factors if scale is None else factors / scale.values()
        sample = np.vstack([_sample(y, 96, problem.work), _sample(x, 32, problem.work)])
        if len(sample) < 64:
            return None
        rough_centre = np.sort(sample[:: len(sample) // 9], axis=0)[4]
        sizes = np.abs((sample - rough_centre) * factors).max(axis=1)
        sample = sample[sizes <= 8 * _middle(sizes)]  # outliers must not coarsen the grid
        centre = sample.mean(axis=0, dtype=float).astype(problem.work)
        offsets = (sample - centre) * factors
        if p == 1:
            extent = 1.1 * _middle(np.abs(offsets).max(axis=1)) * (1 + 8 / x.width)
        else:
            extent = np.vecdot(offsets, offsets).max() ** 0.5 * (1 + 4 / x.width**0.5)
            extent = max(extent, np.abs(offsets).max() * (1.1 * LARGEST_RADIUS / LARGEST_CODE))
        # Within these limits the gains are normal numbers, and only a far outlier can overflow.
        magnitudes = np.concatenate([factors, extent / factors, np.abs(centre) + 1])
        limit = float(np.finfo(problem.work).max) ** 0.4
        if not 1 / limit < magnitudes.min() <= magnitudes.max() < limit:
            return None
    return Sieve(problem, centre, factors, float(extent))


def _sample(rows: Rows, count: int, dtype: np.dtype) -> Array:
    """Those of `count` evenly spaced rows that are finite."""
    sample = rows.read(dtype, np.arange(count) * (len(rows) - 1) // (count - 1))
    return sample[np.isfinite(sample).all(axis=1)]


def _middle(values: Array) -> Any:
    return np.sort(values)[len(values) // 2]
