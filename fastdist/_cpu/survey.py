"""Where a sample of rows lies and how far it spreads, outliers apart, to fit a sieve's grid to."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from . import lists, ops
from .flow import Variable, loop, stack_array, when
from .panels import Matrix
from .simd import INDEX, Pointer, Vec, constant, lanes_below, lanes_of, maximum, minimum

MOST_ROWS, LEAST_ROWS = 128, 64
# An outlier is more than this many times as far out as 7 in 10 rows.
OUTLIER = 8


class Survey:
    """A row's size is the largest of its offsets from the centre, each times its factor."""

    def __init__(self, sample: Matrix, factors: Pointer, centre: Pointer) -> None:
        self.sample, self.factors, self.centre = sample, factors, centre
        self.dtype, self.lanes = centre.dtype, lanes_of(centre.dtype)
        # The numbers of the rows that still count, and their sizes.
        self.rows, self.count = stack_array(MOST_ROWS, INDEX), Variable(sample.rows)
        self.sizes = stack_array(MOST_ROWS + lists.PADDING, self.dtype)

    def run(self, spread: Pointer) -> Vec:
        """Set the centre, and `spread` to a usual size, the largest, and the largest norm.

        Return whether enough rows were finite for that.
        """
        self._move_centre(lambda _: constant(0, self.dtype, self.lanes))
        for at in loop(0, self.count.value):
            self.rows[at] = at
        self._set_sizes()
        self._keep(lambda size: size < np.inf)
        with when(enough := self.count.value >= LEAST_ROWS):
            self._move_centre(self._median_of_medians)
            self._set_sizes()
            limit = OUTLIER * self._size_of(tenths=7)
            self._keep(lambda size: size <= limit)
            self._move_centre(self._mean)
            spread[1], spread[2] = self._set_sizes()
            spread[0] = self._size_of(tenths=5)
        return enough

    def _set_sizes(self) -> tuple[Vec, Vec]:
        """Return the largest size, and the largest Euclidean norm."""
        size, square = (Variable(constant(0, self.dtype)) for _ in range(2))
        for at in loop(0, self.count.value):
            largest, total = (Variable(constant(0, self.dtype, self.lanes)) for _ in range(2))
            for k, mask in self._registers():
                centre, factors = ((c + k).load_where(mask) for c in (self.centre, self.factors))
                offsets = (self._cells(k, mask, at) - centre) * factors
                largest.value = ops.larger_magnitude(largest.value, offsets)
                total.value = ops.fma(offsets, offsets, total.value)
            self.sizes[at] = largest.value.fold(ops.larger_magnitude)
            size.value = maximum(size.value, self.sizes[at])
            square.value = maximum(square.value, total.value.sum())
        return size.value, ops.sqrt(square.value)

    def _keep(self, wanted: Callable[[Vec], Vec]) -> None:
        kept = Variable(constant(0))
        for at in loop(0, self.count.value):
            self.rows[kept.value] = self.rows[at]
            kept.value += wanted(self.sizes[at]).astype(INDEX)
        self.count.value = kept.value

    def _size_of(self, tenths: int) -> Vec:
        """The size that about this share of the rows is within."""
        keys, count = Pointer(self.sizes.address, f"i{self.dtype.itemsize}"), self.count.value
        return (
            lists.about_kth(keys, count, count * tenths // 10).astype(keys.dtype).view(self.dtype)
        )

    def _move_centre(self, average: Callable[[Callable[[Vec], Vec]], Vec]) -> None:
        for k, mask in self._registers():
            (self.centre + k).store_where(mask, average(partial(self._cells, k, mask)))

    def _median_of_medians(self, cells: Callable[[Vec], Vec]) -> Vec:
        # At uneven steps, which outliers in every nth row cannot keep in time with.
        some = [cells(self.count.value * (r * r % 59) // 59) for r in range(27)]
        while len(some) > 1:
            some = list(map(_median, some[::3], some[1::3], some[2::3]))
        return some[0]

    def _mean(self, cells: Callable[[Vec], Vec]) -> Vec:
        # Of the offsets from one row, which keep their digits far from the origin.
        first, total = cells(constant(0)), Variable(constant(0, self.dtype, self.lanes))
        for at in loop(1, self.count.value):
            total.value += cells(at) - first
        return first + total.value / self.count.value.astype(self.dtype)

    def _cells(self, k: Vec, mask: Vec, at: Vec) -> Vec:
        return (self.sample.row(self.rows[at]) + k).load_where(mask)

    def _registers(self) -> Iterator[tuple[Vec, Vec]]:
        d = self.sample.columns
        for k in loop(0, d, self.lanes):
            yield k, lanes_below(d - k, self.lanes)


def _median(a: Vec, b: Vec, c: Vec) -> Vec:
    return maximum(minimum(a, b), minimum(maximum(a, b), c))
