"""Filling results with the kernels, on as many threads as the work repays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._problem import Problem
from .._rows import Array, memory_map
from .._system import available_cpus
from .._threads import run_spans, run_tasks
from .._variant import CONDENSED, FULL, UPPER
from . import kernels
from .encoding import job_for
from .grid import (
    EDGE,
    FEW_BYTES,
    LONGEST_TASK,
    NOT_WORTH_PLANNING,
    WORTH_A_THREAD,
    Grid,
    run_strips,
    task_length,
)
from .job import Job, Reader, readers


def matrix(problem: Problem, out: Array) -> None:
    job, (m, n) = job_for(problem), out.shape
    if n == 1 < m:  # the same memory, and the long side fills the lanes
        matrix(problem.swapped(), out.reshape(1, m))
    elif not _at_once(job, out, m, n, FULL):
        on_disk = memory_map(out) is not None
        if m > n and 2 * n <= job.panel_width() and n * job.row_bytes <= FEW_BYTES:
            _transposed(job_for(problem.swapped()), out)
        # Copying a distance across the diagonal costs about as much as finishing one.
        elif problem.one_set and not on_disk and job.pair_cost() > 1.5 * job.finish_cost():
            _in_tasks(job, out, UPPER, in_row_order=False)
        else:
            _in_tasks(job, out, FULL, in_row_order=on_disk)


def condensed(problem: Problem, out: Array) -> None:
    job, n = job_for(problem), len(problem.x)
    if not _at_once(job, out[None], n, n, CONDENSED):
        _in_tasks(job, out[None], CONDENSED, in_row_order=memory_map(out) is not None)


def _at_once(job: Job, out: Array, m: int, n: int, layout: int) -> bool:
    """Do a small job here and now, where planning would take longer."""
    problem = job.problem
    if job.cost(m, n) > NOT_WORTH_PLANNING or problem.progress:
        return False
    x, y = job.read(problem.x), job.read(problem.y)
    kernels.matrix(job.variant)(x, y, job.p, job.factors, out, 0, 0, n, layout)
    return True


def direct_call(problem: Problem, condensed: bool, streamed: bool) -> tuple[Any, ...]:
    """For `_small`: the kernel, p, factors and layout, and the most cells worth a single call."""
    job = Job(problem)
    cells = int(NOT_WORTH_PLANNING / job.pair_cost() * problem.x.width)
    kernel = kernels.matrix(job.variant._replace(streamed=streamed))
    return kernel, job.p, job.factors, CONDENSED if condensed else FULL, cells


def _in_tasks(job: Job, out: Array, layout: int, in_row_order: bool) -> None:
    problem, kernel, n = job.problem, kernels.matrix(job.variant), len(job.problem.y)
    reflect = kernels.reflect(out.dtype) if layout == UPPER else None
    (x, y), threads = readers(job), problem.threads
    grid = Grid(job, x, y, threads, in_row_order)

    def fill(task: int) -> None:
        rows, columns = grid[task]
        if layout != FULL:
            rows = slice(rows.start, min(rows.stop, columns.stop - 1))
            columns = slice(max(columns.start, rows.start), columns.stop)
            if rows.start >= rows.stop:
                return
        kernel(x[rows], y[columns], job.p, job.factors, out, rows.start, columns.start, n, layout)
        if reflect:
            reflect(out, rows.start, rows.stop, columns.start, columns.stop)

    run_tasks(fill, len(grid), threads, problem.progress)


def _transposed(job: Job, out: Array) -> None:
    """Many rows against a few, as in k-means: the few would leave most lanes empty.

    So they are the job's x, and `out` is its result's transpose.
    """
    kernel, n = kernels.matrix(job.variant), out.shape[1]
    few, y = job.read(job.problem.x), Reader(job, job.problem.y, reused=False)

    def fill(rows: slice) -> None:
        block = np.empty((n, rows.stop - rows.start), out.dtype)
        kernel(few, y[rows], job.p, job.factors, block, 0, 0, block.shape[1], FULL)
        out[rows] = block.T

    run_strips(fill, job, job.cost(n, 1), y)


def paired(problem: Problem, out: Array) -> None:
    job, m = Job(problem), len(out)
    kernel, pair_cost = kernels.paired(job.variant, False), job.cost(1, 2)
    if m * pair_cost < NOT_WORTH_PLANNING and not problem.progress:
        kernel(job.read(problem.x), job.read(problem.y), job.p, job.factors, out)
        return
    x, y = (Reader(job, rows, reused=False) for rows in (problem.x, problem.y))

    def fill(rows: slice) -> None:
        kernel(x[rows], y[rows], job.p, job.factors, out[rows])

    run_strips(fill, job, pair_cost, x, y)


def stacks(problem: Problem, members: Array, out: Array) -> bool:
    """Thread over a stack of small matrices. False if they are better done one by one."""
    job, (count, m, n) = job_for(problem), out.shape
    cost = job.cost(m, max(n, EDGE))
    if cost > LONGEST_TASK or (cost > WORTH_A_THREAD and count < 2 * problem.threads):
        return False
    kernel, threads = kernels.stacks(job.variant), problem.threads
    x, y = (Reader(job, rows, reused=True) for rows in (problem.x, problem.y))

    def fill(part: slice) -> None:
        sets = members[:, part]
        first, last = sets.min(axis=1, keepdims=True), sets.max(axis=1) + 1
        x_sets, y_sets = x[first[0, 0] * m : last[0] * m], y[first[1, 0] * n : last[1] * n]
        kernel(x_sets, y_sets, job.p, job.factors, sets - first, out[part], m)

    run_spans(fill, count, task_length(count, cost, threads), threads, problem.progress)
    return True


def expand(vector: Array, square: Array) -> None:
    kernel = kernels.expand(square.dtype)
    _in_bands(lambda rows: kernel(vector, square, rows.start, rows.stop), len(square))


def condense(square: Array, vector: Array, checks: bool) -> bool:
    """False if `checks` found that the matrix is not one of distances."""
    kernel, failures = kernels.condense(square.dtype), []

    def copy(rows: slice) -> None:
        failures.append(kernel(square, vector, rows.start, rows.stop, bool(checks)))

    _in_bands(copy, len(square))
    return not any(failures)


def _in_bands(task: Callable[[slice], None], n: int) -> None:
    if n <= 512:
        task(slice(0, n))
    else:
        run_spans(task, n, 128, available_cpus())
