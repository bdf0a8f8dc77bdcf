"""What `nearest` and `within` share: the filter, the tasks, and measuring what a sieve lets by."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from .._problem import Problem
from .._rows import Array
from .._threads import even_spans, map_tasks, progress_bar, run_tasks, spans
from .._variant import Variant
from . import kernels
from .candidates import most_parts, selection_cost
from .encoding import Sieve, is_worth_sifting, job_for, sieve_for
from .grid import EDGE, LONGEST_TASK, WORTH_A_THREAD, even_step
from .job import BLOCK_BYTES, Job, Reader
from .screen import is_worth_screening, screened

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]  # yields wherever it may be interrupted

BAND_ROWS = 1024
CACHE_BYTES = 16 << 20


def first_step(job: Job, part: slice) -> int:
    """The most rows of y to start with: few for a sieve, so as to see early if it is no use."""
    rows = part.stop - part.start
    return rows // 8 + 1 if isinstance(job, Sieve) else rows


class Search:
    """Threads take a band of the queries each or, if those are few, share one and split y."""

    advance: Callable[[int], None]  # moves the progress bar, during `run`

    def __init__(self, problem: Problem, kept: int, r: np.floating | None = None) -> None:
        self.problem, self.kept, self.job = problem, kept, job_for(problem)
        self.floats = self.job if type(self.job) is Job else Job(problem)
        m, n, size = len(problem.x), len(problem.y), self.floats.row_bytes
        self.is_out_of_cache = size >= 1024 and n * size > CACHE_BYTES
        selection = selection_cost(m, kept)
        # A task has steps in Python, and each may have to wait for the interpreter's lock.
        busy = int((self.job.cost(m, n) + selection) // (2 * WORTH_A_THREAD))
        self.threads = threads = min(problem.threads, busy) if busy > 1 else 1
        sifting = is_worth_sifting(self.job, m, n, kept, threads)
        self.sieve = sieve_for(problem, kept, r) if sifting else None
        if self.sieve:  # its many steps in Python queue, so the time is work / t + steps * t
            best = math.isqrt(int((self.sieve.cost(m, n) + selection) // (2 * WORTH_A_THREAD)))
            self.threads = threads = min(threads, max(best, 2))
        # Bytes are coarse, so that a sieve on them needs long lists of candidates.
        coarse = self.sieve is not None and self.sieve.manhattan
        height = BAND_ROWS // (4 if coarse else 1)
        height = max(1, min(height, BLOCK_BYTES // size, (1 << 17) // (kept + 1)))
        # More bands each prepare y again, after a round of threads for its codes.
        # More parts each look for their own nearest.
        preparation = self.job.cost(0, n) + 2 * WORTH_A_THREAD * bool(self.sieve)
        parts_are_cheaper = selection * (1 + coarse) < preparation
        bands, parts = -(-m // height), 1
        if m < threads * min(height, 256 if parts_are_cheaper else 8):
            parts = min(threads, most_parts(n, kept))
        if parts < max(2, min(threads, m)):
            bands, parts = -(-bands // threads) * threads, 1
        self.bands = list(spans(m, -(-m // bands)))
        self.parts = even_spans(n, parts)
        self.readers = {self.job: Reader(self.job, problem.y, bands > 1 and not self.sieve)}
        if self.sieve:
            self.readers[self.sieve] = Reader(self.sieve, problem.y, bands > 1)

    def run(self, task: Callable[[slice], Steps[object]]) -> None:
        """Do a task for each band. Each calls `advance` with the pairs that it compares."""
        problem, threads = self.problem, self.threads if len(self.parts) == 1 else 1
        with progress_bar(len(problem.x) * len(problem.y), problem.progress) as self.advance:
            run_tasks(lambda i: task(self.bands[i]), len(self.bands), threads, False)

    def share(self, task: Callable[[slice], Steps[T]], pieces: Sequence[slice]) -> Steps[list[T]]:
        """From a band's task: the results for as many pieces as there are parts, or fewer."""
        if len(pieces) == 1:
            return [(yield from task(pieces[0]))]
        return map_tasks(task, pieces, self.threads)

    def first_variant(self, job: Job, queries: int, part: slice) -> Variant:
        """With a screen, if that is likely to pay. Where it gives up, the job's own takes over."""
        n, d = part.stop - part.start, self.problem.x.width
        if is_worth_screening(job.variant, queries, n, d, self.kept):
            return screened(job.variant)
        return job.variant

    def longest_step(self, job: Job, queries: int) -> int:
        """The most rows of y for one call of a kernel."""
        return even_step(
            len(self.problem.y),
            min(LONGEST_TASK / job.cost(queries, 1), self.readers[job].most_rows),
        )

    def measuring_cost(self, pairs: int) -> float:
        """Rough nanoseconds."""
        return pairs * (10 + self.floats.row_bytes * 0.05)

    def measure(self, queries: Array, i: Array, j: Array) -> Steps[Array]:
        """The exact distances between rows i of `queries`, as read, and rows j of y."""
        job, y = self.floats, self.problem.y
        kernel, distances = kernels.paired(job.variant, True), np.empty(len(i), self.problem.dtype)
        ready = job.is_ready(y)
        if self.is_out_of_cache:
            # So that a row is fetched once for all its queries. On 16 bits this is a radix sort.
            order = (j >> max(len(y).bit_length() - 16, 0)).astype(np.uint16).argsort(kind="stable")
            i, j = i[order], j[order]
        for piece in spans(len(i), max(EDGE, BLOCK_BYTES * (8 if ready else 1) // job.row_bytes)):
            rows = job.read(y, None if ready else j[piece])
            listed = j[piece] if ready else np.arange(len(rows))
            kernel(queries, rows, job.p, job.factors, distances[piece], i[piece], listed)
            yield
        if self.is_out_of_cache:
            distances[order] = distances.copy()
        return distances
