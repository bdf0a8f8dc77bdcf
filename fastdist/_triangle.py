"""SciPy's condensed order: the upper triangle of a square matrix, row after row."""

from typing import Any, TypeVar

import numpy as np

from ._rows import Array

Whole = TypeVar("Whole", bound=Any)  # an integer, an array of them, or either in a kernel


def condensed_length(n: int) -> int:
    return n * (n - 1) // 2


def position(i: Whole, j: Any, n: Any) -> Whole:
    """Of the pair (i, j), where i < j."""
    return i * n - ((i + 1) * (i + 2) >> 1) + j


def row_start(i: Whole, n: int) -> Whole:
    return position(i, i + 1, n)


def pairs_at(positions: Array, n: int) -> tuple[Array, Array]:
    """The row and the column of each position."""
    after = condensed_length(n) - 1 - positions  # counted from the end, rows grow by one each
    i = n - 2 - ((np.sqrt(8.0 * after + 1) - 1) / 2).astype(np.int64)
    i += positions >= row_start(i + 1, n)  # the root may have been rounded up to a whole number
    return i, positions - position(i, 0, n)


def store_band(out: Array, band: Array, first: int, n: int) -> None:
    """Store the part above the diagonal of `band`, which is `square[first:..., first:]`."""
    for r in range(len(band)):
        out[row_start(first + r, n) : row_start(first + r + 1, n)] = band[r, r + 1 :]
