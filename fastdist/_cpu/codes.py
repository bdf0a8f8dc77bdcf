"""The micro-kernel for rows of small integers, several to a lane, in exact integer arithmetic.

It serves 8-bit input, and the filter that spares a neighbour search most of its float work.

    p = 1   a lane is an int64 of eight unsigned bytes
    p = 2   a lane is an int32 of two int16; a row's last word is its squared norm
"""

from collections.abc import Iterator

import numpy as np

from .._threads import spans
from .._variant import EUCLIDEAN, MANHATTAN, Variant
from . import ops, target
from .flow import Variable, either, loop, when
from .panels import Matrix, lanes_of
from .shapes import Shape
from .simd import (
    Pointer,
    Vec,
    apply,
    call,
    constant,
    lanes_below,
    llvm_type,
    math,
    maximum,
    minimum,
    select,
    shuffle,
    spread,
)
from .tile import Side, filled

# The squared diameter of this ball, with what rounding adds, just fits an int32.
LARGEST_RADIUS = 23_000
_PREFETCH_CELLS = 1024


class CodeTile:
    """The counterpart of `Tile`. The caller sees to it that no distance exceeds a lane."""

    sum_count, longest_run = 1, 128

    def __init__(self, variant: Variant, shape: Shape, words: Vec) -> None:
        self.variant, self.shape, self.dtype = variant, shape, np.dtype(variant.lane)
        self.manhattan = variant.formula == MANHATTAN
        self.d = words if self.manhattan else words - 1

    def sums(self, x: Side, y: Side) -> list[Vec]:
        total = Variable(filled(0, self.dtype, x, y))
        step = _absolute_differences if self.manhattan else _products
        for start in loop(0, self.d, self.longest_run):
            stop = minimum(start + self.longest_run, self.d)
            read_x, read_y = x.open(start, stop), y.open(start, stop)
            for k in loop(start, stop):
                for row in spans(x.shape[0], 1):
                    a, b = spread(read_x(k, row), self.dtype, y.lanes), read_y(k, row)
                    total[row].value += step(a, b)
        if self.manhattan:
            return [total.value]
        # The form that ruins floating-point distances is exact here, and one operation shorter.
        x_norm, y_norm = (side.open(self.d, self.d + 1)(self.d, slice(None)) for side in (x, y))
        return [x_norm + y_norm - (total.value << 1)]

    def finish(self, sums: list[Vec], x: Side, y: Side) -> Vec:
        if np.dtype(self.variant.result).kind == "i":
            return sums[0]
        # As the float64 kernel would, so that both give the same bits.
        total = sums[0].astype(np.float64)
        return ops.sqrt(total) if self.variant.formula == EUCLIDEAN else total


def encode_rows(rows: Matrix, grid: Matrix, radius: Vec, codes: Matrix, manhattan: bool) -> None:
    """Round `(row - grid[0]) * grid[1]` to codes, after pulling it into the range that they hold.

    That range is a box for p = 1 and a ball of `radius` for p = 2, so that pulling two rows in can
    only bring them closer. Whole registers are read from `grid` and written to `codes`: the first
    is padded with zeros, and the second has spare rows.
    """
    real = grid.data.dtype
    lanes, radius = lanes_of(real), radius.astype(real)

    def registers(i: Vec) -> Iterator[tuple[Vec, Vec]]:
        for k in loop(0, rows.columns, lanes):
            for full in either(rows.columns - k >= lanes):
                at = rows.row(i) + k
                (at + _PREFETCH_CELLS).prefetch()
                cells = (
                    at.load(lanes) if full else at.load_where(lanes_below(rows.columns - k, lanes))
                )
                centre, gain = ((grid.row(r) + k).load(lanes) for r in range(2))
                yield k, (cells.astype(real) - centre) * gain

    for i in loop(0, rows.rows):
        row, last = codes.row(i), codes.columns - 1
        if manhattan:
            row[last] = constant(0x8080808080808080, np.uint64).view(np.int64)
            for k, values in registers(i):
                clipped = minimum(maximum(values, -128), 127)
                code = (ops.rint(clipped) + 128).astype(np.int32).astype(np.uint8)
                (Pointer(row.address, np.uint8) + k).store(code)
            continue
        squares = Variable(constant(0, real, lanes))
        for _, values in registers(i):
            squares.value = ops.fma(values, values, squares.value)
        squared_norm, shrink = squares.value.sum(), Variable(constant(1, real))
        with when(squared_norm > radius * radius, likely=False):
            shrink.value = radius / ops.sqrt(squared_norm)
        finite, norm = squared_norm < np.inf, Variable(constant(0, np.int32, lanes))
        for k, values in registers(i):
            code = ops.rint(select(finite, values * shrink.value, 0)).astype(np.int32)
            (Pointer(row.address, np.int16) + k).store(code.astype(np.int16))
            norm.value += code * code
        # A row with NaN or inf is nobody's neighbour: it is put far from every row in the ball.
        row[last] = select(finite, norm.value.sum(), 3 * LARGEST_RADIUS**2)


def _products(x: Vec, y: Vec) -> Vec:
    """Each lane's dot product of two int16."""
    x, y = x.view(np.int16), y.view(np.int16)
    if target.X86:
        return _x86(["sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"], x, y, np.int32)
    return _add_neighbours(x.astype(np.int32) * y.astype(np.int32))


def _absolute_differences(x: Vec, y: Vec) -> Vec:
    """Each lane's sum over eight bytes."""
    x, y = x.view(np.uint8), y.view(np.uint8)
    if target.X86:
        return _x86(["sse2.psad.bw", "avx2.psad.bw", "avx512.psad.bw.512"], x, y, np.int64)
    total = math("umax", x, y) - math("umin", x, y)
    for wider in np.uint16, np.uint32, np.int64:
        total = _add_neighbours(total.astype(wider))
    return total


def _add_neighbours(x: Vec) -> Vec:
    return shuffle(x, x, range(0, x.lanes, 2)) + shuffle(x, x, range(1, x.lanes, 2))


def _x86(names_by_width: list[str], x: Vec, y: Vec, dtype: type) -> Vec:
    name = f"llvm.x86.{names_by_width[target.REGISTER_BYTES // 32]}"
    returns = llvm_type(np.dtype(dtype), lanes_of(np.dtype(dtype)))
    return apply(lambda a, b: call(name, returns, a, b), x, y, dtype=dtype)
