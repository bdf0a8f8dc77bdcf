"""The k smallest of each row of a device array, in the order of a stable sort.

A row is cut into groups of neighbouring cells. Its k smallest lie in the k groups with the smallest
minima, so only those are sorted. The kernels write one NaN, whose bits are above every number's.
"""

import math
from typing import Any

_SMALLEST_GROUP = 4  # below it, one sort of the whole row is as quick
_BYTES_TO_SORT_A_CELL = 48


def _group_size(n: int, k: int) -> int:
    """It makes the two sorts about as long as each other."""
    return math.isqrt(n // k)


def bytes_per_row(n: int, k: int) -> int:
    size = _group_size(n, k)
    return _BYTES_TO_SORT_A_CELL * (n if size < _SMALLEST_GROUP else (k + 1) * size)


def first_k(library: Any, distances: Any, k: int) -> tuple[Any, Any]:
    """The distances and their positions."""
    if _group_size(distances.shape[1], k) < _SMALLEST_GROUP:
        order = library.stable_order(distances)[:, :k]
    else:
        positions = _candidates(library, distances, k)
        order = library.stable_order(library.gather(distances, positions))[:, :k]
        order = library.gather(positions, order)
    return library.gather(distances, order), order


def _candidates(library: Any, distances: Any, k: int) -> Any:
    """The positions in the best k groups and after the last whole one, ascending."""
    m, n = distances.shape
    size = _group_size(n, k)
    count, rest = divmod(n, size)
    minima = library.least_bits(distances[:, : n - rest].reshape(m, count, size))
    groups = library.stable_order(minima)[:, : k + 1]
    groups[:, k] = count
    groups = library.gather(groups, library.stable_order(groups))
    positions = groups[:, :, None] * size + library.arange(size)
    return positions.reshape(m, -1)[:, : k * size + rest]
