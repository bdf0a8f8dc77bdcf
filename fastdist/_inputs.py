"""From whatever the caller passed to `Rows`."""

import math
import numbers
import sys
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np

from ._device_rows import DeviceRows, device_of, library_of
from ._rows import Array, Rows

_REFUSED = {"c": "complex numbers", "M": "dates", "m": "time spans", "V": "records"}
_RESHAPE_HINT = (
    ": for one row, pass x.reshape(1, -1) or table.iloc[[i]]; "
    "for one column, x.reshape(-1, 1) or table[[name]]"
)


def as_rows(value: Any, label: str, stacks: bool = False) -> Rows:
    """A two-dimensional input or, with `stacks`, any number of them along leading axes."""
    if type(value) is np.ndarray and value.ndim == 2 and value.dtype.kind in "fiub":
        return Rows(value, label)
    if isinstance(value, Rows):
        return value
    if isinstance(value, str):
        raise refusal(label, f"the text {value!r}: to choose a metric, write metric={value!r}")
    if hasattr(type(value), "columns"):
        from ._tables import table_rows

        return table_rows(value, label)
    library, sparse = library_of(value), hasattr(value, "tocsr")
    if library or sparse:
        if is_tensor(value):
            refuse_gradient(value, label)
        _require_real(library.dtype_of(value) if library else value.dtype, label)
    data, mask = (value, None) if library or sparse else as_numbers(value, label)
    if data.ndim != 2 and not (stacks and data.ndim > 2 and not sparse):
        raise ValueError(
            f"{label} must be a 2-dimensional array, got shape {tuple(data.shape)}"
            + _RESHAPE_HINT * (data.ndim == 1)
        )
    if sparse:
        from ._sparse_rows import SparseRows

        return SparseRows.of(value, label)
    shape = math.prod(data.shape[:-1]), data.shape[-1]
    stack = tuple(data.shape[:-1]) if data.ndim > 2 else ()
    if library:
        return DeviceRows(data.reshape(shape), label, stack=stack, library=library)
    return Rows(
        data.reshape(shape),
        label,
        None if mask is None else mask.reshape(shape),
        stack=stack,
        wrap=sys.modules["torch"].from_numpy if is_tensor(value) else None,
    )


def as_one_row(value: Any, label: str) -> Rows:
    data, mask = as_numbers(value, label)
    if data.ndim != 1:
        hint = ": for many pairs, use fastdist.paired" * (data.ndim > 1)
        raise ValueError(f"{label} must be a 1-D vector, got shape {data.shape}{hint}")
    names = series_labels(value)
    if names is not None and not all(isinstance(name, str) for name in names):
        names = None  # row numbers, not column names
    return Rows(data[None], label, None if mask is None else mask[None], names)


def as_numbers(value: Any, label: str) -> tuple[Array, Array | None]:
    """A numeric array of any shape, and which of its cells are missing without being NaN."""
    if is_tensor(value):
        return tensor_to_numpy(value, label), None
    if library := library_of(value):
        value = library.download(value)
    if hasattr(type(value), "columns"):
        rows = as_rows(value, label)
        return rows.data, rows.mask
    if hasattr(value, "null_count") or hasattr(value, "isna"):
        from ._tables import series_numbers

        return series_numbers(value, label)
    mask = None
    if "numpy.ma" in sys.modules:  # else there are no masked arrays, and it is slow to import
        if isinstance(value, list | tuple):
            value = _with_masks(value)
        if isinstance(value, np.ma.MaskedArray) and value.mask.any():
            mask = np.ma.getmaskarray(value)
    try:
        data = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{label} must have rows of one length: {error}") from None
    if data.dtype == object or _has_rounded_integers(value, data):
        data, missing = _from_objects(np.asarray(value, object), label)
        mask = missing if mask is None else mask | missing
    _require_real(data.dtype, label)
    return data, mask


def _with_masks(nested: Any) -> Any:
    """Nested lists as a masked array if they hold any, whose masks NumPy would drop."""
    kinds = set(map(type, nested))
    if nested and kinds <= {list, tuple} and np.ndim(nested[0]) > 1:
        nested = list(map(_with_masks, nested))
        kinds = set(map(type, nested))
    return np.ma.stack(nested) if np.ma.MaskedArray in kinds else nested


def _require_real(dtype: np.dtype, label: str) -> None:
    if dtype.kind not in "fiub":
        raise refusal(label, f"{_REFUSED.get(dtype.kind, 'text')} ({dtype})")


class InputError(TypeError, ValueError):
    """Both, because SciPy raises either for input of the wrong kind."""


def refusal(label: str, found: str) -> InputError:
    return InputError(f"{label} must hold real numbers, got {found}")


def _has_rounded_integers(value: Any, data: Array) -> bool:
    """NumPy reads a list that mixes signed and unsigned 64-bit integers as floats."""
    return (
        isinstance(value, list | tuple)
        and data.dtype == float
        and bool((np.abs(data) >= 2**53).any())
    )


def _from_objects(cells: Array, label: str) -> tuple[Array, Array]:
    absent = None, np.ma.masked, getattr(sys.modules.get("pandas"), "NA", None)
    kinds = set(map(type, cells.flat)) - set(map(type, absent))
    for kind in kinds:
        if not issubclass(kind, numbers.Real | Decimal | np.bool_):
            found = "text" if issubclass(kind, str | bytes) else "objects"
            raise refusal(label, f"{found} ({kind.__name__})")
    mask = np.array([type(cell) not in kinds for cell in cells.flat], bool).reshape(cells.shape)
    cells = np.where(mask, np.array(0), cells)
    if cells.size and all(issubclass(kind, numbers.Integral) for kind in kinds):
        return cells.astype(integer_dtype(int(cells.min()), int(cells.max()))), mask
    return cells.astype(float), mask


def integer_dtype(least: int, greatest: int) -> type:
    """The 64-bit integer type that holds the range, or else float."""
    if least >= -(2**63) and greatest < 2**63:
        return np.int64
    return np.uint64 if least >= 0 and greatest < 2**64 else float


def is_lazy(value: Any) -> bool:
    dask = sys.modules.get("dask.array")
    return dask is not None and isinstance(value, dask.Array)


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def refuse_gradient(tensor: Any, label: str) -> None:
    if tensor.requires_grad:
        raise ValueError(
            f"{label} requires a gradient, and fastdist computes none: "
            f"pass {label}.detach() if you do not need it"
        )


def tensor_to_numpy(tensor: Any, label: str) -> Array:
    refuse_gradient(tensor, label)
    if tensor.is_complex():
        raise refusal(label, f"complex numbers ({tensor.dtype})")
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    return tensor.numpy(force=True)


def series_labels(value: Any) -> list[Hashable] | None:
    pandas = sys.modules.get("pandas")
    return list(value.index) if pandas and isinstance(value, pandas.Series) else None


def match_columns(x: Rows, y: Rows) -> Rows:
    """`y` with its columns in the order of `x`."""
    if "cuda" in (x.place, y.place):
        here, there = (device_of(getattr(rows, "library", None)) for rows in (x, y))
        if here != there:
            raise ValueError(
                f"{x.label} and {y.label} must be in one place, got {here} and {there}"
            )
    if x.width != y.width:
        raise ValueError(
            f"{x.label} and {y.label} must have the same number of columns, "
            f"got {x.width} and {y.width}"
        )
    if x.names is None or y.names is None or x.names == y.names:
        return y
    position = {name: k for k, name in enumerate(y.names)}
    if len(position) == y.width and position.keys() == set(x.names):
        return y.select(np.array([position[name] for name in x.names]))
    for k, name in enumerate(x.names):
        if name in position and y.names[k] != name:
            raise ValueError(
                f"column {name!r} is at position {k} in {x.label} and {position[name]} in "
                f"{y.label}, and their other names differ: give both the same columns"
            )
    return y
