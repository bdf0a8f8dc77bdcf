"""The compiled entry points. Each is built for one variant, when a call first needs it."""

import functools
from typing import Any

import numpy as np
from numba import boolean, float64, int64

from .._threads import loaded_once
from .._variant import CONDENSED, FULL, MANHATTAN, Variant
from . import ops, screen
from .codes import CodeTile, is_filter
from .encoder import Encoder
from .flow import CACHE_LINE, Variable, loop, when
from .jit import array, compile_vector_code
from .mirror import mirror, row_offset
from .panels import Broadcast, Matrix, Strip
from .selection import BOUND, COUNT, Closest, Nearest, Shortlists, Within
from .shapes import Shape, shape_for
from .simd import INDEX, Pointer, Vec, constant, minimum, select
from .survey import Survey
from .sweeps import all_pairs, matched_pairs, store_between
from .tile import Tile


def _tile(
    variant: Variant, x: Matrix, y: Matrix, p: Vec, factors: Matrix, narrow: bool = False
) -> Tile | CodeTile:
    shape = shape_for(variant, narrow)
    if np.dtype(variant.lane).kind == "i":
        return CodeTile(variant, shape, x.columns)
    tile = Tile(variant, shape, x.columns, p, factors)
    tile.survey_rows(x, y)
    return tile


def _search(tile: Tile | CodeTile, x: Matrix, y: Matrix, sink: Any, screened: Any) -> Vec:
    """Return the number of rows of y dealt with: all, unless a screen gave up."""
    if tile.variant.screened:
        return screened(tile, x, y, sink)
    all_pairs(tile, x, y, sink)
    return y.rows


def _compile(body: Any, variant: Variant, *others: Any, returns: Any = None) -> Any:
    """Every distance kernel starts with x, y, p and the columns' factors."""
    rows = array(variant.lane)
    return compile_vector_code(body, (rows, rows, float64, rows, *others), variant, returns)


@functools.cache
def key_dtype(variant: Variant) -> np.dtype:
    return np.dtype(f"i{np.dtype(variant.result).itemsize}")


@loaded_once
def matrix(variant: Variant) -> Any:
    def matrix(x: Matrix, y: Matrix, p: Vec, factors: Matrix, out: Matrix, *place: Vec) -> None:
        """x and y start at `row` and `column` of a result that is n wide."""
        row, column, n, layout = place
        skew = select(layout == FULL, 0 - x.rows, row + 1 - column)

        def store(i: Vec, j: Vec, distances: Vec) -> None:
            at = row_offset(row + i, n, layout == CONDENSED) + column + j
            for line in range(0, distances.size, CACHE_LINE // out.data.dtype.itemsize):
                (out.data + (at + line + 2 * distances.size)).prefetch()
            store_between(out.data + at, distances, i + skew - j, y.rows - j)

        all_pairs(_tile(variant, x, y, p, factors), x, y, store, skew)

    return _compile(matrix, variant, array(variant.result, writable=True), *[int64] * 4)


@loaded_once
def stacks(variant: Variant) -> Any:
    def stacks(x: Matrix, y: Matrix, p: Vec, factors: Matrix, *others: Any) -> None:
        """Matrix s is between the sets, of m and of n rows, that `members[:, s]` names."""
        members, out, m = others
        tile, n = _tile(variant, x, y, p, factors, narrow=True), out.columns
        for s in loop(0, members.columns):

            def store(i: Vec, j: Vec, distances: Vec, s: Vec = s) -> None:
                store_between(out.row(s * m + i) + j, distances, 0, n - j)

            x_set = Matrix(x.row(members.row(0)[s] * m), m, x.columns)
            y_set = Matrix(y.row(members.row(1)[s] * n), n, y.columns)
            all_pairs(tile, x_set, y_set, store)

    return _compile(stacks, variant, array(INDEX), array(variant.result, 3, writable=True), int64)


@loaded_once
def paired(variant: Variant, listed: bool) -> Any:
    def paired(x: Matrix, y: Matrix, p: Vec, factors: Matrix, out: Matrix, *lists: Matrix) -> None:
        tile = Tile(variant, Shape(1, 1), x.columns, p, factors)
        matched_pairs(tile, x, y, out, *(indices.data for indices in lists))

    lists = [array(INDEX, 1)] * (2 if listed else 0)
    return _compile(paired, variant, array(variant.result, 1, writable=True), *lists)


@loaded_once
def nearest(variant: Variant) -> Any:
    def nearest(x: Matrix, y: Matrix, p: Vec, factors: Matrix, *others: Any) -> Vec:
        """Offer y, whose first row has index `first`, to the candidate lists of x.

        With `tidy`, every list is culled afterwards. Return the number of rows offered.
        """
        keys, indices, state, k, first, room, margin, tidy = others

        def loosen(key: Vec) -> Vec:
            distance = key.astype(float)
            if variant.formula == MANHATTAN:
                return (distance + margin).astype(INDEX)
            distance = ops.sqrt(distance) + margin
            return minimum(distance * distance, 2.0**31 - 2).astype(INDEX)

        filtering = is_filter(variant)
        sink = Nearest(keys, indices, state, k, room, loosen if filtering else None, first, y.rows)
        offered = _search(_tile(variant, x, y, p, factors), x, y, sink, screen.nearest)
        for i in loop(0, x.rows):
            with when(tidy):
                sink.tidy(i)
        return offered

    lists = _candidate_lists(key_dtype(variant))
    return _compile(nearest, variant, *lists, int64, int64, int64, float64, boolean, returns=int64)


def _candidate_lists(key: np.dtype) -> list[Any]:
    return [array(dtype, writable=True) for dtype in (key, INDEX, INDEX)]


@loaded_once
def extend(key: np.dtype) -> Any:
    def extend(keys: Matrix, indices: Matrix, state: Matrix, *later: Matrix) -> None:
        """Append later lists to these, which have the room, and keep the lower of the bounds."""
        later_keys, later_indices, later_state = later
        for i in loop(0, state.rows):
            own, other = state.row(i), later_state.row(i)
            for cells, more in (keys, later_keys), (indices, later_indices):
                (cells.row(i) + own[COUNT]).copy_from(more.row(i), other[COUNT])
            own[COUNT], own[BOUND] = own[COUNT] + other[COUNT], minimum(own[BOUND], other[BOUND])

    return compile_vector_code(extend, tuple(2 * _candidate_lists(key)), None)


@loaded_once
def measure(variant: Variant) -> Any:
    def measure(x: Matrix, y: Matrix, p: Vec, factors: Matrix, *others: Matrix) -> None:
        """Give each candidate the key of its distance."""
        keys, indices, state = others
        tile = Tile(variant, Shape(1, 1), x.columns, p, factors)
        for i in loop(0, x.rows):
            rows = Strip(y, constant(0), state.row(i)[COUNT], indices.row(i))
            screen.exact_keys(tile, Broadcast(x, i, 1), rows, keys.row(i))

    return _compile(measure, variant, *_candidate_lists(key_dtype(variant)))


@loaded_once
def rank(dtype: np.dtype) -> Any:
    def rank(keys: Matrix, indices: Matrix, state: Matrix, distances: Matrix, rows: Matrix) -> None:
        """Write the nearest of each list, as many as fit, in order."""
        lists = Shortlists(keys, indices, state, rows.columns, room=keys.columns, loosen=None)
        for i in loop(0, state.rows):
            lists.write_first(i, Pointer(distances.row(i).address, keys.data.dtype), rows.row(i))

    results = (array(kind, writable=True) for kind in (dtype, INDEX))
    return compile_vector_code(
        rank, (*_candidate_lists(np.dtype(f"i{dtype.itemsize}")), *results), None
    )


@loaded_once
def closest(variant: Variant) -> Any:
    def closest(x: Matrix, y: Matrix, p: Vec, factors: Matrix, found: Matrix) -> None:
        """For each row of y, the key and the index of the nearest row of x."""
        all_pairs(_tile(variant, x, y, p, factors), x, y, Closest(found.row(0), found.row(1)))

    return _compile(closest, variant, array(key_dtype(variant), writable=True))


@loaded_once
def within(variant: Variant) -> Any:
    def within(x: Matrix, y: Matrix, p: Vec, factors: Matrix, *others: Any) -> Vec:
        """List and count the pairs whose key is at most `bound`. Return the rows of y compared."""
        bound, pairs, keys, count = others
        sink = Within(bound, pairs, keys, y.rows)
        compared = _search(_tile(variant, x, y, p, factors), x, y, sink, screen.within)
        count.data[0] = sink.count.value
        return compared

    lists = [array(dtype, 1, writable=True) for dtype in (key_dtype(variant), INDEX)]
    return _compile(within, variant, int64, array(INDEX, writable=True), *lists, returns=int64)


@loaded_once
def encode(dtype: np.dtype, manhattan: bool, own_term: bool) -> Any:
    def encode(rows: Matrix, grid: Matrix, radius: Vec, codes: Matrix) -> None:
        encoder = Encoder(rows, grid, codes)
        for i in loop(0, rows.rows):
            if manhattan:
                encoder.into_box(i, own_term)
            else:
                encoder.into_ball(i, radius)

    real = np.float64 if dtype == np.float64 else np.float32
    codes = array(np.int64 if manhattan else np.int32, writable=True)
    signature = array(dtype), array(real), float64, codes
    return compile_vector_code(encode, signature, (manhattan, own_term))


@loaded_once
def survey(dtype: np.dtype) -> Any:
    def survey(sample: Matrix, factors: Matrix, centre: Matrix, spread: Matrix) -> Vec:
        return Survey(sample, factors.data, centre.data).run(spread.data)

    results = [array(dtype, 1, writable=True)] * 2
    return compile_vector_code(survey, (array(dtype), array(dtype, 1), *results), None, boolean)


@loaded_once
def reflect(dtype: np.dtype) -> Any:
    def reflect(square: Matrix, top: Vec, bottom: Vec, left: Vec, right: Vec) -> None:
        """Copy what a block has above the diagonal to its place below."""
        condensed = constant(False, bool)
        mirror(square.data, condensed, square, (top, bottom), (left, right), Pointer.store)

    return compile_vector_code(reflect, (array(dtype, writable=True), *[int64] * 4), None)


@loaded_once
def expand(dtype: np.dtype) -> Any:
    def expand(vector: Matrix, square: Matrix, top: Vec, bottom: Vec) -> None:
        """Fill some rows of `square`."""
        n, condensed = square.columns, constant(True, bool)
        for i in loop(top, bottom):
            square.row(i)[i] = 0
            source = vector.data + (row_offset(i, n, condensed) + i + 1)
            (square.row(i) + (i + 1)).copy_from(source, n - i - 1)
        mirror(vector.data, condensed, square, (0, bottom), (top, bottom), Pointer.store)

    signature = array(dtype, 1), array(dtype, writable=True), int64, int64
    return compile_vector_code(expand, signature, None)


@loaded_once
def condense(dtype: np.dtype) -> Any:
    def condense(square: Matrix, vector: Matrix, top: Vec, bottom: Vec, checks: Vec) -> Vec:
        """Copy some rows of `square`, and tell whether a check on them failed."""
        n, condensed = square.columns, constant(True, bool)
        failed = Variable(constant(False, bool))

        def compare(address: Pointer, above: Vec) -> None:
            below = address.load(above.lanes)
            failed.value |= ((above != below) & ((above == above) | (below == below))).any()

        for i in loop(top, bottom):
            failed.value |= square.row(i)[i] != 0
            destination = vector.data + (row_offset(i, n, condensed) + i + 1)
            destination.copy_from(square.row(i) + (i + 1), n - i - 1)
        with when(checks):
            mirror(square.data, ~condensed, square, (top, bottom), (top, n), compare)
        return failed.value & checks

    signature = array(dtype), array(dtype, 1, writable=True), int64, int64, boolean
    return compile_vector_code(condense, signature, None, boolean)
