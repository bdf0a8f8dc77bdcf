"""Between a square matrix and SciPy's condensed vector."""

import math
from typing import Any

import numpy as np

from ._backends import cpu_kernels
from ._device_rows import library_of
from ._inputs import as_numbers, is_tensor, tensor_to_numpy
from ._memory import allocate
from ._rows import Array
from ._triangle import condensed_length, row_start, store_band


def squareform(X: Any, force: str = "no", checks: bool = True) -> Any:
    """Turn a condensed vector into a square matrix, or the reverse.

    Parameters
    ----------
    X : array_like
        A vector as from `pdist`, or a square matrix.
    force : {"no", "tovector", "tomatrix"}
        The direction that `X` is expected to go in.
    checks : bool
        Refuse a matrix that is not symmetric with a zero diagonal. NaN counts as equal to NaN.

    Examples
    --------
    >>> import fastdist
    >>> fastdist.squareform([5, 3, 4])
    array([[0, 5, 3],
           [5, 0, 4],
           [3, 4, 0]])
    """
    if is_tensor(X):
        import torch

        return torch.from_numpy(squareform(tensor_to_numpy(X, "X"), force, checks)).to(X.device)
    if library := library_of(X):
        return library.upload(squareform(library.download(X), force, checks))
    if type(X) is not np.ndarray:
        X, mask = as_numbers(X, "X")
        X = X if mask is None or not mask.any() else np.where(mask, np.nan, X)
    X = np.atleast_1d(np.asarray(X))
    expected = {"tomatrix": (1,), "tovector": (2,)}.get(force.lower(), (1, 2))
    if X.ndim not in expected:
        dimensions = " or ".join(map(str, expected))
        raise ValueError(f"X must have {dimensions} dimensions with {force=}, got shape {X.shape}")
    return _to_matrix(X) if X.ndim == 1 else _to_vector(X, checks)


def _kernels_for(X: Array) -> Any:
    plain = X.dtype in (np.float32, np.float64) and X.flags.c_contiguous
    return cpu_kernels() if plain else None


def _to_matrix(vector: Array) -> Array:
    n = (1 + math.isqrt(1 + 8 * len(vector))) // 2
    if condensed_length(n) != len(vector):
        raise ValueError(
            f"X must have n * (n - 1) / 2 entries for some n, got {len(vector)}, which is "
            f"between {condensed_length(n)} and {condensed_length(n + 1)}"
        )
    square = allocate((n, n), vector.dtype)
    if kernels := _kernels_for(vector):
        kernels.expand(vector, square)
        return square
    for i in range(n):
        square[i, i] = 0
        square[i, i + 1 :] = square[i + 1 :, i] = vector[row_start(i, n) : row_start(i + 1, n)]
    return square


def _to_vector(square: Array, checks: bool) -> Array:
    n = len(square)
    if square.shape != (n, n):
        raise ValueError(f"X must be square, got shape {square.shape}")
    vector = allocate((condensed_length(n),), square.dtype)
    if kernels := _kernels_for(square):
        checks = not kernels.condense(square, vector, checks)
    else:
        store_band(vector, square, 0, n)
    if checks:
        _check_distance_matrix(square)
    return vector


def _check_distance_matrix(square: Array) -> None:
    for i in range(len(square)):
        if square[i, i] != 0:
            raise ValueError(f"X must have a zero diagonal, got {square[i, i]} at [{i}, {i}]")
        row, column = square[i, i:], square[i:, i]
        differs = (row != column) & ((row == row) | (column == column))
        if differs.any():
            j = i + differs.argmax()
            raise ValueError(
                f"X must be symmetric, got {square[i, j]} at [{i}, {j}] and {square[j, i]} at "
                f"[{j}, {i}]"
            )
