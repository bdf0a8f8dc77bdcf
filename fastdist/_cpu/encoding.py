"""Jobs for the integer micro-kernel: 8-bit rows as they are, and float rows rounded to a grid."""

import math
from typing import Any

import numpy as np

from .._problem import Problem
from .._rows import FLOAT32, HALVES, Array, Index, Rows
from .._variant import FULL, MANHATTAN, Variant
from . import kernels, target
from .codes import LARGEST_CODE, has_own_terms, threes_in
from .encoder import LARGEST_RADIUS
from .job import Job
from .survey import MOST_ROWS

SAMPLED_QUERIES = MOST_ROWS // 4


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
        return self.encode(rows.read(self._source, index))

    def encode(self, block: Array) -> Array:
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
        passing = (45 if manhattan else 25) + 0.03 * d * problem.work.itemsize  # ns for each
        self.most_passed = min(_saved_by_pair(problem) / passing, 1 / 16)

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

    def is_promising(self, sample: Array, kept: int, r: np.floating | None) -> bool:
        """Whether a sample of rows, then of queries, suggests that it will rule out enough.

        Finding out from the search itself costs far more.
        """
        codes, n = self.encode(sample), len(sample) - SAMPLED_QUERIES
        keys = np.empty((SAMPLED_QUERIES, n), self.variant.result)
        kernel = kernels.matrix(self.variant._replace(streamed=False))
        kernel(codes[n:], codes[:n], self.p, self.factors, keys, 0, 0, n, FULL)
        keys.sort()
        # Whatever gets through, a query costs no more than a search of its own.
        counted = keys[:, : int(3 * self.most_passed * n) + 1]
        certain = np.count_nonzero(counted <= self.key_above(r or 0))
        if certain > self.most_passed * keys.size + 8:  # a few may be chance, or a row with itself
            return False
        if not kept:
            return True
        first, fifth = np.abs(keys[:, 0:5:4].T) ** (1 if self.manhattan else 0.5)
        # In a normal tail, a share s of the rows lies about sqrt(-2 log s) deviations out, and on
        # that scale the sample's first and fifth are 0.6 apart.
        share = kept / len(self.problem.y)
        kth, last = (math.sqrt(-2 * math.log(s)) for s in (share, 2 * share + self.most_passed))
        crowded = fifth - first < 0.6 * self.margin / (kth - last)
        return bool(2 * np.count_nonzero(crowded) < SAMPLED_QUERIES)


def is_worth_sifting(job: Job, m: int, n: int, kept: int, threads: int) -> bool:
    """For m queries that each keep about `kept` of n rows."""
    problem, size = job.problem, job.row_bytes
    p, _, omit, _, _ = problem.metric
    if n < 128 + 4 * kept or size > 32768 or p not in (1, 2):
        return False
    if isinstance(job, ByteJob) or omit or problem.work is HALVES:
        return False
    # Only x86 sums byte differences in one instruction, and short rows take few without it.
    if p == 1 and not (target.X86 and size >= 32):
        return False
    # A slight gain is not worth the risk that it proves useless.
    return _time_saved(problem, m, n, kept, threads) > 0.04 * job.cost(m, n)


def _saved_by_pair(problem: Problem) -> float:
    """In nanoseconds, by each pair that a sieve rules out."""
    d, cell = problem.x.width, problem.work.itemsize
    if problem.metric.p == 1:
        return (0.0031 * cell - 0.0032) * d + 0.007 * cell - 0.1
    return (0.0027 * cell - 0.0055) * d + 0.036 * cell - 0.1


def _time_saved(problem: Problem, m: int, n: int, kept: int, threads: int) -> float:
    """In nanoseconds, fitted to timings with and without a sieve on thousands of random shapes."""
    size, pair = problem.x.width * problem.work.itemsize, _saved_by_pair(problem)
    if problem.metric.p == 1:
        query = 560 + 0.15 * size + (kept + 3) * (7 + 0.066 * size)
    else:
        query = 120 + 0.75 * size + (kept + 3) * 0.024 * size
    encoding = n * (2.5 + 0.02 * size)
    # The grid is fitted on one thread, and more steps in Python mean more waits for its lock.
    steps = threads * ((30_000 if threads == 1 else 100_000) + 20 * size)
    return m * (n * pair - query) - encoding - steps


def sieve_for(problem: Problem, kept: int, r: np.floating | None = None) -> Sieve | None:
    """With a grid fitted to a sample of the rows, if they allow one that is of use."""
    (p, _, _, weights, scale), work, d = problem.metric, problem.work, problem.x.width
    # So that the gains are normal numbers, and only a far outlier can overflow.
    limit = float(np.finfo(work).max) ** 0.4
    factors, least, most = np.ones(d), 1.0, 1.0
    if weights is not None or scale is not None:
        with np.errstate(all="ignore"):
            factors = factors if weights is None else weights ** (1 / p)
            factors = factors if scale is None else factors / scale.values()
        least, most = float(factors.min()), float(factors.max())
        if not 1 / limit < least <= most < limit:
            return None
    shares = (problem.y, MOST_ROWS - SAMPLED_QUERIES), (problem.x, SAMPLED_QUERIES)
    sample = np.concatenate([_sample(rows, count, work) for rows, count in shares])
    centre, spread = np.empty(d, work), np.empty(3, work)
    if not kernels.survey(work)(sample, factors.astype(work), centre, spread):
        return None
    usual, largest, norm = spread.tolist()
    if p == 1:
        extent = 1.1 * usual * (1 + 8 / d)
    else:
        extent = max(norm * (1 + 4 / d**0.5), largest * (1.1 * LARGEST_RADIUS / LARGEST_CODE))
    if not (most / limit < extent < least * limit and np.abs(centre).max() < limit):
        return None
    sieve = Sieve(problem, centre, factors, extent)
    return sieve if sieve.is_promising(sample, kept, r) else None


def _sample(rows: Rows, count: int, dtype: np.dtype) -> Array:
    return rows.read(dtype, np.arange(count) * (len(rows) - 1) // (count - 1))
