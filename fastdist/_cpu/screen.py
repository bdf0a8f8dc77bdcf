"""Searches that select by `estimates`, and have the tile measure only the rows that are left.

Each returns the number of rows of y dealt with: not all, if too many had to be measured. What it
leaves in its sink is exact, so that a search without a screen can go on from there.
"""

from dataclasses import replace

import numpy as np

from .._variant import CHEBYSHEV, EUCLIDEAN, MANHATTAN, SQUARED, Variant
from .estimates import estimated_pairs, ulps_of_error
from .flow import Variable, loop, when, while_
from .panels import Broadcast, Matrix, Panel, Stream, Strip
from .selection import BOUND, COUNT, LIMIT, SPARE, Nearest, Within, keys_of
from .simd import INDEX, Pointer, Vec, constant, lanes_of, minimum
from .sweeps import matched_pairs
from .tile import Tile

# A screen stops paying where more than one pair in this many has to be measured.
ONE_IN = 16
# Each query may find this many within a radius before they count against the screen.
FREE_MATCHES = 64


def is_worth_screening(variant: Variant, m: int, n: int, d: int, kept: int) -> bool:
    """For m queries that each keep about `kept` of n rows."""
    lane, cheap = np.dtype(variant.lane), (MANHATTAN, EUCLIDEAN, SQUARED, CHEBYSHEV)
    if lane.kind != "f" or variant.formula not in cheap or variant.omit or variant.split:
        return False
    # Short rows leave lanes empty, and more queries share the cost of transposing them.
    registers = d / lanes_of(lane)
    few = m * m <= 16 * min(registers, 16)
    return few and 0.5 < registers < 2**16 and n >= 256 + 4 * m * kept


def screened(variant: Variant) -> Variant:
    return variant._replace(streamed=True, screened=True)


def nearest(tile: Tile, x: Matrix, y: Matrix, sink: Nearest) -> Vec:
    error, length = ulps_of_error(tile), sink.keys.columns - SPARE
    nan = keys_of(constant(np.nan, tile.variant.result)).astype(INDEX)

    def loosen(key: Vec) -> Vec:
        return minimum(key, nan - 2 * error) + 2 * error

    def has_room(i: Vec, _: Vec) -> Vec:
        """Only near ties fill a list, and measuring them empties it."""
        return sink.state.row(i)[LIMIT] < length

    rough = replace(sink, room=sink.keys.columns, loosen=loosen)
    # One list for each query is free: any search has to measure that.
    j, measured = Variable(constant(0)), Variable(0 - x.rows * length)
    for _ in while_(lambda: (j.value < y.rows) & (ONE_IN * measured.value < x.rows * j.value)):
        for i in loop(0, x.rows):
            sink.state.row(i)[BOUND] = loosen(sink.state.row(i)[BOUND])
        start = j.value
        j.value = estimated_pairs(tile, x, y, rough, start, has_room)
        for i in loop(0, x.rows):
            rough.tidy(i)
            measured.value += sink.state.row(i)[COUNT]
            _measure_since(tile, Broadcast(x, i, 1), y, sink, i, start)
            sink.tidy(i)
    return j.value


def _measure_since(
    tile: Tile, query: Broadcast, y: Matrix, sink: Nearest, i: Vec, start: Vec
) -> None:
    """Make the keys in list i exact for the rows of y from `start` on."""
    keys, indices, count = sink.keys.row(i), sink.indices.row(i), sink.state.row(i)[COUNT]
    earlier = Variable(constant(0))
    for at in loop(0, count):
        earlier.value += (indices[at] < sink.first + start).astype(INDEX)
    by_index = Matrix(y.row(0 - sink.first), sink.first + y.rows, y.columns)
    exact_keys(tile, query, Strip(by_index, earlier.value, count, indices), keys)


def exact_keys(tile: Tile, query: Broadcast, listed: Strip, keys: Pointer) -> None:
    """Write the listed rows' exact keys, in whole registers, to the same places as in the list."""
    panel = Panel(tile.dtype, 1, tile.longest_run)
    for at in loop(listed.first, listed.stop, panel.width):
        panel.aim(rows := listed._replace(first=at))
        distances = tile.finish(tile.sums(query, Stream(rows)), query, panel)
        (keys + at).store(keys_of(distances.astype(tile.variant.result)))


def within(tile: Tile, x: Matrix, y: Matrix, sink: Within) -> Vec:
    rough = Within(sink.bound + ulps_of_error(tile), sink.pairs, sink.keys, y.rows)

    def few_pass(_: Vec, j: Vec) -> Vec:
        return ONE_IN * (rough.count.value - x.rows * FREE_MATCHES) < x.rows * j

    done = estimated_pairs(tile, x, y, rough, constant(0), few_pass)
    count, keys, (i, j) = rough.count.value, sink.keys.data, map(sink.pairs.row, range(2))
    sink.count.value = count
    with when(count <= sink.keys.columns):
        distances = Matrix(Pointer(keys.address, tile.variant.result), constant(1), count)
        matched_pairs(tile, x, y, distances, i, j)
        sink.count.value = 0
        for at in loop(0, count):
            key, to = keys_of(distances.data[at]), sink.count.value
            i[to], j[to], keys[to] = i[at], j[at], key
            sink.count.value += (key.astype(INDEX) <= sink.bound).astype(INDEX)
    return done
