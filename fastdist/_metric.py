"""Which distance was asked for: its name, p, weights and scales, checked and made plain."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._inputs import as_numbers, series_labels
from ._rows import FLOAT64, Array, Rows
from ._scale import Scale, check_method, fit_scale, varies

MetricName: TypeAlias = str | Callable[..., Any]


class Metric(NamedTuple):
    p: float
    squared: bool = False  # no root is taken
    omit: bool = False  # missing cells are skipped
    weights: Array | None = None  # all positive
    scale: Scale | None = None


# Each metric's p and its other names.
_METRICS = {
    "minkowski": (2.0, "mi m pnorm"),
    "euclidean": (2.0, "euclid eu e l2"),
    "sqeuclidean": (2.0, "sqeuclid sqe"),
    "cityblock": (1.0, "cblock cb c manhattan l1"),
    "chebyshev": (math.inf, "chebychev cheby cheb ch infinity"),
    "seuclidean": (2.0, "se s"),
}
_NAMES = {
    alias: name for name, (_, others) in _METRICS.items() for alias in [name, *others.split()]
}


def parse_metric(metric: MetricName, p: Any) -> tuple[str, float]:
    """The metric's main name, and its p."""
    if not isinstance(metric, str):
        if getattr(metric, "__module__", None) != "fastdist._vector":
            raise TypeError(
                f"metric must be a name or one of fastdist's one-pair functions, got {metric!r}"
            )
        metric = metric.__name__
    name = _NAMES.get(metric.lower())
    if name is None:
        recipe = (
            ". For cosine distance, divide each row by its norm and halve the result of "
            "'sqeuclidean' on those unit rows"
        ) * metric.lower().startswith("cos")
        known = ", ".join([*_METRICS, "manhattan", "l1", "l2", "infinity"])
        raise ValueError(f"unknown metric {metric!r}: expected one of {known}{recipe}")
    if p is None:
        return name, _METRICS[name][0]
    if name != "minkowski":
        raise TypeError(f"p is for metric 'minkowski' only, got p={p!r} with {name!r}")
    exponent = real_number(p, "p")
    if not exponent > 0:
        raise ValueError(f"p must be greater than 0, got {p!r}")
    return name, exponent


def real_number(value: Any, label: str) -> float:
    if isinstance(value, float | int | numbers.Real) or (
        getattr(value, "shape", None) == () and np.isrealobj(value)
    ):
        return float(value)
    raise TypeError(f"{label} must be a real number, got {value!r}")


def per_column(value: Any, label: str, sets: Sequence[Rows]) -> Array:
    """`w`, `scale` or `V` as one float for each column."""
    width = sets[0].width
    names = next((rows.names for rows in sets if rows.names is not None), None)
    labels = series_labels(value)
    # A default index gives positions, unless those are the table's names as well.
    if labels == names and sets[-1].columns is None:
        labels = None  # in order already, though names may repeat
    if labels and names and (labels != list(range(width)) or set(labels) == set(names)):
        if len(set(labels)) < len(labels):
            raise ValueError(f"{label} repeats a name, so it must be in the order of the columns")
        value = dict(zip(labels, value.tolist(), strict=True))
    if isinstance(value, Mapping):
        if names is None:
            raise ValueError(f"{label} is given by column name, but the rows are not a table")
        if value.keys() != set(names):
            missing = [name for name in names if name not in value]
            unknown = [name for name in value if name not in set(names)]
            raise ValueError(f"{label} must name each column of the table: {missing=}, {unknown=}")
        value = [value[name] for name in names]
    elif sets[-1].columns is not None:
        raise ValueError(
            f"the tables have their columns in different orders, so {label} must be a dict or "
            "a Series by column name"
        )
    values, mask = as_numbers(value, label)
    if values.shape != (width,):
        raise ValueError(
            f"{label} must have one value for each of the {width} columns, got shape {values.shape}"
        )
    values = values.astype(np.promote_types(values.dtype, FLOAT64))
    if mask is not None:
        values[mask] = np.nan
    return values


def require(valid: Array, values: Array, label: str, expected: str, rows: Rows) -> None:
    if not valid.all():
        k = int(valid.argmin())
        raise ValueError(
            f"{label} must be {expected}, got {values[k]} for column {rows.name_of(k)}"
        )


def parse_weights(w: Any, sets: Sequence[Rows]) -> Array:
    with np.errstate(over="ignore"):
        weights = per_column(w, "w", sets).astype(FLOAT64)
    require((weights >= 0) & (weights < np.inf), weights, "w", "finite and non-negative", sets[0])
    return weights


def parse_scale(name: str, scale: Any, V: Any, sets: Sequence[Rows], pooled: bool) -> Any:
    """The scales as a vector, a method to fit them by, or None. A 0 stands for a zero in `V`.

    `pooled` allows SciPy's default for `V`, the variances of both sets together.
    """
    if name == "seuclidean":
        if scale is not None:
            raise TypeError("'seuclidean' takes V, not scale: use scale with 'euclidean'")
        if V is not None:
            return np.sqrt(np.abs(variances := per_column(V, "V", sets))) * np.sign(variances)
        if pooled:
            return "std"
        scale = "std"
    elif V is not None:
        raise TypeError(f"V is for metric 'seuclidean' only, got it with {name!r}")
    if not isinstance(scale, str | bool):
        return (
            scale if scale is None or isinstance(scale, Scale) else per_column(scale, "scale", sets)
        )
    check_method(scale)
    if len(sets) > 1:
        method = f", {scale!r}" * (scale != "std")
        raise ValueError(
            f"with two sets of rows it is not clear which to fit the scale on: pass "
            f"scale=fastdist.column_scale(train{method})"
            + " with metric 'euclidean', or V"
            * (name == "seuclidean")
        )
    return scale


def settle_scale(scale: Any, name: str, sets: Sequence[Rows], workers: int | None) -> Scale:
    """Fit or check what `parse_scale` gave, on the columns that have weight."""
    if isinstance(scale, str):
        return fit_scale(sets, scale, workers)
    if isinstance(scale, Scale):
        return scale
    if name != "seuclidean":
        require((scale > 0) & (scale < np.inf), scale, "scale", "positive and finite", sets[0])
        return Scale.of(scale)
    valid = (scale >= 0) & (scale < np.inf)
    require(valid, scale * np.abs(scale), "V", "finite and non-negative", sets[0])
    zeros = np.flatnonzero(scale == 0)
    if len(zeros):
        valid[zeros] = ~varies([rows.select(zeros) for rows in sets])
        require(valid, scale, "V", "positive for a column that varies", sets[0])
    return Scale.of(scale)
