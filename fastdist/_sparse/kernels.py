"""The kernels for sparse rows, on the same formulas as the dense ones.

A pair's sum is that of each row against the origin, corrected in the columns that both have, and
an inverted index finds those. Where the correction cancels most of the sum, or anything else is in
doubt, the two rows are merged and go through the dense tile.
"""

from typing import Any

import numpy as np
from numba import boolean, float64, int64

from .._cpu import ops
from .._cpu.flow import Variable, cases, loop, set_bits, when, while_
from .._cpu.jit import array, compile_vector_code
from .._cpu.mirror import row_offset
from .._cpu.panels import Matrix
from .._cpu.shapes import Shape
from .._cpu.simd import (
    INDEX,
    Operand,
    Pointer,
    Vec,
    constant,
    lanes_below,
    lanes_of,
    maximum,
    minimum,
    select,
)
from .._cpu.sweeps import store_between
from .._cpu.tile import Tile
from .._threads import loaded_once
from .._variant import CHEBYSHEV, Variant

# A sum below this share of the two rows' own has lost too many digits.
LEAST_SHARE = 1 / 64
# What the shares of a row's maximum (see `own_terms`) add up to at least, after rounding.
ALL_SHARES = 0.999

_PAST_THE_END = np.iinfo(np.int64).max
_INDICES, _FLOATS = array(INDEX, 1), array(float, 1)
_COMPRESSED = _INDICES, _INDICES, _FLOATS
# The number of columns, p, the factors, and the total weight as a high and a low part.
_METRIC = int64, float64, array(float), float64, float64


class Compressed:
    """Compressed rows or columns. `indices` and `values` end in a spare entry."""

    def __init__(self, indptr: Matrix, indices: Matrix, values: Matrix) -> None:
        self.indptr, self.indices, self.values = indptr.data, indices.data, values.data
        self.length = indptr.columns - 1

    def bounds(self, i: Vec) -> tuple[Vec, Vec]:
        return self.indptr[i], self.indptr[i + 1]


def _add_exactly(high: Vec, low: Vec, value: Operand) -> tuple[Vec, Vec]:
    """Knuth's two-sum: `low` collects what rounding takes from `high`."""
    total = high + value
    part = total - high
    return total, low + ((high - (total - part)) + (value - part))


class Arithmetic:
    def __init__(self, variant: Variant, d: Vec, p: Vec, factors: Matrix, *weight: Vec) -> None:
        self.variant, self.d, self.p, self.factors, self.weight = variant, d, p, factors, weight
        self.tile = Tile(variant._replace(omit=False), Shape(1, 1), d, p, factors)
        self.is_maximum = variant.formula == CHEBYSHEV

    def term(self, gap: Vec, k: Vec) -> Vec:
        """A column's share of the sum; NaN if the gap is not finite, which leads to a merge."""
        tile, term = self.tile, Variable(gap - gap)
        for whole in cases(tile.whole, tile.wholes):
            column = tile.column(k)
            t = tile.f.rescale(gap, column)
            term.value = tile.f.add_term(t - t, t, column, whole, tile.c)
        return term.value

    def merged(self, x: Compressed, i: Vec, y: Compressed, j: Vec, scratch: Matrix) -> Vec:
        """One pair by the dense tile. `scratch` takes three rows of factors, then x and y."""
        variant, (x_start, x_stop), (y_start, y_stop) = self.variant, x.bounds(i), y.bounds(j)
        a, b, count = Variable(x_start), Variable(y_start), Variable(constant(0))
        rest, rest_low = map(Variable, self.weight)

        def append(*cells: Operand) -> None:
            for row, cell in enumerate(cells):
                scratch.row(row)[count.value] = cell
            count.value += 1

        for _ in while_(lambda: (a.value < x_stop) | (b.value < y_stop)):
            in_x = select(a.value < x_stop, x.indices[a.value], _PAST_THE_END)
            in_y = select(b.value < y_stop, y.indices[b.value], _PAST_THE_END)
            k = minimum(in_x, in_y)
            column = self.tile.column(k)
            append(
                *column,
                select(in_x == k, x.values[a.value], 0),
                select(in_y == k, y.values[b.value], 0),
            )
            if variant.omit:
                rest.value, rest_low.value = _add_exactly(
                    rest.value, rest_low.value, 0 - column.weight
                )
            a.value += (in_x == k).astype(INDEX)
            b.value += (in_y == k).astype(INDEX)
        if variant.omit:  # one column stands for all those in which both rows hold 0
            with when(count.value < self.d):
                append(maximum(rest.value + rest_low.value, 5e-324), 1, 0, 0, 0)
            variant = variant._replace(weighted=not self.is_maximum)
        tile = Tile(variant, Shape(1, 1), count.value, self.p, scratch)
        return tile.one_pair(*(Matrix(scratch.row(r), constant(1), count.value) for r in (3, 4)))


@loaded_once
def own_terms(variant: Variant) -> Any:
    def own_terms(*arguments: Any) -> None:
        """Each entry's term against the origin, and their total for each row.

        For a maximum, the entries that attain it share a 1 between them, and the others get 0.
        """
        rows, f = Compressed(*arguments[:3]), Arithmetic(variant, *arguments[3:8])
        terms, totals = (matrix.data for matrix in arguments[8:])
        for i in loop(0, rows.length):
            high, low = Variable(constant(0, float)), Variable(constant(0, float))
            for at in loop(*rows.bounds(i)):
                terms[at] = term = f.term(rows.values[at], rows.indices[at])
                if f.is_maximum:
                    high.value = ops.larger_magnitude(high.value, term)
                else:
                    high.value, low.value = _add_exactly(high.value, low.value, term)
            totals[i] = high.value + low.value
            if f.is_maximum:
                for at in loop(*rows.bounds(i)):
                    low.value += (terms[at] == totals[i]).astype(float)
                for at in loop(*rows.bounds(i)):
                    terms[at] = select(terms[at] == totals[i], 1 / low.value, 0)

    outputs = [array(float, 1, writable=True)] * 2
    return compile_vector_code(own_terms, (*_COMPRESSED, *_METRIC, *outputs), variant)


@loaded_once
def paired(variant: Variant) -> Any:
    def paired(*arguments: Any) -> None:
        x, y = Compressed(*arguments[:3]), Compressed(*arguments[3:6])
        f, (scratch, out, first, stop) = Arithmetic(variant, *arguments[6:11]), arguments[11:]
        for i in loop(first, stop):
            out.data[i] = f.merged(x, i, y, i, scratch).astype(variant.result)

    outputs = array(float, writable=True), array(variant.result, 1, writable=True), int64, int64
    return compile_vector_code(paired, (*_COMPRESSED * 2, *_METRIC, *outputs), variant)


@loaded_once
def matrix(variant: Variant) -> Any:
    def matrix(*arguments: Any) -> None:
        x, y, by_column = (Compressed(*arguments[at : at + 3]) for at in (0, 3, 6))
        x_slots, x_terms, x_totals, column_terms, y_totals = (a.data for a in arguments[9:14])
        f = Arithmetic(variant, *arguments[14:19])
        scratch, sums, out, first, stop, condensed = arguments[19:]
        high, low, n, lanes = sums.row(0), sums.row(1), y.length, lanes_of(np.dtype(float))

        def correct(at: Vec, shared: Vec) -> None:
            j, own = by_column.indices[shared], (x_terms[at], column_terms[shared])
            term = f.term(x.values[at] - by_column.values[shared], x.indices[at])
            if f.is_maximum:  # `low` adds up the shares of the two maxima
                high[j], low[j] = ops.larger_magnitude(high[j], term), low[j] + (own[0] + own[1])
            else:
                high[j], low[j] = _add_exactly(high[j], low[j], term - (own[0] + own[1]))

        def finish(i: Vec, j: Vec, row: Pointer) -> None:
            shared, rest = (high + j).load(lanes), (low + j).load(lanes)
            own = x_totals[i], (y_totals + j).load(lanes)
            if f.is_maximum:
                apart = ops.larger_magnitude(own[1], own[0])
                # A row's own maximum stands while some column that attains it is not shared.
                total = select(rest < ALL_SHARES, ops.larger_magnitude(shared, apart), np.nan)
            else:
                apart = own[0] + own[1]
                total = apart + (shared + rest)
            distances, doubtful = f.tile.f.first_tier(total, total, f.tile.c)
            doubtful |= ~(total >= apart * LEAST_SHARE) | (apart > f.tile.c.highest)
            store_between(row + j, distances, 0, n - j)
            for lane in set_bits((doubtful & lanes_below(n - j, lanes)).bits()):
                row[j + lane] = f.merged(x, i, y, j + lane, scratch).astype(variant.result)

        for i in loop(first, stop):
            for j in loop(0, 2 * sums.columns, lanes):
                (high + j).store(constant(0, float, lanes))
            for at in loop(*x.bounds(i)):
                for shared in loop(*by_column.bounds(x_slots[at])):
                    correct(at, shared)
            for j in loop(select(condensed, i + 1, 0), n, lanes):
                finish(i, j, out.data + row_offset(i, n, condensed))

    outputs = *[array(float, writable=True)] * 2, array(variant.result, 1, writable=True)
    signature = (
        *_COMPRESSED * 3,
        _INDICES,
        *[_FLOATS] * 4,
        *_METRIC,
        *outputs,
        int64,
        int64,
        boolean,
    )
    return compile_vector_code(matrix, signature, variant)
