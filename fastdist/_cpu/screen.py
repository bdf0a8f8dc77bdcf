"""A search for so few queries that transposing every row would cost more than their sums.

Here alone the lanes run over columns. That sums the tile's terms in another order, so the result
is only an estimate. But it is off by no more than rounding, and rules out nearly every row as fast
as rows can be read. The tile measures the rest.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from .._variant import CHEBYSHEV, EUCLIDEAN, MANHATTAN, SQUARED, Variant
from . import ops
from .flow import Variable, either, loop, merged, set_bits, stack_array, when, while_
from .panels import Broadcast, Matrix, Panel, Stream, Strip
from .selection import Selection, keys_of
from .simd import INDEX, Operand, Pointer, Vec, constant, lanes_below, lanes_of, maximum
from .tile import Tile
from .transpose import folded

# Rows that pass are measured when there are this many: sooner leaves lanes empty, and later leaves
# the bound stale.
BATCH = 32
# It stops paying where more than one row in this many gets through.
ONE_IN = 5
# From this many registers to a row, one query reads row after row, which the hardware foresees.
LONG_ROW = 6
ALIGNED_CELLS = 2048


def is_worth_screening(variant: Variant, m: int, n: int, d: int, kept: int) -> bool:
    """For m queries that each keep about `kept` of n rows."""
    if m > 4 or n < 256 + 48 * m * kept or variant.omit or variant.split:
        return False
    lane, cheap = np.dtype(variant.lane), (MANHATTAN, EUCLIDEAN, SQUARED, CHEBYSHEV)
    # Short rows leave lanes empty, and more queries share the cost of transposing them.
    long_enough = d / lanes_of(lane) > (0.5 if m <= 2 else 3)
    return lane.kind == "f" and variant.formula in cheap and long_enough


def screened(variant: Variant) -> Variant:
    return variant._replace(streamed=True, screened=True)


def screened_pairs(tile: Tile, x: Matrix, sink: Selection, kept: Operand) -> Vec:
    """Give `sink` every row of x against those of y that any may find within its bound.

    Return the number of rows of y dealt with: not all, if too many pass.
    """
    x, y, lanes = _aligned(x), sink.y, lanes_of(tile.dtype)
    passed = stack_array(BATCH + lanes, INDEX)
    j, count = (Variable(constant(0)) for _ in range(2))
    # Early on the kth is still far, and much gets through.
    excess = Variable(0 - (4 * x.rows * kept + 2 * BATCH))

    def let_through(row: Vec) -> None:
        passed[count.value] = row
        count.value += 1

    for _ in while_(lambda: (j.value < y.rows) & (ONE_IN * excess.value <= j.value)):
        count.value = 0
        for _ in while_(lambda: (count.value < BATCH) & (j.value + lanes <= y.rows)):
            rows, bits = Strip(y, j.value, y.rows), Variable(constant(0))
            for i in loop(0, x.rows):
                bits.value |= _may_be_within(tile, x, i, rows, sink.bound(i)).bits()
            with when(bits.value != 0, likely=False):
                for lane in set_bits(bits.value):
                    let_through(j.value + lane)
            j.value += lanes
        with when(count.value < BATCH):  # too few are left to fill a register
            for row in loop(j.value, y.rows):
                let_through(row)
            j.value = y.rows
        _measure(tile, x, passed, count.value, sink)
        excess.value += count.value
    return j.value


def _aligned(x: Matrix) -> Matrix:
    """A copy, if it is small: a load across two cache lines counts double."""
    copy, size = stack_array(ALIGNED_CELLS, x.data.dtype), x.rows * x.columns
    with when(fits := size <= ALIGNED_CELLS):
        copy.copy_from(x.data, size)
    return Matrix(copy.where(fits, x.data), x.rows, x.columns)


def _measure(tile: Tile, x: Matrix, listed: Pointer, count: Vec, sink: Selection) -> None:
    panel = Panel(tile.dtype, 1, tile.longest_run)
    for first in loop(0, count, panel.width):
        panel.aim(rows := Strip(sink.y, first, count, listed))
        for i in loop(0, x.rows):
            query = Broadcast(x, i, 1)
            distances = tile.finish(tile.sums(query, Stream(rows)), query, panel)
            sink.offer(i, rows, distances.astype(tile.variant.result))


def _may_be_within(tile: Tile, x: Matrix, i: Vec, rows: Strip, bound: Vec) -> Vec:
    lanes = lanes_of(tile.dtype)
    (total,) = merged(
        [_unordered_sums(tile, x.row(i), rows, 1 if long else lanes)]
        for long in either((x.rows == 1) & (tile.d >= LONG_ROW * lanes))
    )
    estimate, doubtful = tile.f.first_tier(total, total, tile.c)
    # Each addition in a lane can cost a rounding. All else, and the tile's sum, cost under 256.
    roundings = (tile.d // lanes + 256).astype(tile.dtype)
    least = estimate * maximum(1 - roundings * np.finfo(tile.dtype).eps, 0)
    keys = keys_of(least.astype(tile.variant.result))
    return doubtful | (keys <= bound.astype(keys.dtype))


def _unordered_sums(tile: Tile, query: Pointer, rows: Strip, abreast: int) -> Vec:
    """The sums for a register of rows, of which `abreast` are read side by side."""
    f, d, lanes = tile.f, tile.d, lanes_of(tile.dtype)
    square = stack_array(lanes * lanes, tile.dtype)
    for first in [constant(0)] if abreast == lanes else loop(0, lanes, abreast):
        sums = [Variable(constant(0, tile.dtype, lanes)) for _ in range(abreast)]
        top, upcoming = rows.matrix.row(rows.first + first), rows.upcoming(lanes)
        for k, load in _registers(d, lanes, unrolled=1 if abreast > 1 else 4):
            cells, column = load(query + k), tile.column(k, load)
            for r, total in enumerate(sums):
                if abreast > 1:
                    (upcoming + (k + r) * lanes).prefetch(level=2)
                t = f.rescale(f.gap(cells, load(top + (d * r + k))), column)
                total.value = f.add_term(total.value, t, column, 0, tile.c)
        for r, total in enumerate(sums):
            (square + (first + r) * lanes).store(total.value)
    combine = ops.larger_magnitude if tile.variant.formula == CHEBYSHEV else Vec.__add__
    return folded(list(square.load(lanes, lanes)), combine)


def _registers(d: Vec, lanes: int, unrolled: int) -> Iterator[tuple[Vec, Callable[[Pointer], Vec]]]:
    """Where each register of a row starts, and how to load it without going past the end."""
    rest = d & -(lanes * unrolled)
    for k in loop(0, rest, lanes * unrolled):
        for r in range(unrolled):
            yield k + r * lanes, partial(Pointer.load, lanes=lanes)
    for k in loop(rest, d, lanes):
        yield k, partial(Pointer.load_where, mask=lanes_below(d - k, lanes))
