"""How the rows of a set reach the registers.

Lanes run over pairs, not over columns: a register holds one column of several rows. So two
columns are as efficient as a thousand, and every pair is summed in the same order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from . import target
from .flow import either, loop, outlined, stack_array, when
from .simd import Operand, Pointer, Vec, constant, grid, lanes_below, minimum, shuffle

ColumnReader: TypeAlias = Callable[[Vec, slice], Vec]  # of a column, and of some of the tile's rows


def lanes_of(dtype: np.dtype) -> int:
    return target.REGISTER_BYTES // dtype.itemsize


@dataclass
class Matrix:
    """A C-contiguous two-dimensional array."""

    data: Pointer
    rows: Vec
    columns: Vec

    def row(self, i: Operand) -> Pointer:
        return self.data + self.columns * i


class Broadcast:
    """`height` rows from `first` on, each repeated in every lane.

    The last row stands in for any past the end, here and in panels. Zeros would do, but could
    send a pair that nobody asked for to be repaired.
    """

    def __init__(self, matrix: Matrix, first: Vec, height: int) -> None:
        self.rows = [matrix.row(minimum(first + r, matrix.rows - 1)) for r in range(height)]
        self.shape, self.lanes = (height, 1), 1

    def open(self, start: Vec, stop: Vec) -> ColumnReader:
        return lambda k, rows: grid([[row[k]] for row in self.rows[rows]])


class Panel:
    """A row for each lane, transposed so that a column is a few plain loads."""

    def __init__(self, matrix: Matrix, registers: int, longest_run: int) -> None:
        dtype = matrix.data.dtype
        self.matrix, self.lanes, self.width = matrix, lanes_of(dtype), registers * lanes_of(dtype)
        self.shape = 1, registers
        self._starts = stack_array(self.width + self.lanes, np.dtype(np.int64))
        self._run = stack_array(longest_run * self.width, dtype)
        self._packed: tuple[Pointer, Vec] | None = None

    def aim(self, first: Vec, stop: Vec, index: Pointer | None = None) -> None:
        """Take the rows from `first` on and before `stop`, or those that `index` lists there."""
        for lane in loop(0, self.width + self.lanes):  # the extra rows are prefetched
            row = minimum(first + lane, stop - 1)
            self._starts[lane] = (row if index is None else index[row]) * self.matrix.columns

    def pack(self, destination: Pointer, start: Vec, stop: Vec) -> None:
        _pack(self.matrix.data + start, self._starts, stop - start, destination, width=self.width)

    def read_from(self, packed: Pointer, available: Vec) -> None:
        """Where `available`, use a packed copy, and not the rows aimed at."""
        self._packed = packed, available

    def open(self, start: Vec, stop: Vec) -> ColumnReader:
        """Make a run of columns ready to be read."""
        run = self._run
        if self._packed is None:
            self.pack(run, start, stop)
        else:
            packed, available = self._packed
            with when(~available, likely=False):
                self.pack(run, start, stop)
            run = (packed + start * self.width).where(available, run)
        return lambda k, _: (run + (k - start) * self.width).load(self.lanes, self.shape[1])


@outlined
def _pack(source: Pointer, starts: Pointer, columns: Vec, destination: Pointer, width: int) -> None:
    lanes = lanes_of(source.dtype)
    for first in loop(0, width, lanes):
        rows = [source + starts[first + r] for r in range(lanes)]
        ahead = [source + starts[first + lanes + r] for r in range(lanes)]
        for k in loop(0, columns, lanes):
            corner = destination + k * width + first
            for row in ahead:  # too many streams at once for the hardware to foresee
                (row + k).prefetch()
            for full in either(columns - k >= lanes):
                if full:
                    block = [(row + k).load(lanes) for row in rows]
                else:
                    mask = lanes_below(columns - k, lanes)
                    block = [(row + k).load_where(mask) for row in rows]
                for c, column in enumerate(transposed(block)):
                    with when(constant(True, bool) if full else columns - k > c):
                        (corner + c * width).store(column)


def transposed(block: list[Vec]) -> list[Vec]:
    """A square block of registers, in rounds that are one cheap shuffle for each register."""
    n = len(block)
    group = min(n, 16 // block[0].dtype.itemsize)  # x86 shuffles are cheapest within 128 bits
    block = list(block)
    span = 1
    while span < n:
        if span < group:  # interleave the low and the high halves of each group
            low = [
                base + side + j + lane
                for base in range(0, n, group)
                for j in range(0, group // 2, span)
                for side in (0, n)
                for lane in range(span)
            ]
            high = [lane + group // 2 for lane in low]
        else:  # deal out the even and the odd groups
            low = [base + lane for base in range(0, 2 * n, 2 * group) for lane in range(group)]
            high = [lane + group for lane in low]
        for i in range(n):
            if not i & span:
                a, b = block[i], block[i + span]
                block[i], block[i + span] = shuffle(a, b, low), shuffle(a, b, high)
        span *= 2
    # Interleaving twice leaves the middle two registers of every four swapped.
    return [block[i ^ 3 if group == 4 and i % 4 in (1, 2) else i] for i in range(n)]
