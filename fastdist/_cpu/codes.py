"""The micro-kernel for rows of small integers, several to a lane, in exact integer arithmetic.

It serves 8-bit input, and the filter that spares a neighbour search most of its float work.

    p = 1   a lane is an int64 of eight unsigned bytes
    p = 2   a lane is an int32 of two int16

A row's last word is a term of its own, which goes into all its distances. For p = 2 that is its
squared norm. For p = 1 only the filter has one: by how much rounding fell short of the worst case.

Where adders are to spare, the words of p = 2 go in threes, and the first two of each three share
one multiplication (Winograd's inner product):

    (x0 + y1)(x1 + y0) = x0 y0 + x1 y1 + x0 x1 + y0 y1

The own terms take the last two products out again. Sums may wrap on the way to a key that fits.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from .._threads import spans
from .._variant import EUCLIDEAN, MANHATTAN, Variant
from . import ops, target
from .flow import Variable, loop
from .panels import CellReader, Side, each_column
from .shapes import Shape
from .simd import Vec, apply, call, lanes_of, llvm_type, math, minimum, shuffle, spread
from .tile import filled

Count = TypeVar("Count", int, Vec)

LARGEST_CODE = 2**14 - 1  # so that the sum of two is an int16


def is_filter(variant: Variant) -> bool:
    """Whether the result is the codes' own integer key, and not a distance."""
    return np.dtype(variant.result).kind == "i"


def has_own_terms(variant: Variant) -> bool:
    return is_filter(variant) or variant.formula != MANHATTAN


def threes_in(words: Count, variant: Variant) -> Count | None:
    """How many threes a row starts with, before any words that go singly."""
    pays = target.SPARE_ADDERS and variant.formula != MANHATTAN and not variant.streamed
    return words // 3 if pays else None


class CodeTile:
    """The counterpart of `Tile`. The caller sees to it that no distance exceeds a lane."""

    sum_count, longest_run = 1, 128

    def __init__(self, variant: Variant, shape: Shape, words: Vec) -> None:
        self.variant, self.shape, self.dtype = variant, shape, np.dtype(variant.lane)
        self.manhattan = variant.formula == MANHATTAN
        self.has_own_terms = has_own_terms(variant)
        self.d = words - int(self.has_own_terms)

    def sums(self, x: Side, y: Side) -> list[Vec]:
        total = Variable(filled(0, self.dtype, x, y))

        def add(first: Vec | int, end: Vec, words: int, step: Callable[..., Vec]) -> None:
            def cells(read: CellReader, row: slice) -> list[Vec]:
                return [spread(read(word, row), self.dtype, y.lanes) for word in range(words)]

            run = self.longest_run // words
            for start in loop(first, end, run):
                for _, read_x, read_y in each_column(x, y, start, minimum(start + run, end), words):
                    for row in spans(x.shape[0], 1):
                        total[row].value += step(*cells(read_x, row), *cells(read_y, row))

        step = _absolute_differences if self.manhattan else _products
        if (threes := threes_in(self.d, self.variant)) is None:
            add(0, self.d, 1, step)
        else:
            add(0, threes, 3, _products_of_three)
            add(3 * threes, self.d, 1, step)
        if not self.has_own_terms:
            return [total.value]
        a, b = (side.open(self.d, self.d + 1)(self.d)(0, slice(None)) for side in (x, y))
        # The form that ruins floating-point distances is exact here, and one operation shorter.
        return [a + b + total.value if self.manhattan else a + b - (total.value << 1)]

    def finish(self, sums: list[Vec], x: Side, y: Side) -> Vec:
        if is_filter(self.variant):
            return sums[0]
        # As the float64 kernel would, so that both give the same bits.
        total = sums[0].astype(np.float64)
        return ops.sqrt(total) if self.variant.formula == EUCLIDEAN else total


def _products(x: Vec, y: Vec) -> Vec:
    """Each lane's dot product of two int16."""
    x, y = x.view(np.int16), y.view(np.int16)
    if target.X86:
        return _x86(["sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"], x, y, np.int32)
    return _add_neighbours(x.astype(np.int32) * y.astype(np.int32))


def _products_of_three(x0: Vec, x1: Vec, x2: Vec, y0: Vec, y1: Vec, y2: Vec) -> Vec:
    a, b = (u.view(np.int16) + v.view(np.int16) for u, v in ((x0, y1), (x1, y0)))
    return _products(a, b) + _products(x2, y2)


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
