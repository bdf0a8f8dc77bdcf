"""The caller's `out`."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ._device_rows import device_of, library_of, outline
from ._inputs import InputError, is_tensor, refuse_gradient
from ._rows import Array, Rows, memory_map


def out_array(out: Any, rows: Rows) -> tuple[Any, Array]:
    """`out` as a backend fills it, and as a NumPy array that shows its dtype and layout."""
    if is_tensor(out):
        refuse_gradient(out, "out")
        if out.element_size() < 4:  # NumPy has no bfloat16 to show it as
            raise ValueError(f"out must be float32 or float64, got {out.dtype}")
    library = library_of(out)
    if device_of(library) != device_of(getattr(rows, "library", None)):
        raise ValueError(f"out must be on the same device as {rows.label}, and of the same library")
    if library:
        return out, outline(library, out)
    if not (is_tensor(out) or isinstance(out, np.ndarray)):
        raise InputError(f"out must be a NumPy array, got {type(out).__name__}")
    array = np.asarray(out)
    return array, array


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
        if library := library_of(array):
            array = outline(library, array)
        elif hasattr(array, "nnz"):
            array = array.data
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
