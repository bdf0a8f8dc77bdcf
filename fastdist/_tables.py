"""pandas, Polars and Arrow tables, through Narwhals."""

import sys
from typing import Any

import numpy as np

from ._inputs import as_numbers, integer_dtype, refusal
from ._rows import FLOAT32, Array, Rows

try:
    import narwhals as nw
except ImportError as error:
    raise ImportError("reading a table needs narwhals: pip install narwhals") from error


def table_rows(table: Any, label: str) -> Rows:
    if hasattr(type(table), "collect") or hasattr(type(table), "compute"):
        raise TypeError(f"{label} is a lazy table: collect or compute it first")
    if hasattr(table, "set_axis"):  # pandas alone allows repeated names, which Narwhals does not
        names = table.columns.tolist()
        if dtype := _plain_float(set(table.dtypes)):  # Narwhals would go column by column
            return Rows(table.to_numpy(dtype, na_value=np.nan), label, names=names)
        frame = nw.from_native(table.set_axis(range(len(names)), axis=1), eager_only=True)
    else:
        frame = nw.from_native(_as_narwhals_takes_it(table), eager_only=True)
        names = frame.columns
    dtypes = set(frame.schema.dtypes())
    numbers = all(dtype.is_float() or dtype.is_integer() for dtype in dtypes)
    if (numbers and nw.Float64() in dtypes) or dtypes == {nw.Float32()}:  # often without a copy
        data = frame.to_numpy()
        if data.dtype.kind == "f":
            return Rows(data, label, names=names)
    columns = [
        _column(series, f"column {name!r} of {label}")
        for name, series in zip(names, frame.iter_columns(), strict=True)
    ]
    data = np.empty(frame.shape, _common_dtype([values for values, _ in columns]), order="F")
    mask = np.zeros(frame.shape, bool, order="F")
    for k, (values, missing) in enumerate(columns):
        data[:, k] = values
        if missing is not None:
            mask[:, k] = missing
    return Rows(data, label, mask if mask.any() else None, names)


def _plain_float(dtypes: set[Any]) -> str | None:
    """The float that pandas columns of these types, nullable or not, are all read as."""
    codes = {f"{dtype.kind}{getattr(dtype, 'itemsize', '')}" for dtype in dtypes}
    if "f8" in codes and all(code in ("f4", "f8") or code[0] in "iub" for code in codes):
        return "f8"
    return "f4" if codes == {"f4"} else None


def series_numbers(series: Any, label: str) -> tuple[Array, Array | None]:
    if isinstance(getattr(series, "dtype", None), np.dtype):
        return as_numbers(series.to_numpy(), label)
    return _column(nw.from_native(_as_narwhals_takes_it(series), series_only=True), label)


def _as_narwhals_takes_it(value: Any) -> Any:
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if pandas and isinstance(value, pandas.api.extensions.ExtensionArray | pandas.Index):
        return pandas.Series(value)
    if arrow and isinstance(value, arrow.Array):
        return arrow.chunked_array([value])
    return arrow.table(value) if arrow and isinstance(value, arrow.RecordBatch) else value


def _column(series: Any, label: str) -> tuple[Array, Array | None]:
    # Narwhals guesses the type of a column of objects from its first cells.
    if series.dtype == nw.Int128 or str(getattr(series.to_native(), "dtype", "")) == "object":
        return as_numbers(np.fromiter(series.to_list(), object), label)
    dtype = series.dtype
    if dtype.is_integer() or dtype == nw.Boolean:
        if not series.null_count():
            return as_numbers(series.to_numpy(), label)
        # As floats with NaN, long integers would be rounded.
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return as_numbers(filled.to_numpy(), label)[0], series.is_null().to_numpy()
    if dtype.is_numeric() or dtype in (nw.Object, nw.Unknown):
        return as_numbers(series.to_numpy(), label)
    kind = "dates" if dtype.is_temporal() else "text" if dtype == nw.String else "other values"
    raise refusal(label, f"{kind} ({dtype})")


def _common_dtype(columns: list[Array]) -> Any:
    kinds = {column.dtype.kind for column in columns}
    if kinds == {"f"}:
        return np.result_type(FLOAT32, *{column.dtype for column in columns})
    if "f" in kinds or not columns or not len(columns[0]):
        return np.result_type(float, *{column.dtype for column in columns})
    common = np.result_type(*{column.dtype for column in columns})
    if common.kind != "f":
        return common
    return integer_dtype(min(int(c.min()) for c in columns), max(int(c.max()) for c in columns))
