"""Neighbour searches on any backend: fused where it has them, else through blocks."""

from functools import partial

import numpy as np

from ._backends import backend_for
from ._compute import iterate_blocks
from ._inputs import as_numbers
from ._matches import Collector, Matches
from ._memory import check_fits
from ._problem import Problem, whole_number
from ._ranking import first_k, without_self
from ._rows import Array, Index, numbers_of
from ._threads import run_spans

_BLOCK_BYTES = 8 << 20


def check_k(k: int, rows: int, one_set: bool) -> int:
    k, candidates = whole_number(k, "k"), max(0, rows - one_set)
    if k > candidates:
        raise ValueError(f"k must be at most the number of candidates, {candidates}, got {k}")
    return k


def nearest(problem: Problem, k: int) -> tuple[Array, Array]:
    m = len(problem.x)
    size = m * k * (problem.dtype.itemsize + 8)
    if size > 4 * _BLOCK_BYTES:
        check_fits(size, f"a result of {k} neighbours for each of {m} rows")
    distances, indices = (problem.x.empty((m, k), t) for t in (problem.dtype, np.dtype(np.int64)))
    wanted = k + problem.one_set

    def keep(rows: Index, *found: Array) -> None:
        if problem.one_set:
            found = without_self(found[0], found[1], problem.x.put(numbers_of(rows)))
        distances[rows], indices[rows] = found

    def keep_from(first: int, block: Array, part: slice) -> None:
        rows = slice(first + part.start, first + part.stop)
        keep(rows, *map(problem.x.put, first_k(block[part], wanted)))

    fused = getattr(backend_for(problem), "nearest", None)
    if not problem.x.width:  # all are at 0
        ties = np.zeros((m, wanted), problem.dtype), np.tile(np.arange(wanted), (m, 1))
        keep(slice(0, m), *map(problem.x.put, ties))
    elif fused and m:
        fused(problem, wanted, keep)
    else:
        for rows, block in iterate_blocks(problem, _BLOCK_BYTES):
            rank = partial(keep_from, rows.start, as_numbers(block, "block")[0])
            run_spans(rank, len(block), (1 << 16) // len(problem.y), problem.threads)
    return distances, indices


def rounded(r: float, dtype: np.dtype) -> np.floating:
    with np.errstate(over="ignore", under="ignore"):
        return dtype.type(r)


def within(problem: Problem, r: float) -> Matches:
    if problem.x.place == "cuda":
        raise TypeError(
            "radius takes no arrays on a GPU: use knn or blocks, or copy them to the host"
        )
    bound, collector = rounded(r, problem.dtype), Collector(problem)
    fused = getattr(backend_for(problem), "within", None)
    if fused and len(problem.x) and len(problem.y) and problem.x.width:
        fused(problem, bound, collector.add)
    else:
        for rows, block in iterate_blocks(problem, _BLOCK_BYTES):
            i, j = np.nonzero(block <= bound)
            collector.add(i + rows.start, j, block[i, j])
    return collector.result()
