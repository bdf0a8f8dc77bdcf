"""Sinks that keep only the small distances, so that the matrix never exists.

Distances are compared by their bits, as integers: the order is the same, and NaN comes last.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from . import lists
from .flow import Variable, loop, set_bits, when
from .lists import bits_of, copy_chosen, in_memory
from .panels import Matrix
from .simd import Pointer, Vec, constant, counting, lanes_of, math, minimum, select

# A query's state: candidates held, the count that prompts a cull, and the greatest key of interest.
COUNT, LIMIT, BOUND = range(3)
GAVE_UP = -1  # as a bound
# A list is culled as soon as it reaches its limit, which it may overshoot by the widest panel.
SPARE = 64 + lists.PADDING
CULLED_AT_ONCE = 16


def keys_of(distances: Vec) -> Vec:
    if distances.dtype.kind == "i":
        return distances
    integer = f"i{distances.dtype.itemsize}"
    return minimum(abs(distances).view(integer), constant(np.nan, distances.dtype).view(integer))


class Within:
    """Lists the pairs up to a bound. Those beyond the lists' length are only counted."""

    def __init__(self, bound: Vec, pairs: Matrix, keys: Matrix, columns: Vec) -> None:
        self.bound, self.pairs, self.keys, self.columns = bound, pairs, keys, columns
        self.count = Variable(constant(0))

    def __call__(self, i: Vec, j: Vec, distances: Vec) -> None:
        keys = keys_of(distances)
        within = keys <= self.bound.astype(keys.dtype)
        with when(within.any(), likely=False):
            memory = in_memory(keys)
            for lane in set_bits(bits_of(within, self.columns - j)):
                at = self.count.value
                with when(at < self.keys.columns):
                    self.pairs.row(0)[at], self.pairs.row(1)[at] = i, j + lane
                    self.keys.data[at] = memory[lane]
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
class Shortlists:
    """Holds for each row, in order of index, a set of candidates that includes its k nearest.

    Candidates are appended, and culled now and then: far fewer mispredicted branches than a heap.
    """

    keys: Matrix
    indices: Matrix
    state: Matrix
    k: Vec
    room: Vec  # a filter gives up on a row when a cull leaves more than this
    loosen: Callable[[Vec], Vec] | None  # for a filter: the key up to which a rival may be nearer

    def tidy(self, i: Vec) -> None:
        """Cull list i, if it has any to spare."""
        with when(self.state.row(i)[COUNT] > self.k):
            self.cull(i)

    def cull(self, i: Vec) -> None:
        keys, indices, state = self.keys.row(i), self.indices.row(i), self.state.row(i)
        kth = lists.about_kth(keys, state[COUNT], self.k)
        bound = minimum(self.loosen(kth), state[BOUND]) if self.loosen else kth
        kept, ties = Variable(constant(0)), Variable(constant(0))
        count, lanes = state[COUNT], lanes_of(keys.dtype)
        for at in loop(0, count, CULLED_AT_ONCE):
            some, most = (keys + at).load(lanes, CULLED_AT_ONCE // lanes), bound
            if not self.loosen:  # only the first k of a tie can matter; a few more may stay
                most = select(ties.value < self.k, bound, bound - 1)
                ties.value += math("ctpop", bits_of(some == bound.astype(keys.dtype), count - at))
            bits = bits_of(some <= most.astype(keys.dtype), count - at)
            routes = ((cells + at, cells + kept.value) for cells in (keys, indices))
            kept.value += copy_chosen(bits, some.size, *routes)
        crowded = kept.value > self.room
        state[COUNT] = select(crowded, 0, kept.value)
        state[LIMIT] = minimum(2 * kept.value + 16, self.keys.columns - SPARE)
        state[BOUND] = select(crowded, GAVE_UP, bound if self.loosen else bound - 1)

    def write_first(self, i: Vec, keys: Pointer, indices: Pointer) -> None:
        """The k nearest in list i, in order."""
        state = self.state.row(i)
        with when(state[COUNT] > self.k + (self.k >> 2) + 24):
            self.cull(i)
        for at, place in lists.first_places(self.keys.row(i), state[COUNT], self.k):
            keys[place], indices[place] = self.keys.row(i)[at], self.indices.row(i)[at]


@dataclass
class Nearest(Shortlists):
    """The sink that fills them."""

    first: Vec  # the index of column 0
    columns: Vec

    def __call__(self, i: Vec, j: Vec, distances: Vec) -> None:
        state, keys = self.state.row(i), keys_of(distances)
        within = keys <= state[BOUND].astype(keys.dtype)
        with when(within.any(), likely=False):
            count = state[COUNT]
            count += copy_chosen(
                bits_of(within, self.columns - j),
                keys.size,
                (in_memory(keys), self.keys.row(i) + count),
                (in_memory(counting(self.first + j, keys)), self.indices.row(i) + count),
            )
            state[COUNT] = count
            with when(count >= state[LIMIT], likely=False):
                self.cull(i)
