"""For `_small`: a few queries in plain rows, with no more Python than one call for each thread."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from .._problem import Problem
from .._rows import Array
from .._threads import even_spans, map_tasks
from .._variant import Variant, is_streamed
from . import kernels
from .candidates import Candidates, most_parts, selection_cost
from .encoding import is_worth_sifting
from .grid import LONGEST_TASK, WORTH_A_THREAD
from .job import Job
from .screen import is_worth_screening, screened
from .within import Listed, PairLists

T = TypeVar("T")

# In the nanoseconds of `Job.cost`, which a screen beats.
WORTH_A_PART = 1.3 * WORTH_A_THREAD
# More than a few queries may be better split among threads than their rows are.
FEW_QUERIES, MOST_QUERIES = 24, 128
MOST_NEIGHBOURS = 1 << 16


class DirectSearch:
    """For any rows as wide as the problem's. A search that is too long for it gives None."""

    def __init__(self, problem: Problem) -> None:
        self._job = job = Job(problem)
        self._plain = [job.variant._replace(streamed=streamed) for streamed in (False, True)]
        self._screened = screened(job.variant)

    def nearest(self, x: Array, y: Array, k: int) -> tuple[Array, Array] | None:
        def scan(part: slice, variants: list[Variant]) -> Candidates:
            found, start = Candidates(self._job, x, k), part.start
            for variant in variants:
                if start < part.stop:
                    start += found.offer(variant, y[start : part.stop], start, tidy=True)
            return found

        lists = self._in_parts(scan, x, y, k)
        return Candidates.joined(lists).ranked() if lists else None

    def within(self, x: Array, y: Array, r: np.floating) -> tuple[Array, Array, Array] | None:
        """The distances, indices and row pointers."""

        def scan(part: slice, variants: list[Variant]) -> list[Listed | None]:
            found, start = [], part.start
            for variant in variants:
                if start < part.stop:
                    lists = PairLists(self._job, x, part)
                    start += lists.fill(variant, y[start : part.stop], start, bound)
                    found.append(lists.listed())
            return found

        bound = r.view(kernels.key_dtype(self._job.variant)).item()
        pieces = [piece for part in self._in_parts(scan, x, y, 0) for piece in part]
        if not pieces or None in pieces:
            return None
        i, j, keys = map(np.concatenate, zip(*pieces, strict=True))
        if len(x) == 1:
            return keys.view(r.dtype), j, np.array([0, len(j)], np.int64)
        order = i.astype(np.min_scalar_type(len(x))).argsort(kind="stable")
        return keys[order].view(r.dtype), j[order], i[order].searchsorted(range(len(x) + 1))

    def _in_parts(
        self, scan: Callable[[slice, list[Variant]], T], x: Array, y: Array, kept: int
    ) -> list[T]:
        """Call `scan` with each thread's rows, and the kernels to try on them in turn.

        The list is empty if the search is too long.
        """
        (m, d), n, threads = x.shape, len(y), 1
        if m > MOST_QUERIES or m * kept > MOST_NEIGHBOURS:
            return []
        cost = self._job.cost(m, n)
        if cost > 2 * WORTH_A_PART:
            threads = min(self._job.problem.threads, most_parts(n, kept), int(cost // WORTH_A_PART))
            if cost > threads * LONGEST_TASK:
                return []
            if m > FEW_QUERIES and selection_cost(m, kept) > self._job.cost(0, n):
                return []
            if m > 4 and is_worth_sifting(self._job, m, n, kept, threads):
                return []
        variants = [self._plain[is_streamed(m, n)]]
        if is_worth_screening(variants[0], m, n // threads, d, kept):
            variants.insert(0, self._screened)
        if threads == 1:
            return [scan(slice(0, n), variants)]
        # The caller takes the first part, and more rows, because it need not wait to be woken.
        lead = int(n * WORTH_A_PART / cost * (0.8 if variants[0].screened else 0.3))
        parts = even_spans(n, threads, lead)
        return map_tasks(lambda part: scan(part, variants), parts, threads)
