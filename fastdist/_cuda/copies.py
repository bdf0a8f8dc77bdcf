"""The kernels that only move cells."""

import functools
from typing import Any

import numpy as np
from numba import cuda, types

from .kernels import SIDE, THREADS
from .ops import SIMULATED

SQUARE = 2 * SIDE  # the side of a block's share of `reflect`


@functools.cache
def clean(split: bool) -> Any:
    low_bits, high_shift = np.uint32(0xFFFFFFFF), np.uint8(32)

    @cuda.jit
    def clean(rows: Any, columns: Any, out: Any) -> None:
        """What `Rows.read` does, for rows that are on the device."""
        d = columns.shape[0]
        for cell in range(cuda.grid(1), rows.shape[0] * d, cuda.gridsize(1)):
            i, k = cell // d, cell % d
            value = rows[i, columns[k]]
            if split:
                out[i, 2 * k], out[i, 2 * k + 1] = (value >> high_shift) * 2.0**32, value & low_bits
            else:
                out[i, k] = value

    return clean


@functools.cache
def reflect(dtype: str) -> Any:
    real, shape, step = np.dtype(dtype).type, (SQUARE, SQUARE + 1), THREADS // SQUARE

    def reflect(out: Any, n: int) -> None:
        """Copy the upper triangle to the lower, through shared memory so that both coalesce."""
        square = cuda.shared.array(shape, real)
        block, across = np.uint32(cuda.blockIdx.x), np.uint32((n + SQUARE - 1) // SQUARE)
        row, column = np.int64(block // across) * SQUARE, np.int64(block % across) * SQUARE
        if column < row:
            return
        top, left = divmod(cuda.threadIdx.x & (THREADS - 1), SQUARE)
        for part in range(SQUARE // step):
            r = top + part * step
            if row + r < column + left < n:
                square[r, left] = out[(row + r) * n + column + left]
        cuda.syncthreads()
        for part in range(SQUARE // step):
            r = top + part * step
            if row + left < column + r < n:
                out[(column + r) * n + row + left] = square[left, r]

    signature = types.void(types.CPointer(getattr(types, dtype)), types.int64)
    return cuda.jit(reflect) if SIMULATED else cuda.jit(signature)(reflect)
