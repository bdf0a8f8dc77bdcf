"""The lists that `selection.Nearest` fills, seen from Python."""

from __future__ import annotations

import numpy as np

from .._ranking import first_k
from .._rows import Array
from .._variant import Variant
from . import kernels, target
from .codes import is_filter
from .grid import EDGE
from .job import Job
from .selection import BOUND, COUNT, GAVE_UP, SPARE

_NO_LIMIT = 1 << 62
# Of a query's k distances. The kernel's ranking is quadratic, and beyond this a sort is quicker.
_MOST_RANKED_BYTES = 64 * target.REGISTER_BYTES


def most_parts(n: int, k: int) -> int:
    """Into which n rows are worth splitting: each should rule out at least as many as it keeps."""
    return max(1, n // max(2 * k, EDGE))


def selection_cost(m: int, k: int) -> float:
    """Rough nanoseconds to fill and cull m lists."""
    return m * (k + 25) * 40


class Candidates:
    """For each query, up to `length` rows in order of index, among which are its k nearest."""

    def __init__(self, job: Job, queries: Array, k: int, length: int | None = None) -> None:
        # Distances are culled to at most about 2k, and the list may double before the next cull.
        length = 4 * k + 32 if length is None else length
        self._job, self._queries, self._k = job, queries, k
        shape, key = (len(queries), length + SPARE), kernels.key_dtype(job.variant)
        self.keys, self.indices = np.empty(shape, key), np.empty(shape, np.int64)
        state = np.empty((len(queries), 3), np.int64)
        state[:] = 0, min(2 * k + 16, length), (1 << 8 * key.itemsize - 1) - 1
        self._lists = self.keys, self.indices, state
        self.counts, self.bounds = state[:, COUNT], state[:, BOUND]

    def offer(
        self, variant: Variant, y: Array, first: int, tidy: bool, room: int = _NO_LIMIT
    ) -> int:
        """See `kernels.nearest`."""
        job = self._job
        limits = self._k, first, room, job.margin, tidy
        return kernels.nearest(variant)(self._queries, y, job.p, job.factors, *self._lists, *limits)

    @staticmethod
    def joined(parts: list[Candidates]) -> Candidates:
        """The lists for consecutive parts of y, as one."""
        if len(parts) == 1:
            return parts[0]
        job, queries, k = parts[0]._job, parts[0]._queries, parts[0]._k
        whole = Candidates(job, queries, k, sum(max(part.counts.tolist()) for part in parts))
        for part in parts:
            kernels.extend(whole.keys.dtype)(*whole._lists, *part._lists)
        if is_filter(job.variant):  # offering no rows only culls, so that fewer need measuring
            whole.offer(job.variant, queries[:0], 0, tidy=True)
        return whole

    def copy_for(self, job: Job, queries: Array, some: slice) -> Candidates:
        """Some of the lists, without their keys, for a job that is to measure them."""
        counts = self.counts[some]
        copy = Candidates(job, queries, self._k, used := counts.max())
        copy.counts[:], copy.indices[:, :used] = counts, self.indices[some, :used]
        return copy

    def measure(self, some: slice, y: Array) -> None:
        """Give some of the lists their keys. `y` is the whole set, as the job reads it."""
        job, lists = self._job, (cells[some] for cells in self._lists)
        kernels.measure(job.variant)(self._queries[some], y, job.p, job.factors, *lists)

    def are_crowded(self, room: int) -> bool:
        """Whether so many queries have more candidates than this that a sieve is no use."""
        crowded = (self.bounds == GAVE_UP) | (self.counts > room)
        return bool(3 * np.count_nonzero(crowded) > len(crowded))

    def in_use(self) -> Array:
        return np.arange(self.counts.max()) < self.counts[:, None]

    def ranked(self) -> tuple[Array, Array]:
        """The distances and indices of the k nearest, from an exact job's lists.

        Those of a list that is shorter than k are arbitrary.
        """
        dtype, shape = self._job.problem.dtype, (len(self.keys), self._k)
        if self._k * dtype.itemsize <= _MOST_RANKED_BYTES:
            found = np.empty(shape, dtype), np.empty(shape, np.int64)
            kernels.rank(dtype)(*self._lists, *found)
            return found
        in_use = self.in_use()
        distances, indices = (cells[:, : in_use.shape[1]] for cells in (self.keys, self.indices))
        return first_k(np.where(in_use, distances.view(dtype), np.nan), self._k, indices)
