"""PyTorch and CuPy arrays on a GPU, as `Rows`. Nothing here needs Numba."""

from __future__ import annotations

import sys
from dataclasses import dataclass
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

    def sort_rows(self, array: Any, k: int) -> tuple[Any, Any]:
        values, order = array.sort(dim=1, stable=True)
        return values[:, :k], order[:, :k]

    def current(self) -> Any:
        return self.torch.cuda.device(self.device)

    def stream(self) -> int:
        return self.torch.cuda.current_stream(self.device).cuda_stream

    def layout(self, array: Any) -> tuple[int, tuple[int, ...]]:
        """The address, and the strides in bytes."""
        return array.data_ptr(), tuple(step * array.element_size() for step in array.stride())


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

    def sort_rows(self, array: Any, k: int) -> tuple[Any, Any]:
        order = self.cupy.argsort(array, axis=1)[:, :k]  # always stable
        return self.cupy.take_along_axis(array, order, axis=1), order

    def current(self) -> Any:
        return self.device

    def stream(self) -> int:
        return self.cupy.cuda.get_current_stream().ptr

    def layout(self, array: Any) -> tuple[int, tuple[int, ...]]:
        return array.data.ptr, array.strides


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

    class Outline:
        address, strides = library.layout(array)
        __array_interface__ = {  # noqa: RUF012
            "version": 3,
            "data": (address or 64, False),  # an empty array may have no address
            "shape": tuple(array.shape),
            "strides": strides,
            "typestr": library.dtype_of(array).str,
        }

    return np.asarray(Outline())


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
