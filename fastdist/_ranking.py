"""The k smallest of each row, in the order of a stable sort: ties by position, NaN last."""

import numpy as np

from ._rows import Array

# Up to this many distances, one plain sort is quicker than the calls that would shorten it.
_FEW = 512


def first_k(distances: Array, k: int, indices: Array | None = None) -> tuple[Array, Array]:
    """The distances, and their `indices` or else their positions."""
    order = _order(distances, k)
    if len(order) == 1:
        return distances.take(order), order if indices is None else indices.take(order)
    rows = np.arange(len(order))[:, None]
    return distances[rows, order], order if indices is None else indices[rows, order]


def _order(distances: Array, k: int) -> Array:
    if distances.size <= _FEW:
        return distances.argsort(kind="stable")[:, :k]
    rows = np.arange(len(distances))[:, None]
    if k == 1:
        order = distances.argmin(axis=1)[:, None]
        if not np.isnan(distances[rows, order]).any():
            return order
    if distances.shape[1] > 4 * k:
        positions = _positions_of_smallest(distances, k)
        return positions[rows, _order(distances[rows, positions], k)]
    # NumPy's unstable sort is several times faster, and right for the rows without ties.
    order = distances.argsort()[:, : k + 1]
    nearest = distances[rows, order]
    tied = ~(nearest[:, :-1] < nearest[:, 1:]).all(axis=1)
    order[tied] = distances[tied].argsort(kind="stable")[:, : k + 1]
    return order[:, :k]


def _positions_of_smallest(distances: Array, k: int) -> Array:
    kth = np.partition(distances, k - 1, axis=1)[:, k - 1, None]
    found = np.flatnonzero(~(distances > kth))  # at least k in each row
    if len(found) == len(distances) * k:
        return found.reshape(-1, k) % distances.shape[1]
    missing, exhausted = np.isnan(distances), np.isnan(kth)
    below = (distances < kth) | (exhausted & ~missing)
    tied = (distances == kth) | (exhausted & missing)
    places = k - np.count_nonzero(below, axis=1, keepdims=True)
    crowded = np.count_nonzero(tied, axis=1) > places[:, 0]
    tied[crowded] &= tied[crowded].cumsum(axis=1) <= places[crowded]
    return np.flatnonzero(below | tied).reshape(-1, k) % distances.shape[1]


def neighbour_dtype(dtype: np.dtype) -> np.dtype:
    return np.dtype([("distances", dtype), ("indices", np.int64)])


def as_records(distances: Array, indices: Array) -> Array:
    """The two as one array, for where there can be only one."""
    records = np.empty(distances.shape, neighbour_dtype(distances.dtype))
    records["distances"], records["indices"] = distances, indices
    return records


def without_self(distances: Array, indices: Array, rows: Array) -> tuple[Array, Array]:
    """From k + 1 neighbours to k: drop the row itself or, behind k + 1 duplicates, the last."""
    m, k = indices.shape[0], indices.shape[1] - 1
    keep = indices != rows[:, None]
    keep[:, -1] &= ~keep.all(1)
    return distances[keep].reshape(m, k), indices[keep].reshape(m, k)
