"""The three kinds of file that the command writes."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .._compute import fill_matrix, iterate_blocks
from .._problem import Problem
from .._ranking import as_records, neighbour_dtype, without_self
from .._rows import Array
from .._search import nearest
from .._threads import spans_with_progress
from .._triangle import condensed_length
from .._verify import Report, check_matrix, compare
from .files import new_npy

BLOCK_BYTES = 32 << 20


def save(
    problem: Problem, path: Path, condensed: bool, k: int | None, verify: bool
) -> tuple[tuple[int, ...], Report | None]:
    """The shape written, and any report. A result that fails its check is not kept."""
    m, dtype = len(problem.x), problem.dtype
    shape = (condensed_length(m),) if condensed else (m, k or len(problem.y))
    if k:
        dtype = neighbour_dtype(dtype)
    report = None
    with new_npy(path, shape, dtype) as file:
        if k:
            file.write(as_records(*nearest(problem, k)).data)
        elif condensed:
            _write_condensed(problem, file)
        else:
            for _, block in iterate_blocks(problem, BLOCK_BYTES):
                file.write(block.data)
        if verify:
            file.flush()
            quiet = replace(problem, progress=False)
            report = (_check_neighbours if k else check_matrix)(np.load(file.name, "r"), quiet)
            if not report:
                raise ArithmeticError(f"{path} was not written: verification {report}")
    return shape, report


def _write_condensed(problem: Problem, file: BinaryIO) -> None:
    n = len(problem.x)
    height = BLOCK_BYTES // max(1, n * problem.dtype.itemsize)
    for rows in spans_with_progress(n, height, problem.progress):
        band = np.empty((rows.stop - rows.start, n - rows.start), problem.dtype)
        fill_matrix(problem.part(rows, slice(rows.start, n)), band)
        file.writelines(row[r + 1 :].data for r, row in enumerate(band))


def _check_neighbours(found: Array, problem: Problem) -> Report:
    """For some rows: the distances are those of the indices given, and of the truly nearest."""
    (m, k), n = found.shape, len(problem.y)
    count = min(m, max(1, (1 << 25) // max(1, n * problem.x.width)))
    rows = np.linspace(0, m - 1, count, dtype=np.int64)
    truth = replace(problem.part(rows), backend="numpy")
    true = nearest(truth, k + problem.one_set)
    if problem.one_set:
        true = without_self(*true, rows)
    columns = np.concatenate([found["indices"][rows], true[1]]).ravel()
    got = np.tile(found["distances"][rows].ravel(), 2)
    return compare(got, (np.tile(np.repeat(rows, k), 2), columns), problem)
