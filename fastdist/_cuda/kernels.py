"""The CUDA kernels. All loop over their work, so that no grid size limits m or n."""

import functools
from typing import Any

import numpy as np
from numba import cuda

from .._formulas import run_length
from .._triangle import position
from .._variant import CHEBYSHEV, CONDENSED, FULL, GENERAL, HALF, UPPER, WHOLE, Variant
from .ops import SIMULATED, inline
from .pair import device_functions

# A block is SIDE x SIDE threads. The simulator spends a Python thread on each.
SIDE = 2 if SIMULATED else 16
THREADS = SIDE * SIDE
STAGED = 16  # words of each row in shared memory at a time; it divides every run

condensed_position = inline(position)


def results_per_thread(variant: Variant) -> tuple[int, int]:
    if variant.formula in (WHOLE, HALF, GENERAL) or variant.omit or variant.split:
        return 4, 4
    return (8, 8) if variant.lane == "float32" else (8, 4)


@functools.cache
def matrix(variant: Variant) -> Any:
    f, real, run = device_functions(variant), np.dtype(variant.lane).type, run_length(variant)
    down, across = shape = results_per_thread(variant)
    height, width, zero = down * SIDE, across * SIDE, real(0)
    # The padding keeps 16-byte alignment, and spreads the transposing stores over the banks.
    x_shape, y_shape = (STAGED, height + 4), (STAGED, width + 4)
    summing, needs_repair = variant.formula != CHEBYSHEV, f.needs_repair
    omit, split, words, unsigned = variant.omit, variant.split, 1 + variant.split, np.uint64

    @inline
    def stage(tile: Any, rows: Any, first: int, count: int, start: int, thread: int) -> None:
        """Transpose a block into shared memory. The last row and word stand in for any beyond."""
        for cell in range(thread, count * STAGED, THREADS):
            r, k = unsigned(cell) // unsigned(STAGED), unsigned(cell) % unsigned(STAGED)
            row = min(unsigned(first) + r, unsigned(rows.shape[0] - 1))
            tile[k, r] = rows[row, min(unsigned(start) + k, unsigned(rows.shape[1] - 1))]

    @inline
    def put(out: Any, i: int, j: int, n: int, layout: int, value: float) -> None:
        if layout == CONDENSED:
            out[unsigned(condensed_position(i, j, n))] = value
        else:
            out[unsigned(i * n + j)] = value
            if layout == UPPER:
                out[unsigned(j * n + i)] = value

    @inline
    def fill(cells: Any) -> None:
        for r in range(down):
            for s in range(across):
                cells[r, s] = zero

    @inline
    def end_run(totals: Any, parts: Any, first: bool) -> None:
        for r in range(down):
            for s in range(across):
                totals[r, s], parts[r, s] = f.add_run(zero if first else totals[r, s], parts[r, s])

    @inline
    def add_totals(totals: Any, parts: Any) -> None:
        for r in range(down):
            for s in range(across):
                parts[r, s] += totals[r, s]

    @cuda.jit
    def matrix(
        x: Any, y: Any, factors: Any, survey: Any, whole: int, out: Any, layout: int
    ) -> None:
        xs = cuda.shared.array(x_shape, real)  # the simulator tells these apart by their line
        ys = cuda.shared.array(y_shape, real)
        sums, presence = cuda.local.array(shape, real), cuda.local.array(shape, real)
        totals, total_presence = cuda.local.array(shape, real), cuda.local.array(shape, real)
        c = f.constants(survey[0], survey[1], survey[2], survey[3], survey[4])
        m, n, d = x.shape[0], y.shape[0], x.shape[1] // words
        thread, tiles_across = cuda.threadIdx.x, (n + width - 1) // width
        top, left = thread // SIDE * down, thread % SIDE

        for tile in range(
            cuda.blockIdx.x, (m + height - 1) // height * tiles_across, cuda.gridDim.x
        ):
            row, column = tile // tiles_across * height, tile % tiles_across * width
            if layout != FULL and column + width <= row:
                continue
            fill(sums)
            fill(presence)
            for start in range(0, d, STAGED // words):
                if summing and start > 0 and start % run == 0:
                    end_run(totals, sums, start == run)
                    if omit:
                        end_run(total_presence, presence, start == run)
                cuda.syncthreads()
                stage(xs, x, row, height, start * words, thread)
                stage(ys, y, column, width, start * words, thread)
                cuda.syncthreads()
                for k in range(min(STAGED // words, d - start)):
                    factor, word = f.column_at(factors, unsigned(start + k)), unsigned(k * words)
                    for r in range(down):
                        for s in range(across):
                            u, v = unsigned(top + r), unsigned(left + s * SIDE)
                            a, b = xs[word, u], ys[word, v]
                            if split:
                                low = word + unsigned(1)
                                a, b = a - b, ys[low, v] - xs[low, u]
                            gap = f.rescale(f.gap(a, b), factor)
                            sums[r, s] = f.add_term(sums[r, s], gap, factor, whole, c)
                            if omit:
                                presence[r, s] = f.add_presence(presence[r, s], a, b, factor)
            if summing and d > run:
                add_totals(totals, sums)
                if omit:
                    add_totals(total_presence, presence)

            # Repairs wait for a loop of their own: this one must unroll, or the sums leave the
            # registers.
            in_doubt = unsigned(0)
            for r in range(down):
                for s in range(across):
                    i, j = row + top + r, column + left + s * SIDE
                    value, doubtful = f.first_tier(sums[r, s], presence[r, s], c)
                    if i < m and j < n and (layout == FULL or i < j):
                        put(out, i, j, n, layout, value)
                        if needs_repair and doubtful:
                            in_doubt |= unsigned(1) << unsigned(r * across + s)
            place = 0
            while in_doubt:
                if in_doubt & unsigned(1):
                    i, j = row + top + place // across, column + left + place % across * SIDE
                    put(out, i, j, n, layout, f.distance(x[i], y[j], d, factors, whole, c))
                in_doubt >>= unsigned(1)
                place += 1

    return matrix


@functools.cache
def paired(variant: Variant) -> Any:
    f, words = device_functions(variant), 1 + variant.split

    @cuda.jit
    def paired(x: Any, y: Any, factors: Any, survey: Any, whole: int, out: Any) -> None:
        c = f.constants(survey[0], survey[1], survey[2], survey[3], survey[4])
        for i in range(cuda.grid(1), x.shape[0], cuda.gridsize(1)):
            out[i] = f.distance(x[i], y[i], x.shape[1] // words, factors, whole, c)

    return paired


@functools.cache
def clean(split: bool) -> Any:
    low_bits, high_shift = np.uint32(0xFFFFFFFF), np.uint8(32)

    @cuda.jit
    def clean(rows: Any, columns: Any, out: Any) -> None:
        """What `Rows.read` does, for rows that are on the device."""
        d = columns.shape[0]
        for cell in range(cuda.grid(1), rows.shape[0] * d, cuda.gridsize(1)):
            i, k = cell // d, cell % d
            value = rows[i, columns[k]]
            if split:
                out[i, 2 * k], out[i, 2 * k + 1] = (value >> high_shift) * 2.0**32, value & low_bits
            else:
                out[i, k] = value

    return clean
