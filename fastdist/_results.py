"""Where a result goes: a fresh array that is known to fit, or the caller's `out`."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ._inputs import is_tensor, refuse_gradient
from ._rows import Array, memory_map
from ._system import available_memory, format_bytes

# Below this, asking the system takes longer than a failure is likely.
_ALWAYS_FITS = 32 << 20


def allocate(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Linux would grant too large an array, and kill the process while it was being filled."""
    size = math.prod(shape) * dtype.itemsize
    if size > _ALWAYS_FITS:
        check_fits(size, f"a {dtype} result of shape {shape}")
    try:
        return np.empty(shape, dtype)
    except MemoryError:
        raise _too_large(size, f"a {dtype} result of shape {shape}", "can be allocated") from None


def check_fits(size: int, what: str) -> None:
    if size > (free := available_memory()):
        raise _too_large(size, what, f"the {format_bytes(free)} available")


def _too_large(size: int, what: str, limit: str) -> MemoryError:
    return MemoryError(
        f"{what} takes {format_bytes(size)}, more than {limit}. Write it to disk with "
        "out=np.memmap(...), take it in pieces with fastdist.blocks, or keep only the nearest "
        "rows with fastdist.knn"
    )


def out_array(out: Any) -> Array:
    """`out` as a plain array over the same memory."""
    if is_tensor(out):
        refuse_gradient(out, "out")
        return out.numpy()
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, got {type(out).__name__}")
    return np.asarray(out)


def check_out(out: Array, shape: tuple[int, ...], dtype: np.dtype, inputs: Iterable[Any]) -> None:
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, got {out.shape}")
    if out.dtype != dtype:
        raise ValueError(f"out must have the dtype asked for, {dtype}, got {out.dtype}")
    if not (out.flags.c_contiguous and out.flags.aligned):
        raise ValueError(f"out must be C-contiguous and aligned, got strides {out.strides}")
    if not out.flags.writeable:
        raise ValueError("out must be writable, got a read-only array")
    for array in inputs:
        if isinstance(array, np.ndarray) and _overlap(out, array):
            raise ValueError("out must not overlap an input, but shares memory with one")


def _overlap(a: Array, b: Array) -> bool:
    first, second = _file_range(a), _file_range(b)
    if first and second and first[0] == second[0]:  # two mappings of one file
        return first[1] < second[2] and second[1] < first[2]
    return np.shares_memory(a, b)


def _file_range(array: Array) -> tuple[object, int, int] | None:
    mapping = memory_map(array)
    if mapping is None or mapping.filename is None or not os.path.exists(mapping.filename):
        return None
    status, shift = os.stat(mapping.filename), mapping.offset - byte_bounds(mapping)[0]
    low, high = byte_bounds(array)
    return (status.st_dev, status.st_ino), low + shift, high + shift


def flush(out: Any) -> None:
    if (mapping := memory_map(out)) is not None:
        mapping.flush()
