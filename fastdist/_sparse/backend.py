"""The backend for sparse rows. It works in float64, whatever they hold."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._cpu.grid import task_length
from .._factors import column_factors, variant_for
from .._problem import Problem
from .._rows import BLOCK_CELLS, FLOAT64, Array, Rows
from .._sparse_rows import SparseRows
from .._threads import run_spans, spans_with_progress
from . import kernels

_SPARE = 16  # entries: a register's worth


class Job:
    def __init__(self, problem: Problem) -> None:
        self.variant = variant_for(replace(problem, work=FLOAT64))
        weight = [float(problem.x.width), 0.0]
        if self.variant.omit and self.variant.weighted and problem.metric.weights is not None:
            weight[0] = math.fsum(problem.metric.weights)
            weight[1] = math.fsum([*problem.metric.weights, -weight[0]])
        factors = column_factors(problem.metric, "float64")
        self.metric = problem.x.width, problem.metric.p, factors, *weight


class Stored:
    """A set's entries as the kernels take them."""

    def __init__(self, rows: Rows, job: Job) -> None:
        data = SparseRows.like(rows, FLOAT64).data
        self.count, self.longest = data.nnz, int(np.diff(data.indptr).max())
        self.arrays = (
            data.indptr.astype(np.int64),
            _padded(data.indices, np.int64),
            _padded(data.data, float),
        )
        self.terms, self.totals = np.zeros(data.nnz + _SPARE), np.zeros(len(rows) + _SPARE)
        kernels.own_terms(job.variant)(*self.arrays, *job.metric, self.terms, self.totals)


class Inverted(Stored):
    """With the entries by column too. Only the columns in use take a slot; the last is empty."""

    def __init__(self, rows: Rows, job: Job) -> None:
        super().__init__(rows, job)
        indptr, indices, values = self.arrays
        self.columns, slots = np.unique(indices[: self.count], return_inverse=True)
        shape = len(rows), len(self.columns) + 1
        order = csr_array((np.arange(self.count), slots, indptr), shape).tocsc()
        self.by_column = (
            order.indptr.astype(np.int64),
            order.indices.astype(np.int64),
            values[order.data],
        )
        self.column_terms = self.terms[order.data]

    def slots_of(self, indices: Array) -> Array:
        slots = np.searchsorted(self.columns, indices)
        return np.where(np.append(self.columns, -1)[slots] == indices, slots, len(self.columns))


def _padded(values: Array, dtype: Any) -> Array:
    return np.concatenate([values, np.zeros(1, values.dtype)], dtype=dtype)


def _scratch(x: Stored, y: Stored) -> Array:
    return np.empty((5, x.longest + y.longest + 1))


def _fill(problem: Problem, out: Array, condensed: bool) -> None:
    job, m, n = Job(problem), len(problem.x), len(problem.y)
    y = getattr(problem.y, "index", None) or Inverted(problem.y, job)
    if isinstance(problem.y, SparseRows):
        problem.y.index = y
    x = y if problem.one_set else Stored(problem.x, job)
    kernel, slots = kernels.matrix(job.variant), y.slots_of(x.arrays[1])
    sets = *x.arrays, *y.arrays, *y.by_column, slots, x.terms, x.totals, y.column_terms, y.totals

    def band(rows: slice) -> None:
        sums = np.empty((2, (n // _SPARE + 2) * _SPARE))
        kernel(*sets, *job.metric, _scratch(x, y), sums, out, rows.start, rows.stop, condensed)

    # Rough nanoseconds, as if a tenth of the pairs had to be merged.
    row_cost, threads = 2 * n + (x.count / m * n + y.count) / 3, problem.threads
    run_spans(band, m, task_length(m, row_cost, threads), threads, problem.progress)


def matrix(problem: Problem, out: Array) -> None:
    x, y = problem.x, problem.y
    if x.place == y.place:
        _fill(problem, out.reshape(-1), condensed=False)
        return
    # A dense set is converted in blocks, and only the sparse one is indexed.
    swapped = x.place == "sparse"
    problem = problem.swapped() if swapped else problem
    height = BLOCK_CELLS // max(problem.x.width, len(problem.y))
    for rows in spans_with_progress(len(problem.x), height, problem.progress):
        part = problem.part(rows)
        block = np.empty((len(part.x), len(part.y)), out.dtype)
        _fill(part, block.reshape(-1), condensed=False)
        (out.T if swapped else out)[rows] = block


def condensed(problem: Problem, out: Array) -> None:
    _fill(problem, out, condensed=True)


def paired(problem: Problem, out: Array) -> None:
    job, m = Job(problem), len(out)
    x, y, kernel = Stored(problem.x, job), Stored(problem.y, job), kernels.paired(job.variant)

    def band(rows: slice) -> None:
        kernel(*x.arrays, *y.arrays, *job.metric, _scratch(x, y), out, rows.start, rows.stop)

    row_cost, threads = 10 * (m + x.count + y.count) / m, problem.threads
    run_spans(band, m, task_length(m, row_cost, threads), threads, problem.progress)
