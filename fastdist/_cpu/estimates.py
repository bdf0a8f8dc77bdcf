"""Distances to within rounding, for so few rows of x that transposing y would cost the most.

Here alone the lanes run over columns. The terms are the tile's but their order is not, so the last
bits can differ, and only a `screen` may use them.
"""

from collections.abc import Callable, Iterator
from functools import partial

from .._variant import CHEBYSHEV
from . import ops, target
from .flow import Variable, either, loop, merged, stack_array, when, while_
from .panels import PREFETCH_BYTES, Broadcast, Matrix, Panel, Strip
from .simd import Pointer, Vec, constant, lanes_below, lanes_of, minimum
from .sweeps import Sink
from .tile import Tile
from .transpose import folded

# From this many registers to a row, one query is quicker reading row after row.
LONG_ROW = 6
ALIGNED_CELLS = 8192


def ulps_of_error(tile: Tile) -> Vec:
    """The most by which an estimate's key can differ from the distance's."""
    # Each addition in a lane can cost a rounding. All else is within the bound on a distance.
    return 2 * (tile.d // lanes_of(tile.dtype) + 1024)


def estimated_pairs(
    tile: Tile, x: Matrix, y: Matrix, sink: Sink, start: Vec, go_on: Callable[[Vec, Vec], Vec]
) -> Vec:
    """Give `sink` the panels from row `start` on, while `go_on(i, j)` for every i.

    Return the number of the first row not given.
    """
    x, panel = _aligned(x), Panel(tile.dtype, 1, tile.longest_run)
    j, going = Variable(start), Variable(constant(True, bool))
    second = Variable(constant(0, tile.dtype, panel.lanes))
    for _ in while_(lambda: going.value & (j.value < y.rows)):
        panel.aim(rows := Strip(y, j.value, y.rows))
        for i in loop(0, x.rows):
            (total,) = merged(_sums(tile, x, i, rows, second))
            estimates = tile.finish([total], Broadcast(x, i, 1), panel)
            sink(i, j.value, estimates.astype(tile.variant.result))
            going.value &= go_on(i, j.value)
        j.value += panel.width
    return minimum(j.value, y.rows)


def _sums(tile: Tile, x: Matrix, i: Vec, rows: Strip, second: Variable) -> Iterator[list[Vec]]:
    """The branches that give query i's sums. Two queries go together, and share each load of y."""
    lanes = lanes_of(tile.dtype)
    long = (x.rows == 1) & (tile.d >= LONG_ROW * lanes)
    for row_by_row in either(long | (rows.first + lanes > rows.stop)):
        if row_by_row:
            yield [_row_by_row(tile, x.row(i), rows)]
            continue
        for odd in either((i & 1) == 1):
            if odd:
                yield [second.value]
                continue
            for alone in either(i + 1 == x.rows):
                first, *others = _side_by_side(tile, [x.row(i + r) for r in range(2 - alone)], rows)
                for other in others:
                    second.value = other
                yield [first]


def _row_by_row(tile: Tile, query: Pointer, rows: Strip) -> Vec:
    lanes = lanes_of(tile.dtype)
    square, count = stack_array(lanes * lanes, tile.dtype), minimum(rows.stop - rows.first, lanes)
    for r in loop(0, count):  # `rows.number` would cost a fifth of the speed
        row = rows.matrix.row(rows.first) + tile.d * r
        [[total]] = _lane_sums(
            tile, [query], [row], row + PREFETCH_BYTES // tile.dtype.itemsize, unrolled=4
        )
        (square + r * lanes).store(total)
    for r in loop(count, lanes):
        (square + r * lanes).store(square.load(lanes))
    return _folded(tile, list(square.load(lanes, lanes)))


def _side_by_side(tile: Tile, queries: list[Pointer], rows: Strip) -> list[Vec]:
    d, lanes = tile.d, lanes_of(tile.dtype)
    abreast = min(lanes, target.REGISTERS // 2 // len(queries))
    squares: list[list[Vec]] = [[] for _ in queries]
    for first in range(0, lanes, abreast):
        some = [rows.matrix.row(rows.first) + d * (first + r) for r in range(abreast)]
        sums = _lane_sums(tile, queries, some, rows.upcoming(lanes) + d * first)
        for square, part in zip(squares, sums, strict=True):
            square += part
    return [_folded(tile, square) for square in squares]


def _lane_sums(
    tile: Tile, queries: list[Pointer], rows: list[Pointer], upcoming: Pointer, unrolled: int = 1
) -> list[list[Vec]]:
    """For each query and each row, a register whose lanes add up to their sum."""
    f, lanes = tile.f, lanes_of(tile.dtype)
    sums = [[Variable(constant(0, tile.dtype, lanes)) for _ in rows] for _ in queries]
    for k, load in _registers(tile.d, lanes, unrolled):
        cells, column = [load(query + k) for query in queries], tile.column(k, load)
        for r, row in enumerate(rows):
            (upcoming + (k * len(rows) + r * lanes)).prefetch()
            b = load(row + k)
            for a, totals in zip(cells, sums, strict=True):
                t = f.rescale(f.gap(a, b), column)
                totals[r].value = f.add_term(totals[r].value, t, column, 0, tile.c)
    return [[total.value for total in totals] for totals in sums]


def _folded(tile: Tile, square: list[Vec]) -> Vec:
    return folded(
        square, ops.larger_magnitude if tile.variant.formula == CHEBYSHEV else Vec.__add__
    )


def _registers(d: Vec, lanes: int, unrolled: int) -> Iterator[tuple[Vec, Callable[[Pointer], Vec]]]:
    """Where each register of a row starts, and how to load it without going past the end."""
    rest = d & -(lanes * unrolled)
    for k in loop(0, rest, lanes * unrolled):
        for r in range(unrolled):
            yield k + r * lanes, partial(Pointer.load, lanes=lanes)
    for k in loop(rest, d, lanes):
        yield k, partial(Pointer.load_where, mask=lanes_below(d - k, lanes))


def _aligned(x: Matrix) -> Matrix:
    """A copy, if it is small: a load across two cache lines counts double."""
    copy, size = stack_array(ALIGNED_CELLS, x.data.dtype), x.rows * x.columns
    with when(fits := size <= ALIGNED_CELLS):
        copy.copy_from(x.data, size)
    return Matrix(copy.where(fits, x.data), x.rows, x.columns)
