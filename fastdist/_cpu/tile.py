"""The micro-kernel: the distances between a few rows and a panel, summed in registers."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from .._formulas import Column, arithmetic, run_length
from .._threads import spans
from .._variant import CHEBYSHEV, HALF, LARGEST_WHOLE, WHOLE, Variant
from . import avx512, ops, target
from .flow import Variable, cases, either, loop, merged, stack_array, when
from .panels import Broadcast, Matrix, Side, each_column
from .shapes import Shape
from .simd import INDEX, Pointer, Vec, constant, lanes_below, lanes_of, minimum, select

# Some of the tile's rows, their x and y, the column, and the whole part of p.
Cell: TypeAlias = tuple[slice, Vec, Vec, Column, int]

WHOLE_PARTS = {WHOLE: range(3, LARGEST_WHOLE + 1), HALF: range(LARGEST_WHOLE)}


def filled(value: float, dtype: np.dtype, x: Side, y: Side) -> Vec:
    """`value` for each pair of x and y."""
    register = constant(value, dtype, y.lanes).register
    return Vec(np.full(np.broadcast_shapes(x.shape, y.shape), register), dtype)


def _all_finite(rows: Matrix, asked: Vec) -> Vec:
    """False, at no cost, unless `asked`."""
    size, lanes = select(asked, rows.rows * rows.columns, 0), lanes_of(rows.data.dtype)
    largest = Variable(constant(0, rows.data.dtype, lanes))
    for at in loop(0, size, lanes):
        cells = (rows.data + at).load_where(lanes_below(size - at, lanes))
        largest.value = ops.larger_magnitude(largest.value, cells)
    return asked & ~(~(largest.value < np.inf)).any()


class Tile:
    """`sums` does the bulk of the work on many rows at once, and `finish` the rest on one."""

    def __init__(self, variant: Variant, shape: Shape, words: Vec, p: Vec, factors: Matrix) -> None:
        self.variant, self.factors = variant, factors
        self.dtype = np.dtype(variant.lane)
        self.f = arithmetic(ops, variant)
        self.shape, self.run = shape, run_length(variant)
        self.sum_count = 1 + variant.omit
        self.words_to_a_cell = 1 + variant.split
        self.longest_run = self.run * self.words_to_a_cell
        self.d = words // self.words_to_a_cell
        self.whole = minimum(p, LARGEST_WHOLE).astype(INDEX)
        self.wholes = WHOLE_PARTS.get(variant.formula, range(1))
        self.c = self.f.constants(p.astype(self.dtype), *self._survey_columns())
        self._finite: Vec | bool = False

    def survey_rows(self, x: Matrix, y: Matrix) -> None:
        """Allow a quicker maximum, which would lose a NaN, if these rows cannot give one."""
        variant = self.variant
        if (
            target.AVX512
            and variant.formula == CHEBYSHEV
            and not (variant.omit or variant.streamed)
        ):
            worth_a_look = minimum(x.rows, y.rows) >= 32
            self._finite = _all_finite(y, _all_finite(x, worth_a_look))

    def sums(self, x: Side, y: Side, zoom: Vec | None = None) -> list[Vec]:
        """Each pair's sum of terms and, when missing cells are omitted, its weight present."""
        f, counting = self.f, self.variant.omit and zoom is None

        def add(sums: list[Vec], a: Vec, b: Vec, column: Column, whole: int) -> list[Vec]:
            t = f.rescale(f.gap(a, b), column)
            total = f.add_term(sums[0], t if zoom is None else t * zoom, column, whole, self.c)
            return [total, f.add_presence(sums[1], a, b, column)] if counting else [total]

        def grow(sums: list[Vec], a: Vec, b: Vec, column: Column, _: int) -> list[Vec]:
            t = f.rescale(ops.fma(-self.c.one, b, a), column)  # the maximum occupies the adders
            return [avx512.larger_magnitude(sums[0], t)]

        zeros = [filled(0, self.dtype, x, y)] * (1 + counting)
        summing = self.variant.formula != CHEBYSHEV
        return merged(
            self._fold(x, y, zeros, grow if finite else add, summing, self.wholes)
            for finite in either(zoom is None and self._finite)
        )

    def finish(self, sums: list[Vec], x: Side, y: Side) -> Vec:
        f, c, present = self.f, self.c, sums[-1]
        distance, doubtful = f.first_tier(sums[0], present, c)
        if not f.needs_repair:
            return distance
        result = Variable(distance)

        def accept(value: Vec, where: Vec) -> None:
            result.value = select(where, value, result.value)

        with when(doubtful.any(), likely=False):
            largest, largest_scaled = self._largest_gaps(x, y)
            accept(largest, doubtful)
            doubtful = doubtful & ~f.is_the_distance(largest)
            with when(doubtful.any()):
                unit = f.unit_for(largest_scaled)
                (total,) = self.sums(x, y, zoom=1 / unit)
                distance, still_doubtful = f.second_tier(total, present, unit, c)
                accept(distance, doubtful)
                doubtful = doubtful & still_doubtful
                with when(doubtful.any()):
                    accept(self._wide_distance(x, y, present), doubtful)
        return result.value

    def one_pair(self, x: Matrix, y: Matrix) -> Vec:
        """The distance between the first rows, on a single lane."""
        sides = Broadcast(x, constant(0), 1), Broadcast(y, constant(0), 1)
        return self.finish(self.sums(*sides), *sides)

    def _largest_gaps(self, x: Side, y: Side) -> list[Vec]:
        def grow(largest: list[Vec], a: Vec, b: Vec, column: Column, _: int) -> list[Vec]:
            t = self.f.gap(a, b)
            return list(map(ops.larger_magnitude, largest, [t, self.f.rescale(t, column)]))

        return self._fold(x, y, [filled(0, self.dtype, x, y)] * 2, grow, summing=False)

    def _wide_distance(self, x: Side, y: Side, present: Vec) -> Vec:
        f, c = self.f, self.c

        def grow(largest: list[Vec], a: Vec, b: Vec, column: Column, _: int) -> list[Vec]:
            return f.wider(f.wide_gap(a, b, column, c), largest)

        def add(sums: list[Vec], a: Vec, b: Vec, column: Column, _: int) -> list[Vec]:
            return [f.add_wide_term(sums[0], f.wide_gap(a, b, column, c), largest, c)]

        largest = self._fold(
            x, y, [filled(v, self.dtype, x, y) for v in f.no_gap], grow, summing=False
        )
        (total,) = self._fold(x, y, [filled(0, self.dtype, x, y)], add, summing=True)
        return f.third_tier(total, present, largest, c)

    def _fold(
        self,
        x: Side,
        y: Side,
        initial: list[Vec],
        step: Callable[..., list[Vec]],
        summing: bool,
        wholes: range = range(1),
    ) -> list[Vec]:
        """The one loop over the columns: `state = step(state, *cell)` for each."""
        state = [Variable(value) for value in initial]
        for start, stop in self._runs(state if summing else []):
            for rows, *cell in self._cells(x, y, start, stop, wholes):
                part = [variable[rows] for variable in state]
                for variable, new in zip(part, step([v.value for v in part], *cell), strict=True):
                    variable.value = new
        return [variable.value for variable in state]

    def _runs(self, sums: list[Variable]) -> Iterator[tuple[Vec, Vec]]:
        """The columns in runs, with `sums` set aside between them so that errors stay bounded."""
        # In memory, where they cost nothing when there is one run.
        totals = [stack_array(run.value.size, self.dtype) for run in sums]
        for start in loop(0, self.d, self.run):
            with when(start > 0, likely=False):
                for memory, run in zip(totals, sums, strict=True):
                    with when(start == self.run):
                        memory.store(run.value.zeros())
                    total, run.value = self.f.add_run(memory.load_like(run.value), run.value)
                    memory.store(total)
            yield start, minimum(start + self.run, self.d)
        with when(self.d > self.run):
            for memory, run in zip(totals, sums, strict=True):
                run.value += memory.load_like(run.value)

    def _cells(self, x: Side, y: Side, start: Vec, stop: Vec, wholes: range) -> Iterator[Cell]:
        for whole in cases(self.whole, wholes):
            for k, read_x, read_y in each_column(x, y, start, stop, self.words_to_a_cell):
                for rows in spans(x.shape[0], self.shape.rows_in_flight):
                    a, b = read_x(0, rows), read_y(0, rows)
                    if self.variant.split:  # both are exact, so that a - b rounds only once
                        a, b = a - b, read_y(1, rows) - read_x(1, rows)
                    yield rows, a, b, self.column(k), whole

    def column(self, k: Vec, load: Callable[[Pointer], Vec] = lambda at: at[0]) -> Column:
        weight, inverse, shift = (self.factors.row(r) + k for r in range(3))
        one, zero = constant(1, self.dtype), constant(0, self.dtype)
        scale = (load(inverse), load(shift)) if self.variant.scaled else (one, zero)
        return Column(load(weight) if self.variant.weighted else one, *scale)

    def _survey_columns(self) -> tuple[Vec, Vec, Vec, Vec]:
        # The weights are summed as a pair's are, so that a complete pair has exactly all of it.
        weight, least, shifts = (Variable(constant(v, self.dtype)) for v in (0, 1, 0))
        d = self.d.astype(self.dtype)
        if not (self.variant.weighted or self.variant.scaled):
            return d, d, least.value, shifts.value
        for start, stop in self._runs([weight]):
            for k in loop(start, stop):
                column = self.column(k)
                weight.value += column.weight
                least.value = minimum(least.value, column.weight)
                shifts.value += abs(column.shift)
        return d, weight.value, least.value, shifts.value
