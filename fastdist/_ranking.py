"""The k smallest of each row, in the order of a stable sort: ties by position, NaN last."""

import numpy as np

from ._rows import Array


def first_k(distances: Array, k: int, indices: Array | None = None) -> tuple[Array, Array]:
    """The distances, and their `indices` or else their positions."""
    if k == 1 and indices is None:
        order = distances.argmin(axis=1)[:, None]
        if not np.isnan(nearest := np.take_along_axis(distances, order, axis=1)).any():
            return nearest, order
    if distances.shape[1] > 4 * k:
        positions = _positions_of_smallest(distances, k)
        indices = positions if indices is None else np.take_along_axis(indices, positions, axis=1)
        distances = np.take_along_axis(distances, positions, axis=1)
    # NumPy's unstable sort is several times faster, and right for the rows without ties.
    order = np.argsort(distances, axis=1)[:, : k + 1]
    nearest = np.take_along_axis(distances, order, axis=1)
    tied = ~(nearest[:, :-1] < nearest[:, 1:]).all(axis=1)
    order[tied] = np.argsort(distances[tied], axis=1, kind="stable")[:, : k + 1]
    order = order[:, :k]
    return nearest[:, :k], order if indices is None else np.take_along_axis(indices, order, axis=1)


def _positions_of_smallest(distances: Array, k: int) -> Array:
    kth = np.partition(distances, k - 1, axis=1)[:, k - 1, None]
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
