"""The lists that `selection.Nearest` fills, seen from Python."""

from __future__ import annotations

import numpy as np

from .._ranking import first_k
from .._rows import Array
from .._variant import Variant
from . import kernels
from .grid import EDGE
from .job import Job
from .selection import BOUND, COUNT, GAVE_UP, SPARE


def most_parts(n: int, k: int) -> int:
    """Into which n rows may be split, so that each has its k neighbours to give, twice over."""
    return max(1, n // max(2 * k, EDGE))


class Candidates:
    """For each query, up to `length` rows in order of index, among which are its k nearest."""

    def __init__(self, job: Job, queries: Array, k: int, length: int | None = None) -> None:
        # Distances are culled to fewer than 2k, and the list may double before the next cull.
        length = 4 * k + 32 if length is None else length
        self._job, self._queries, self._k = job, queries, k
        shape, key = (len(queries), length + SPARE), kernels.key_dtype(job.variant)
        self.keys, self.indices = np.empty(shape, key), np.empty(shape, np.int64)
        self._state = state = np.empty((len(queries), 3), np.int64)
        state[:] = 0, min(2 * k + 16, length), (1 << 8 * key.itemsize - 1) - 1
        self.counts, self.bounds = state[:, COUNT], state[:, BOUND]

    def offer(self, variant: Variant, y: Array, first: int, room: int, tidy: bool) -> int:
        """See `kernels.nearest`."""
        job, lists = self._job, (self.keys, self.indices, self._state)
        limits = self._k, first, room, job.margin, tidy
        return kernels.nearest(variant)(self._queries, y, job.p, job.factors, *lists, *limits)

    def with_later(self, others: list[Candidates]) -> Candidates:
        """Joined with the lists for the next parts of y, and culled as one."""
        if not others:
            return self
        parts = self, *others
        masks = [part.in_use() for part in parts]
        length = sum(mask.shape[1] for mask in masks)
        whole, start = Candidates(self._job, self._queries, self._k, length), 0
        whole.counts[:], whole.bounds[:] = length, np.min([part.bounds for part in parts], axis=0)
        whole.keys[:] = whole.bounds[:, None] + 1  # so that the cull closes the gaps
        for part, in_use in zip(parts, masks, strict=True):
            used = in_use.shape[1]
            np.copyto(whole.keys[:, start : start + used], part.keys[:, :used], where=in_use)
            whole.indices[:, start : start + used] = part.indices[:, :used]
            start += used
        no_rows = self._queries[:0]
        whole.offer(self._job.variant, no_rows, 0, length, tidy=True)
        return whole

    def are_crowded(self, room: int) -> bool:
        """Whether so many queries have more candidates than this that a sieve is no use."""
        crowded = (self.bounds == GAVE_UP) | (self.counts > room)
        return bool(crowded.sum() > len(crowded) / 3)

    def in_use(self) -> Array:
        return np.arange(self.counts.max()) < self.counts[:, None]

    def as_distances(self) -> tuple[Array, Array]:
        """With their indices, in rows of one length."""
        distances = self.keys.view(self._job.problem.dtype)
        if len(distances) == 1:
            used = self.counts.item()
        else:
            in_use = self.in_use()
            used = in_use.shape[1]
            distances[:, :used][~in_use] = np.nan  # behind k others: see `most_parts`
        return distances[:, :used], self.indices[:, :used]


def first_of(parts: list[Candidates], k: int) -> tuple[Array, Array]:
    """The k nearest, from an exact job's lists for consecutive parts of y."""
    distances, indices = zip(*map(Candidates.as_distances, parts), strict=True)
    if len(parts) == 1:
        return first_k(distances[0], k, indices[0])
    return first_k(np.concatenate(distances, axis=1), k, np.concatenate(indices, axis=1))
