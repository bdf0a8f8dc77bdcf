"""The k nearest rows, with the selection fused into the kernel.

Where a `Sieve` pays, it picks the candidates and the exact kernel measures them. The queries that
it cannot settle are searched again without it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from .._problem import Problem
from .._ranking import first_k
from .._rows import Array, Index, numbers_of
from .._threads import even_spans
from . import kernels
from .candidates import Candidates, first_of
from .encoding import Sieve, job_for
from .grid import EDGE, FEW_BYTES, run_strips
from .job import Reader
from .search import Search, Steps

Keep: TypeAlias = Callable[[Index, Array, Array], None]  # queries, their distances and indices

FEW_ROWS = 2048
# The room that a sieve has in each task for extra candidates.
SPARE_CANDIDATES = 1 << 19


def nearest(problem: Problem, k: int, keep: Keep) -> None:
    m, n, row_bytes = len(problem.x), len(problem.y), problem.x.width * problem.work.itemsize
    if k == 1 and n <= min(FEW_ROWS, 16 * m, FEW_BYTES // row_bytes):
        _nearest_of_a_few(problem, keep)
        return
    search = Search(problem, k)

    def task(band: slice) -> Steps[None]:
        rows: Index = band
        if search.sieve:
            rows = yield from _sift(search, search.sieve, band, keep)
            if not len(rows):
                return
        queries = search.job.read(problem.x, rows)
        lists = yield from search.share(partial(_scan_exactly, search, queries), search.parts)
        keep(rows, *first_of(lists, k))

    search.run(task)


def _nearest_of_a_few(problem: Problem, keep: Keep) -> None:
    """As in k-means. The few are the job's x, so that each query has a lane and needs no list."""
    job = job_for(problem.swapped())
    kernel, few = kernels.closest(job.variant), job.read(problem.y)
    queries = Reader(job, problem.x, reused=False)

    def task(rows: slice) -> None:
        count = rows.stop - rows.start
        found = np.empty((2, count + EDGE), kernels.key_dtype(job.variant))
        kernel(few, queries[rows], job.p, job.factors, found)
        keep(rows, found[0, :count, None].view(problem.dtype), found[1, :count, None])

    run_strips(task, job, job.cost(len(few), 1), queries)


def _sift(search: Search, sieve: Sieve, band: slice, keep: Keep) -> Steps[Array]:
    """Keep the neighbours of the queries that the sieve settles, and return the other queries."""
    rows, codes = numbers_of(band), sieve.read(search.problem.x, band)
    parts = yield from search.share(partial(_scan_codes, search, sieve, codes), search.parts)
    lists = [part for part in parts if part]
    if len(lists) < len(parts):
        return rows
    found = lists[0].with_later(lists[1:])
    if found.counts.max() < search.kept:  # each query was given up on in some part
        return rows
    queries, in_use = search.floats.read(search.problem.x, band), found.in_use()
    candidates = found.indices[:, : in_use.shape[1]]

    def settle(some: slice) -> Steps[Array]:
        exact = np.full(candidates[some].shape, np.nan, search.problem.dtype)
        i, j = np.repeat(np.arange(len(exact)), found.counts[some]), candidates[some][in_use[some]]
        exact[in_use[some]] = yield from search.measure(queries[some], i, j)
        distances, indices = first_k(exact, search.kept, candidates[some])
        # Every row that is not a candidate has a key above the bound.
        proven = sieve.key_above(distances[:, -1]) <= found.bounds[some]
        proven &= sieve.serves(queries[some])
        keep(rows[some][proven], distances[proven], indices[proven])
        return rows[some][~proven]

    pieces = even_spans(len(rows), min(len(rows), len(search.parts)))
    return np.concatenate((yield from search.share(settle, pieces)))


def _scan_exactly(search: Search, queries: Array, part: slice) -> Steps[Candidates]:
    job, m, k = search.job, len(queries), search.kept
    found, start = Candidates(job, queries, k), part.start
    variant, step = search.first_variant(job, m, part), search.longest_step(job, m)
    while start < part.stop:
        stop = min(start + step, part.stop)
        y = search.readers[job][start:stop]
        done = found.offer(variant, y, start, 2 * k, stop == part.stop)
        start, variant = start + done, variant if done == len(y) else job.variant
        search.advance(m * done)
        yield
    return found


def _scan_codes(
    search: Search, sieve: Sieve, codes: Array, part: slice
) -> Steps[Candidates | None]:
    """None if the sieve proves to be no use."""
    m, n, k = len(codes), part.stop - part.start, search.kept

    def room(seen: int, at_most: bool = False) -> int:
        # Early on the kth is still far, and even a good filter lets much through.
        passed = (seen + (n - seen) // 4) * sieve.most_passed
        if at_most:  # giving up on even one query costs a pass over y
            passed = max(passed, min(4 * passed, 1024))
        return 2 * k + 32 + min(int(passed), SPARE_CANDIDATES // m)

    found = Candidates(sieve, codes, k, min(room(n, at_most=True) * 3 // 2 + 32, n + 1))
    longest = search.longest_step(sieve, m)
    # A short first step shows early that a sieve is no use.
    start, step = part.start, min(longest, n // 8 + 1)
    while start < part.stop:
        stop = min(start + step, part.stop)
        y, seen = search.readers[sieve][start:stop], stop - part.start
        tidy = start == part.start or stop == part.stop
        found.offer(sieve.variant, y, start, room(seen, at_most=True), tidy)
        # Between culls a list can double.
        if found.are_crowded(room(seen) if tidy else 2 * room(seen) + 16):
            return None
        start, step = stop, longest
        search.advance(m * len(y))
        yield
    return found
