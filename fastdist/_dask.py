"""Lazy `cdist` and `knn` on Dask arrays. Each block is an ordinary local call."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from ._compute import fill_matrix
from ._inputs import as_rows, is_lazy, match_columns
from ._memory import allocate
from ._metric import MetricName, parse_metric, parse_scale, parse_weights, per_column
from ._problem import Problem, prepare
from ._ranking import as_records, first_k, neighbour_dtype, without_self
from ._rows import Array, memory_map
from ._scale import Scale, fit_scale
from ._search import check_k, nearest
from ._threads import spans


class Plan:
    """The two sets in blocks of whole rows, and the options as each block's call takes them."""

    def __init__(
        self, sets: Mapping[str, Any], metric: MetricName, options: Mapping[str, Any], pooled: bool
    ) -> None:
        local = {k: as_rows(v, k) for k, v in sets.items() if v is not None and not is_lazy(v)}
        arrays = {k: _as_dask(local.get(k, v), k) for k, v in sets.items() if v is not None}
        self.labels, self.one_set = list(arrays), len(arrays) == 1
        self.x, self.y = arrays[self.labels[0]], arrays[self.labels[-1]]
        # Rows of the right width and dtype show every mistake in the options now.
        empty = [as_rows(np.empty((0, a.shape[1]), a.dtype), label) for label, a in arrays.items()]
        match_columns(empty[0], empty[-1])
        empty[0].names = next((rows.names for rows in local.values()), None)
        self.dtype = prepare(empty, metric, pooled, **options).dtype
        # Dask runs a task on each core already, and has progress bars of its own.
        self.options = {**options, "workers": options.get("workers") or 1, "progress": False}
        for label in "w", "scale", "V":  # the blocks have no column names to match these by
            if not isinstance(value := self.options.get(label), str | None):
                self.options[label] = per_column(value, label, empty)
        self.metric = name = parse_metric(metric, options.get("p"))[0]
        self.scale = da.zeros((0, 0))
        method = parse_scale(name, options.get("scale"), options.get("V"), empty, pooled)
        if isinstance(method, str):
            w = options.get("w")
            weights = np.ones(empty[0].width) if w is None else parse_weights(w, empty)
            self.scale = _fitted(list(arrays.values()), method, weights)
            self.metric = "euclidean" if name == "seuclidean" else name

    def blockwise(self, function: Callable[..., Array], dtype: np.dtype, **keywords: Any) -> Any:
        """`function(problem, first column)` for each pair of blocks."""
        call = partial(_on_block, function, self.labels, self.metric, self.options)
        rows, columns = (da.arange(len(a), chunks=(a.chunks[0],)) for a in (self.x, self.y))
        operands = self.x, "ia", self.y, "jb", rows, "i", columns, "j", self.scale, "st"
        meta = np.empty((0, 0), dtype)
        return da.blockwise(
            call,
            "ij",
            *operands,
            concatenate=True,
            align_arrays=False,
            meta=meta,
            token="fastdist",
            **keywords,
        )


def _as_dask(value: Any, label: str) -> Any:
    if not is_lazy(value):
        rows = as_rows(value, label)
        if rows.place != "host":
            raise TypeError(f"beside a Dask array, {label} must be a dense array in memory")
        data = rows.data if rows.mask is None else np.ma.array(rows.data, mask=rows.mask)
        on_disk = data.size and memory_map(data) is not None
        value = _views_of(data) if on_disk else da.from_array(data)
    if value.ndim != 2:
        raise ValueError(f"{label} must be a 2-dimensional array, got shape {value.shape}")
    if math.isnan(value.size):
        raise ValueError(f"{label} has chunks of unknown size: call {label}.compute_chunk_sizes()")
    return _in_rows(value, len(value))


def _views_of(data: Array) -> Any:
    """`from_array` would copy it whole."""
    views = [data[rows] for rows in spans(len(data), max(1, _chunk_bytes() // data[0].nbytes))]
    parts = [da.from_delayed(dask.delayed(v), v.shape, meta=np.array(v[:0, :0])) for v in views]
    return da.concatenate(parts)


def _in_rows(array: Any, most: int) -> Any:
    """Chunks of whole rows: none empty, none longer than `most`, and none needlessly large."""
    most = max(1, min(most, _chunk_bytes() // max(1, array.shape[1] * array.itemsize)))
    heights = tuple(filter(None, array.chunks[0])) or (0,)
    return array.rechunk((heights if max(heights) <= most else most, -1))


def _chunk_bytes() -> int:
    return parse_bytes(dask.config.get("array.chunk-size"))


def _fitted(arrays: list[Any], method: str, weights: Array) -> Any:
    """The fractions and exponents of the scale, from whole columns, as a local fit takes them."""
    step = max(1, _chunk_bytes() // max(1, 8 * sum(map(len, arrays))))
    columns = [
        part
        for a, n in zip(arrays, "mn", strict=False)
        for part in (a.rechunk((-1, step)), n + "k")
    ]
    names = da.arange(len(weights), chunks=step)
    fit = partial(_fit_columns, method, weights)
    meta = np.empty((0, 0), np.result_type(float, *(a.dtype for a in arrays)))
    return da.blockwise(
        fit,
        "sk",
        names,
        "k",
        *columns,
        new_axes={"s": 2},
        concatenate=True,
        align_arrays=False,
        meta=meta,
    )


def _fit_columns(method: str, weights: Array, names: Array, *blocks: Array) -> Array:
    kept, sets = np.flatnonzero(weights[names]), [as_rows(block, "X") for block in blocks]
    sets[0].names = names.tolist()
    scale = fit_scale([rows.select(kept) for rows in sets], method, workers=1)
    result = np.ones((2, len(names)), scale.fraction.dtype)
    result[:, kept] = scale
    return result


def _on_block(
    function: Callable[..., Array],
    labels: list[str],
    metric: str,
    options: dict[str, Any],
    *blocks: Array,
) -> Array:
    x, y, rows, columns, scale = blocks
    i, j = (int(index[0]) if len(index) else 0 for index in (rows, columns))
    sets = [as_rows(x, f"the block of {labels[0]} from row {i}")]
    if len(labels) == 2 or i != j:
        sets.append(as_rows(y, f"the block of {labels[-1]} from row {j}"))
    if len(scale):
        options = options | {"scale": Scale(scale[0], scale[1].astype(int))}
    return function(prepare(sets, metric, **options), j)


def cdist(XA: Any, XB: Any, metric: MetricName, out: Any, options: Mapping[str, Any]) -> Any:
    if out is not None:
        raise TypeError("with Dask arrays there is no out: use dask.array.store on the result")
    plan = Plan({"XA": XA, "XB": XB}, metric, options, pooled=True)
    # Chunks that suit the inputs can make a block of the result far too large.
    cells = _chunk_bytes() // plan.dtype.itemsize
    plan.x, plan.y = (
        _in_rows(a, max(math.isqrt(cells), cells // max(1, *b.chunks[0])))
        for a, b in ((plan.x, plan.y), (plan.y, plan.x))
    )
    return plan.blockwise(_matrix_block, plan.dtype)


def _matrix_block(problem: Problem, first_column: int) -> Array:
    block = allocate((len(problem.x), len(problem.y)), problem.dtype)
    fill_matrix(problem, block)
    return block


def knn(X: Any, Y: Any, metric: MetricName, k: int, options: Mapping[str, Any]) -> tuple[Any, Any]:
    plan = Plan({"X": X, "Y": Y}, metric, options, pooled=False)
    k = check_k(k, len(plan.y), plan.one_set)
    wanted, dtype = k + plan.one_set, neighbour_dtype(plan.dtype)
    widths = {"j": tuple(min(wanted, rows) for rows in plan.y.chunks[0])}
    found = plan.blockwise(partial(_nearest_block, wanted), dtype, adjust_chunks=widths)
    merge = partial(_merge, wanted)
    found = da.reduction(
        found,
        merge,
        merge,
        axis=1,
        keepdims=True,
        dtype=dtype,
        output_size=wanted,
        meta=found._meta,
    )
    if plan.one_set:
        rows = da.arange(len(found), chunks=(found.chunks[0],))[:, None]
        found = da.map_blocks(
            _without_self, found, rows, chunks=(found.chunks[0], k), meta=found._meta
        )
    return found["distances"], found["indices"]


def _nearest_block(k: int, problem: Problem, first_column: int) -> Array:
    distances, indices = nearest(problem.part(slice(None)), min(k, len(problem.y)))
    return as_records(distances, indices + first_column)


def _merge(k: int, found: Array, **_: Any) -> Array:
    """Blocks arrive in order of index, so that ties still go to the lower one."""
    if not found.size:
        return np.empty((len(found), k), found.dtype)
    return as_records(*first_k(found["distances"], k, found["indices"]))


def _without_self(found: Array, rows: Array) -> Array:
    return as_records(*without_self(found["distances"], found["indices"], rows[:, 0]))
