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
from .._rows import Array, Index, numbers_of
from .._threads import even_spans, spans
from . import kernels
from .candidates import Candidates
from .encoding import Sieve, job_for
from .grid import EDGE, FEW_BYTES, LONGEST_TASK, WORTH_A_THREAD, run_strips
from .job import Reader
from .search import Search, Steps, first_step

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
        keep(rows, *Candidates.joined(lists).ranked())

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
    found, queries = Candidates.joined(lists), search.floats.read(search.problem.x, band)

    def settle(some: slice) -> Steps[Array]:
        exact = found.copy_for(search.floats, queries[some], some)
        proven = (exact.counts >= search.kept) & sieve.serves(queries[some])
        if not proven.any():
            return rows[some]
        yield from _fill_keys(search, exact, queries[some])
        distances, indices = exact.ranked()
        # Every row that is not a candidate has a key above the bound.
        proven &= sieve.key_above(distances[:, -1]) <= found.bounds[some]
        chosen = slice(None) if proven.all() else proven
        keep(rows[some][chosen], distances[chosen], indices[chosen])
        return rows[some][~proven]

    worth = int(search.measuring_cost(found.counts.sum()) // WORTH_A_THREAD)
    pieces = even_spans(len(rows), max(1, min(len(rows), len(search.parts), worth)))
    return np.concatenate((yield from search.share(settle, pieces)))


def _fill_keys(search: Search, found: Candidates, queries: Array) -> Steps[None]:
    job, y = search.floats, search.problem.y
    if job.is_ready(y) and not search.is_out_of_cache:
        step = int(LONGEST_TASK // search.measuring_cost(found.keys.shape[1])) + 1
        for some in spans(len(queries), step):
            found.measure(some, job.read(y))
            yield
        return
    i, at = map(np.ascontiguousarray, found.in_use().nonzero())
    distances = yield from search.measure(queries, i, found.indices[i, at])
    # A NaN's bits may be no key. As infinity it comes last too, and proves nothing either.
    found.keys.view(distances.dtype)[i, at] = np.fmin(distances, np.inf)


def _scan_exactly(search: Search, queries: Array, part: slice) -> Steps[Candidates]:
    job, m, k = search.job, len(queries), search.kept
    found, start = Candidates(job, queries, k), part.start
    variant, step = search.first_variant(job, m, part), search.longest_step(job, m)
    while start < part.stop:
        stop = min(start + step, part.stop)
        y = search.readers[job][start:stop]
        done = found.offer(variant, y, start, tidy=stop == part.stop)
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
        return 2 * k + (32 if at_most else 8) + min(int(passed), SPARE_CANDIDATES // m)

    found = Candidates(sieve, codes, k, min(room(n, at_most=True) * 3 // 2 + 32, n + 1))
    longest = search.longest_step(sieve, m)
    start, step = part.start, min(longest, first_step(sieve, part))
    while start < part.stop:
        stop = min(start + step, part.stop)
        y, seen = search.readers[sieve][start:stop], stop - part.start
        tidy = start == part.start or stop == part.stop
        found.offer(sieve.variant, y, start, tidy, room(seen, at_most=True))
        # After the first step, measuring more candidates costs less than starting again.
        if found.are_crowded(room(seen) if start == part.start else n):
            return None
        start, step = stop, longest
        search.advance(m * len(y))
        yield
    return found
