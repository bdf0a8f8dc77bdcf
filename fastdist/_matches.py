"""Gathering the pairs within a radius, from many threads, into compressed rows."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._memory import check_fits
from ._problem import Problem
from ._rows import Array, Index
from ._threads import run_tasks

_CHECK_EVERY_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class Matches:
    """What `radius` found, as compressed sparse rows.

    Row i's neighbours are ``indices[indptr[i]:indptr[i + 1]]``, in ascending order, and the same
    slice of `distances` has their distances.
    """

    distances: Any
    indices: Any
    indptr: Any
    shape: tuple[int, int]

    def tocsr(self) -> Any:
        """A `scipy.sparse.csr_array`, in which zero distances are stored entries."""
        try:
            from scipy.sparse import csr_array
        except ImportError as error:
            raise ImportError("tocsr needs scipy: pip install scipy") from error
        arrays = tuple(map(np.asarray, (self.distances, self.indices, self.indptr)))
        # A copy, because scikit-learn and SciPy sort and prune a graph in place.
        return csr_array(arrays, shape=self.shape, copy=True)


class Collector:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._lock = problem, threading.Lock()
        self._pieces: list[tuple[Array, Array, Array, Array]] = []
        self._bytes = self._checked_bytes = 0

    def add(self, i: Array, j: Array, distances: Array) -> None:
        """Take pairs from one range of columns, in which each row's come in ascending order."""
        if self._problem.one_set:
            others = i != j
            i, j, distances = i[others], j[others], distances[others]
        if not len(i):
            return
        first = i.min()
        offsets = i - first
        counts = np.bincount(offsets)
        # On 16 bits, NumPy's stable sort is a radix sort.
        order = np.argsort(offsets.astype(np.min_scalar_type(len(counts))), kind="stable")
        rows = np.flatnonzero(counts)
        piece = rows + first, counts[rows], j[order], distances[order]
        with self._lock:
            self._pieces.append(piece)
            self._bytes += j.nbytes + distances.nbytes
            if self._bytes > self._checked_bytes + _CHECK_EVERY_BYTES:
                self._checked_bytes = self._bytes
                check_fits(self._bytes, "the part found so far of the pairs within the radius")

    def result(self) -> Matches:
        problem, pieces = self._problem, self._pieces
        indptr = np.zeros(len(problem.x) + 1, np.int64)
        for rows, counts, _, _ in pieces:
            indptr[rows + 1] += counts
        np.cumsum(indptr, out=indptr)
        distances, indices = np.empty(indptr[-1], problem.dtype), np.empty(indptr[-1], np.int64)

        # Ranges of columns do not overlap, so any one of a row's columns orders its pieces.
        cursor, shifts = indptr[:-1].copy(), []
        pieces.sort(key=lambda piece: piece[2][0])
        for rows, counts, _, _ in pieces:
            shifts.append(cursor[rows] - (np.cumsum(counts) - counts))
            cursor[rows] += counts

        def place(n: int) -> None:
            _, counts, j, values = pieces[n]
            first, last = shifts[n][[0, -1]]
            at: Index = slice(first, first + len(j))
            if first != last:  # other pieces come in between
                at = np.repeat(shifts[n], counts) + np.arange(len(j))
            indices[at], distances[at] = j, values

        run_tasks(place, len(pieces), problem.threads if len(indices) > 100_000 else 1, False)
        shape = len(problem.x), len(problem.y)
        return Matches(problem.wrap(distances), problem.wrap(indices), problem.wrap(indptr), shape)
