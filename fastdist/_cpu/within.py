"""The rows within a radius, with the selection fused into the kernel.

Where a `Sieve` pays, it picks the candidates and the exact kernel measures them.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from .._problem import Problem
from .._rows import Array, numbers_of
from .._variant import Variant
from . import kernels
from .encoding import Sieve
from .job import Job
from .search import Search, Steps, first_step

# The pairs that a task lists at once.
LIST_LENGTH = 1 << 18
# Pairs are held until there are this many, because passing them on takes many calls to NumPy.
BATCH = 1 << 15

Listed: TypeAlias = tuple[Array, Array, Array]  # each pair's query, row of y, and key


class PairLists:
    """The lists that `selection.Within` fills, seen from Python."""

    def __init__(self, job: Job, queries: Array, part: slice) -> None:
        self._job, self._queries, self._first, self.count = job, queries, 0, 0
        self.length = min(LIST_LENGTH, len(queries) * (part.stop - part.start))
        keys = np.empty(self.length, kernels.key_dtype(job.variant))
        self._lists = np.empty((2, self.length), np.int64), keys, np.empty(1, np.int64)

    def fill(self, variant: Variant, y: Array, first: int, bound: int) -> int:
        """See `kernels.within`. The first row of y has index `first`."""
        job = self._job
        done = kernels.within(variant)(self._queries, y, job.p, job.factors, bound, *self._lists)
        self._first, self.count = first, self._lists[2].item()
        return done

    def listed(self) -> Listed | None:
        """None if the lists overflowed."""
        (pairs, keys, _), count = self._lists, self.count
        if count > self.length:
            return None
        return pairs[0, :count].copy(), pairs[1, :count] + self._first, keys[:count].copy()


def within(problem: Problem, r: np.floating, add: Callable[[Array, Array, Array], None]) -> None:
    search = Search(problem, 0, r)
    job, sieve = search.job, search.sieve
    key = int(r.view(kernels.key_dtype(job.variant)))

    def exactly(rows: Array, part: slice) -> Steps[None]:
        def take(i: Array, j: Array, keys: Array) -> Steps[None]:
            add(rows[i], j, keys.view(problem.dtype))
            yield

        yield from _list_pairs(search, job, job.read(problem.x, rows), part, key, take)

    def sifted(sieve: Sieve, rows: Array, queries: Array, part: slice) -> Steps[None]:
        def take(i: Array, j: Array, _: Array) -> Steps[None]:
            distances = yield from search.measure(queries, i, j)
            near = np.flatnonzero(distances <= r)
            add(rows[i[near]], j[near], distances[near])

        bound, codes = int(min(sieve.key_above(r), 2**31 - 1)), sieve.read(problem.x, rows)
        stop = yield from _list_pairs(search, sieve, codes, part, bound, take)
        if stop < part.stop:
            yield from exactly(rows, slice(stop, part.stop))

    def scan(band: slice, part: slice) -> Steps[None]:
        rows = numbers_of(band)
        if sieve:
            queries = search.floats.read(problem.x, band)
            if (served := sieve.serves(queries)).any():
                yield from sifted(sieve, rows[served], queries[served], part)
            rows = rows[~served]
        if len(rows):
            yield from exactly(rows, part)

    search.run(lambda band: search.share(partial(scan, band), search.parts))


def _list_pairs(
    search: Search,
    job: Job,
    queries: Array,
    part: slice,
    bound: int,
    take: Callable[[Array, Array, Array], Steps[None]],
) -> Steps[int]:
    """Give `take` the pairs up to `bound`, for one range of y after another.

    Return where that stopped: early, if the job is a sieve that lets too many by.
    """
    m, lists = len(queries), PairLists(job, queries, part)
    held, held_pairs = list[Listed](), 0
    variant, longest = search.first_variant(job, m, part), search.longest_step(job, m)
    start, stop, step = part.start, part.stop, min(lists.length // m, first_step(job, part))
    while start < stop:
        y = search.readers[job][start : min(start + min(step, longest), stop)]
        done = lists.fill(variant, y, start, bound)
        if isinstance(job, Sieve) and lists.count > job.most_passed * m * done:
            stop = start
        elif listed := lists.listed():  # else a shorter range is tried
            held += [listed] if lists.count else []
            held_pairs += lists.count
            start += done
            search.advance(m * done)
        if held and (start == stop or held_pairs > BATCH):
            yield from take(*map(np.concatenate, zip(*held, strict=True)))
            held, held_pairs = [], 0
        variant = variant if done == len(y) else job.variant
        step = max(lists.length // m, done * lists.length // (2 * lists.count + 1))
        yield
    return stop
