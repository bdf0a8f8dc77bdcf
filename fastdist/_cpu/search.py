"""Neighbour searches, with the selection fused into the kernel.

Where a `Sieve` pays, it picks the candidates and the exact kernel measures them. The queries that
it cannot settle are searched again without it.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from typing import TypeAlias, TypeVar

import numpy as np

from .._problem import Problem
from .._ranking import first_k
from .._rows import Array, Index
from .._threads import run_tasks, spans
from . import kernels
from .encoding import Sieve, job_for, sieve_for
from .grid import EDGE, FEW_BYTES, LONGEST_TASK, WORTH_A_THREAD, even_step, run_strips
from .job import BLOCK_BYTES, Job, Reader
from .selection import BOUND, COUNT, GAVE_UP, SPARE

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]  # yields wherever it may be interrupted

BAND_ROWS = 1024
FEW_ROWS = 2048
# Per task: the room that a sieve has for extra candidates, and the pairs listed at once.
SPARE_CANDIDATES = 1 << 19
LIST_LENGTH = 1 << 18


class Search:
    """Tasks are bands of queries against parts of y: one part, unless the queries are few."""

    def __init__(self, problem: Problem, kept: int) -> None:
        self.problem, self.job = problem, job_for(problem)
        self.floats = self.job if type(self.job) is Job else Job(problem)
        self.sieve = sieve_for(self.job, kept)
        m, n = len(problem.x), len(problem.y)
        # A task has steps in Python, and each may have to wait for the interpreter's lock.
        busy = int(self.job.cost(m, n) // (3 * WORTH_A_THREAD))
        self.threads = min(problem.threads, busy) if busy > 1 else 1
        # Bytes are coarse, so that a sieve on them needs long lists of candidates.
        height = BAND_ROWS // (4 if self.sieve and self.sieve.manhattan else 1)
        height = max(1, min(height, BLOCK_BYTES // self.floats.row_bytes, (1 << 17) // (kept + 1)))
        bands, parts = -(-m // height), 1
        # More bands each prepare y again; more parts each look for their own nearest.
        if m >= self.threads * min(height, 256, n // (16 * kept + 1) + 16):
            bands = -(-bands // self.threads) * self.threads
        else:
            parts = max(1, min(self.threads, n // max(2 * kept, EDGE)))
        self.bands = list(spans(m, -(-m // bands)))
        self.parts = [slice(n * i // parts, n * (i + 1) // parts) for i in range(parts)]
        self.readers = {self.job: Reader(self.job, problem.y, bands > 1 and not self.sieve)}
        if self.sieve:
            self.readers[self.sieve] = Reader(self.sieve, problem.y, bands > 1)

    def run(self, task: Callable[[slice, slice], Steps[None]]) -> None:
        def one(number: int) -> Steps[None]:
            band, part = divmod(number, len(self.parts))
            return task(self.bands[band], self.parts[part])

        run_tasks(one, len(self.bands) * len(self.parts), self.threads, self.problem.progress)

    def longest_step(self, job: Job, queries: int) -> int:
        """The most rows of y for one call of a kernel."""
        return even_step(
            len(self.problem.y),
            min(LONGEST_TASK / job.cost(queries, 1), self.readers[job].most_rows),
        )

    def measure(self, queries: Array, i: Array, j: Array) -> Steps[Array]:
        """The exact distances between rows i of `queries`, as read, and rows j of y."""
        job, y = self.floats, self.problem.y
        kernel, distances = kernels.paired(job.variant, True), np.empty(len(i), self.problem.dtype)
        ready = job.is_ready(y)
        for piece in spans(len(i), max(EDGE, BLOCK_BYTES * (8 if ready else 1) // job.row_bytes)):
            rows = job.read(y, None if ready else j[piece])
            listed = j[piece] if ready else np.arange(len(rows))
            kernel(queries, rows, job.p, job.factors, distances[piece], i[piece], listed)
            yield
        return distances


def nearest(problem: Problem, k: int, keep: Callable[[slice, Array, Array], None]) -> None:
    m, n, row_bytes = len(problem.x), len(problem.y), problem.x.width * problem.work.itemsize
    if k == 1 and n <= min(FEW_ROWS, 16 * m, FEW_BYTES // row_bytes):
        _nearest_of_a_few(problem, keep)
        return
    search = Search(problem, k)
    shape = m * (len(search.parts) > 1), len(search.parts), k
    by_part = np.empty(shape, problem.dtype), np.empty(shape, np.int64)

    def task(band: slice, part: slice) -> Steps[None]:
        if search.sieve:
            found = yield from _sifted_nearest(search, search.sieve, band, part, k)
        else:
            found = yield from _exact_nearest(search, band, part, k)
        if len(search.parts) == 1:
            keep(band, *found)
        else:
            by_part[0][band, search.parts.index(part)] = found[0]
            by_part[1][band, search.parts.index(part)] = found[1]

    search.run(task)
    if len(search.parts) > 1:
        keep(slice(0, m), *first_k(by_part[0].reshape(m, -1), k, by_part[1].reshape(m, -1)))


def _nearest_of_a_few(problem: Problem, keep: Callable[[slice, Array, Array], None]) -> None:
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


def _exact_nearest(search: Search, rows: Index, part: slice, k: int) -> Steps[tuple[Array, Array]]:
    queries = search.job.read(search.problem.x, rows)
    keys, indices, state = yield from _candidates(search, search.job, queries, part, k)
    distances = keys.view(search.problem.dtype)
    distances[~_in_use(state, keys)] = np.nan  # last, and behind any true NaN
    return first_k(distances, k, indices)


def _sifted_nearest(
    search: Search, sieve: Sieve, band: slice, part: slice, k: int
) -> Steps[tuple[Array, Array]]:
    x = search.problem.x
    _, candidates, state = yield from _candidates(search, sieve, sieve.read(x, band), part, k)
    if not candidates.size:
        return (yield from _exact_nearest(search, band, part, k))
    in_use, queries = _in_use(state, candidates), search.floats.read(x, band)
    exact = np.full(candidates.shape, np.nan, search.problem.dtype)
    rows = np.repeat(np.arange(len(state)), state[:, COUNT])
    exact[in_use] = yield from search.measure(queries, rows, candidates[in_use])
    distances, indices = first_k(exact, k, candidates)
    # Every row that is not a candidate has a key above the bound.
    proven = sieve.serves(queries) & (sieve.key_above(distances[:, -1]) <= state[:, BOUND])
    if len(others := np.flatnonzero(~proven)):
        again = yield from _exact_nearest(search, band.start + others, part, k)
        distances[others], indices[others] = again
    return distances, indices


def _candidates(
    search: Search, job: Job, queries: Array, part: slice, k: int
) -> Steps[tuple[Array, Array, Array]]:
    """The keys, indices and state that `selection.Nearest` ends with; empty if a sieve gave up."""
    m, n, sifting = len(queries), part.stop - part.start, isinstance(job, Sieve)

    def room(seen: int) -> int:
        if isinstance(job, Sieve):
            # Early on the kth is still far, and even a good filter lets much through.
            passed = (seen + (n - seen) // 4) * job.most_passed
            return 2 * k + 32 + min(int(passed), SPARE_CANDIDATES // m)
        return 2 * k

    length = min(room(n) * 3 // 2 + 32, n + 1) + SPARE
    keys = np.empty((m, length), kernels.key_dtype(job.variant))
    indices, state = np.empty((m, length), np.int64), np.empty((m, 3), np.int64)
    state[:] = 0, min(2 * k + 16, length - SPARE), np.iinfo(keys.dtype).max
    kernel, margin = kernels.nearest(job.variant), job.margin if isinstance(job, Sieve) else 0.0
    longest = search.longest_step(job, m)
    # A short first step shows early that a sieve is no use.
    start, step = part.start, min(longest, n // 8 + 1) if sifting else longest
    while start < part.stop:
        stop = min(start + step, part.stop)
        y, limits = search.readers[job][start:stop], (k, start, room(stop - part.start), margin)
        tidy = stop == part.stop or (sifting and start == part.start)
        kernel(queries, y, job.p, job.factors, keys, indices, state, *limits, tidy)
        if sifting and np.count_nonzero(state[:, BOUND] == GAVE_UP) > m / 3:
            return keys[:0], indices[:0], state[:0]
        start, step = stop, longest
        yield
    used = state[:, COUNT].max()
    return keys[:, :used], indices[:, :used], state


def _in_use(state: Array, lists: Array) -> Array:
    return np.arange(lists.shape[1]) < state[:, COUNT, None]


def within(problem: Problem, r: np.floating, add: Callable[[Array, Array, Array], None]) -> None:
    search = Search(problem, 0)
    job, sieve = search.job, search.sieve
    key = int(r.view(kernels.key_dtype(job.variant)))

    def exactly(rows: Array, part: slice) -> Steps[None]:
        for _, i, j, keys in _pairs_up_to(search, job, job.read(problem.x, rows), part, key):
            add(rows[i], j, keys.view(problem.dtype))
            yield

    def sifted(sieve: Sieve, rows: Array, queries: Array, part: slice) -> Steps[None]:
        bound = int(min(sieve.key_above(r), 2**31 - 1))
        for done, i, j, _ in _pairs_up_to(search, sieve, sieve.read(problem.x, rows), part, bound):
            if len(i) > sieve.most_passed * len(rows) * (done.stop - done.start):
                yield from exactly(rows, slice(done.start, part.stop))
                return
            distances = yield from search.measure(queries, i, j)
            near = distances <= r
            add(rows[i[near]], j[near], distances[near])
            yield

    def task(band: slice, part: slice) -> Steps[None]:
        rows = np.arange(band.start, band.stop)
        if sieve:
            queries = search.floats.read(problem.x, band)
            if (served := sieve.serves(queries)).any():
                yield from sifted(sieve, rows[served], queries[served], part)
            rows = rows[~served]
        if len(rows):
            yield from exactly(rows, part)

    search.run(task)


def _pairs_up_to(
    search: Search, job: Job, queries: Array, part: slice, bound: int
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """For one range of y after another: the range, and its pairs' rows, columns and keys."""
    m, kernel = len(queries), kernels.within(job.variant)
    length = min(LIST_LENGTH, m * (part.stop - part.start))
    pairs, keys = np.empty((2, length), np.int64), np.empty(length, kernels.key_dtype(job.variant))
    start, step, longest = part.start, length // m, search.longest_step(job, m)
    while start < part.stop:
        columns = slice(start, min(start + min(step, longest), part.stop))
        y = search.readers[job][columns]
        count = kernel(queries, y, job.p, job.factors, bound, pairs, keys)
        if count <= length:  # else the lists overflowed, and a shorter range is tried
            yield columns, pairs[0, :count], pairs[1, :count] + start, keys[:count]
            start = columns.stop
        step = max(length // m, len(y) * length // (2 * count + 1))
