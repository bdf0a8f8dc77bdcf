"""What holds on every backend: empty results, the diagonal, blocks and stacks."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ._backends import backend_for
from ._problem import Problem
from ._rows import Array, Rows
from ._threads import run_tasks, spans_with_progress


def _fill(job: str, problem: Problem, out: Array) -> None:
    backend = backend_for(problem)
    if problem.x.width and 0 not in out.shape:
        getattr(backend, job)(problem, out)
    else:
        out[...] = 0


def fill_matrix(problem: Problem, out: Array) -> None:
    _fill("matrix", problem, out)
    if problem.one_set:
        zero_diagonal(out, 0)


def fill_condensed(problem: Problem, out: Array) -> None:
    _fill("condensed", problem, out)


def fill_paired(problem: Problem, out: Array) -> None:
    _fill("paired", problem, out)


def zero_diagonal(band: Array, first_row: int) -> None:
    """A row is at 0 from itself, whatever it holds."""
    band.reshape(-1)[first_row :: band.shape[1] + 1] = 0


def iterate_blocks(problem: Problem, max_bytes: int) -> Iterator[tuple[slice, Array]]:
    backend_for(problem)  # fails now, and not at the first block
    m, n = len(problem.x), len(problem.y)
    height = max_bytes // max(1, n * problem.dtype.itemsize)

    def compute(rows: slice) -> Array:
        block = problem.x.empty((rows.stop - rows.start, n), problem.dtype)
        fill_matrix(problem.part(rows), block)
        if problem.one_set:
            zero_diagonal(block, rows.start)
        return block

    return ((rows, compute(rows)) for rows in spans_with_progress(m, height, problem.progress))


def _shape_of(rows: Rows) -> tuple[int, ...]:
    return rows.stack or (len(rows),)


def stack_shape(x: Rows, y: Rows) -> tuple[int, ...]:
    (*x_axes, m), (*y_axes, n) = _shape_of(x), _shape_of(y)
    try:
        return *np.broadcast_shapes(x_axes, y_axes), m, n
    except ValueError:
        raise ValueError(
            f"the leading axes of {x.label} and {y.label} must broadcast, "
            f"got {tuple(x_axes)} and {tuple(y_axes)}"
        ) from None


def fill_stacks(problem: Problem, out: Array) -> None:
    *axes, m, n = out.shape
    members = np.empty((2, *axes), np.int64)  # which set of x and of y each matrix is between
    for side, rows in enumerate((problem.x, problem.y)):
        own_axes = _shape_of(rows)[:-1]
        members[side] = np.arange(math.prod(own_axes)).reshape(own_axes)
    members = members.reshape(2, -1)
    out = out.reshape(members.shape[1], m, n)

    def one(s: int) -> None:
        i, j = members[:, s].tolist()
        part = problem.part(slice(i * m, (i + 1) * m), slice(j * n, (j + 1) * n))
        fill_matrix(replace(part, y=part.x) if problem.one_set else part, out[s])

    at_once = getattr(backend_for(problem), "stacks", None)
    if not (at_once and problem.x.width and out.size and at_once(problem, members, out)):
        run_tasks(one, len(out), 1, problem.progress)
    elif problem.one_set:
        out.reshape(len(out), -1)[:, :: n + 1] = 0
