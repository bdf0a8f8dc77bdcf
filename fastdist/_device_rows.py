"""PyTorch and CuPy arrays on a GPU, as `Rows`. Nothing here needs Numba."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._rows import Array, Index, Rows


class Torch:
    """The few things asked of an array library, on the device of `like` and its current stream."""

    def __init__(self, like: Any) -> None:
        self.torch, self.device = sys.modules["torch"], like.device
        self.ordinal = like.device.index

    def dtype_of(self, array: Any) -> np.dtype:
        return np.dtype(str(array.dtype).removeprefix("torch.").replace("bfloat", "float"))

    def astype(self, array: Any, dtype: np.dtype) -> Any:
        return array.to(getattr(self.torch, dtype.name))

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        return self.torch.empty(shape, dtype=getattr(self.torch, dtype.name), device=self.device)

    def upload(self, array: Array) -> Any:
        return self.torch.tensor(array, device=self.device)

    def download(self, array: Any) -> Array:
        return (array.float() if array.dtype == self.torch.bfloat16 else array).numpy(force=True)

    def arange(self, stop: int) -> Any:
        return self.torch.arange(stop, device=self.device)

    def stable_order(self, rows: Any) -> Any:
        return rows.argsort(dim=1, stable=True)

    def gather(self, rows: Any, positions: Any) -> Any:
        return rows.gather(1, positions)

    def least_bits(self, array: Any) -> Any:
        """The minima along the last axis, of floats read as integers."""
        return array.view(getattr(self.torch, f"int{8 * array.element_size()}")).amin(-1)

    def current(self) -> Any:
        return self.torch.cuda.device(self.device)

    def stream(self) -> int:
        return self.torch.cuda.current_stream(self.device).cuda_stream

    def address(self, array: Any) -> int:
        return array.data_ptr()

    def strides(self, array: Any) -> tuple[int, ...]:
        """In bytes."""
        return tuple(step * array.element_size() for step in array.stride())


class CuPy:
    def __init__(self, like: Any) -> None:
        self.cupy, self.device = sys.modules["cupy"], like.device
        self.ordinal = like.device.id

    def dtype_of(self, array: Any) -> np.dtype:
        return array.dtype

    def astype(self, array: Any, dtype: np.dtype) -> Any:
        return array.astype(dtype)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        with self.device:
            return self.cupy.empty(shape, dtype)

    def upload(self, array: Array) -> Any:
        with self.device:
            return self.cupy.asarray(array)

    def download(self, array: Any) -> Array:
        return array.get()

    def arange(self, stop: int) -> Any:
        return self.cupy.arange(stop)

    def stable_order(self, rows: Any) -> Any:
        return rows.argsort(axis=1)  # always stable

    def gather(self, rows: Any, positions: Any) -> Any:
        return self.cupy.take_along_axis(rows, positions, axis=1)

    def least_bits(self, array: Any) -> Any:
        return array.view(f"i{array.itemsize}").min(-1)

    def current(self) -> Any:
        return self.device

    def stream(self) -> int:
        return self.cupy.cuda.get_current_stream().ptr

    def address(self, array: Any) -> int:
        return array.data.ptr

    def strides(self, array: Any) -> tuple[int, ...]:
        return array.strides


def library_of(value: Any) -> Torch | CuPy | None:
    """None for anything but an array on a GPU."""
    if getattr(value, "is_cuda", False) is True:
        return Torch(value)
    cupy = sys.modules.get("cupy")
    return CuPy(value) if cupy and isinstance(value, cupy.ndarray) else None


def device_of(library: Torch | CuPy | None) -> str:
    return f"{type(library).__name__} on GPU {library.ordinal}" if library else "the host"


def outline(library: Torch | CuPy, array: Any) -> Array:
    """A NumPy array with the same address, shape and strides: to be inspected, and never read."""
    interface = {
        "version": 3,
        "data": (library.address(array) or 64, False),  # an empty array may have no address
        "shape": tuple(array.shape),
        "strides": library.strides(array),
        "typestr": library.dtype_of(array).str,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


@dataclass(slots=True, eq=False)
class DeviceRows(Rows):
    """`read` copies to the host: only fitting a scale and `verify` do that."""

    library: Any = None

    place = "cuda"

    @property
    def dtype(self) -> np.dtype:
        return self.library.dtype_of(self.data)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        return self.library.empty(shape, dtype)

    def put(self, array: Array) -> Any:
        return self.library.upload(array)

    def read(self, dtype: np.dtype, index: Index | None = None) -> Array:
        block = self.library.download(self.data if index is None else self.data[index])
        return Rows(block, "", columns=self.columns).read(dtype)

    def read_columns(self, dtype: np.dtype, columns: slice) -> Array:
        index = columns if self.columns is None else self.columns[columns].tolist()
        return Rows(self.library.download(self.data[:, index]).T, "").read(dtype).copy()

    def is_clean(self, dtype: np.dtype) -> bool:
        return False

    def fits_float64(self) -> bool:
        return self.dtype.itemsize < 8  # looking would make the host wait for the stream

    def first_missing(self) -> tuple[int, int] | None:
        missing = self.data != self.data
        missing = missing if self.columns is None else missing[:, self.columns.tolist()]
        if not missing.any():
            return None
        row = int(self.library.download(missing.any(1)).argmax())
        return row, int(self.library.download(missing[row]).argmax())
