"""Rounding rows to the small integers that `codes` works on."""

from collections.abc import Iterator

import numpy as np

from . import ops, target
from .codes import LARGEST_CODE
from .flow import Variable, either, loop, when
from .panels import PREFETCH_BYTES, Matrix
from .simd import (
    INDEX,
    Pointer,
    Vec,
    constant,
    lanes_below,
    lanes_of,
    maximum,
    minimum,
    select,
    shuffle,
)

# The squared diameter of this ball, with what rounding adds, just fits an int32.
LARGEST_RADIUS = 23_000


class Encoder:
    """Rounds `(row - grid[0]) * grid[1]`, after pulling it into the range that the codes hold.

    That range is convex, so that pulling two rows in can only bring them closer. Whole registers
    are read from `grid` and written to `codes`: the first is padded with zeros, and the second has
    spare rows. `grid[2]` marks the codes that share a multiplication with the word before.
    """

    def __init__(self, rows: Matrix, grid: Matrix, codes: Matrix) -> None:
        self.rows, self.grid, self.codes, self.real = rows, grid, codes, grid.data.dtype
        self.lanes = lanes_of(self.real)

    def into_box(self, i: Vec, own_term: bool) -> None:
        row, last = self.codes.row(i), self.codes.columns - 1
        row[last - int(own_term)] = constant(0x8080808080808080, np.uint64).view(np.int64)
        moved = Variable(constant(0, self.real, self.lanes))
        for k, values in self._registers(i):
            clipped = minimum(maximum(values, -128), 127)
            code = ops.rint(clipped)
            moved.value += abs(code - clipped)
            (Pointer(row.address, np.uint8) + k).store((code.astype(np.int32) + 128).astype("u1"))
        if own_term:
            row[last] = (self.rows.columns.astype(self.real) / 2 - moved.value.sum()).astype(INDEX)

    def into_ball(self, i: Vec, radius: Vec) -> None:
        squared_norm, radius = self._store_words(i), radius.astype(self.real)
        with when(~(squared_norm <= radius * radius), likely=False):
            finite = squared_norm < np.inf
            self._store_words(i, select(finite, radius / ops.sqrt(squared_norm), 0))
            with when(~finite):  # it is nobody's neighbour, and is put far from the whole ball
                self.codes.row(i)[self.codes.columns - 1] = 3 * LARGEST_RADIUS**2

    def _store_words(self, i: Vec, shrink: Vec | None = None) -> Vec:
        """Return the row's squared norm. Unless that is in range, the codes are arbitrary."""
        row = self.codes.row(i)
        squares = Variable(constant(0, self.real, self.lanes))
        own, previous = (Variable(constant(0, np.int32, self.lanes)) for _ in range(2))
        for k, values in self._registers(i):
            squares.value = ops.fma(values, values, squares.value)
            scaled = values if shrink is None else select(shrink > 0, values * shrink, 0)
            code = factor = ops.nearest_int32(scaled)
            if target.SPARE_ADDERS:
                code = minimum(maximum(code, -LARGEST_CODE), LARGEST_CODE)
                before = shuffle(previous.value, code, range(self.lanes - 2, 2 * self.lanes - 2))
                shares = (self.grid.row(2) + k).load(self.lanes) > 0
                factor, previous.value = select(shares, code + before + before, code), code
            (Pointer(row.address, np.int16) + k).store(code.astype(np.int16))
            own.value += code * factor
        row[self.codes.columns - 1] = own.value.sum()
        return squares.value.sum()

    def _registers(self, i: Vec) -> Iterator[tuple[Vec, Vec]]:
        d, lanes = self.rows.columns, self.lanes
        for k in loop(0, d, lanes):
            for full in either(d - k >= lanes):
                at = self.rows.row(i) + k
                (at + PREFETCH_BYTES // at.dtype.itemsize).prefetch()
                cells = at.load(lanes) if full else at.load_where(lanes_below(d - k, lanes))
                centre, gain = ((self.grid.row(r) + k).load(lanes) for r in range(2))
                yield k, (cells.astype(self.real) - centre) * gain
