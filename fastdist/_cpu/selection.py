"""Sinks that keep only the small distances, so that the matrix never exists.

Distances are compared by their bits, as integers: the order is the same, and NaN comes last.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .flow import Variable, loop, set_bits, stack_array, when, while_
from .panels import Matrix
from .simd import INDEX, Pointer, Vec, constant, lanes_of, math, minimum, select

# A query's state: candidates held, the count that prompts a cull, and the greatest key of interest.
COUNT, LIMIT, BOUND = range(3)
GAVE_UP = -1  # as a bound
# A list is culled as soon as it reaches its limit, which is at most this far from its end: room for
# one more panel and one more register.
SPARE = 80


def keys_of(distances: Vec) -> Vec:
    if distances.dtype.kind == "i":
        return distances
    integer = f"i{distances.dtype.itemsize}"
    return minimum(abs(distances).view(integer), constant(np.nan, distances.dtype).view(integer))


def _hits(keys: Vec, bound: Vec, columns: Vec) -> Iterator[tuple[Vec, Vec]]:
    """The lane and the key of each of the first `columns` keys that is within the bound."""
    within = keys <= bound.astype(keys.dtype)
    with when(within.any(), likely=False):
        width = keys.size
        memory = stack_array(width, keys.dtype)
        memory.store(keys)
        bits = sum((mask.bits() << r * keys.lanes for r, mask in enumerate(within)), constant(0))
        for lane in set_bits(bits & select(columns < width, (constant(1) << columns) - 1, -1)):
            yield lane, memory[lane]


class Within:
    """Lists the pairs up to a bound. Those beyond the lists' length are only counted."""

    def __init__(self, bound: Vec, pairs: Matrix, keys: Matrix, columns: Vec) -> None:
        self.bound, self.pairs, self.keys, self.columns = bound, pairs, keys, columns
        self.count = Variable(constant(0))

    def __call__(self, i: Vec, j: Vec, distances: Vec) -> None:
        for lane, key in _hits(keys_of(distances), self.bound, self.columns - j):
            at = self.count.value
            with when(at < self.keys.columns):
                self.pairs.row(0)[at], self.pairs.row(1)[at] = i, j + lane
                self.keys.data[at] = key
            self.count.value = at + 1


class Closest:
    """Keeps the least key in each column, and the first row that has it. Both are padded."""

    def __init__(self, keys: Pointer, rows: Pointer) -> None:
        self.keys, self.rows = keys, rows

    def __call__(self, i: Vec, j: Vec, distances: Vec) -> None:
        keys = keys_of(distances)
        least, row = ((memory + j).load_like(keys) for memory in (self.keys, self.rows))
        nearer = (keys < least) | (i == 0)
        (self.keys + j).store(select(nearer, keys, least))
        (self.rows + j).store(select(nearer, i.astype(row.dtype), row))


@dataclass
class Nearest:
    """Holds for each row, in order of index, a set of candidates that includes its k nearest.

    Candidates are appended, and culled now and then: far fewer mispredicted branches than a heap.
    """

    keys: Matrix
    indices: Matrix
    state: Matrix
    k: Vec
    first: Vec  # the index of column 0
    columns: Vec
    room: Vec  # a filter gives up on a row when a cull leaves more than this
    loosen: Callable[[Vec], Vec] | None  # for a filter: the key up to which a rival may be nearer

    def __call__(self, i: Vec, j: Vec, distances: Vec) -> None:
        state = self.state.row(i)
        keys, bound = keys_of(distances), state[BOUND]
        with when((keys <= bound.astype(keys.dtype)).any(), likely=False):
            count = Variable(state[COUNT])
            for lane, key in _hits(keys, bound, self.columns - j):
                self.keys.row(i)[count.value] = key
                self.indices.row(i)[count.value] = self.first + j + lane
                count.value += 1
            state[COUNT] = count.value
            with when(count.value >= state[LIMIT], likely=False):
                self.cull(i)

    def tidy(self, i: Vec) -> None:
        """Cull list i, if it has any to spare."""
        with when(self.state.row(i)[COUNT] > self.k):
            self.cull(i)

    def cull(self, i: Vec) -> None:
        keys, indices, state = self.keys.row(i), self.indices.row(i), self.state.row(i)
        kth = self._about_kth(keys, state[COUNT])
        bound = minimum(self.loosen(kth), state[BOUND]) if self.loosen else kth
        kept, ties = Variable(constant(0)), Variable(constant(0))
        for at in loop(0, state[COUNT]):
            key = keys[at].astype(INDEX)
            keys[kept.value], indices[kept.value] = keys[at], indices[at]
            keep = key <= bound
            if not self.loosen:  # only the first k of a tie can matter
                ties.value += (key == bound).astype(INDEX)
                keep &= (key < bound) | (ties.value <= self.k)
            kept.value += keep.astype(INDEX)
        crowded = kept.value > self.room
        state[COUNT] = select(crowded, 0, kept.value)
        state[LIMIT] = minimum(2 * kept.value + 16, self.keys.columns - SPARE)
        state[BOUND] = select(crowded, GAVE_UP, bound if self.loosen else bound - 1)

    def _about_kth(self, keys: Pointer, count: Vec) -> Vec:
        """The kth smallest key or one a few places later, by bisection."""
        lanes, dtype = lanes_of(keys.dtype), keys.dtype
        least, greatest = Variable(keys[0]), Variable(keys[0])
        for at in loop(1, count):
            least.value = math("smin", least.value, keys[at])
            greatest.value = math("smax", greatest.value, keys[at])
        low, high = Variable(least.value.astype(INDEX)), Variable(greatest.value.astype(INDEX))
        (keys + count).store(constant(np.iinfo(dtype).max, dtype, lanes))
        for _ in while_(lambda: low.value < high.value):
            middle, below = low.value + (high.value - low.value >> 1), Variable(constant(0))
            for at in loop(0, count, lanes):
                below.value += math(
                    "ctpop", ((keys + at).load(lanes) <= middle.astype(dtype)).bits()
                )
            enough, too_many = below.value >= self.k, below.value > self.k + (self.k >> 3)
            high.value = select(enough, middle, high.value)
            low.value = select(too_many, low.value, select(enough, middle, middle + 1))
        return high.value
