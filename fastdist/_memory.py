"""Fresh results that are known to fit."""

import math

import numpy as np

from ._system import available_memory, format_bytes

# Below this, asking the system takes longer than a failure is likely.
_ALWAYS_FITS = 32 << 20
_HUGE_PAGE = 2 << 20
# Smaller arrays get recycled memory, and larger ones hardly notice their ends.
_WORTH_ALIGNING = range(32 << 20, 256 << 20)


def allocate(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Linux would grant too large an array, and kill the process while it was being filled."""
    size = math.prod(shape) * dtype.itemsize
    if size > _ALWAYS_FITS:
        check_fits(size, f"a {dtype} result of shape {shape}")
    try:
        if size in _WORTH_ALIGNING and dtype.kind == "f":
            return _on_huge_pages(shape, dtype, size)
        return np.empty(shape, dtype)
    except MemoryError:
        raise _too_large(size, f"a {dtype} result of shape {shape}", "can be allocated") from None


def _on_huge_pages(shape: tuple[int, ...], dtype: np.dtype, size: int) -> np.ndarray:
    """Ends that fill only part of a huge page take hundreds of small faults instead of one."""
    memory = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % _HUGE_PAGE)


def check_fits(size: int, what: str) -> None:
    if size > (free := available_memory()):
        raise _too_large(size, what, f"the {format_bytes(free)} available")


def _too_large(size: int, what: str, limit: str) -> MemoryError:
    return MemoryError(
        f"{what} takes {format_bytes(size)}, more than {limit}. Write it to disk with "
        "out=np.memmap(...), take it in pieces with fastdist.blocks, or keep only the nearest "
        "rows with fastdist.knn"
    )
