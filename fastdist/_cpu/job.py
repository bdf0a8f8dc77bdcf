"""A problem as the kernels see it: a variant, run-time factors, and rows ready to be read."""

import numpy as np

from .._factors import column_factors, variant_for
from .._problem import Problem
from .._rows import FLOAT64, Array, Index, Rows
from .._threads import run_spans
from .._variant import CHEBYSHEV, EUCLIDEAN, GENERAL, HALF, MANHATTAN, SQUARED, WHOLE, is_streamed
from .shapes import shape_for
from .simd import lanes_of

# Rough nanoseconds for each byte of a row, and for finishing a pair. They only size the tasks.
_BYTE_COST = {
    MANHATTAN: 0.008, EUCLIDEAN: 0.007, SQUARED: 0.007, CHEBYSHEV: 0.008,
    WHOLE: 0.012, HALF: 0.05, GENERAL: 0.1,
}  # fmt: skip
_PAIR_COST = 0.15
_PACK_COST = 0.05  # to fetch and transpose a byte

# A set up to this size is converted once, and a larger one block by block in each task.
_CONVERT_ONCE_BYTES = 24 << 20
BLOCK_BYTES = 4 << 20


class Job:
    """Rows of floats. Subclasses encode them otherwise."""

    block_bytes = BLOCK_BYTES
    margin = 0.0  # for a filter: what a search adds to the kth key

    def __init__(self, problem: Problem) -> None:
        self.problem, self.p = problem, problem.metric.p
        self.variant = variant_for(problem)
        if is_streamed(len(problem.x), len(problem.y)):
            self.variant = self.variant._replace(streamed=True)
        self.factors = column_factors(problem.metric, self.variant.lane)
        self.row_bytes = problem.x.width * problem.work.itemsize

    def read(self, rows: Rows, index: Index | None = None) -> Array:
        block = rows.read(self.problem.work, index)
        return block.view(FLOAT64) if self.variant.split else block

    def is_ready(self, rows: Rows) -> bool:
        return rows.is_clean(self.problem.work)

    def panel_width(self) -> int:
        return shape_for(self.variant).registers * lanes_of(self.factors.dtype)

    def pair_cost(self) -> float:
        return self.row_bytes * _BYTE_COST[self.variant.formula] + self.finish_cost()

    def finish_cost(self) -> float:
        return _PAIR_COST * self.problem.dtype.itemsize

    def cost(self, m: int, n: int) -> float:
        """Rough nanoseconds for m rows against n."""
        return n * (m * self.pair_cost() + self.row_bytes * _PACK_COST)


class Reader:
    """Blocks of one set, converted once if that is affordable and they are `reused`."""

    def __init__(self, job: Job, rows: Rows, reused: bool) -> None:
        self._job, self._rows = job, rows
        self.whole: Array | None = None
        self.most_rows = len(rows)
        if job.is_ready(rows):
            self.whole = job.read(rows)
        elif reused and len(rows) * job.row_bytes <= _CONVERT_ONCE_BYTES:
            sample = job.read(rows, slice(0))
            whole = self.whole = np.empty((len(rows), sample.shape[1]), sample.dtype)

            def convert(index: slice) -> None:
                whole[index] = job.read(rows, index)

            run_spans(convert, len(rows), (1 << 20) // job.row_bytes, job.problem.threads)
        else:
            self.most_rows = max(1, job.block_bytes // job.row_bytes)

    def __getitem__(self, index: Index) -> Array:
        return self._job.read(self._rows, index) if self.whole is None else self.whole[index]


def readers(job: Job) -> tuple[Reader, Reader]:
    x, y = job.problem.x, job.problem.y
    first = Reader(job, x, len(y) > 256)
    return first, first if y is x else Reader(job, y, len(x) > 256)
