"""SciPy sparse matrices as `Rows`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ._rows import FLOAT64, Array, Index, Rows
from ._scale import Scale, fit_dense, refuse_infinite


@dataclass(slots=True, eq=False)
class SparseRows(Rows):
    """`data` is a canonical CSR array. `read` makes a block dense, for backends that need that."""

    # What a backend derived from these rows, so that the next block need not derive it again.
    index: Any = field(default=None, init=False)

    place = "sparse"

    @classmethod
    def of(cls, matrix: Any, label: str) -> Self:
        data = sparse.csr_array(matrix)
        if not data.has_canonical_format:
            data = data.copy()
            data.sum_duplicates()
        return cls(data, label)

    @classmethod
    def like(cls, rows: Rows, dtype: np.dtype) -> SparseRows:
        if isinstance(rows, SparseRows):
            return rows
        blocks = [sparse.csr_array(rows.read(dtype, index)) for index in rows.blocks()]
        return cls.of(sparse.vstack(blocks) if blocks else (0, rows.width), rows.label)

    def select(self, columns: Array) -> Self:
        names = columns.tolist() if self.names is None else [self.names[k] for k in columns]
        return replace(self, data=self.data[:, columns], names=names)

    def read(self, dtype: np.dtype, index: Index | None = None) -> Array:
        return Rows((self.data if index is None else self.data[index]).toarray(), "").read(dtype)

    def read_columns(self, dtype: np.dtype, columns: slice) -> Array:
        return Rows(self.data[:, columns].toarray().T, "").read(dtype)

    def is_clean(self, dtype: np.dtype) -> bool:
        return False

    def fits_float64(self) -> bool:
        return Rows(self.data.data[None], "").fits_float64()

    def first_missing(self) -> tuple[int, int] | None:
        for at in np.flatnonzero(np.isnan(self.data.data))[:1]:
            return int(np.searchsorted(self.data.indptr, at, "right")) - 1, self.data.indices[at]
        return None

    def extremes(self, dtype: np.dtype) -> tuple[Array, Array]:
        by_column = self.data.tocsc()
        values = Rows(by_column.data[None], "").read(dtype)[0]
        implied = np.where(np.diff(by_column.indptr) < len(self), 0, np.nan)
        low, high = (
            f(_reduce(f, values, by_column.indptr, np.nan), implied) for f in (np.fmin, np.fmax)
        )
        return low, high

    @staticmethod
    def fit_scale(sets: Sequence[Rows], method: str, workers: int | None) -> Scale:
        """Columns that are mostly zeros have the median 0, and need only their stored values."""
        dtype = np.promote_types(np.result_type(*(rows.dtype for rows in sets)), FLOAT64)
        data = sparse.vstack([SparseRows.like(rows, dtype).data for rows in sets], format="csc")
        height, stored, values = data.shape[0], np.diff(data.indptr), data.data.astype(dtype)

        def total(cells: Array) -> Array:
            return _reduce(np.add, np.nan_to_num(cells), data.indptr, 0)

        largest = _reduce(np.fmax, np.abs(values), data.indptr, 0)
        refuse_infinite(sets[0], np.flatnonzero(np.isinf(largest)))
        exponent, count = np.frexp(largest)[1], height - total(np.isnan(values).astype(int))
        with np.errstate(all="ignore"):
            values = np.ldexp(values, -np.repeat(exponent, stored))
            if method == "std":
                mean = total(values) / count
                squares = (
                    total((values - np.repeat(mean, stored)) ** 2) + (height - stored) * mean**2
                )
                spread = np.sqrt(squares / (count - 1))
            elif method == "range":
                low, high = (f(_reduce(f, values, data.indptr, 0), 0) for f in (np.fmin, np.fmax))
                spread = high - low
            else:
                spread = total(np.abs(values)) / count
        scale, full = Scale.of(spread, exponent), np.flatnonzero(3 * stored > height)
        if len(full):
            fitted = fit_dense([SparseRows(data[:, full], "")], method, workers)
            scale.fraction[full], scale.exponent[full] = fitted
        return scale


def _reduce(function: np.ufunc, values: Array, indptr: Array, empty: float) -> Array:
    result = np.full(len(indptr) - 1, empty, values.dtype)
    used = np.flatnonzero(np.diff(indptr))
    result[used] = function.reduceat(values, indptr[used])
    return result
