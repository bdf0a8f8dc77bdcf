"""How the rows of a set reach the registers.

Lanes run over pairs, not over columns: a register holds one column of several rows. So two
columns are as efficient as a thousand, and every pair is summed in the same order.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .flow import loop, outlined, stack_array, when
from .simd import Operand, Pointer, Vec, grid, lanes_of, maximum, minimum
from .transpose import Block, blocks, group_of

# Of a word of the current column, and of some of the tile's rows.
CellReader: TypeAlias = Callable[[int, slice], Vec]
# Rows in order are prefetched at least this far ahead.
PREFETCH_BYTES = 8 << 10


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

    def open(self, start: Vec, stop: Vec) -> Callable[[Vec], CellReader]:
        return lambda k: partial(self._read, k)

    def take(self, block: Block) -> Callable[[int], CellReader]:
        return lambda c: partial(self._read, block.first + c)

    def _read(self, k: Vec, word: int, rows: slice) -> Vec:
        return grid([[row[k + word]] for row in self.rows[rows]])


class Strip(NamedTuple):
    """The rows from `first` on and before `stop`, or those that are `listed` there."""

    matrix: Matrix
    first: Vec
    stop: Vec
    listed: Pointer | None = None

    def number(self, lane: Operand) -> Vec:
        position = minimum(self.first + lane, self.stop - 1)
        return position if self.listed is None else self.listed[position]

    def upcoming(self, width: int) -> Pointer:
        """Where to prefetch the rows that follow `width` of these, if they come in order.

        The hardware cannot foresee many rows read side by side, but keeps up with a prefetch that
        goes straight through them.
        """
        least = PREFETCH_BYTES // self.matrix.data.dtype.itemsize
        return self.matrix.row(self.number(0)) + maximum(self.matrix.columns * width, least)


class Panel:
    """A row for each lane, transposed so that a column is a few plain loads."""

    def __init__(self, dtype: np.dtype, registers: int, longest_run: int) -> None:
        self.lanes, self.width = lanes_of(dtype), registers * lanes_of(dtype)
        self.shape = 1, registers
        self._run = stack_array(longest_run * self.width, dtype)

    def aim(self, strip: Strip, copy: tuple[Pointer, Vec] | None = None) -> None:
        """`copy` is where these rows may be packed already, and whether they are."""
        self._strip, self._copy = strip, copy

    def pack(self, packed: Pointer, start: Vec, stop: Vec) -> None:
        matrix, first, end, listed = self._strip
        rows = (first, end) if listed is None else (first, end, listed)
        _pack(packed, start, stop, matrix.data, matrix.columns, *rows, width=self.width)

    def open(self, start: Vec, stop: Vec) -> Callable[[Vec], CellReader]:
        """Make a run of columns ready to be read."""
        run = self._run
        if self._copy is None:
            self.pack(run, start, stop)
        else:
            packed, available = self._copy
            with when(~available, likely=False):
                self.pack(run, start, stop)
            run = (packed + start * self.width).where(available, run)

        def read(k: Vec, word: int, rows: slice) -> Vec:
            return (run + (k + word - start) * self.width).load(self.lanes, self.shape[1])

        return lambda k: partial(read, k)


@outlined
def _pack(
    packed: Pointer, start: Vec, stop: Vec, data: Pointer, columns: Vec, *rows: Any, width: int
) -> None:
    """`rows` is the rest of a `Strip`."""
    strip, lanes = Strip(Matrix(data, rows[1], columns), *rows), lanes_of(data.dtype)
    upcoming = strip.upcoming(width) + start * width
    for first in loop(0, width, lanes):
        sources = [strip.matrix.row(strip.number(first + r)) for r in range(lanes)]
        for block in blocks(start, stop, data.dtype):
            registers = block.columns(sources)
            for c in block.offsets():
                k = block.first + c - start
                (upcoming + (first * (stop - start) + k * lanes)).prefetch()
                (packed + (k * width + first)).store(registers[c])


class Stream:
    """A register of rows that is read once, and so goes straight to the sums, unpacked.

    Rows in order must fill the register.
    """

    shape = 1, 1

    def __init__(self, strip: Strip) -> None:
        matrix, self.dtype = strip.matrix, strip.matrix.data.dtype
        self.lanes = lanes = lanes_of(self.dtype)
        if strip.listed is None:
            self._rows = [matrix.row(strip.first) + matrix.columns * r for r in range(lanes)]
            self._upcoming, self._listed_next = strip.upcoming(lanes), []
        else:
            rows = [matrix.row(strip.number(r)) for r in range(2 * lanes)]
            self._rows, self._listed_next = rows[:lanes], rows[lanes:]

    def open(self, start: Vec, stop: Vec) -> Callable[[Vec], CellReader]:
        """For column `start` alone: `each_column` takes runs block by block."""
        column = self.take(Block(start, group_of(self.dtype), stop - start))(0)
        return lambda k: column

    def take(self, block: Block) -> Callable[[int], CellReader]:
        registers = block.columns(self._rows)
        for row in self._listed_next:
            (row + block.first).prefetch()

        def column(c: int) -> CellReader:
            if not self._listed_next:
                (self._upcoming + (block.first + c) * self.lanes).prefetch()
            return lambda word, rows: registers[c + word]

        return column


Side: TypeAlias = Broadcast | Panel | Stream


def each_column(
    x: Side, y: Side, start: Vec, stop: Vec, words: int = 1
) -> Iterator[tuple[Vec, CellReader, CellReader]]:
    """The index of each column of `words` words from `start` to `stop`, and its cells."""
    if isinstance(y, Stream) and not isinstance(x, Panel):
        for block in blocks(start * words, stop * words, y.dtype):
            x_at, y_at = x.take(block), y.take(block)
            for c in block.offsets(words):
                yield (block.first + c) // words, x_at(c), y_at(c)
        return
    x_from, y_from = (side.open(start * words, stop * words) for side in (x, y))
    for k in loop(start, stop):
        yield k, x_from(k * words), y_from(k * words)
