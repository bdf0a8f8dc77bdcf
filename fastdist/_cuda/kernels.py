"""The kernels that compute distances. A block of threads does one tile of the result."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import cuda, types

from .._formulas import Constants, run_length
from .._triangle import position
from .._variant import CHEBYSHEV, CONDENSED, FULL, GENERAL, HALF, WHOLE, Variant
from .ops import SIMULATED, inline
from .pair import Sets, device_functions

# A block is SIDE x SIDE threads. The simulator spends a Python thread on each.
SIDE = 2 if SIMULATED else 16
THREADS = SIDE * SIDE
STAGED = 16  # words of each row in shared memory at a time; it divides every run
LOAD_BYTES = 16  # the most that one instruction reads from shared memory
PAIRS = THREADS // 2  # for a block of `paired`: more would not fit in shared memory

condensed_position = inline(position)


class Shape(NamedTuple):
    """The rows of x and of y that a thread takes. They lie SIDE apart, so that stores coalesce."""

    down: int
    across: int


class Build(NamedTuple):
    """What a kernel is compiled for."""

    variant: Variant
    whole: int  # the whole part of a small p
    many_runs: bool  # their totals cost as much memory traffic as the result


def build_for(variant: Variant, p: float, d: int) -> Build:
    whole = int(p) if variant.formula in (WHOLE, HALF) else 0
    return Build(variant, whole, variant.formula != CHEBYSHEV and d > run_length(variant))


def shape_for(variant: Variant) -> Shape:
    """The largest that leaves registers for two blocks to a multiprocessor."""
    if variant.formula in (HALF, GENERAL) or variant.omit or variant.split:
        return Shape(4, 4)
    return Shape(8, 8) if variant.lane == "float32" else Shape(8, 4)


def _compiled(kernel: Any, variant: Variant, *more: Any) -> Any:
    """For one signature, of pointers and scalars: Numba takes long to pass an array."""
    if SIMULATED:
        return cuda.jit(kernel)
    real = getattr(types, variant.lane)
    cells, out = types.CPointer(real), types.CPointer(getattr(types, variant.result))
    sets = types.NamedTuple([cells] * 3 + [types.int64] * 3, Sets)
    constants = types.NamedUniTuple(real, len(Constants._fields), Constants)
    return cuda.jit(types.void(sets, constants, out, *more), launch_bounds=(THREADS, 2))(kernel)


@inline
def _thread() -> tuple[int, int]:
    """Its row and column in the block. The mask tells the compiler how small they are."""
    thread = cuda.threadIdx.x & (THREADS - 1)
    return thread // SIDE, thread % SIDE


def _staging(variant: Variant, count: int) -> tuple[Any, ...]:
    """For `count * SIDE` rows: their shape in shared memory, `slot`, `fetch` and `stage`."""
    real, words = np.dtype(variant.lane).type, 1 + variant.split
    zero, padding = real(0), LOAD_BYTES // real().itemsize  # spreads the stores over the banks
    group = min(count, padding)

    @inline
    def slot(lane: int, r: int) -> int:
        """Of row `lane + r * SIDE`. A thread's rows are side by side, for wide loads."""
        return (r // group * SIDE + lane) * group + r % group

    @inline
    def fetch(held: Any, rows: Any, first: int, stop: int, d: int, start: int) -> None:
        top, left = _thread()
        remaining = min(stop - first, count * SIDE) - top
        for part in range(STAGED // SIDE):
            word = start * words + part * SIDE + left
            for r in range(count):
                inside = (r * SIDE < remaining) & (word < d * words)
                at = (first + top) * d * words + word + r * (SIDE * words * d)
                held[part, r] = rows[at] if inside else zero

    @inline
    def stage(tile: Any, held: Any) -> None:
        top, left = _thread()
        for part in range(STAGED // SIDE):
            for r in range(count):
                tile[part * SIDE + left, slot(top, r)] = held[part, r]

    return (STAGED, count * SIDE + padding), slot, fetch, stage


def _summation(f: Any, build: Build, staged: Shape, shape: Shape) -> Any:
    """The loop over the columns, for a block that reads `staged` rows for each thread."""
    variant, whole, many_runs = build
    real, run, (down, across) = np.dtype(variant.lane).type, run_length(variant), shape
    x_tile, x_slot, fetch_x, stage_x = _staging(variant, staged.down)
    y_tile, y_slot, fetch_y, stage_y = _staging(variant, staged.across)
    x_share, y_share = ((STAGED // SIDE, count) for count in staged)
    cells, zero = (down, across), real(0)
    omit, split, words = variant.omit, variant.split, 1 + variant.split
    step = STAGED // words

    @inline
    def end_run(totals: Any, parts: Any) -> None:
        for r in range(down):
            for s in range(across):
                totals[r, s], parts[r, s] = f.add_run(totals[r, s], parts[r, s])

    @inline
    def add_totals(totals: Any, parts: Any) -> None:
        for r in range(down):
            for s in range(across):
                parts[r, s] += totals[r, s]

    @inline
    def sum_tile(
        sets: Sets, c: Constants, corner: Any, lanes: Any, depth: int, sums: Any, presence: Any
    ) -> None:
        """A thread's first pair is `lanes` and `depth * SIDE` past the tile's corner."""
        xs = cuda.shared.array(x_tile, real)  # the simulator tells these apart by their line
        ys = cuda.shared.array(y_tile, real)
        next_x, next_y = cuda.local.array(x_share, real), cuda.local.array(y_share, real)
        totals, total_presence = cuda.local.array(cells, real), cuda.local.array(cells, real)
        for r in range(down):
            for s in range(across):
                sums[r, s] = presence[r, s] = totals[r, s] = total_presence[r, s] = zero
        d = sets.d
        fetch_x(next_x, sets.x, corner[0], sets.m, d, 0)
        fetch_y(next_y, sets.y, corner[1], sets.n, d, 0)
        start = 0
        while start < d:
            if many_runs and start > 0 and start % run == 0:
                end_run(totals, sums)
                if omit:
                    end_run(total_presence, presence)
            cuda.syncthreads()
            stage_x(xs, next_x)
            stage_y(ys, next_y)
            cuda.syncthreads()
            if start + step < d:  # these arrive while the arithmetic goes on
                fetch_x(next_x, sets.x, corner[0], sets.m, d, start + step)
                fetch_y(next_y, sets.y, corner[1], sets.n, d, start + step)
            for k in range(np.int32(min(step, d - start))):
                factor, word = f.column_at(sets, start + k), np.uint32(k * words)
                for r in range(down):
                    for s in range(across):
                        u, v = x_slot(lanes[0], depth + r), y_slot(lanes[1], depth + s)
                        a, b = xs[word, u], ys[word, v]
                        if split:
                            a, b = a - b, ys[word + 1, v] - xs[word + 1, u]
                        gap = f.rescale(f.gap(a, b), factor)
                        sums[r, s] = f.add_term(sums[r, s], gap, factor, whole, c)
                        if omit:
                            presence[r, s] = f.add_presence(presence[r, s], a, b, factor)
            start += step
        if many_runs:
            add_totals(totals, sums)
            if omit:
                add_totals(total_presence, presence)

    return sum_tile


@functools.cache
def matrix(build: Build, shape: Shape) -> Any:
    f, real = device_functions(build.variant, build.whole), np.dtype(build.variant.lane).type
    sum_tile, needs_repair = _summation(f, build, shape, shape), f.needs_repair
    down, across = cells = tuple(shape)
    height, width, bit = down * SIDE, across * SIDE, np.uint64(1)

    @inline
    def row_offset(i: int, n: int, layout: int) -> int:
        return condensed_position(i, 0, n) if layout == CONDENSED else i * n

    def matrix(sets: Sets, c: Constants, out: Any, layout: int) -> None:
        """Of a triangular layout, only the entries above the diagonal are written."""
        m, n, (top, left) = sets.m, sets.n, _thread()
        tile, tiles_across = np.uint32(cuda.blockIdx.x), np.uint32((n + width - 1) // width)
        row, column = np.int64(tile // tiles_across) * height, np.int64(tile % tiles_across) * width
        if row >= m or (layout != FULL and column + width <= row):
            return
        sums, presence = cuda.local.array(cells, real), cuda.local.array(cells, real)
        sum_tile(sets, c, (row, column), (top, left), 0, sums, presence)

        # Repairs wait for a loop of their own: this one must unroll, or the sums leave the
        # registers.
        in_doubt, row, column = np.uint64(0), row + top, column + left
        stop = np.int32(min(n - column, width))
        for r in range(down):
            i = row + r * SIDE
            first = 0 if layout == FULL else min(max(i + 1 - column, 0), width)
            first, at = np.int32(first if i < m else width), row_offset(i, n, layout) + column
            for s in range(across):
                value, doubtful = f.first_tier(sums[r, s], presence[r, s], c)
                wanted = (first <= s * SIDE) & (s * SIDE < stop)
                if wanted:
                    out[at + s * SIDE] = f.plain(value)
                if needs_repair and wanted & doubtful:
                    in_doubt |= bit << np.uint64(r * across + s)
        place = 0
        while in_doubt:
            if in_doubt & bit:
                i, j = row + place // across * SIDE, column + place % across * SIDE
                out[row_offset(i, n, layout) + j] = f.repair(sets, i, j, c)
            in_doubt >>= bit
            place += 1

    return _compiled(matrix, build.variant, types.int32)


@functools.cache
def paired(build: Build) -> Any:
    f, real = device_functions(build.variant, build.whole), np.dtype(build.variant.lane).type
    count, needs_repair = PAIRS // SIDE, f.needs_repair
    sum_tile = _summation(f, build, Shape(count, count), Shape(1, 1))

    def paired(sets: Sets, c: Constants, out: Any) -> None:
        (top, left), first = _thread(), np.int64(cuda.blockIdx.x) * PAIRS
        sums, presence = cuda.local.array((1, 1), real), cuda.local.array((1, 1), real)
        sum_tile(sets, c, (first, first), (left, left), top % count, sums, presence)
        i = first + top * SIDE + left
        if top < count and i < sets.m:
            value, doubtful = f.first_tier(sums[0, 0], presence[0, 0], c)
            out[i] = f.repair(sets, i, i, c) if needs_repair and doubtful else f.plain(value)

    return _compiled(paired, build.variant)
