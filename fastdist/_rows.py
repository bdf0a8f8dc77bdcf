"""A set of rows as the caller stores it, and clean blocks of it on demand."""

from __future__ import annotations

import functools
import mmap
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from ._memory import allocate
from ._threads import spans

Array: TypeAlias = np.ndarray
Index: TypeAlias = slice | Array

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# An integer too long for a float64, as two: its high half in the real part and its low half in the
# imaginary part. Each half subtracts exactly, and a missing cell can still be NaN.
HALVES = np.dtype(np.complex128)

BLOCK_CELLS = 1 << 19


@dataclass(slots=True, eq=False)
class Rows:
    """Nothing is converted until it is read, so that a file or a huge array is never copied."""

    data: Any  # two-dimensional and numeric, in any layout
    label: str  # the argument's name, for messages
    mask: Array | None = None  # True for missing cells that do not hold NaN
    names: list[Hashable] | None = None  # of the columns of `data`
    columns: Array | None = None  # those in use, in order; None for all
    stack: tuple[int, ...] = ()  # of a stack of sets: the axes that `data` has merged into rows
    wrap: Callable[[Any], Any] | None = None  # makes a result the caller's kind of array

    place = "host"

    def __len__(self) -> int:
        return self.data.shape[0]

    @property
    def width(self) -> int:
        return self.data.shape[1] if self.columns is None else len(self.columns)

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    def name_of(self, column: int) -> str:
        stored = int(column if self.columns is None else self.columns[column])
        return repr(stored if self.names is None else self.names[stored])

    def select(self, columns: Array) -> Self:
        return replace(self, columns=columns if self.columns is None else self.columns[columns])

    def take(self, index: Index) -> Self:
        mask = None if self.mask is None else self.mask[index]
        return replace(self, data=self.data[index], mask=mask, stack=())

    def read(self, dtype: np.dtype, index: Index | None = None) -> Array:
        """The rows as a C-contiguous array of `dtype`, with NaN for what is missing."""
        block = self._cut(self.data, index)
        if dtype is HALVES:
            block = block.astype(np.uint64 if block.dtype.kind == "u" else np.int64, copy=False)
            low = block & 0xFFFFFFFF
            block = (block - low) + 1j * low
        if self.mask is not None:
            block = np.where(self._cut(self.mask, index), dtype.type(np.nan), block)
        block = np.ascontiguousarray(block, dtype)
        return block if block.flags.aligned else block.copy()

    def read_columns(self, dtype: np.dtype, columns: slice) -> Array:
        """As `read`, but with some of the columns for rows, and always a copy."""
        out = np.empty((columns.stop - columns.start, len(self)), dtype)
        if self.columns is None and self.mask is None:
            some = Rows(self.data[:, columns], self.label)
        else:
            some = self.select(numbers_of(columns))
        for rows in spans(len(self), 2048):  # which stay in the cache from one column to the next
            out[:, rows] = some.read(dtype, rows).T
        return out

    def _cut(self, array: Array, index: Index | None) -> Array:
        block = array if index is None else array[index]
        return block if self.columns is None else block[:, self.columns]

    def is_clean(self, dtype: np.dtype) -> bool:
        """Whether `read` gives views."""
        plain = self.mask is None and self.columns is None
        flags = self.data.flags
        return plain and self.data.dtype == dtype and flags.c_contiguous and flags.aligned

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        """A result, where these rows are."""
        return allocate(shape, dtype)

    def put(self, array: Array) -> Any:
        """A host array, where these rows are."""
        return array

    def extremes(self, dtype: np.dtype) -> tuple[Array, Array]:
        """Each column's least and greatest value, or NaN where it has none."""
        low, high = np.full((2, self.width), np.nan, dtype)
        for index in self.blocks():
            block = self.read(dtype, index)
            low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
        return low, high

    def blocks(self) -> Iterator[slice]:
        return spans(len(self), max(1, BLOCK_CELLS // max(1, self.width)))

    def fits_float64(self) -> bool:
        """Whether float64 holds each of these integers exactly."""
        if self.dtype.itemsize < 8 or not self.data.size:
            return True
        return self.data.min() >= -(2**53) and self.data.max() <= 2**53

    def first_missing(self) -> tuple[int, int] | None:
        if self.dtype.kind == "f" or self.mask is not None:
            for rows in self.blocks():
                missing = np.isnan(self.read(np.promote_types(self.dtype, FLOAT32), rows))
                if missing.any():
                    row, column = np.argwhere(missing)[0]
                    return rows.start + row, column
        return None


def numbers_of(index: Index) -> Array:
    return np.arange(index.start, index.stop) if isinstance(index, slice) else index


def working_dtype(sets: Sequence[Rows]) -> np.dtype:
    """The narrowest dtype that subtracts the rows with one rounding."""
    dtype = working_floats((sets[0].dtype, sets[-1].dtype))
    if dtype is not None:
        return dtype
    return FLOAT64 if all(rows.fits_float64() for rows in sets) else HALVES


@functools.cache
def working_floats(dtypes: tuple[np.dtype, np.dtype]) -> np.dtype | None:
    """The same from the dtypes alone; None when both are integers."""
    floats = [dtype.itemsize for dtype in dtypes if dtype.kind == "f"]
    if not floats:
        return None
    if max(floats) > 8:
        return np.dtype(np.longdouble)
    return FLOAT32 if len(floats) == 2 and max(floats) <= 4 else FLOAT64


def memory_map(array: Any) -> np.memmap | None:
    """The mapping of a file that `array` is a view of."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None
